"""The `novelty` check: candidates are as far from the training windows as unseen real windows are."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import NOVELTY
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import WindowFeatures
from tailsmith.gate.neighbors import Distances, TrainingDistances
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.gate.segments import compute_segment_distances, get_segment_length
from tailsmith.verdict import CheckPart

_LABEL_BY_REPRESENTATION = {"values": "raw values", "shape": "window mean removed"}


class NoveltyCheck(Check):
    """Measures near-copies and overall closeness, with and without window means, and copied segments."""

    name = "novelty"
    description = BUILTIN_DESCRIPTIONS[name]

    def measure(self, context: GateContext) -> list[CheckPart]:
        parts = []
        for representation, distances in context.training_distances.items():
            label = _LABEL_BY_REPRESENTATION[representation]
            parts.append(_measure_copy_rate(context, representation))
            parts.append(_measure_closeness(context.comparison, distances, label))
        window_length = context.schema.window_length
        if get_segment_length(window_length) < window_length:
            parts.append(_measure_segment_copy_rate(context.comparison))
        return parts


def _is_near_copy(distances: Distances, rounding: float) -> Array:
    """Return whether each query is much nearer to one training item than to the next (Lowe's ratio test)."""
    return np.asarray(distances.nearest + rounding < NOVELTY.copy_distance_ratio * distances.next_line)


def _measure_copy_rate(context: GateContext, representation: str) -> CheckPart:
    """Compare the fraction of near-copies among the candidates with that among the real windows.

    `representation` is the key of `WindowFeatures.vectors` that distances are measured in.
    """
    comparison = context.comparison
    distances = context.training_distances[representation]

    def find_copies(features: WindowFeatures, side_distances: Distances) -> Array:
        is_copy = _is_near_copy(side_distances, distances.rounding)
        if representation == "values":
            # A training window whose levels no other one has is the nearest for every window at those levels.
            variation = np.sqrt(features.standardized[:, :, : features.signal_count].var(axis=1).sum(axis=1))
            max_distances = NOVELTY.max_copy_variation_ratio * np.sqrt(features.values.shape[1]) * variation
            is_copy &= side_distances.nearest <= max_distances + distances.rounding
        return is_copy

    return comparison.measure_rate(
        f"near-copies ({_LABEL_BY_REPRESENTATION[representation]})",
        find_copies(context.unseen_windows.features, distances.real),
        find_copies(comparison.candidate, distances.candidate),
        "are nearly identical to a training window",
    )


def _measure_segment_copy_rate(comparison: Comparison) -> CheckPart:
    """Compare the fraction of near-copies among the candidates' segments with that among real segments."""
    sample, distances = compute_segment_distances(comparison)
    length = get_segment_length(comparison.reference.schema.window_length)
    return sample.measure_rate(
        "copied segments",
        _is_near_copy(distances.real, distances.rounding).mean(axis=1),
        _is_near_copy(distances.candidate, distances.rounding).mean(axis=1),
        f"are nearly identical to {length} consecutive steps of the training data",
        NOVELTY.min_segment_rate_margin,
        subject="segments",
    )


def _measure_closeness(comparison: Comparison, distances: TrainingDistances, label: str) -> CheckPart:
    """Measure how many times nearer to the training windows the candidates are than unseen real windows.

    The value is the ratio of the two sets' geometric means of `Distances.nearest_line`, real / candidate.
    """
    real_closeness = -np.log(distances.real.nearest_line + distances.rounding)
    candidate_closeness = -np.log(distances.candidate.nearest_line + distances.rounding)
    difference = comparison.compute_difference(real_closeness, candidate_closeness)
    log_limit = max(comparison.compute_limit(difference.null), NOVELTY.min_closeness_limit)
    exact_copy_difference = -np.log(distances.rounding) - difference.expected
    return CheckPart(
        name=f"closeness to training ({label})",
        value=np.exp(difference.observed),
        limit=np.exp(log_limit),
        typical=1,
        informative=exact_copy_difference > log_limit,
        detail=f"the nearest training windows are {np.exp(-difference.observed):.2f} times as far away "
        "as they are for unseen real windows",
    )
