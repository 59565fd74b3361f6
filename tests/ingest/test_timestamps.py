"""Parsing times in each supported format."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tailsmith import InputError
from tailsmith.contracts import CsvDialect
from tailsmith.ingest.columns.numeric import ColumnError
from tailsmith.ingest.timestamps import parse_times
from tests.support.ingest_inputs import REFERENCE_KEYS, assert_equals_reference, ingest_frame, make_frame


def split_with_hour_24(times):
    """Return date and hour columns that write midnight as 24:00 of the previous day."""
    is_midnight = times.dt.hour == 0
    dates = times - pd.to_timedelta(is_midnight * 1, "D")
    return {
        "date": dates.dt.strftime("%d-%m-%Y"),
        "hour": times.dt.strftime("%H:%M").mask(is_midnight, "24:00"),
    }


def split_with_integer_hour_24(times):
    columns = split_with_hour_24(times)
    return columns | {"hour": columns["hour"].str[:2].astype(int)}


@pytest.mark.parametrize(
    ("make_time_columns", "time_format"),
    [
        (lambda t: {"year": t.dt.year, "month": t.dt.month, "day": t.dt.day, "hour": t.dt.hour}, None),
        (lambda t: {"date": t.dt.date, "time": t.dt.time}, None),
        (lambda t: {"date": t.dt.normalize(), "hour": t.dt.hour}, "%Y-%m-%d %H"),
        (
            lambda t: {"date": t.dt.strftime("%d/%m/%Y"), "time": t.dt.strftime("%H.%M.%S")},
            "%d/%m/%Y %H.%M.%S",
        ),
        (lambda t: {"time": t.dt.strftime("%m/%d/%y %I:%M %p")}, "%m/%d/%y %I:%M %p"),
        (split_with_hour_24, "%d-%m-%Y %H:%M"),
        (split_with_integer_hour_24, "%d-%m-%Y %H"),
        (lambda t: {"year": t.dt.year, "day": t.dt.day_of_year, "hhmm": 100 * t.dt.hour}, "%Y %j %H%M"),
        (lambda t: {"time": t.dt.strftime("%Y%m%d%H").astype(int)}, "%Y%m%d%H"),
        (lambda t: {"time": t.dt.as_unit("s").astype(int).astype(float)}, "epoch_s"),
        (lambda t: {"time": t.dt.as_unit("ms").astype(int)}, "epoch_ms"),
        (lambda t: {"time": t.dt.as_unit("ns").astype(int).astype(str)}, "epoch_ns"),
    ],
)
def test_time_format_matches_reference(reference_frame, make_time_columns, time_format):
    time_columns = make_time_columns(reference_frame.t)
    frame = reference_frame.drop(columns="t").assign(**time_columns)
    assert_equals_reference(
        ingest_frame(frame, time=list(time_columns), time_format=time_format, **REFERENCE_KEYS)
    )


@pytest.mark.parametrize(
    ("convert_times", "message"),
    [
        (lambda t: t.dt.strftime("%d/%m/%Y %H:%M"), "must contain timestamps"),
        (lambda t: t.dt.strftime("%H:%M"), "'00:00'; specify the format with 'time_format'"),
        (lambda t: t.astype(str).mask(t.dt.hour == 3, "now"), "60 rows do not"),
        (lambda t: t.dt.hour > 3, "has the type bool"),
        (lambda t: np.arange(len(t)) / 2, "contains fractions"),
        (lambda t: pd.date_range("1900", periods=len(t), freq="MS"), "months and years"),
    ],
)
def test_unusable_time_column_is_rejected(convert_times, message):
    frame = make_frame()
    with pytest.raises(InputError, match=f"time: .*{message}"):
        ingest_frame(frame.assign(t=convert_times(frame.t)))


def test_zone_of_a_timestamp_type_is_normalized_or_rejected():
    def parse_zones(zone):
        return parse_times([pa.array([0], pa.timestamp("s", zone))], None, CsvDialect()).zones

    assert [parse_zones(zone) for zone in ("+0530", "-08", "utc")] == [{"+05:30"}, {"-08:00"}, {"UTC"}]
    with pytest.raises(ColumnError, match="'Mars/Olympus' is not a time zone"):
        parse_zones("Mars/Olympus")
