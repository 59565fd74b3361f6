"""Requests for continuous series: their length, start and paths."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract, Scenario
from tailsmith.ingest import ingest_table
from tailsmith.pipeline.request_policy import InlineScenario
from tailsmith.windows.resolve import resolve_request
from tailsmith.windows.tables import build_time_column
from tests.support.ingest_inputs import ingest_frame, make_frame

TEMPERATURE, WIND, RAIN, STATION = range(4)
NANOSECONDS_PER_HOUR = 3600 * 10**9


def list_lower_bounds(request, condition_index):
    """Return the condition's lower bound in each window of the first series; None if unconstrained."""
    lower_bounds = []
    for stage_index in request.stage_indices[: request.series.windows_per_series]:
        constraint = request.stages[stage_index][0].get(condition_index)
        lower_bounds.append(constraint.bounds[0] if constraint else None)
    return lower_bounds


def test_list_path_gives_one_window_per_entry_by_default(resolve_keys):
    request = resolve_keys(when={"temperature": {"path": [20, 25, 22]}})
    assert list_lower_bounds(request, TEMPERATURE) == [20, 25, 22]


def test_list_path_divides_length_evenly(resolve_keys):
    request = resolve_keys(length="4d", when={"temperature": {"path": [20, 25]}})
    assert list_lower_bounds(request, TEMPERATURE) == [20, 20, 25, 25]


def test_mapping_path_applies_entries_from_offsets(resolve_keys):
    request = resolve_keys(length="5 days", when={"rain": {"path": {"2d": {"min": 9}, 96: None}}})
    assert list_lower_bounds(request, RAIN) == [None, None, 9, 9, None]


def test_digest_is_equal_for_length_in_steps_or_as_duration(resolve_keys):
    digest = resolve_keys(length=168).digest
    assert resolve_keys(length="1w", windows=1).digest == digest
    assert resolve_keys(length=167).digest != digest


def test_first_window_starts_at_boundary_before_series_start(resolve_keys):
    layout = resolve_keys(length=60, start="2031-03-02 06:00").series
    assert layout.offsets.item() == 6
    assert layout.start.item() == pd.Timestamp("2031-03-02").value
    assert layout.windows_per_series == 3


def test_continued_series_start_one_step_after_source(resolve_keys, air):
    request = resolve_keys(length="2d", continue_from=["hills", "centre"])
    assert request.sample_count == 2
    assert set(request.series.start) == {air.schema.clock.last + NANOSECONDS_PER_HOUR}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"length": 10}, "length: it is 10 steps; give 24"),
        ({"length": "2000min"}, "not a multiple of the source's step"),
        ({"length": "99999d"}, "to 240,000"),
        ({"length": "1d", "start": "2030-01-01 06:00"}, "at least 42 steps"),
        ({"length": "2d", "start": "2030-07-01T00:00+02:00"}, "have no zone"),
        ({"length": "2d", "continue_from": "hill"}, "did you mean 'hills'"),
        ({"length": "2d", "continue_from": "end", "windows": 2}, "names 4 entities"),
        ({"length": "2d", "continue_from": "hills", "when": {"station": "centre"}}, "already determines"),
        ({"continue_from": "hills"}, "say how long"),
        ({"length": "2d", "when": {"temperature": {"path": [1, 2, 3]}}}, "some entry has no window"),
        ({"when": {"temperature": {"path": [20, 90]}}}, "90 is too far"),
        ({"when": {"station": {"path": ["hills", "centre"]}}}, "a series keeps its station"),
    ],
)
def test_series_error_gives_fix_when_unsupported(resolve_keys, keys, message):
    with pytest.raises(InputError, match=message):
        resolve_keys(**keys)


@pytest.mark.parametrize(
    ("scenario_class", "dump_option"),
    [(InlineScenario, "exclude_defaults"), (Scenario, "exclude_none")],
    ids=["service request", "manifest"],
)
def test_digest_is_unchanged_by_json_round_trip(air, scenario_class, dump_option):
    when = {
        "rain": {"path": {0: 0, "1d": None}},
        "any_of": {"wind": {"above_quantile": 0.9}, "temperature": 5},
    }
    scenario = Scenario.from_dict({"name": "scenario", "length": 72, "start": date(2030, 1, 1), "when": when})
    reloaded = scenario_class.from_dict(scenario.model_dump(mode="json", **{dump_option: True}))
    assert resolve_request(reloaded, air).digest == resolve_request(scenario, air).digest


@pytest.mark.parametrize("start", ["2030-03-29 05:30", "2030-10-25"])
def test_daily_cycle_follows_local_time_across_dst_transition(resolve_keys, start):
    timestamps = pd.date_range("2024-04-01", periods=2400, freq="h", tz="Europe/Rome")
    contract = Contract.from_dict({"name": "source", "source": "", "time": "t", "window": 24, "signals": "y"})
    windows = ingest_table(pa.table({"t": timestamps, "y": np.sin(np.arange(2400))}), contract)
    layout = resolve_keys(windows, length=120, start=start).series

    series_ids = np.arange(1)
    hour_of_day_windows = np.tile(np.arange(24), (1, layout.windows_per_series, 1))[..., None]
    hours = layout.join_windows(series_ids, hour_of_day_windows)
    series_start = layout.start + layout.offsets * NANOSECONDS_PER_HOUR
    published_times = build_time_column(series_start, windows.schema.clock, 120).to_pandas()
    assert hours.ravel().tolist() == published_times.dt.hour.tolist()

    _, complete_windows = layout.split_series(series_ids, hours)
    assert (complete_windows[..., 0] == np.arange(24)).all()


def test_series_on_a_calendar_has_whole_weeks_and_starts_at_an_open_step():
    times = pd.date_range("2024-01-01", periods=400, freq="B")
    windows = ingest_frame(make_frame(400).assign(t=times), window=5, stride=5)
    scenario = {"name": "s", "windows": 1, "start": "2030-01-05", "length": "2w"}
    layout = resolve_request(Scenario.from_dict(scenario), windows).series
    published = build_time_column(layout.start, windows.schema.clock, layout.length).to_pandas()
    assert published.tolist() == pd.date_range("2030-01-07", "2030-01-18", freq="B").tolist()
    with pytest.raises(InputError, match="give whole weeks or a number of steps"):
        resolve_request(Scenario.from_dict(scenario | {"length": "10d"}), windows)
