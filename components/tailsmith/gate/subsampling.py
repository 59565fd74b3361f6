"""Deterministic subsampling, which bounds the gate's time and memory."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.config import SAMPLING
from tailsmith.windows import Schema


def scale_sample_budget(window_count: int, schema: Schema) -> int:
    """Return `window_count`, reduced in proportion if the windows of `schema` are very large."""
    fraction = SAMPLING.large_window_values / schema.values_per_window
    return int(window_count * np.clip(fraction, SAMPLING.min_budget_fraction, 1))


def subsample_indices(indices: Array, max_count: int) -> Array:
    """Return `indices` if there are at most `max_count`, or else a sorted sample with a fixed seed."""
    if len(indices) <= max_count:
        return indices
    return np.sort(np.random.default_rng(0).choice(indices, max_count, replace=False))


def subsample_weights(weights: Array, max_count: int) -> Array:
    """Return `weights` with at most about `max_count` nonzero entries, normalized to sum to 1.

    This is systematic resampling with a threshold t = sum(weights) / `max_count`. A weight w below t is kept
    with probability w / t and raised to t, so weighted means keep their expectation.
    """
    if np.count_nonzero(weights) > max_count:
        threshold = weights.sum() / max_count
        keep_probability = np.minimum(weights / threshold, 1)
        cumulative_count = np.floor(np.cumsum(keep_probability) + 0.5)
        is_kept = np.diff(cumulative_count, prepend=0) > 0
        weights = np.maximum(weights, threshold) * is_kept
    return np.asarray(weights / weights.sum())
