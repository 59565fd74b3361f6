"""Inferring the time columns, and a window length that suits them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tailsmith.autodetect import infer_contract, infer_from_table
from tailsmith.windows.tables import build_time_column

TIMES = pd.Series(pd.date_range("2023-12-20", periods=960, freq="h"))
READINGS = np.random.default_rng(0).normal(50, 5, len(TIMES)).round(1)


def infer_windows(frame):
    return infer_from_table(pa.Table.from_pandas(frame), {}).windows


def build_first_window_times(windows):
    schema = windows.schema
    return build_time_column(windows.start[:1], schema.clock, schema.window_length).to_pandas()


@pytest.mark.parametrize(
    "parts",
    [
        [TIMES.dt.year, TIMES.dt.day_of_year, 100 * TIMES.dt.hour],
        [TIMES.dt.year, TIMES.dt.day_of_year, TIMES.dt.hour],
        [TIMES.dt.year, TIMES.dt.month, TIMES.dt.day, TIMES.dt.hour],
    ],
)
def test_unnamed_date_parts_are_found_by_their_values(tmp_path, parts):
    small_integers = READINGS.astype(int) - 20  # valid as minutes
    columns = [np.full(len(TIMES), 101), *parts, small_integers, READINGS[::-1]]
    pd.DataFrame(dict(enumerate(columns))).to_csv(tmp_path / "logger.dat", header=False, index=False)
    windows = infer_contract(str(tmp_path / "logger.dat"), "logger.dat", {}).windows
    assert len(windows.schema.contract.signals) == 2
    assert build_first_window_times(windows).tolist() == TIMES[:24].tolist()


def test_reading_that_resembles_a_year_is_no_date():
    frame = pd.DataFrame({"rpm": 1950 + READINGS.astype(int), "a": READINGS.astype(int), "b": READINGS})
    assert infer_windows(frame).schema.clock.column is None


@pytest.mark.parametrize(("name", "time_format"), [("Time", "elapsed_s"), ("Time (min)", "elapsed_min")])
def test_fractional_times_are_elapsed(name, time_format):
    times = np.arange(24) / 2
    frame = pd.DataFrame({"cycle": np.arange(40).repeat(24), name: np.tile(times, 40), "force": READINGS})
    windows = infer_windows(frame)
    assert windows.schema.contract.time_format == time_format
    assert build_first_window_times(windows).tolist() == times.tolist()


@pytest.mark.parametrize("dtype", ["timedelta64[us]", "str"])
def test_durations_stay_durations(dtype):
    elapsed = TIMES - TIMES[0]
    windows = infer_windows(pd.DataFrame({"elapsed": elapsed.astype(dtype), "o3": READINGS}))
    assert build_first_window_times(windows).tolist() == elapsed[:24].tolist()


def test_period_index_is_the_time(tmp_path):
    frame = pd.DataFrame({"o3": READINGS}, pd.PeriodIndex(TIMES, freq="h", name="period"))
    frame.to_parquet(tmp_path / "a.parquet")
    for windows in (infer_windows(frame), infer_contract(str(tmp_path / "a.parquet"), "a", {}).windows):
        assert windows.schema.clock.column == "period"
        assert build_first_window_times(windows).tolist() == TIMES[:24].tolist()


@pytest.mark.parametrize(("frequency", "window_length"), [("B", 20), ("bh", 8)])
def test_windows_are_whole_weeks_or_working_days(frequency, window_length):
    times = pd.date_range("2024-01-01", periods=len(READINGS), freq=frequency)
    windows = infer_windows(pd.DataFrame({"date": times, "output": READINGS}))
    assert build_first_window_times(windows).tolist() == times[:window_length].tolist()
