"""Time zones, times of day without a date, and sources without a time column."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tests.support.ingest_inputs import (
    REFERENCE_KEYS,
    assert_equals_reference,
    ingest_frame,
    ingest_reference_files,
    make_frame,
)


def test_windows_start_at_local_midnight_across_daylight_saving():
    frame = make_frame(24 * 366, start=pd.Timestamp("2024-01-01", tz="Europe/Paris"))
    windows = ingest_frame(frame)
    assert windows.values[:, 0, 0].tolist() == frame.x[frame.t.dt.hour == 0].tolist()
    assert windows.schema.clock.zone == "Europe/Paris"
    assert windows.ingest_statistics["rows_merged"] == 1


@pytest.mark.parametrize(
    "zone", ["America/Los_Angeles", "Europe/London", "Australia/Adelaide", "Australia/LHI"]
)
def test_offsets_that_change_with_daylight_saving_give_local_days(zone):
    frame = make_frame(24 * 120, start=pd.Timestamp("2024-01-01", tz=zone))
    windows = ingest_frame(frame.assign(t=frame.t.map(pd.Timestamp.isoformat)))
    assert windows.schema.clock.zone == zone
    assert np.array_equal(windows.values, ingest_frame(frame).values)


def test_offsets_of_different_zones_are_rejected_unless_timezone_is_set():
    frame = pd.concat(
        make_frame(site=offset).assign(t=lambda rows: rows.t.dt.strftime("%Y-%m-%dT%H:%M") + rows.site)
        for offset in ("-05:00", "-08:00")
    )
    with pytest.raises(InputError, match="timezone: t has the offsets -05:00, -08:00, which fit no single"):
        ingest_frame(frame, entity="site")
    assert ingest_frame(frame, entity="site", timezone="UTC").schema.clock.zone == "UTC"


@pytest.mark.parametrize(
    ("convert_times", "time_format"),
    [
        (lambda t: t.dt.tz_convert("UTC"), None),
        (lambda t: t.map(pd.Timestamp.isoformat), None),
        (lambda t: t.dt.strftime("%Y-%m-%d %H:%M:%S %Z"), None),
        (lambda t: t.dt.strftime("%d.%m.%Y %H:%M %z"), "%d.%m.%Y %H:%M %z"),
        (lambda t: t.dt.tz_localize(None), None),
        (lambda t: t.dt.as_unit("s").astype(int), "epoch_s"),
    ],
)
def test_timezone_gives_local_days_across_daylight_saving(convert_times, time_format):
    frame = make_frame(24 * 366, start=pd.Timestamp("2024-01-01", tz="Europe/Rome"))
    windows = ingest_frame(
        frame.assign(t=convert_times(frame.t)), timezone="Europe/Rome", time_format=time_format
    )
    expected = ingest_frame(frame)
    assert np.array_equal(windows.values, expected.values)
    assert windows.schema.clock == expected.schema.clock


def test_naive_and_zoned_files_are_rejected_unless_timezone_is_set(tmp_path, reference_frame):
    utc_times = reference_frame.t.dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    reference_frame[:1440].to_parquet(tmp_path / "a.parquet")
    reference_frame[1440:].assign(t=utc_times).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"time: t mixes times with and without a time zone.*'timezone'"):
        ingest_reference_files(tmp_path)
    assert_equals_reference(ingest_reference_files(tmp_path, timezone="Asia/Tokyo"))


@pytest.mark.parametrize(
    ("convert_times", "time_format"),
    [
        (lambda t: t.dt.time, None),
        (lambda t: t.dt.strftime("%Hhh%Mmm"), "%Hhh%Mmm"),
        (lambda t: t.dt.hour * 60, "minute_of_day"),
    ],
)
def test_time_of_day_preserves_gaps_across_files(tmp_path, reference_frame, convert_times, time_format):
    frame = reference_frame.drop([*range(30, 40), *range(1510, 1520), 2000]).sort_values("t")
    undated_frame = frame.assign(t=convert_times(frame.t))
    for file_index, start in enumerate(range(0, len(frame), 250)):
        undated_frame[start : start + 250].to_parquet(tmp_path / f"part-{file_index}.parquet")
    windows = ingest_reference_files(tmp_path, time_format=time_format)
    assert np.array_equal(windows.values, ingest_frame(frame, **REFERENCE_KEYS).values)
    assert windows.ingest_statistics["windows"]["lost_to_gaps"] == 3


def test_rows_are_numbered_per_entity_without_time_column():
    windows = ingest_frame(make_frame(site=["a", "b"] * 720), time=None, entity="site")
    assert windows.values[30, :, 0].tolist() == list(range(1, 49, 2))
