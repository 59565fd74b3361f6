"""Filling short gaps, in numbers, directions and discrete columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_source
from tests.support.ingest_inputs import ingest_frame, make_frame


@pytest.mark.parametrize("rows_are_absent", [True, False])
def test_short_gap_is_filled_and_long_gap_drops_window(rows_are_absent):
    frame = make_frame()
    frame.loc[[30, 31, 32, 100, 101, 102, 103], "x"] = np.nan
    windows = ingest_frame(frame.dropna() if rows_are_absent else frame)
    assert windows.values[1, :, 0].tolist() == list(range(24, 48))
    assert 96 not in windows.values[:, 0, 0]
    counts = windows.ingest_statistics["columns"]["x"]
    assert (counts["short_gaps"], counts["filled"], counts["long_gaps"]) == (1, 3, 1)
    assert len(windows) == 59
    assert windows.ingest_statistics["windows"]["lost_to_gaps"] == 1


@given(st.lists(st.tuples(st.integers(1, 1400), st.integers(1, 9)), max_size=15), st.integers(0, 5))
def test_window_is_kept_exactly_when_it_has_no_long_gap(gaps, max_gap):
    is_missing = np.zeros(1440, dtype=bool)
    for start, length in gaps:
        is_missing[start : start + length] = True
    gap_lengths = pd.Series(is_missing).groupby(np.cumsum(~is_missing)).transform("sum").to_numpy()
    is_in_long_gap = is_missing & (gap_lengths > max_gap)
    windows = ingest_frame(make_frame()[~is_missing].sample(frac=1, random_state=0), max_gap=max_gap)
    days = np.arange(1440).reshape(60, 24)
    assert np.array_equal(windows.values[:, :, 0], days[~is_in_long_gap.reshape(60, 24).any(axis=1)])
    assert windows.ingest_statistics["columns"]["x"]["filled"] == (is_missing & ~is_in_long_gap).sum()


def test_category_gap_is_forward_filled():
    frame = make_frame(state=["a"] * 5 + [None, ""] + ["c"] * 1432 + ["b"])
    windows = ingest_frame(frame, conditions={"state": {"kind": "category"}})
    assert windows.values[0, 4:8, 1].tolist() == [0, 0, 0, 2]


def test_state_code_is_neither_interpolated_nor_averaged():
    frame = make_frame().assign(x=np.resize([1.0, 1, 1, 3, 3, 2], 1440))
    frame.loc[2, "x"] = np.nan
    windows = ingest_frame(pd.concat([frame, frame[3:4].assign(x=1.0)]))
    assert windows.values[0, :6, 0].tolist() == [1, 1, 1, 3, 3, 2]
    assert windows.schema.channels[0].states == [1, 2, 3]


def test_direction_is_interpolated_averaged_and_summarized_across_north():
    frame = make_frame().assign(x=np.resize([350.0, 354, 6, 10], 1440))
    frame.loc[[1, 2], "x"] = np.nan
    frame = pd.concat([frame, frame[5:6].assign(x=2.0)])
    windows = ingest_frame(frame, signals={"x": {"circular": True}}, conditions={"x": {}})
    assert (windows.values[0, [0, 3, 4, 5], 0] % 360).tolist() == [350, 10, 350, 358]
    assert np.abs(np.diff(windows.values, axis=1)).max() == 20
    assert windows.conditions[1:, 0].tolist() == [0] * 59


def make_autoregression(row_count, seed=0):
    """Return an AR(1) series with the coefficient 0.9 and innovations of variance 1."""
    return lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=row_count))


def make_gap_mask(row_count, seed=1):
    """Return a mask with a gap of one to three steps in every eight."""
    lengths = np.random.default_rng(seed).integers(1, 4, row_count // 8)
    return ((np.arange(8) >= 3) & (np.arange(8) < 3 + lengths[:, None])).ravel()


def test_filled_gaps_have_the_step_size_of_real_readings():
    readings = (50 + 5 * make_autoregression(4800)).round(1)
    is_missing = make_gap_mask(4800)
    filled = ingest_frame(make_frame(4800, x=np.where(is_missing, np.nan, readings))).values.ravel()
    touches_gap = is_missing[1:] | is_missing[:-1]
    expected = np.abs(np.diff(readings))[touches_gap].mean()
    assert np.abs(np.diff(filled))[touches_gap].mean() == pytest.approx(expected, rel=0.07)
    assert np.array_equal(filled[~is_missing], readings[~is_missing])
    assert np.array_equal(filled, filled.round(1))
    assert np.ptp(filled) == np.ptp(readings[~is_missing])


def test_gaps_at_night_are_filled_with_zero():
    daylight = np.maximum(np.sin(np.arange(1440) * np.pi / 12 - np.pi / 2), 0)
    readings = (daylight * np.random.default_rng(0).uniform(200, 900, 1440)).round()
    is_missing = (np.arange(1440) % 72 == 2) | (np.arange(1440) % 72 == 12)
    filled = ingest_frame(make_frame(x=np.where(is_missing, np.nan, readings))).values.ravel()
    assert np.array_equal(filled == 0, readings == 0)


@pytest.mark.parametrize("missing_columns", [["x"], ["y"], ["x", "y"]])
def test_filled_gaps_follow_a_correlated_column(missing_columns):
    shared = make_autoregression(2400)
    frame = make_frame(2400, x=shared, y=-2 * shared + 0.2 * make_autoregression(2400, seed=5))
    is_missing = make_gap_mask(2400)
    frame.loc[is_missing, missing_columns] = np.nan
    steps = np.diff(ingest_frame(frame, signals=["x", "y"]).values.reshape(-1, 2), axis=0)
    assert np.corrcoef(steps[is_missing[1:]].T)[0, 1] < -0.97


def test_filled_gaps_keep_rules_and_copies():
    temperature = make_autoregression(1440)
    dew_point = temperature - np.maximum(make_autoregression(1440, seed=5), 0)
    frame = make_frame(x=np.where(make_gap_mask(1440), np.nan, dew_point), y=temperature)
    values = ingest_frame(frame.assign(z=frame.x), signals=["x", "y", "z"], rules=["x <= y"]).values
    assert (values[..., 0] <= values[..., 1]).all()
    assert np.array_equal(values[..., 0], values[..., 2])


def test_filled_gaps_do_not_depend_on_later_rows():
    readings = make_autoregression(2400).round(2)
    frame = make_frame(2400, y=(readings + make_autoregression(2400, seed=5)).round(2))
    frame["x"] = np.where(make_gap_mask(2400), np.nan, readings)
    expected = ingest_frame(frame, signals=["x", "y"]).values[:50]
    assert np.array_equal(ingest_frame(frame[:1200], signals=["x", "y"]).values, expected)
    assert np.array_equal(ingest_frame(frame, signals=["x", "y"], train_until="2024-02-19").values, expected)


@pytest.mark.parametrize("keys", [{}, {"split": "entity"}, {"stride": None}, {"rules": ["x <= y"]}], ids=str)
def test_training_windows_do_not_depend_on_held_out_readings(keys):
    readings = make_autoregression(4800)
    frame = make_frame(4800, x=readings, y=readings + 20 + make_autoregression(4800, seed=5))
    frame = frame.assign(site=frame.index // 1200, increase=np.random.default_rng(2).uniform(1, 2, 4800))
    frame.loc[np.random.default_rng(3).random(4800) < 0.15, "x"] = np.nan
    frame.loc[np.random.default_rng(4).random(4800) < 0.15, "y"] = np.nan

    def ingest_with_offsets(offsets):
        changed = frame.assign(x=frame.x + offsets, y=frame.y + 2 * offsets)
        return ingest_frame(changed, entity="site", signals=["x", "y"], holdout=0.3, **keys)

    original = ingest_with_offsets(0)
    held_out_times = original.start[original.held_out, None] + np.arange(24) * original.schema.clock.step
    is_held_out = frame.t.isin(pd.to_datetime(held_out_times.ravel()))
    changed = ingest_with_offsets(is_held_out * frame.increase)
    assert np.array_equal(changed.training.values, original.training.values)
    assert (changed.values[changed.held_out] != original.values[original.held_out]).any(axis=(1, 2)).all()


def test_gaps_that_follow_held_out_windows_have_the_step_size_of_real_readings():
    readings = make_autoregression(48_000)
    is_missing = make_gap_mask(48_000)
    windows = ingest_frame(make_frame(48_000, x=np.where(is_missing, np.nan, readings)), holdout=0.5)
    is_selected = np.repeat(np.r_[False, windows.held_out[:-1] & ~windows.held_out[1:]], 24) & is_missing
    steps = np.abs(np.diff([windows.values.ravel(), readings], prepend=0))[:, is_selected]
    assert steps[0].mean() == pytest.approx(steps[1].mean(), rel=0.1)


def test_constant_channel_stays_constant_in_its_gaps():
    settings = np.repeat(np.random.default_rng(0).normal(size=60), 24)
    frame = make_frame(y=np.where(np.isin(np.arange(1440) % 24, [1, 22]), np.nan, settings))
    assert np.array_equal(ingest_frame(frame, signals=["x", "y"]).values[..., 1].ravel(), settings)


def test_beijing_gaps_and_daily_means_match_pandas(real_data):
    data_path = real_data("beijing.parquet")
    contract = Contract.from_file(Path(__file__).parents[3] / "data_contracts/beijing/contract.yaml")
    windows = ingest_source(contract.model_copy(update={"source": str(data_path)}))
    frame = pd.read_parquet(data_path).sort_values(["station", "timestamp"], ignore_index=True)
    is_unfilled = np.zeros(len(frame), dtype=bool)
    for column in contract.numeric_columns:
        is_missing = frame[column].isna()
        by_station = frame[column].groupby(frame.station)
        is_in_gap = is_missing & by_station.ffill().notna() & by_station.bfill().notna()
        gap_ids = (~is_missing).cumsum()
        is_in_short_gap = is_in_gap & (is_in_gap.groupby(gap_ids).transform("sum") <= 3)
        counts = windows.ingest_statistics["columns"][column]
        assert counts["missing"] == is_missing.sum()
        assert counts["filled"] == is_in_short_gap.sum()
        assert counts["short_gaps"] == gap_ids[is_in_short_gap].nunique()
        assert counts["long_gaps"] == gap_ids[is_in_gap & ~is_in_short_gap].nunique()
        is_unfilled |= (is_missing & ~is_in_short_gap).to_numpy()

    is_complete_day = ~is_unfilled.reshape(-1, 24).any(axis=1)
    assert len(windows) == is_complete_day.sum()
    window_counts = windows.ingest_statistics["windows"]
    assert window_counts["lost_to_gaps"] + window_counts["partial_for_training"] == (~is_complete_day).sum()
    daily_means = frame.TEMP.to_numpy().reshape(-1, 24)[is_complete_day].mean(axis=1)
    has_mean = ~np.isnan(daily_means)
    assert windows.conditions[has_mean, 0] == pytest.approx(daily_means[has_mean])
