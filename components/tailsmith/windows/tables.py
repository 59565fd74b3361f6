"""Conversions between arrays of windows and the long tables (one row for each step) that users read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts.scenario import CONTROL_COLUMN
from tailsmith.contracts.time_zones import select_portable_zone
from tailsmith.windows.angles import COMPASS_BEARINGS, COMPASS_POINTS, DEGREES_PER_COMPASS_POINT
from tailsmith.windows.channel import Channel
from tailsmith.windows.clock import NANOSECONDS_PER_DAY, Clock
from tailsmith.windows.schema import Identifier, Schema
from tailsmith.windows.series import SeriesLayout

_POWERS_OF_TEN = 10.0 ** np.arange(23)  # all that float64 represents exactly
# Between these magnitudes, rounding a float32 to 9 significant digits needs only those powers.
_MIN_ROUNDED_MAGNITUDE = 1e-13
_MAX_ROUNDED_MAGNITUDE = 1e22
_MAX_EXTRA_DIGITS = 3  # float32 guarantees 6 significant digits, and 9 always identify a value
_MAX_FLOAT_STEP_ERROR = 1e-3  # relative; absorbs the rounding error of elapsed times that are floats


@dataclass(frozen=True, eq=False)
class WindowBatch:
    """A batch of samples: windows, or whole series.

    Attributes:
        ids: The samples' ids, published as `window_id`, shape (samples,).
        values: Shape (samples, steps, channels), in the source's units.
        start: The samples' start times, shape (samples,).
        target_conditions: The conditions that the generator was given, constrained or not, shape
            (windows, conditions). For series, there is a row for each window of each series.
    """

    ids: Array
    values: Array
    start: Array
    target_conditions: Array


def batch_to_table(batch: WindowBatch, schema: Schema, *, real: bool = False) -> pa.Table:
    """Return `batch` as the published table, with `schema`'s columns. `real` sets `is_synthetic` to false."""
    sample_count, step_count = batch.values.shape[:2]
    columns: dict[str, pa.Array] = {}
    for identifier in schema.identifiers:
        sample_indices = np.repeat(np.arange(sample_count), step_count)
        columns[identifier.name] = _build_identifiers(identifier, batch.ids).take(sample_indices)
    for index, channel in enumerate(schema.channels):
        source_values = channel.to_source_values(batch.values[:, :, index])
        columns[channel.name] = build_channel_column(source_values.ravel(), channel)
    for name, label in (schema.contract.change_flags or {}).items():
        levels = batch.values[:, :, schema.channel_index_by_name[label]]
        columns[name] = pa.array((np.diff(levels, prepend=levels[:, :1]) != 0).ravel())

    column_order = schema.contract.published_columns
    if schema.clock.column:
        columns[schema.clock.column] = build_time_column(batch.start, schema.clock, step_count)
        column_order = [schema.clock.column, *column_order[1:]]
    return pa.table(
        {
            "window_id": np.repeat(batch.ids.astype(np.int64), step_count),
            "window_step": np.tile(np.arange(step_count, dtype=np.int32), sample_count),
            **{name: columns[name] for name in column_order},
            "is_synthetic": np.full(sample_count * step_count, not real),
        }
    )


def trim_runs(table: pa.Table, series: SeriesLayout | None) -> pa.Table:
    """Return the published `table` without the rows that pad the whole runs of `series`, if it has any."""
    if series is None or series.lengths is None:
        return table
    return table.filter(table["window_step"].to_numpy() < series.lengths[table["window_id"].to_numpy()])


def pad_runs(frame: pd.DataFrame, series: SeriesLayout | None) -> pd.DataFrame:
    """Invert `trim_runs` for `frame`, by repeating the last row of each whole run of `series`.

    A run that does not have its requested length stays incomplete.
    """
    if series is None or series.lengths is None:
        return frame
    is_last_row = frame["window_step"] + 1 == frame["window_id"].map(pd.Series(series.lengths))
    repeat_counts = np.where(is_last_row, series.length - frame["window_step"], 1).astype(int)
    padded = frame.iloc[np.repeat(np.arange(len(frame)), repeat_counts)].reset_index(drop=True)
    padding_steps = np.arange(len(padded)) - np.repeat(repeat_counts.cumsum() - repeat_counts, repeat_counts)
    return padded.assign(window_step=padded["window_step"] + padding_steps)


def append_control_column(table: pa.Table, is_control: bool) -> pa.Table:
    """Return `table` with a last column that flags either all of its rows or none as controls."""
    return table.append_column(CONTROL_COLUMN, pa.array(np.full(len(table), is_control)))


def find_control_rows(frame: pd.DataFrame) -> Array:
    """Return a mask of the rows that `frame` flags as controls. A missing column or value flags none."""
    if CONTROL_COLUMN not in frame:
        return np.zeros(len(frame), dtype=bool)
    return np.asarray(frame[CONTROL_COLUMN].eq(True).to_numpy(dtype=bool, na_value=False))


def build_channel_column(values: Array, channel: Channel) -> pa.Array:
    """Return `values`, shape (rows,), in the source type of `channel`. A negative level index is null."""
    dtype = pa.type_for_alias(channel.dtype)
    if channel.is_compass:
        point_indices = np.rint(values / DEGREES_PER_COMPASS_POINT).astype(int) % len(COMPASS_POINTS)
        return pa.array(COMPASS_POINTS, dtype).take(point_indices)
    if channel.levels is None:
        return pa.array(values).cast(dtype)
    level_indices = pa.array(values, mask=values < 0).cast(pa.int64())
    return pa.array(channel.levels).cast(dtype).take(level_indices)


def build_time_column(start: Array, clock: Clock, step_count: int) -> pa.Array:
    """Return the time column for samples of `step_count` steps that begin at the times `start` on `clock`."""
    offsets = np.arange(step_count) * clock.step
    if clock.follows_wall_clock:
        times = convert_local_to_utc(clock.to_wall_time((start[:, None] + offsets).ravel()), clock.zone)
    else:  # only the start is local, so that the times stay evenly spaced
        times = (convert_local_to_utc(start, clock.zone)[:, None] + offsets).ravel()
    if clock.kind == "time":
        return pa.array(times % NANOSECONDS_PER_DAY // 1000).cast(pa.time64("us"))
    if clock.kind == "step":
        return pa.array(times).cast(pa.type_for_alias(clock.dtype))
    if clock.unit_nanoseconds:
        divide = np.floor_divide if "int" in clock.dtype else np.true_divide
        return pa.array(divide(times, clock.unit_nanoseconds)).cast(pa.type_for_alias(clock.dtype))
    if clock.kind == "elapsed":
        return pa.array(times).cast(pa.duration("ns")).cast(pa.duration(clock.dtype))
    zone = select_portable_zone(clock.zone)
    timestamps = pa.array(times).cast(pa.timestamp("ns", zone))
    return timestamps.cast(pa.date32() if clock.kind == "date" else pa.timestamp(clock.dtype, zone))


def read_time_column(column: pd.Series, clock: Clock) -> Array:
    """Return the published time `column` in the unit of `clock.step`, shape (rows,).

    Timestamps are local if `clock` follows the wall clock, and else in UTC.
    """
    if clock.kind == "step":
        return np.asarray(pd.to_numeric(column, errors="coerce").to_numpy())
    if clock.unit_nanoseconds:
        return np.asarray(pd.to_numeric(column, errors="coerce").to_numpy(float) * clock.unit_nanoseconds)
    if not clock.has_dates:
        is_duration = pd.api.types.is_timedelta64_dtype(column)
        durations = pd.to_timedelta(column if is_duration else column.astype("str"), errors="coerce")
        return np.asarray(durations.dt.as_unit("ns").to_numpy().view(np.int64))
    timestamps = pd.DatetimeIndex(pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601"))
    if clock.follows_wall_clock and clock.zone:
        timestamps = timestamps.tz_convert(clock.zone).tz_localize(None)
    return np.asarray(timestamps.as_unit("ns").asi8)


def find_regular_windows(column: pd.Series, row_indices: Array, clock: Clock) -> Array:
    """Return, for each window of `row_indices`, whether `column` advances by one step of `clock` per row.

    `row_indices` has the shape (windows, steps).
    """
    times = read_time_column(column, clock)[row_indices]
    if clock.calendar:
        start = clock.from_wall_time(times[:, 0])
        expected = build_time_column(start, clock, times.shape[1]).to_pandas()
        return np.asarray((times == read_time_column(expected, clock).reshape(times.shape)).all(axis=1))
    step_errors = np.diff(times, axis=1) - clock.step
    if clock.kind == "time":  # a time of day wraps around at midnight
        step_errors = step_errors % NANOSECONDS_PER_DAY
    tolerance = 0.0
    if clock.unit_nanoseconds:
        tolerance = _MAX_FLOAT_STEP_ERROR * clock.step
    elif clock.is_daily and clock.zone:  # if daylight saving time begins at midnight, that day starts late
        tolerance = NANOSECONDS_PER_DAY / 24
    return np.asarray((np.abs(step_errors) <= tolerance).all(axis=1))


def build_conditions_table(ids: Array, conditions: Array, schema: Schema, suffix: str) -> pa.Table:
    """Return a table of the window `ids` and their `conditions`, shape (windows, conditions of `schema`).

    The columns are `window_id` and `<condition>_<suffix>`. Level indices are decoded.
    """
    columns = {"window_id": ids}
    for index, condition in enumerate(schema.conditions):
        column = conditions[:, index]
        if schema.get_levels(index):
            column = build_channel_column(column, schema.get_channel(index))
        columns[f"{condition.name}_{suffix}"] = column
    return pa.table(columns)


def read_condition_column(table: pa.Table, condition_index: int, schema: Schema, suffix: str) -> Array:
    """Return the encoded condition `condition_index`, shape (windows,), from `table`.

    This inverts `build_conditions_table` for the same `schema` and `suffix`.
    """
    values = table[f"{schema.conditions[condition_index].name}_{suffix}"].to_pylist()
    levels = schema.get_levels(condition_index)
    if levels:
        values = [levels.index(value) for value in values]
    return np.array(values, dtype=float)


def frame_to_source_values(frame: pd.DataFrame, schema: Schema) -> Array:
    """Return the channels of `schema` in `frame` as floats, shape (rows, channels).

    Levels become indices, with -1 for an unknown level. A missing value is NaN. Angles and counters stay as
    the source writes them.
    """
    values = np.empty((len(frame), len(schema.channels)))
    for index, channel in enumerate(schema.channels):
        values[:, index] = encode_column(frame[channel.name], channel)
    return values


def frame_to_window_values(frame: pd.DataFrame, schema: Schema) -> Array:
    """Return `frame_to_source_values` with angles unwrapped and counters differenced: (rows, channels).

    `frame` must hold complete windows of `schema`, one after another.
    """
    rows = frame_to_source_values(frame, schema)
    windows = rows.reshape(-1, schema.window_length, rows.shape[1])
    return convert_to_window_values(windows, schema).reshape(rows.shape)


def convert_to_window_values(values: Array, schema: Schema) -> Array:
    """Unwrap `schema`'s angles and difference its counters in place, and return `values`.

    `values` has the shape (windows, steps, channels).
    """
    for index, channel in enumerate(schema.channels):
        if channel.counter or channel.is_circular:
            values[:, :, index] = channel.to_window_values(values[:, :, index])
    return values


def unwrap_circular_channels(values: Array, schema: Schema) -> Array:
    """Unwrap `schema`'s angles in place, and return `values`, shape (windows, steps, channels).

    They then equal what a round trip through a table would give.
    """
    for index, channel in enumerate(schema.channels):
        if channel.is_circular:
            values[:, :, index] = channel.to_window_values(values[:, :, index])
    return values


def widen_to_float64(values: Array) -> Array:
    """Return the one-dimensional `values` as float64.

    A float16 or float32 becomes a short decimal that rounds to it, so that 0.1 stays 0.1 and meets a bound
    of 0.1. A plain cast would give 0.10000000149.
    """
    widened = values.astype(float)
    if values.dtype not in (np.float16, np.float32):
        return widened
    magnitudes = np.abs(widened)
    pending = np.flatnonzero((magnitudes > _MIN_ROUNDED_MAGNITUDE) & (magnitudes < _MAX_ROUNDED_MAGNITUDE))
    exact = widened[pending]
    exponents = np.floor(np.log10(magnitudes[pending])).astype(np.int8)
    decimals = np.finfo(values.dtype).precision - 1 - exponents
    # Round to the type's guaranteed digits, then add one digit at a time where that changes the value.
    for _ in range(_MAX_EXTRA_DIGITS + 1):
        multipliers = _POWERS_OF_TEN[decimals.clip(0)]
        divisors = _POWERS_OF_TEN[(-decimals).clip(0)]
        rounded = np.rint(exact * multipliers / divisors) * divisors / multipliers
        with np.errstate(over="ignore"):
            is_changed = rounded.astype(values.dtype) != exact
        widened[pending] = np.where(is_changed, exact, rounded)
        pending = pending[is_changed]
        exact = exact[is_changed]
        decimals = decimals[is_changed] + 1
    return widened


def _build_identifiers(identifier: Identifier, ids: Array) -> pa.Array:
    """Return a value of `identifier` for each of the sample `ids`, which the source does not use."""
    dtype = pa.type_for_alias(identifier.dtype)
    if pa.types.is_integer(dtype):
        return pa.array(ids + identifier.next).cast(dtype)
    return pa.array([f"synthetic-{sample_id}" for sample_id in ids], dtype)


def convert_local_to_utc(local_times: Array, zone: str | None) -> Array:
    """Return `local_times` in `zone` as UTC nanoseconds. A repeated time means its first occurrence."""
    if not zone:
        return local_times
    is_dst = np.ones(len(local_times), dtype=bool)
    timestamps = pd.to_datetime(local_times).tz_localize(zone, ambiguous=is_dst, nonexistent="shift_forward")
    return np.asarray(timestamps.as_unit("ns").asi8)


def encode_column(column: pd.Series, channel: Channel) -> Array:
    """Return the published `column` of `channel` as in `frame_to_source_values`, shape (rows,)."""
    if channel.levels is not None:
        value_indices, distinct_values = pd.factorize(column)
        index_by_level = {level: index for index, level in enumerate(channel.levels)}
        level_indices = [index_by_level.get(value, -1) for value in distinct_values]
        # `factorize` gives -1 for a missing value, which selects the final NaN.
        return np.asarray(np.array([*level_indices, np.nan])[value_indices])
    if channel.is_compass and not pd.api.types.is_numeric_dtype(column):
        column = column.map(COMPASS_BEARINGS)
    if column.dtype == np.float32:
        return widen_to_float64(column.to_numpy())
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
