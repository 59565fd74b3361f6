"""Levels around which a channel's readings concentrate, such as a set point, rated power or standstill.

Readings scatter slightly around such a level, so no point mass describes it.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import PEAKS


def find_peaks(standardized: Array, is_point_mass: Array) -> tuple[Array, Array]:
    """Return the location and the width of each channel's peak, both of shape (channels,).

    A peak is the shortest interval that holds `PEAKS.fraction` of the values. A channel whose interval is
    wider than `PEAKS.max_width` has no peak, and gets the location 0 and the width 1.

    Args:
        standardized: Values of mean 0 and standard deviation 1, shape (rows, channels).
        is_point_mass: The values to ignore, in the same shape.
    """
    row_count, channel_count = standardized.shape
    member_count = max(int(PEAKS.fraction * row_count), 1)
    locations = np.zeros(channel_count)
    widths = np.ones(channel_count)
    for channel in range(channel_count):
        values = np.sort(standardized[~is_point_mass[:, channel], channel])
        if len(values) <= member_count:
            continue
        # An interval ends at the next larger value, so it is at least as wide as the sensor's resolution.
        ends = np.append(values, np.inf)[np.searchsorted(values, values[member_count:], side="right")]
        interval_widths = ends - values[:-member_count]
        first = int(interval_widths.argmin())
        if interval_widths[first] <= PEAKS.max_width:
            locations[channel] = values[first + member_count // 2]
            widths[channel] = max(interval_widths[first], PEAKS.min_width)
    return locations, widths
