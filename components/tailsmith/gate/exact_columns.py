"""The part of the `contract` check for what must be exact: ramps, onsets and run lengths."""

from collections import Counter

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.windows import Request, Schema
from tailsmith.windows.series import SeriesLayout
from tailsmith.windows.tables import find_regular_windows, pad_runs

_RAMP_TOLERANCE = 0.01  # of one step's change; absorbs rounding


def prepare_runs(frame: pd.DataFrame, request: Request, violations: Counter[str]) -> pd.DataFrame:
    """Return `frame` with any whole runs of `request` padded to one length, as `extract_windows` needs.

    Padding has no valid times, so the time column is checked here, adding to `violations`, and is dropped.
    """
    series = request.series
    if series is None or series.lengths is None or not {"window_id", "window_step"} <= set(frame):
        return frame
    clock = request.schema.clock
    frame = frame.sort_values(["window_id", "window_step"], ignore_index=True)
    if clock.column in frame:
        later_rows = np.flatnonzero(frame["window_id"].duplicated())
        is_regular = find_regular_windows(frame[clock.column], later_rows[:, None] - [1, 0], clock)
        violations[f"rows have a {clock.column} that is not one time step after the last"] += int(
            (~is_regular).sum()
        )
        frame = frame.drop(columns=clock.column)
    return pad_runs(frame, series)


def count_label_violations(values: Array, schema: Schema, series: SeriesLayout | None) -> Counter[str]:
    """Count the windows `values`, (windows, steps, channels of `schema`), whose labels are not exact.

    A ramp must change by its slope, and a level that has an onset in `series` must hold.
    """
    violations: Counter[str] = Counter()
    for index, channel in enumerate(schema.channels):
        if channel.slope is not None:
            expected = channel.advance_ramp(values[:, -1, index], np.arange(1 - schema.window_length, 1))
            is_wrong = np.abs(values[:, :, index] - expected) > _RAMP_TOLERANCE * abs(channel.slope)
            message = f"windows have a {channel.name} that does not change by {channel.slope:g} per step"
            violations[message] = int(is_wrong.any(axis=1).sum())
    for index in series.onset_conditions if series else ():
        levels = values[:, :, schema.conditions[index].channel]
        message = f"windows change {schema.conditions[index].name} at another step than its onset"
        violations[message] = int(np.count_nonzero(np.ptp(levels, axis=1)))
    return violations
