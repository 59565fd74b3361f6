"""The published time column: its time zone, and daylight saving transitions."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailsmith.windows.clock import NANOSECONDS_PER_DAY, Clock
from tailsmith.windows.tables import WindowBatch, batch_to_table, build_time_column


def test_hourly_times_stay_evenly_spaced_across_dst_transition(air):
    clock = air.schema.clock.model_copy(update={"zone": "Europe/Paris"})
    schema = air.schema.model_copy(update={"clock": clock})
    start = pd.to_datetime(["2030-03-31", "2030-10-27"]).as_unit("ns").asi8
    batch = WindowBatch(np.arange(2), air.values[:2], start, air.conditions[:2])
    times = batch_to_table(batch, schema).to_pandas().groupby("window_id").timestamp
    assert times.first().dt.hour.tolist() == [0, 0]
    assert set(times.diff().dropna()) == {pd.Timedelta(hours=1)}


def test_daily_times_keep_local_time_across_dst_transition():
    zone = "Europe/Rome"
    clock = Clock(
        column="t", kind="timestamp", dtype="us", zone=zone, step=NANOSECONDS_PER_DAY, first=0, last=0
    )
    times = build_time_column(np.array([pd.Timestamp("2030-10-25").value]), clock, 5).to_pandas()
    assert times.tolist() == pd.date_range("2030-10-25", periods=5, tz=zone).tolist()


@pytest.mark.parametrize(
    ("zone", "published_zone"),
    [("+05:30", "Asia/Kolkata"), ("+08:00", "+08:00"), ("-03:30", "UTC"), ("+15:00", "UTC")],
)
def test_offset_is_published_as_a_zone_that_polars_and_duckdb_read(tmp_path, zone, published_zone):
    clock = Clock(column="t", kind="timestamp", dtype="us", zone=zone, step=10**9, first=0, last=0)
    times = build_time_column(np.array([pd.Timestamp("2030-07-01").value]), clock, 1)
    pq.write_table(pa.table({"t": times}), tmp_path / "a.parquet")
    local_midnight = pd.Timestamp(f"2030-07-01T00:00{zone}")
    assert times.type.tz == published_zone
    assert pl.read_parquet(tmp_path / "a.parquet")["t"][0] == local_midnight
    assert (
        duckdb.sql(f"select epoch(t) from '{tmp_path}/a.parquet'").fetchall()[0][0]
        == local_midnight.timestamp()
    )
