"""Per-step aggregates of windows, which are all that a stored report shows of the real ones."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from tailsmith.arrays import Array
from tailsmith.report.palette import MATCHED_REAL_STYLE

_TAIL_DIVISOR = 5  # each edge of a band is the mean of one fifth of the windows
# With this many distinct windows, each edge of a band averages at least two of them.
MIN_BAND_WINDOWS = 2 * _TAIL_DIVISOR
NO_BAND_NOTE = (
    f"No real data is drawn, because it would be an aggregate of fewer than {MIN_BAND_WINDOWS} windows."
)


class Band(NamedTuple):
    """The mean of the lowest fifth of the values, of all, and of the highest fifth; each (steps, channels).

    The edges are not quantiles, because a quantile of curves that do not cross is one of those curves.
    """

    low: Array
    mean: Array
    high: Array


def compute_band(values: Array) -> Band:
    """Return the band of `values`, shape (windows, steps, channels)."""
    tail_count = -(-len(values) // _TAIL_DIVISOR)
    ordered = np.sort(values, axis=0)
    return Band(ordered[:tail_count].mean(axis=0), values.mean(axis=0), ordered[-tail_count:].mean(axis=0))


def compute_real_band(values: Array, indices: Array) -> Band | None:
    """Return the band of the real `values` at `indices`, or None if it could reveal a single window.

    An index repeats in proportion to its weight. If one window would dominate an edge, weights are ignored.
    """
    distinct_indices, counts = np.unique(indices, return_counts=True)
    if len(distinct_indices) < MIN_BAND_WINDOWS:
        return None
    is_dominated = counts.max() * MIN_BAND_WINDOWS > len(indices)
    return compute_band(values[distinct_indices if is_dominated else indices])


def plot_real_band(axes: Axes, band: Band | None, steps: Array, channel_index: int) -> None:
    """Plot the channel `channel_index` of `band`, unless it is None, at the indices `steps` on `axes`."""
    if band is None:
        return
    style = MATCHED_REAL_STYLE
    low, mean, high = (curve[steps, channel_index] for curve in band)
    axes.fill_between(steps, low, high, color=style.color, alpha=0.15, linewidth=0)
    axes.plot(steps, mean, color=style.color, linestyle=style.linestyle)
