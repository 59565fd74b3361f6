"""Choosing which overlapping windows the cascade trains on."""

from dataclasses import replace

from tailsmith.generators.cascade.tuning import SIZING
from tailsmith.generators.cascade.update_schedule import UpdateSchedule
from tailsmith.generators.preprocessing.encoder import decompose_series
from tailsmith.generators.sampling.history import find_consecutive_windows
from tailsmith.windows import Windows


def select_training_windows(training: Windows) -> Windows:
    """Return `training`, without its overlapping windows if the signals follow the clock.

    An overlapping window is also left out if held readings change at other steps than in the aligned ones.
    The decoder then learns those steps, also for the channels that react to a new reading.
    """
    aligned = training[~training.is_overlapping]
    signals = training.schema.signal_channels
    if len(aligned) < len(training) and (schedule := UpdateSchedule.fit(aligned.values[:, :, signals])):
        is_kept = ~training.is_overlapping | schedule.find_usual_windows(training.values[:, :, signals])
        training = replace(training[is_kept], partial=training.partial)
    if len(aligned) < SIZING.min_aligned_windows or find_consecutive_windows(aligned) is None:
        return training
    normalized = decompose_series(aligned.values[:, :, signals]).normalized
    explained_fractions = normalized.mean(axis=0).var(axis=0)
    follows_clock = explained_fractions.mean() > SIZING.min_profile_variance_fraction
    return replace(aligned, partial=training.partial) if follows_clock else training
