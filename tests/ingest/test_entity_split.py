"""Sources of separate runs: where their windows lie, and holding out whole runs."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.errors import InputError
from tests.support.ingest_inputs import ingest_frame, make_frame

REMAINING_LIFE = {"life": {"summary": "min"}}
FAULT = {"fault": {"kind": "category", "summary": "any"}}


def make_runs(run_count, *, is_dated=False):
    """Return runs of different lengths to failure. `x` is 1,000 * run + step, and `life` ends at 0."""
    frames = []
    for run in range(run_count):
        length = np.random.default_rng(run).integers(130, 360)
        steps = np.arange(length)
        frame = pd.DataFrame({"t": steps + 1, "x": 1000.0 * run + steps, "life": steps[::-1], "run": run})
        frames.append(frame.assign(fault=(frame.life < 40) * (run % 4)))
    frame = pd.concat(frames, ignore_index=True)
    return frame.assign(t=pd.date_range("2024-01-01", periods=len(frame), freq="s")) if is_dated else frame


def get_runs(windows, mask):
    return set(windows.values[mask, 0, 0] // 1000)


@pytest.mark.parametrize("is_dated", [False, True])
@pytest.mark.parametrize(("run_count", "window_length"), [(12, 24), (60, 24), (60, 128)])
def test_whole_runs_are_held_out_with_their_share_of_failures(run_count, window_length, is_dated):
    frame = make_runs(run_count, is_dated=is_dated)
    windows = ingest_frame(
        frame, entity="run", window=window_length, stride=None, holdout=0.2, conditions=REMAINING_LIFE
    )
    is_failure = (windows.conditions[:, 0] == 0) & ~windows.is_overlapping
    assert not get_runs(windows, windows.held_out) & get_runs(windows, ~windows.held_out)
    assert is_failure.sum() == windows.count_events(is_failure) == run_count
    assert windows.held_out[is_failure].mean() == pytest.approx(0.2, abs=0.06)
    assert [identifier.name for identifier in windows.schema.identifiers] == ["run"]


def test_rows_that_two_dated_runs_share_are_on_one_side_of_the_split():
    frame = make_runs(20, is_dated=True)
    repeated_rows = frame.groupby("run").tail(50).query("run < 19")
    frame = pd.concat([frame, repeated_rows.assign(run=repeated_rows.run + 1)])
    windows = ingest_frame(frame, entity="run", stride=None, holdout=0.2)
    assert windows.held_out.any()
    assert not np.isin(windows.values[windows.held_out], windows.training.values).any()


def test_each_fault_has_its_share_held_out():
    windows = ingest_frame(make_runs(60), entity="run", holdout=0.2, conditions=FAULT)
    assert pd.Series(windows.held_out).groupby(windows.conditions[:, 0]).mean().between(0.13, 0.27).all()


def test_runs_keep_their_set_when_runs_are_appended():
    early, late = (
        ingest_frame(make_runs(count), entity="run", holdout=0.2, conditions=FAULT) for count in (40, 60)
    )
    assert np.array_equal(early.held_out, late.held_out[: len(early)])


def test_fault_of_a_single_run_is_in_both_sets():
    frame = make_runs(30)
    frame["fault"] = (frame.run == 7).astype(int)
    windows = ingest_frame(frame, entity="run", holdout=0.2, conditions=FAULT)
    assert get_runs(windows, windows.held_out) & get_runs(windows, ~windows.held_out) == {7}


@pytest.mark.parametrize(
    "keys", [{"split": "time"}, {"conditions": REMAINING_LIFE | {"run": {"kind": "category"}}}]
)
def test_split_by_time_trains_on_every_run_and_most_failures(keys):
    windows = ingest_frame(make_runs(60), entity="run", holdout=0.2, **{"conditions": REMAINING_LIFE} | keys)
    assert len(get_runs(windows, ~windows.held_out)) == 60
    assert windows.held_out[windows.conditions[:, 0] == 0].mean() == pytest.approx(0.2, abs=0.1)


def test_failures_of_a_few_machines_are_in_windows_and_are_separate_events():
    windows = ingest_frame(make_runs(5), entity="run", window=12, stride=12, conditions=REMAINING_LIFE)
    assert (windows.conditions[:, 0] == 0).sum() == 5
    assert windows.count_events(np.ones(len(windows), dtype=bool)) == 5


@pytest.mark.parametrize(("station_count", "split"), [(25, None), (25, "entity"), (4, "entity")])
def test_stations_are_split_by_time_unless_contract_says_entity(station_count, split):
    frame = pd.concat(
        make_frame(x=1000.0 * site + np.arange(1440) / 2, site=site) for site in range(station_count)
    )
    windows = ingest_frame(frame, entity="site", holdout=0.2, split=split)
    shared_stations = get_runs(windows, windows.held_out) & get_runs(windows, ~windows.held_out)
    assert len(shared_stations) == (0 if split else station_count)
    assert windows.held_out.mean() == pytest.approx(0.2, abs=0.06)
    assert set(pd.to_datetime(windows.start).hour) == {0}


def test_split_by_entity_is_refused_for_a_single_series():
    with pytest.raises(InputError, match="split: no entity can be held out"):
        ingest_frame(make_frame(), holdout=0.2, split="entity")
