"""Converts a candidate table to windows, and counts every way in which it violates the contract.

Violations are counted in a `Counter` whose keys complete the sentence "12 ...", such as "rows have no
window_id".
"""

from collections import Counter

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts.expectations import find_violations
from tailsmith.windows import Request, Schema
from tailsmith.windows.tables import (
    build_time_column,
    convert_to_window_values,
    find_regular_windows,
    frame_to_source_values,
    read_time_column,
)


def extract_windows(
    frame: pd.DataFrame, schema: Schema, violations: Counter[str], rule_tolerance: float
) -> tuple[Array, Array]:
    """Return the ids and the values, shape (windows, steps, channels), of the complete windows in `frame`.

    A window is complete if it has each step once and every value is finite.

    Args:
        frame: One row for each step. Without `window_id`, consecutive rows form the windows. Without
            `window_step`, the row order gives the steps.
        schema: The expected channels and window length.
        violations: Updated in place.
        rule_tolerance: The fraction of rows that may break a rule between columns.
    """
    column_violations = _list_column_violations(frame, schema)
    violations.update(column_violations)
    if column_violations or frame.empty:
        return np.empty(0, dtype=int), np.empty((0, schema.window_length, len(schema.channels)))

    row_values = _read_row_values(frame, schema, violations, rule_tolerance)
    default_ids = pd.Series(np.arange(len(frame)) // schema.window_length)
    row_windows, window_ids = pd.factorize(frame.get("window_id", default_ids), sort=True)
    violations["rows have no window_id"] += int((row_windows < 0).sum())

    row_indices = _group_rows(frame, row_windows, len(window_ids), schema.window_length)
    incomplete_count = len(window_ids) - len(row_indices)
    last_step = schema.window_length - 1
    violations[f"windows do not have each window_step from 0 to {last_step} exactly once"] += incomplete_count

    time_column = schema.clock.column
    if time_column in frame and len(row_indices):
        is_regular = find_regular_windows(frame[time_column], row_indices, schema.clock)
        violations[f"windows have a {time_column} that does not advance by one time step per row"] += int(
            (~is_regular).sum()
        )
    values = row_values.take(row_indices, axis=0)
    violations.update(_count_entity_changes(values, schema))

    is_finite = np.isfinite(values).all(axis=(1, 2))
    if not is_finite.all():
        row_indices = row_indices[is_finite]
        values = values[is_finite]
    values = convert_to_window_values(values, schema)
    violations.update(_count_counter_decreases(values, schema))
    return np.asarray(window_ids)[row_windows[row_indices[:, 0]]], values


def count_start_violations(
    frame: pd.DataFrame, series_ids: Array, values: Array, request: Request
) -> Counter[str]:
    """Count the series that do not start at the time, or with the entity, that `request` specifies.

    `series_ids` and `values`, shape (series, steps, channels), are the complete series of `frame`.
    """
    schema = request.schema
    clock = schema.clock
    series = request.series
    violations: Counter[str] = Counter()
    if series is None or series.start is None or not len(series_ids):
        return violations

    start_indices = series.get_start_indices(series_ids)
    if {clock.column, "window_id", "window_step"} <= set(frame):
        first_rows = frame[frame["window_step"] == 0].drop_duplicates("window_id").set_index("window_id")
        actual_times = read_time_column(first_rows[clock.column].reindex(series_ids), clock)
        requested_starts = (series.start + series.offsets * clock.step)[start_indices]
        expected_times = read_time_column(build_time_column(requested_starts, clock, 1).to_pandas(), clock)
        mismatch_count = int((actual_times != expected_times).sum())
        violations[f"series do not start at the requested {clock.column}"] = mismatch_count
    if series.history is not None:
        entity_channels = [schema.conditions[index].channel for index in schema.entity_conditions]
        expected_entities = series.history[start_indices, 0][:, entity_channels]
        is_wrong_entity = (values[:, 0, entity_channels] != expected_entities).any(axis=1)
        violations["series continue a different entity than requested"] = int(is_wrong_entity.sum())
    return violations


def _list_column_violations(frame: pd.DataFrame, schema: Schema) -> list[str]:
    """Return a message for each column that is missing, or that should be numeric and is not."""
    messages = [
        f"column is missing: {channel.name}" for channel in schema.channels if channel.name not in frame
    ]
    for channel in schema.channels:
        must_be_numeric = channel.levels is None and not channel.is_compass
        if (
            must_be_numeric
            and channel.name in frame
            and not pd.api.types.is_numeric_dtype(frame[channel.name])
        ):
            messages.append(f"column is not numeric: {channel.name}")
    return messages


def _read_row_values(
    frame: pd.DataFrame, schema: Schema, violations: Counter[str], rule_tolerance: float
) -> Array:
    """Return `frame` as (rows, channels), with NaN for infinities and unknown categories.

    Rows that break the contract's bounds or rules, or have an unknown category, are added to `violations`.
    """
    values = frame_to_source_values(frame, schema)
    values[np.isinf(values)] = np.nan
    numeric_columns = {schema.channels[index].name: values[:, index] for index in schema.numeric_channels}
    for violation in find_violations(frame.assign(**numeric_columns), schema.contract):
        if violation.column or violation.row_fraction > rule_tolerance:
            violations[f"rows {violation.problem}"] += violation.row_count
    for index, channel in enumerate(schema.channels):
        if channel.levels is not None:
            is_unknown = values[:, index] < 0
            violations[f"rows have a {channel.name} that does not occur in the source"] += int(
                is_unknown.sum()
            )
            values[is_unknown, index] = np.nan
    return values


def _group_rows(frame: pd.DataFrame, row_windows: Array, window_count: int, window_length: int) -> Array:
    """Return the row indices, shape (windows, steps), of the windows that have each step exactly once.

    `row_windows` holds each row's window as a number below `window_count`, or -1 for a missing id.
    """
    if "window_step" in frame:
        row_steps = pd.to_numeric(frame["window_step"], errors="coerce").to_numpy(float)
    else:
        row_steps = pd.Series(row_windows).groupby(row_windows).cumcount().to_numpy(float)
    row_counts = np.bincount(row_windows + 1, minlength=window_count + 1)[1:]
    has_full_length = np.append(row_counts == window_length, False)  # the last entry serves window -1
    is_valid_step = (row_steps >= 0) & (row_steps < window_length) & (row_steps == np.floor(row_steps))
    valid_rows = np.flatnonzero(has_full_length[row_windows] & is_valid_step)
    window_ranks = np.cumsum(has_full_length) - 1
    # In a window of full length, a repeated or invalid step leaves another step without a row.
    row_indices = np.full((has_full_length.sum(), window_length), -1)
    row_indices[window_ranks[row_windows[valid_rows]], row_steps[valid_rows].astype(int)] = valid_rows
    return np.asarray(row_indices[(row_indices >= 0).all(axis=1)])


def _count_entity_changes(values: Array, schema: Schema) -> Counter[str]:
    """Count the windows of `values`, shape (windows, steps, channels), whose entity is not constant."""
    violations: Counter[str] = Counter()
    for condition in schema.conditions:
        if condition.is_entity:
            entities = values[:, :, condition.channel]
            has_change = (np.abs(np.diff(entities, axis=1)) > 0).any(axis=1)
            violations[f"windows contain more than one {condition.name}"] += int(has_change.sum())
    return violations


def _count_counter_decreases(values: Array, schema: Schema) -> Counter[str]:
    """Count the windows in which a cumulative counter decreases. `values` holds counters as increments."""
    violations: Counter[str] = Counter()
    for index, channel in enumerate(schema.channels):
        if channel.counter:
            has_decrease = (values[:, :, index] < 0).any(axis=1)
            violations[f"windows have a decrease in the counter {channel.name}"] += int(has_decrease.sum())
    return violations
