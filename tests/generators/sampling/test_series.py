"""Series that are longer than one window."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tailsmith
from tailsmith import InputError
from tailsmith.contracts import Contract
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.generators.model import Model
from tailsmith.ingest import ingest_table
from tailsmith.metrics.statistics import compute_autocorrelation
from tailsmith.synthesizer import Synthesizer
from tailsmith.windows.tables import frame_to_window_values

SITE_LOADS = {"a": 10, "b": 50, "c": 90}


@pytest.fixture
def synthesizer(air, air_model):
    return Synthesizer(Model.from_files(air_model.to_files()), air)


@pytest.fixture(scope="module")
def site_synthesizer():
    """Fitted on sites with very different loads. The data ends inside a window, just after a fault begins."""
    rng = np.random.default_rng(0)
    row_count = 1012
    fault = (np.arange(row_count) // 50 % 4 == 0) | (np.arange(row_count) > 1009)
    fault[1000:1010] = False
    times = pd.date_range("2024-01-01", periods=row_count, freq="h")
    frames = []
    for site, mean_load in SITE_LOADS.items():
        load = mean_load + 2 * rng.standard_normal(row_count)
        signal = load + 5 * fault + rng.standard_normal(row_count)
        frames.append(
            pd.DataFrame({"load": load, "fault": fault.astype(int), "time": times, "site": site, "y": signal})
        )
    return tailsmith.fit(
        pd.concat(frames, ignore_index=True),
        effort="quick",
        time="time",
        entity="site",
        window=6,
        signals="y",
        conditions={"load": {}, "fault": {"kind": "category", "summary": "any"}},
    )


def compute_boundary_change_ratios(frame):
    """Return each column's mean absolute log change across window boundaries, over that one step earlier."""
    changes = np.log(frame[["pm25", "no2", "o3", "wind"]] + 1).groupby(frame.window_id).diff().abs()
    return changes[frame.window_step % 24 == 0].mean() / changes[frame.window_step % 24 == 23].mean()


def test_series_match_real_boundary_changes_and_autocorrelation(synthesizer, air):
    def compute_daily_autocorrelation(series):
        return compute_autocorrelation(air.schema.log_transform(series, [0, 1, 2, 3]), [24, 48, 72])

    frame = synthesizer.generate(length="5d", windows=150)
    generated = frame_to_window_values(frame, air.schema).reshape(150, 120, -1)
    real = LinkedWindows(air.values, air.previous_indices).extract_segments(np.arange(len(air)), 5)
    assert compute_boundary_change_ratios(frame).between(0.8, 1.25).all()
    assert np.abs(compute_daily_autocorrelation(generated) - compute_daily_autocorrelation(real)).max() < 0.15
    assert (frame.groupby("window_id").station.nunique() == 1).all()


def test_path_is_met_on_each_requested_date(synthesizer):
    when = {"temperature": {"path": [20, 24, 21]}, "rain": {"path": [0, None, {"min": 10}]}}
    frame = synthesizer.generate(when=when, start="2031-06-10", windows=4)
    days = frame.groupby(["station", frame.timestamp.dt.day])
    assert days.temperature.mean().to_numpy() == pytest.approx([20, 24, 21] * 4)
    rain_by_day = days.rain.sum().unstack()
    assert (rain_by_day[10] == 0).all()
    assert (rain_by_day[12] >= 10).all()
    assert set(frame.timestamp) == set(pd.date_range("2031-06-10", periods=72, freq="h"))


def test_temperature_follows_season_of_start_date(synthesizer):
    july = synthesizer.generate(start="2031-07-15", windows=60)
    january = synthesizer.generate(start="2031-01-15", windows=60)
    assert july.temperature.mean() > january.temperature.mean() + 15


def test_series_continue_last_values_when_data_ends_inside_window(synthesizer, air_table, air_contract):
    source = air_table.to_pandas().query("station != 'hills' or timestamp <= '2022-12-20 14:00'")
    synthesizer = replace(synthesizer, windows=ingest_table(pa.Table.from_pandas(source), air_contract))
    frame = synthesizer.generate(length=40, continue_from={"station": ["hills", "suburb"]}, windows=40)
    first_rows_by_station = frame[frame.window_step == 0].groupby("station")
    last_real = source.groupby("station").last()
    mean_change_by_hour = (
        source.groupby("station").temperature.diff().groupby(source.timestamp.dt.hour).mean()
    )
    for station, first_rows in first_rows_by_station:
        first_time = last_real.timestamp[station] + pd.Timedelta("1h")
        assert set(first_rows.timestamp) == {first_time}
        expected_temperature = last_real.temperature[station] + mean_change_by_hour[first_time.hour]
        assert (first_rows.temperature - expected_temperature).abs().median() < 1.5
        assert np.log(first_rows.pm25 / last_real.pm25[station]).abs().median() < 0.3
    assert list(first_rows_by_station.groups) == ["hills", "suburb"]


def test_boundaries_are_blended_when_generator_has_no_continuation(air, air_cts):
    frame = Synthesizer(air_cts, air).generate(length="3d", windows=40)
    assert compute_boundary_change_ratios(frame).between(0.6, 1.5).all()


def test_alternatives_occur_in_real_proportions(synthesizer, air):
    frame = synthesizer.generate(windows=400, any_of={"rain": {"min": 20}, "wind": {"min": 3.5}})
    days = frame.groupby("window_id")
    is_wet = days.rain.sum() >= 20 - 1e-9
    is_windy = days.wind.mean() >= 3.5 - 1e-9
    is_real_wet = air.training.conditions[:, 2] >= 20
    is_real_windy = air.training.conditions[:, 1] >= 3.5
    assert (is_wet | is_windy).all()
    assert is_wet.mean() == pytest.approx(is_real_wet.sum() / (is_real_wet | is_real_windy).sum(), abs=0.07)


def test_series_are_refused_when_no_windows_are_consecutive(synthesizer):
    cycles = pd.DataFrame({"cycle": np.arange(600) // 6, "x": np.random.default_rng(0).random(600)})
    contract = Contract.from_dict({"name": "c", "source": "", "entity": "cycle", "window": 6, "signals": "x"})
    synthesizer = replace(synthesizer, windows=ingest_table(pa.Table.from_pandas(cycles), contract))
    with pytest.raises(InputError, match="only 0 training windows directly follow"):
        synthesizer.generate(length=12)


def test_unconstrained_conditions_stay_typical_of_each_entity(site_synthesizer):
    frame = site_synthesizer.generate(length=120, start="2030-01-01", windows=12)
    window_loads = frame.groupby(["site", "window_id", frame.window_step // 6]).load.mean()
    for site, expected_load in SITE_LOADS.items():
        assert len(window_loads[site]) == 80
        assert (window_loads[site] - expected_load).abs().max() < 8


def test_continuation_keeps_last_categorical_state(site_synthesizer):
    frame = site_synthesizer.generate(length=24, continue_from="end", windows=30)
    assert frame.fault[frame.window_step == 0].mean() > 0.9


def test_validation_fails_for_continuation_with_wrong_start_and_entity(site_synthesizer):
    scenario = {"length": 24, "continue_from": "end", "windows": 30}
    frame = site_synthesizer.generate(**scenario)
    corrupted = frame.assign(time=frame.time - pd.Timedelta("9h"), site=frame.site.replace("a", "c"))
    detail = site_synthesizer.validate(corrupted, **scenario).checks[0].detail
    assert "30 series do not start at the requested time; 10 series continue a different entity" in detail
