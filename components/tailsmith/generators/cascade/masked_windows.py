"""Partial windows as training data. A missing channel is in no loss.

To the decoder, a missing channel is a constant one: it has no likelihood, and tells the other channels
nothing. To the summary model, its statistics and the window's correlations are unobserved.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.summary import STATISTICS_PER_CHANNEL, SummaryExtractor
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.preprocessing.conditions import ConditionEncoder, TrainingFeatures
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.windows import Windows


@dataclass(frozen=True, eq=False)
class MaskedWindows:
    """The partial windows of a training set, with each missing channel constant at its median.

    Attributes:
        features: Their conditioning. `sampling_indices` counts on from the complete windows.
        encoded: Their values in the source's units, shape (windows, steps, encoded channels).
        series: The same after the log transform.
        summaries: Their summaries, with average correlations for a missing channel.
        is_unobserved: Which entries of `summaries` are no measurements.
    """

    features: TrainingFeatures
    encoded: Array
    series: Array
    summaries: Array
    is_unobserved: Array

    @classmethod
    def from_training_data(
        cls,
        training: Windows,
        condition_encoder: ConditionEncoder,
        encoder: ChannelEncoder,
        extractor: SummaryExtractor,
    ) -> Self | None:
        """Return the partial windows of `training`, or None. The other arguments are fitted on `training`."""
        partial = training.partial
        if partial is None:
            return None
        is_missing = np.isnan(partial.values)
        encoded = encoder.encode(
            np.where(is_missing, np.median(training.values[:, 0], axis=0), partial.values)
        )
        series = encoder.log_transform(encoded)
        is_missing_channel = is_missing[:, 0, [source.channel for source in encoder.sources]]
        summaries = extractor.compute_summaries(series, is_missing_channel)
        is_unobserved = np.ones(summaries.shape, dtype=bool)
        is_missing_statistic = np.tile(is_missing_channel, STATISTICS_PER_CHANNEL)
        is_unobserved[:, : is_missing_statistic.shape[1]] = is_missing_statistic

        features = condition_encoder.build_training_features(
            WindowContext(training.schema.compute_conditions(partial.values), partial.start)
        )
        # Overlapping windows repeat the readings of the complete ones, so these are repeated as often.
        repeat_count = round(len(training) / np.count_nonzero(~training.is_overlapping))
        sampling_indices = len(training) + features.sampling_indices.repeat(repeat_count)
        features = replace(features, sampling_indices=sampling_indices)
        return cls(features, encoded, series, summaries, is_unobserved)


def build_training_context(training: Windows) -> WindowContext:
    """Return the context of the complete windows of `training`, followed by that of its partial ones."""
    if training.partial is None:
        return WindowContext(training.conditions, training.start)
    partial_conditions = training.schema.compute_conditions(training.partial.values)
    return WindowContext(
        np.concatenate([training.conditions, partial_conditions]),
        np.concatenate([training.start, training.partial.start]),
    )
