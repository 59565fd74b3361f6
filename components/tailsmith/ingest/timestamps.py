"""Parsing a source's time columns, in any supported format, as integers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.contracts import CsvDialect
from tailsmith.contracts.source_format import (
    ELAPSED_TEXT_FORMAT,
    ELAPSED_UNIT_NANOSECONDS,
    EPOCH_UNIT_NANOSECONDS,
    EXCEL_DAYS_FORMAT,
    TIME_OF_DAY_UNIT_NANOSECONDS,
)
from tailsmith.ingest.columns.casts import (
    cast_to_floats,
    cast_to_numbers,
    cast_to_strings,
    list_non_null_values,
)
from tailsmith.ingest.columns.numeric import ColumnError, parse_numbers
from tailsmith.ingest.columns.text import is_string_type
from tailsmith.ingest.elapsed_times import parse_elapsed_numbers, parse_elapsed_strings
from tailsmith.ingest.parsed_times import ParsedTimes
from tailsmith.ingest.zone_suffixes import normalize_zone, parse_zone_suffixes, remove_zone_suffixes
from tailsmith.windows.clock import NANOSECONDS_PER_DAY

# Pandas registers its Arrow type for periods on first use. Until then, Parquet files give plain integers.
_PERIOD_TYPE = type(pa.array(pd.array([], "period[D]")).type)

NANOSECONDS_PER_ARROW_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
# The years 1700 and 2200. Nanoseconds in int64 reach slightly further, which generated dates need.
_MIN_EPOCH_SECONDS = -8_520_336_000
_MAX_EPOCH_SECONDS = 7_258_118_400
_MAX_STEP_NUMBER = 2**62  # the difference of two step numbers must fit in int64
_EXCEL_DAYS_AT_EPOCH = 25_569
_SECONDS_PER_DAY = 86_400
_TYPE_PROBE_CELLS = 100  # strings examined to tell numbers from ISO 8601
# Inclusive bounds of year, month, day, hour, minute and second. Hour 24 is the next midnight.
_CALENDAR_FIELD_BOUNDS = np.array([(1700, 2199), (1, 12), (1, 31), (0, 24), (0, 59), (0, 60.999)])

_HOUR_24_PATTERN = r"(^|[ T])24([:.]00(?:[:.]00)?)$"  # some sensor networks write the end of a day as 24:00


def is_period_type(dtype: pa.DataType) -> bool:
    """Return whether `dtype` is the type in which pandas stores periods."""
    return isinstance(dtype, _PERIOD_TYPE)


def parse_times(columns: list[pa.Array], time_format: str | None, dialect: CsvDialect) -> ParsedTimes:
    """Parse the time columns of one batch.

    Args:
        columns: The contract's `time` columns. Three or more without a `time_format` are the year, month,
            day and so on. Otherwise several are joined with spaces.
        time_format: A `strptime` pattern, a named format such as "epoch_s", or None for temporal types,
            ISO 8601 strings and step numbers.
        dialect: The separators of numbers that are stored as strings.

    Raises:
        ColumnError: The column as a whole cannot hold times.
    """
    if len(columns) > 2 and not time_format:
        return _parse_calendar_fields([cast_to_numbers(column, dialect) for column in columns])
    column = columns[0]
    if len(columns) > 1:
        separator = pa.scalar(" ", pa.large_string())
        column = pc.binary_join_element_wise(*map(cast_to_strings, columns), separator)
    if is_period_type(column.type):
        column = _convert_periods_to_timestamps(column)

    dtype = column.type
    if pa.types.is_duration(dtype):
        times = parse_elapsed_numbers(column.cast(pa.int64()), NANOSECONDS_PER_ARROW_UNIT[dtype.unit])
        return replace(times, dtype=pa.timestamp(dtype.unit), unit_nanoseconds=None)
    if pa.types.is_timestamp(dtype):
        times = _scale_to_nanoseconds(column.cast(pa.int64()), NANOSECONDS_PER_ARROW_UNIT[dtype.unit])
        return replace(times, dtype=pa.timestamp(dtype.unit), zones=frozenset([normalize_zone(dtype.tz)]))
    if pa.types.is_date(dtype):
        epoch_seconds = column.cast(pa.timestamp("s")).cast(pa.int64())
        return replace(_scale_to_nanoseconds(epoch_seconds, 10**9), kind="date")
    if pa.types.is_time(dtype):
        nanoseconds = column.cast(pa.time64("ns")).cast(pa.int64())
        return replace(_scale_to_nanoseconds(nanoseconds, 1), kind="time")
    if time_format == ELAPSED_TEXT_FORMAT:
        return parse_elapsed_strings(cast_to_strings(column))
    if time_format and "%" in time_format:
        return _parse_formatted_strings(cast_to_strings(column), time_format)
    if is_string_type(dtype) and not time_format and not _is_mostly_numeric(column, dialect):
        return _parse_iso_strings(cast_to_strings(column))
    times = _parse_numeric_times(cast_to_numbers(column, dialect), time_format)
    return replace(times, unparsed_values=list_non_null_values(column, ~times.is_valid))


def _parse_numeric_times(numbers: pa.Array, time_format: str | None) -> ParsedTimes:
    """Parse `numbers` in the named `time_format`, or as step numbers if there is none."""
    if time_format in EPOCH_UNIT_NANOSECONDS:
        times = _scale_to_nanoseconds(numbers, EPOCH_UNIT_NANOSECONDS[time_format])
        return replace(times, zones=frozenset(["UTC"]))
    if time_format == EXCEL_DAYS_FORMAT:
        # Rounded to the second, because the fraction of a day is exported with few digits.
        epoch_seconds = np.rint((cast_to_floats(numbers) - _EXCEL_DAYS_AT_EPOCH) * _SECONDS_PER_DAY)
        return _scale_to_nanoseconds(pa.array(epoch_seconds), 10**9)
    if time_format in TIME_OF_DAY_UNIT_NANOSECONDS:
        times = _scale_to_nanoseconds(numbers, TIME_OF_DAY_UNIT_NANOSECONDS[time_format])
        is_within_day = (times.instants >= 0) & (times.instants <= NANOSECONDS_PER_DAY)
        return replace(times, kind="time", is_valid=times.is_valid & is_within_day)
    if time_format in ELAPSED_UNIT_NANOSECONDS:
        return parse_elapsed_numbers(numbers, ELAPSED_UNIT_NANOSECONDS[time_format])
    return _parse_step_numbers(numbers)


def _convert_periods_to_timestamps(periods: pa.Array) -> pa.Array:
    """Return the start of each of `periods`."""
    ordinals = periods.storage.fill_null(pd.NaT.value).to_numpy()
    try:
        return pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=periods.type.freq).to_timestamp())
    except (ValueError, OverflowError) as error:
        raise ColumnError(f"has periods that are no dates ({error!s:.200}); name another column") from None


def _scale_to_nanoseconds(numbers: pa.Array, unit_nanoseconds: int) -> ParsedTimes:
    """Return `numbers`, in units of `unit_nanoseconds` since 1970, as nanoseconds.

    Years outside 1700 to 2199 are invalid: databases write the years 1 and 9999 for a missing date.
    """
    floats = cast_to_floats(numbers)
    min_number = _MIN_EPOCH_SECONDS * 1e9 / unit_nanoseconds
    max_number = _MAX_EPOCH_SECONDS * 1e9 / unit_nanoseconds
    is_valid = (floats >= min_number) & (floats <= max_number)
    if pa.types.is_integer(numbers.type):
        integers = np.where(is_valid, numbers.fill_null(0).to_numpy(), 0).astype(np.int64)
        return ParsedTimes(integers * unit_nanoseconds, is_valid)
    microseconds = np.rint(np.where(is_valid, floats, 0) * (unit_nanoseconds / 1000)).astype(np.int64)
    return ParsedTimes(microseconds * 1000, is_valid)


def _parse_step_numbers(numbers: pa.Array) -> ParsedTimes:
    floats = cast_to_floats(numbers)
    is_valid = np.abs(floats) < _MAX_STEP_NUMBER
    if pa.types.is_floating(numbers.type) and (floats[is_valid] % 1).any():
        raise ColumnError(
            "contains fractions; set 'time_format' to elapsed_s for elapsed seconds, or to epoch_s for dates"
        )
    steps = np.where(is_valid, numbers.fill_null(0).to_numpy(), 0).astype(np.int64)
    return ParsedTimes(steps, is_valid, "step", numbers.type)


def _parse_calendar_fields(columns: list[pa.Array]) -> ParsedTimes:
    """Combine the `columns` year, month, day, and optionally hour, minute and second."""
    fields = np.array([cast_to_floats(column) for column in columns])  # (fields, rows)
    has_all_fields = ~np.isnan(fields).any(axis=0)
    lower_bounds = _CALENDAR_FIELD_BOUNDS[: len(fields), :1]
    upper_bounds = _CALENDAR_FIELD_BOUNDS[: len(fields), 1:]
    is_valid = ((fields >= lower_bounds) & (fields <= upper_bounds)).all(axis=0)
    year, month, day, *time_fields = np.where(is_valid, fields, lower_bounds)

    months = ((year - 1970) * 12 + month - 1).astype(np.int64).view("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype(np.int64)
    is_valid &= dates.astype("M8[M]") == months  # 30 February overflows into March
    seconds = np.zeros(len(day))
    for time_field, unit_seconds in zip(time_fields, (3600, 60, 1), strict=False):
        seconds += time_field * unit_seconds
    instants = dates.view(np.int64) * NANOSECONDS_PER_DAY + np.rint(seconds * 1e6).astype(np.int64) * 1000

    invalid_rows = fields[:, has_all_fields & ~is_valid].T
    unparsed_values = [" ".join(f"{value:g}" for value in row) for row in invalid_rows]
    return ParsedTimes(instants, is_valid, unparsed_values=unparsed_values)


def _parse_iso_strings(text: pa.Array) -> ParsedTimes:
    """Parse ISO 8601 `text`. Arrow is much faster than pandas, but needs all rows naive or all in UTC."""
    zone = "UTC" if pc.all(pc.ends_with(text, "Z")).as_py() else None
    dtype = pa.timestamp("us", zone)
    try:
        text[:1].cast(dtype)  # fail early: Arrow is slow to fail on many rows
        microseconds = text.cast(dtype).cast(pa.int64())
        return replace(_scale_to_nanoseconds(microseconds, 1000), zones=frozenset([zone]))
    except pa.ArrowInvalid:
        return _parse_formatted_strings(text, "ISO8601")


def _parse_formatted_strings(column: pa.Array, time_format: str) -> ParsedTimes:
    """Parse `column` with a `strptime` pattern or "ISO8601", each distinct string once.

    Time zone suffixes and the hour 24 are removed before pandas parses the rest, and applied afterwards.
    """
    encoded = column.dictionary_encode()
    distinct_text = encoded.dictionary
    naive_text = remove_zone_suffixes(distinct_text)
    naive_text, time_format = _insert_time_colon(naive_text, time_format)
    is_hour_24 = pc.match_substring_regex(naive_text, _HOUR_24_PATTERN).to_numpy(zero_copy_only=False)
    naive_text = pc.replace_substring_regex(naive_text, _HOUR_24_PATTERN, r"\100\2")
    naive_times = _parse_naive_strings(naive_text, time_format)
    zones, utc_offsets = parse_zone_suffixes(distinct_text, naive_times.is_valid)

    has_date = time_format == "ISO8601" or re.search("%[YymdjbB]", time_format)
    instants = naive_times.instants - utc_offsets if has_date else naive_times.instants % NANOSECONDS_PER_DAY
    instants += is_hour_24 * NANOSECONDS_PER_DAY

    # Null cells get the index -1, which selects the appended value.
    indices = encoded.indices.fill_null(-1).to_numpy()
    is_valid = np.append(naive_times.is_valid, False)[indices]
    return ParsedTimes(
        instants=np.append(instants, 0)[indices],
        is_valid=is_valid,
        kind="timestamp" if has_date else "time",
        zones=zones if has_date and zones else frozenset([None]),
        utc_offsets=np.append(utc_offsets, 0)[indices],
        unparsed_values=list_non_null_values(column, ~is_valid),
    )


def _parse_naive_strings(text: pa.Array, time_format: str) -> ParsedTimes:
    """Parse `text`, which has no zone suffixes, ignoring the zone directive in `time_format`."""
    naive_format = re.sub(" ?%z|Z$", "", time_format)
    # Whatever the format, pandas parses "now" and "today" as the current time.
    text = pc.if_else(pc.is_in(text, pa.array(["now", "today"], text.type)), None, text)
    try:
        timestamps = pd.to_datetime(text.to_pandas(), format=naive_format, errors="coerce")
    except ValueError as error:
        raise ColumnError(f"cannot be parsed as times ({error!s:.200}); check 'time_format'") from None
    integers = pa.array(timestamps.dt.tz_localize(None)).cast(pa.int64())
    return _scale_to_nanoseconds(integers, NANOSECONDS_PER_ARROW_UNIT[timestamps.dt.unit])


def _insert_time_colon(text: pa.Array, time_format: str) -> tuple[pa.Array, str]:
    """Return `text` and `time_format` with a trailing "%H" or "%H%M" number rewritten as HH:MM.

    Such numbers have no leading zeros, and `strptime` would parse 130 as 13:00 instead of 01:30.
    """
    match = re.fullmatch(r"(?P<date>.* )?%H(?P<minutes>%M)?", time_format)
    if not match:
        return text, time_format
    # Pad with leading zeros, and append "00" if there are no minutes. "\1" and "\2" are the two groups.
    zero_padded = r"\10000\2" if match["minutes"] else r"\1000\200"
    text = pc.replace_substring_regex(text, r"(^| )(\d{1,4})$", zero_padded)
    text = pc.replace_substring_regex(text, r"(^| )0+(\d\d)(\d\d)$", r"\1\2:\3")
    return text, f"{match['date'] or ''}%H:%M"


def _is_mostly_numeric(text: pa.Array, dialect: CsvDialect) -> bool:
    first_cells = cast_to_strings(text).drop_null()[:_TYPE_PROBE_CELLS]
    return bool(parse_numbers(first_cells, dialect).null_count < len(first_cells) / 2)
