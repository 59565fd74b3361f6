"""A window's summary statistics.

With C channels, a *summary* is one row with these blocks of columns, all measured after any log transform:

1. C means;
2. C standard deviations;
3. C mean absolute differences between consecutive steps, divided by the standard deviation;
4. C fractions of steps with zero change;
5. the principal component scores of the correlations between the channels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import SUMMARY
from tailsmith.generators.preprocessing.encoder import decompose_series

STATISTICS_PER_CHANNEL = 4
_VALUES_PER_CHUNK = 10_000_000  # bounds memory


@dataclass(frozen=True, eq=False)
class SummaryExtractor:
    """Computes summaries. It holds the whitening PCA of the Fisher-transformed correlations.

    Attributes:
        correlation_mean: The mean of each channel pair's transformed correlation, shape (pairs,).
        projection: From centred correlations to scores of unit variance, shape (pairs, components).
        components: From scores back to centred correlations, shape (components, pairs).
    """

    correlation_mean: Array
    projection: Array
    components: Array

    @classmethod
    def fit(cls, series: Array, is_signal: Array, component_count: int) -> Self:
        """Return the extractor with `component_count` components of `series` (windows, steps, channels).

        Pairs of channels that are both marked in `is_signal` weigh more.
        """
        first, second = np.triu_indices(len(is_signal), 1)
        stride = 1 + len(series) * len(first) // _VALUES_PER_CHUNK
        correlations = _compute_fisher_correlations(decompose_series(series[::stride]).normalized)
        mean = correlations.mean(axis=0)
        weights = np.where(is_signal[first] & is_signal[second], SUMMARY.signal_pair_weight, 1)
        stds = np.zeros(component_count)
        directions = np.zeros((component_count, len(first)))
        rank = min(component_count, len(correlations))
        if rank:
            scaled = (correlations - mean) * weights / len(correlations) ** 0.5
            _, stds[:rank], directions[:rank] = randomized_svd(scaled, rank, random_state=0)
        return cls(
            correlation_mean=mean,
            projection=(directions * weights).T / (stds + 1e-4),
            components=directions / weights * stds[:, None],
        )

    def compute_summaries(self, series: Array, is_missing: Array | None = None) -> Array:
        """Return the summary of each window of the log-transformed `series` (windows, steps, channels).

        A channel that `is_missing` (windows, channels) marks is taken to have its average correlations.
        """
        first, second = np.triu_indices(series.shape[2], 1)
        chunk_size = 1 + _VALUES_PER_CHUNK // max(series[0].size, series.shape[2] ** 2)
        chunks = []
        for start in range(0, len(series), chunk_size):
            rows = slice(start, start + chunk_size)
            mean, std, normalized = decompose_series(series[rows])
            changes = np.diff(normalized, axis=1)
            mean_abs_diff = np.abs(changes).mean(axis=1)
            zero_change_fraction = (changes == 0).mean(axis=1)
            deviations = _compute_fisher_correlations(normalized) - self.correlation_mean
            if is_missing is not None:
                deviations[is_missing[rows, first] | is_missing[rows, second]] = 0
            scores = deviations @ self.projection
            chunks.append(np.hstack([mean, std, mean_abs_diff, zero_change_fraction, scores]))
        return np.concatenate(chunks)


def compute_summary_errors(target: Array, actual: Array, channel_count: int) -> Array:
    """Return `actual` − `target` for summaries of `channel_count` channels, as scale-free errors.

    Errors in the mean and the standard deviation are relative to the sum of the two standard deviations, and
    0 if the target is constant. The error in the mean absolute difference is relative to its two values' sum.
    """
    block_ends = [channel_count, 2 * channel_count, 3 * channel_count]
    target_mean, target_std, target_abs_diff, target_rest = np.split(target, block_ends, axis=1)
    actual_mean, actual_std, actual_abs_diff, actual_rest = np.split(actual, block_ends, axis=1)
    mean_error = actual_mean - target_mean
    unit = np.where(
        target_std > 0, target_std + actual_std + SUMMARY.mean_error_weight * np.abs(mean_error), np.inf
    )
    return np.hstack(
        [
            mean_error / unit,
            (actual_std - target_std) / unit,
            (actual_abs_diff - target_abs_diff) / (actual_abs_diff + target_abs_diff + 1e-300),
            actual_rest - target_rest,
        ]
    )


def _compute_fisher_correlations(normalized: Array) -> Array:
    """Return arctanh of the shrunk pairwise correlations in `normalized`, shape (windows, pairs)."""
    first, second = np.triu_indices(normalized.shape[2], 1)
    normalized = normalized.astype(np.float32)
    products = (normalized.mT @ normalized)[:, first, second]
    return np.asarray(np.arctanh(SUMMARY.correlation_shrinkage * products / normalized.shape[1]), dtype=float)
