"""Pairwise dependence between the channels of each window.

At lag 0 the pairs are those of `np.triu_indices(channels, 1)`. At other lags order matters, so they are all
(i, j) with i ≠ j in row-major order: channel i at step t against channel j at step t + lag.
"""

from collections.abc import Callable

import numpy as np

from tailsmith.arrays import Array
from tailsmith.metrics.inputs import UndefinedMetric, is_constant_range, standardize_values, validate_windows

_CHUNK_SIZE = 256  # Windows per chunk, which bounds the memory of their channels × channels matrices.
# With more entries in the channels × channels matrix for each pair, products of single pairs are faster.
_MAX_MATRIX_ENTRIES_PER_PAIR = 64


def correlations(windows: Array, lag: int = 0) -> Array:
    """Return Pearson's r = cov(x, y) / (σx σy) for each channel pair of `windows`, `lag` steps apart.

    The result has shape (windows, pairs), and is 0 where a channel is constant.
    """
    return _compute_pairwise(_compute_correlation_matrices, windows, lag)


def mutual_informations(windows: Array, lag: int = 0) -> Array:
    """Return I = Σ p(x, y) ln(p(x, y) / (p(x) p(y))) for each channel pair of `windows`, `lag` steps apart.

    p is a histogram with ∛steps (at least 2) equal bins over each channel's range in the window. The result
    is in nats, has shape (windows, pairs), and is 0 where a channel is constant.
    """
    return _compute_pairwise(_compute_information_matrices, windows, lag)


def compute_pair_products(first: Array, second: Array, pairs: Array) -> Array:
    """Return the mean over steps of channel i of `first` times channel j of `second`, as (windows, pairs).

    `first` and `second` have the shape (windows, steps, channels), and `pairs`, shape (2, pairs), holds i and
    j. For z-scores the result is Pearson's r.
    """
    _, step_count, channel_count = first.shape
    i, j = pairs
    if channel_count**2 <= _MAX_MATRIX_ENTRIES_PER_PAIR * len(i):
        return np.asarray((first.mT @ second)[:, i, j] / step_count)
    return np.asarray(np.einsum("wsp,wsp->wp", first[:, :, i], second[:, :, j]) / step_count)


def _compute_pairwise(compute_matrices: Callable[[Array, Array], Array], windows: Array, lag: int) -> Array:
    """Apply `compute_matrices`, which returns (windows, channels, channels), and select the pairs."""
    windows = validate_windows(windows)
    window_count, step_count, channel_count = windows.shape
    overlap_length = step_count - abs(lag)
    if overlap_length < 2:
        raise UndefinedMetric(f"needs windows of at least {abs(lag) + 2} steps; got {step_count}")
    if lag:
        rows, columns = np.nonzero(~np.eye(channel_count, dtype=bool))
    else:
        rows, columns = np.triu_indices(channel_count, 1)
    first = windows[:, :overlap_length]
    second = windows[:, -overlap_length:]
    if lag < 0:
        first, second = second, first
    dependencies = np.empty((window_count, len(rows)))
    for start in range(0, window_count, _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        first_chunk = first[chunk]
        second_chunk = second[chunk] if lag else first_chunk
        dependencies[chunk] = compute_matrices(first_chunk, second_chunk)[:, rows, columns]
    return dependencies


def _compute_correlation_matrices(first: Array, second: Array) -> Array:
    first_scores = standardize_values(first, 1)
    second_scores = first_scores if second is first else standardize_values(second, 1)
    return np.asarray(np.clip(first_scores.swapaxes(1, 2) @ second_scores / first.shape[1], -1, 1))


def _compute_information_matrices(first: Array, second: Array) -> Array:
    window_count, step_count, channel_count = first.shape
    bin_count = max(2, round(step_count ** (1 / 3)))
    joint_counts = _encode_bins(first, bin_count).swapaxes(1, 2) @ _encode_bins(second, bin_count)
    joint_counts = joint_counts.reshape(window_count, channel_count, bin_count, channel_count, bin_count)
    # The counts that independent channels would have.
    expected_counts = joint_counts.sum(4, keepdims=True) * joint_counts.sum(2, keepdims=True) / step_count
    ratios = np.divide(joint_counts, expected_counts, out=np.ones_like(joint_counts), where=joint_counts > 0)
    return np.asarray((joint_counts * np.log(ratios)).sum((2, 4)) / step_count)


def _encode_bins(windows: Array, bin_count: int) -> Array:
    """One-hot encode the bin of each value of `windows`, shape (windows, steps, channels × `bin_count`)."""
    low = windows.min(1, keepdims=True)
    high = windows.max(1, keepdims=True)
    scaled = (windows - low) / np.where(is_constant_range(low, high), np.inf, high - low)
    bin_indices = np.minimum((scaled * bin_count).astype(np.intp), bin_count - 1)
    return np.asarray(np.eye(bin_count)[bin_indices].reshape(*windows.shape[:2], -1))
