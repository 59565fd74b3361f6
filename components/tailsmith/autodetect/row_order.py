"""Orders the sampled rows within their series, and measures the intervals between them."""

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.autodetect.entities import compute_intervals
from tailsmith.autodetect.time_columns import TimeAxis
from tailsmith.windows.clock import NANOSECONDS_PER_DAY

_MIN_INTERVAL_RATIO = 1.25  # Between two logging intervals that are different settings.


def compute_positive_intervals(time_axis: TimeAxis, series_ids: Array) -> Array:
    """Return the nonzero time differences between consecutive rows of each series."""
    instants = time_axis.valid_instants
    series_ids = series_ids[time_axis.times.is_valid]
    if time_axis.is_time_of_day:
        order = np.argsort(series_ids, kind="stable")
        intervals = compute_intervals(instants, series_ids, order) % NANOSECONDS_PER_DAY
    else:
        intervals = compute_intervals(instants, series_ids, np.lexsort((instants, series_ids)))
    return np.asarray(intervals[intervals > 0])


def has_mixed_intervals(time_axis: TimeAxis, series_ids: Array) -> bool:
    """Return whether the series `series_ids` differ in their median interval, by more than jitter would."""
    series_ids = series_ids[time_axis.times.is_valid]
    instants = pd.Series(time_axis.valid_instants).sort_values()
    medians = instants.groupby(series_ids[instants.index]).diff().groupby(series_ids[instants.index]).median()
    return bool(medians.max() > _MIN_INTERVAL_RATIO * medians.min() > 0)


def sort_rows(time_axis: TimeAxis | None, entity_ids: Array) -> Array:
    """Return the indices of the rows with a valid time, sorted by entity and then by time or source order."""
    rows = np.flatnonzero(time_axis.times.is_valid) if time_axis else np.arange(len(entity_ids))
    time_keys = [time_axis.valid_instants] if time_axis and not time_axis.is_time_of_day else []
    return np.asarray(rows[np.lexsort((*time_keys, entity_ids[rows]))])
