"""Pairs of windows from one series, and the steps between readings, which the `seams` check measures."""

from dataclasses import dataclass

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison, Difference
from tailsmith.gate.reference import Reference
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.windows import Schema
from tailsmith.windows.angles import align_angles


@dataclass(frozen=True, eq=False)
class WindowPairs:
    """Pairs of windows of `values` at one lag. `has_pair` marks which of the searched windows have one."""

    values: Array
    has_pair: Array
    later_indices: Array
    earlier_indices: Array
    weights: Array

    def extract_boundaries(self, step_count: int) -> Array:
        """Return `step_count` readings on each side of the boundary, (pairs, 2 × `step_count`, channels)."""
        last_readings = self.values[self.earlier_indices, -step_count:]
        return np.concatenate([last_readings, self.values[self.later_indices, :step_count]], axis=1)


def find_pairs(windows: LinkedWindows, indices: Array, weights: Array, lag: int) -> WindowPairs:
    """Pair each of `indices` with the window `lag` windows before it, where there is one."""
    earlier_indices = windows.find_predecessors(indices, lag)
    has_pair = earlier_indices >= 0
    return WindowPairs(
        windows.values, has_pair, indices[has_pair], earlier_indices[has_pair], weights[has_pair]
    )


def compute_pair_difference(
    comparison: Comparison, real_pairs: WindowPairs, real: Array, candidate: Array
) -> Difference:
    """Return the mean of `candidate` minus the weighted mean of `real`, with its null distribution.

    Both hold a feature of window pairs, shape (pairs, channels). `real` has a row for each of `real_pairs`.
    """
    total_weight = real_pairs.weights.sum()
    real_mean = real_pairs.weights @ real / total_weight
    # After centering, a matched window without a pair can count as 0.
    centered = np.zeros((len(real_pairs.has_pair), real.shape[1]))
    centered[real_pairs.has_pair] = (real - real_mean) / total_weight
    difference = comparison.compute_difference(centered, candidate - real_mean, use_trend=False)
    # The null distribution is for a sample of all candidates, and only some of them have a pair.
    null = difference.null * np.sqrt(len(comparison.candidate) / len(candidate))
    return Difference(difference.observed, null, real_mean, difference.trend)


def compute_steps(schema: Schema, values: Array) -> Array:
    """Return the first differences of `values` after the log transform, for numeric channels.

    The shape is (windows, steps − 1, numeric channels).
    """
    channels = schema.numeric_channels
    before = values[:, :-1].copy()
    after = values[:, 1:]
    for index in channels:
        if schema.channels[index].is_circular:  # an angle steps the short way around
            before[:, :, index] = align_angles(before[:, :, index], after[:, :, index])
    return np.asarray(schema.log_transform(after, channels) - schema.log_transform(before, channels))


def compute_mean_step_sizes(reference: Reference) -> Array:
    """Return each numeric channel's mean step size in a sample of the training windows of `reference`."""
    return np.asarray(
        np.abs(compute_steps(reference.schema, reference.baseline.values)).mean(axis=(0, 1)) + 1e-12
    )
