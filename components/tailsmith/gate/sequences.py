"""Windows linked to their predecessors, for statistics that span several consecutive windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tailsmith.arrays import Array
from tailsmith.gate.config import SEAMS
from tailsmith.windows import Windows

MAX_WINDOW_LAG = SEAMS.max_window_lag


@dataclass(frozen=True, eq=False)
class LinkedWindows:
    """Windows, each with a link to the one directly before it in time.

    Attributes:
        values: Shape (windows, steps, channels).
        previous_indices: The index in `values` of each window's predecessor, or -1 if it has none.
    """

    values: Array
    previous_indices: Array

    @classmethod
    def from_window_ids(cls, values: Array, window_ids: Array, windows_per_series: int) -> Self:
        """Link `values` by their `window_ids`: window j of series i has id i × `windows_per_series` + j."""
        index_by_id = {int(window_id): index for index, window_id in enumerate(window_ids)}
        previous_indices = [
            index_by_id.get(window_id - 1, -1) if window_id % windows_per_series else -1
            for window_id in index_by_id
        ]
        return cls(values, np.array(previous_indices, dtype=int))

    def find_predecessors(self, indices: Array, lag: int) -> Array:
        """Return the index of the window `lag` windows before each of `indices`, or -1 if there is none."""
        for _ in range(lag):
            indices = np.where(indices < 0, -1, self.previous_indices[indices])
        return indices

    def extract_segments(self, end_indices: Array, window_count: int) -> Array:
        """Return the `window_count` consecutive windows that end at each of `end_indices`, concatenated.

        The shape is (segments, `window_count` × steps, channels). Incomplete segments are omitted.
        """
        lags = reversed(range(window_count))
        segments = np.column_stack([self.find_predecessors(end_indices, lag) for lag in lags])
        complete = segments[segments[:, 0] >= 0]
        _, step_count, channel_count = self.values.shape
        segment_shape = (len(complete), window_count * step_count, channel_count)
        return np.asarray(self.values[complete].reshape(segment_shape))


def count_effective_blocks(real: Windows, windows_per_series: int) -> float:
    """Return how many independent time blocks of `real` a series of `windows_per_series` windows is worth.

    It is the variance of a block's mean over the variance of the mean of as many consecutive blocks as the
    series spans, in the most persistent numeric channel. A series within one season is worth about one block.
    """
    _, blocks, window_counts = np.unique(real.block, return_inverse=True, return_counts=True)
    spanned_blocks = round(windows_per_series * len(window_counts) / len(np.unique(real.position)))
    if spanned_blocks <= 1:
        return 1
    window_means = real.values.mean(axis=1)[:, real.schema.numeric_channels]
    block_means = np.column_stack([np.bincount(blocks, means) / window_counts for means in window_means.T])
    series_means = uniform_filter1d(block_means, spanned_blocks, axis=0, mode="wrap")
    is_varying = np.ptp(window_means, axis=0) > 0
    variance_ratios = series_means[:, is_varying].var(axis=0) / (
        block_means[:, is_varying].var(axis=0) + 1e-300
    )
    return float(1 / variance_ratios.max(initial=1 / spanned_blocks))
