"""Properties of the time parsers, on generated inputs."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tailsmith import InputError
from tailsmith.autodetect.time_columns import infer_time_axis
from tailsmith.autodetect.time_formats import list_date_formats
from tailsmith.contracts import CsvDialect
from tailsmith.durations import format_duration_ns, parse_duration_ns
from tailsmith.ingest.columns.numeric import ColumnError
from tailsmith.ingest.timestamps import parse_times

DIALECT = CsvDialect()
PATTERNS = ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y %H.%M.%S", "%Y/%m/%d_%H:%M:%S"]
NAMED_FORMATS = ["epoch_s", "epoch_ns", "excel_days", "hour_of_day", "elapsed_s", "elapsed_d", "elapsed"]

datetimes = st.datetimes(datetime(1700, 1, 2), datetime(2199, 12, 30)).map(lambda t: t.replace(microsecond=0))
fragments = st.sampled_from(
    [
        "2024-01-31",
        "31/12/99",
        "0000",
        "9999",
        "24:00",
        "13:00:00",
        "Jan",
        " PM",
        "Z",
        "+05:30",
        "-99",
        "1e400",
    ]
)
cells = st.lists(fragments | st.text("0123456789-+:./ T٣", max_size=4), max_size=4).map("".join)
columns = st.one_of(
    st.lists(st.none() | cells, min_size=3, max_size=3).map(lambda texts: pa.array(texts, pa.string())),
    st.lists(st.floats(), min_size=3, max_size=3).map(pa.array),
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=3, max_size=3).map(pa.array),
)


def parse_strings(texts, time_format):
    times = parse_times([pa.array(texts)], time_format, DIALECT)
    assert times.is_valid.all()
    return times


@given(datetimes, st.sampled_from(PATTERNS))
def test_formatted_time_parses_back_and_its_format_is_a_candidate(time, pattern):
    text = time.strftime(pattern)
    assert parse_strings([text], pattern).instants[0] == pd.Timestamp(time).value
    assert pattern in list_date_formats(text)


@given(datetimes, st.integers(-12 * 60, 14 * 60))
def test_iso_time_with_offset_keeps_instant_and_wall_time(time, offset_minutes):
    zoned_time = time.replace(tzinfo=timezone(timedelta(minutes=offset_minutes)))
    times = parse_strings([zoned_time.isoformat()], None)
    assert times.instants[0] == pd.Timestamp(zoned_time.astimezone(UTC)).value
    assert times.to_local_time()[0] == pd.Timestamp(time).value


@given(datetimes)
def test_date_parts_parse_back(time):
    time = time.replace(second=0)
    for parts, time_format in [
        ([time.year, time.month, time.day, time.hour, time.minute], None),
        ([time.year, time.timetuple().tm_yday, 100 * time.hour + time.minute], "%Y %j %H%M"),
    ]:
        times = parse_times([pa.array([part]) for part in parts], time_format, DIALECT)
        assert times.instants[0] == pd.Timestamp(time).value


@given(st.timedeltas(timedelta(microseconds=1), timedelta(days=10)))
def test_duration_parses_back(duration):
    nanoseconds = pd.Timedelta(duration).value
    assert parse_strings([str(duration)], "elapsed").instants[0] == nanoseconds
    assert parse_strings([repr(duration.total_seconds())], "elapsed_s").instants[0] == nanoseconds
    assert parse_duration_ns(format_duration_ns(nanoseconds)) == nanoseconds


@given(st.lists(columns, min_size=1, max_size=4), st.sampled_from([None, "%H%M", *PATTERNS, *NAMED_FORMATS]))
def test_any_columns_give_times_or_a_column_error(time_columns, time_format):
    with suppress(ColumnError):
        times = parse_times(time_columns, time_format, DIALECT)
        assert times.instants.shape == times.is_valid.shape == (3,)


@given(st.dictionaries(st.sampled_from(["time", "date", "hour", "year", "doy", "x"]), columns, min_size=1))
def test_any_columns_give_a_time_axis_or_an_input_error(columns_by_name):
    with suppress(InputError):
        infer_time_axis(columns_by_name, DIALECT, None, None)
