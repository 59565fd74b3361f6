"""The real windows that directly follow another, on which the models of series are fitted."""

from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.interface import HISTORY_DECAY, History
from tailsmith.windows import Windows
from tailsmith.windows.resolve.series import MIN_CONSECUTIVE_PAIRS

_SMOOTHING_DEPTH = 12  # the number of earlier windows that the moving average reaches


class ConsecutiveWindows(NamedTuple):
    """Windows that directly follow another window of their entity."""

    indices: Array  # among all windows
    history: History  # what precedes each


def find_consecutive_windows(windows: Windows) -> ConsecutiveWindows | None:
    """Return those of `windows` that directly follow another, or None if they are too few to fit on."""
    previous_indices = windows.previous_indices
    indices = np.flatnonzero(previous_indices >= 0)
    if len(indices) < MIN_CONSECUTIVE_PAIRS:
        return None
    predecessors = previous_indices[indices]
    mean = History.from_window(windows.values, windows.schema).smoothed_mean
    smoothed_mean = mean.copy()
    for _ in range(_SMOOTHING_DEPTH):
        smoothed_mean[indices] = mean[indices] + HISTORY_DECAY * (smoothed_mean[predecessors] - mean[indices])
    return ConsecutiveWindows(indices, History(windows.values, smoothed_mean)[predecessors])
