"""Exact labels and clocks in windows, series and whole runs, and faults with an onset."""

from dataclasses import replace

import pandas as pd
import pytest

import tailsmith
from tailsmith import InputError
from tailsmith.gate.inspection import inspect_frames
from tailsmith.pipeline.requests import read_windows_table
from tests.support.linear_source import (
    ENGINE_CONTRACT,
    LinearGenerator,
    register_linear_generator,
    run_pipeline,
    simulate_engines,
)

REAL_LENGTHS = simulate_engines().groupby("unit").size()
ONSET = {"to": {"alarm": 1}}


def fit_engines(**keys):
    with register_linear_generator():
        return tailsmith.fit(simulate_engines(), ENGINE_CONTRACT, generator="linear", **keys)


@pytest.fixture(scope="module")
def engine_model():
    return fit_engines()


def assert_exact_labels(frame):
    changes = frame.groupby("window_id")[["cycle", "age", "rul", "hours", "alarm"]].diff()
    assert changes.drop(columns="alarm").dropna().drop_duplicates().values.tolist() == [[1, 1, -1, 0.5]]
    assert frame.changepoint.equals(changes.alarm.fillna(0).ne(0))
    assert frame.cycle.equals(frame.age + 1)
    assert min(frame.rul.min(), frame.age.min()) >= 0


def list_violations(model, frame, **keys):
    """Return the messages of the gate's `contract` check."""
    request, _ = model._resolve_request(None, keys)
    return list(inspect_frames([frame], request).violations)


def test_windows_near_failure_and_their_controls_have_exact_labels(engine_model):
    frame = engine_model.generate(windows=100, controls=100, when={"rul": {"max": 10}})
    assert_exact_labels(frame)
    last_rows = frame.groupby("window_id").last()
    assert last_rows.is_control.equals(last_rows.rul > 10)
    assert last_rows.rul[:100].nunique() > 5


def test_series_end_at_the_requested_remaining_life(engine_model):
    frame = engine_model.generate(windows=20, length=45, when={"rul": {"max": 3}})
    assert_exact_labels(frame)
    assert set(frame.groupby("window_id").rul.last()) == {0, 1, 2, 3}


def test_whole_runs_have_real_lengths_and_end_at_failure(engine_model):
    keys = {"windows": 48, "length": "run"}
    frame = engine_model.generate(keys)
    assert_exact_labels(frame)
    runs = frame.groupby("window_id")
    assert set(runs.age.first()) == set(runs.rul.last()) == {0}
    assert frame.hours.equals(frame.cycle / 2)
    assert set(runs.size()) <= set(REAL_LENGTHS)
    assert runs.size().std() == pytest.approx(REAL_LENGTHS.std(), rel=0.25)
    assert not list_violations(engine_model, frame, **keys)

    frame.loc[frame.index[-3], "rul"] += 1
    frame.loc[frame.index[-5], "cycle"] += 1
    violations = list_violations(engine_model, frame.drop(index=runs.size()[0] - 1), **keys)
    for expected in ("rul that does not change by -1", "cycle that is not one time step", "fewer complete"):
        assert any(expected in message for message in violations), violations


class DriftingGenerator(LinearGenerator):
    """Adds the previous window's wear, and a biased error, to each window of a series."""

    def sample_continuation(self, history, context, rng):
        values = self.sample(context, rng)
        values[:, :, 0] += history.values[:, :, :1].mean(axis=1) + rng.normal(1, 1, (len(values), 1))
        return values


def test_whole_runs_end_in_the_real_final_state_despite_drift(engine_model):
    generator = DriftingGenerator(**vars(engine_model.model.generator))
    drifting_model = replace(engine_model, model=replace(engine_model.model, generator=generator))
    frame = drifting_model.generate(windows=60, length="run", when={"alarm": 0})
    final_states = frame.query("rul < 10").groupby("window_id").wear.mean()
    assert final_states.mean() == pytest.approx(0, abs=0.6)
    assert final_states.std() < 0.8


def test_capped_remaining_life_rests_at_its_cap_early_in_a_run():
    conditions = ENGINE_CONTRACT["conditions"] | {"rul": {"derive": "remaining_life", "max": 35}}
    frame = fit_engines(conditions=conditions).generate(windows=5, length="run", when={"age": {"min": 100}})
    steps_to_end = frame.groupby("window_id").cumcount(ascending=False)
    assert frame.rul.equals(steps_to_end.clip(upper=35))
    assert frame.groupby("window_id").size().min() > 100


@pytest.mark.parametrize(
    ("at", "expected_steps"),
    [(23, {23}), ({"min": 21, "max": 24}, {21, 22, 23, 24}), (None, set(range(10, 31)))],
)
def test_fault_begins_at_its_onset_and_holds(engine_model, at, expected_steps):
    keys = {"windows": 150, "length": 40, "onset": ONSET | {"at": at}}
    frame = engine_model.generate(keys)
    assert_exact_labels(frame)
    onsets = frame[frame.changepoint]
    assert onsets.window_id.tolist() == list(range(150))
    assert set(onsets.window_step) == expected_steps
    assert set(onsets.alarm) == {1}
    assert not list_violations(engine_model, frame, **keys)

    frame.loc[onsets.index[0] + 1, "alarm"] = 0
    assert list_violations(engine_model, frame, **keys) == [
        "windows change alarm at another step than its onset"
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"length": 200}, "no part of a training run with 200 steps"),
        ({"length": "run", "when": {"rul": 5}}, "no training run ends with such a value"),
        ({"length": "run", "onset": ONSET}, "whole runs take no"),
        ({"when": {"rul": {"path": [30, 20]}}}, "follows from its value at the series' last step"),
        ({"onset": ONSET}, "say how long the series are"),
        ({"length": 40, "onset": ONSET | {"at": 40}}, "give steps from 1 to 39"),
        ({"length": 40, "onset": {"to": {"alarm": 0}}}, "is 0 before the onset too"),
        ({"length": 40, "onset": {"to": {"hours": 5}}}, "for a number, use a path"),
        ({"length": 40, "onset": ONSET, "when": {"alarm": 1}}, "also set under 'when'"),
        ({"length": 40, "onset": ONSET, "start": 5}, "determines when a series starts"),
    ],
)
def test_impossible_series_are_refused(engine_model, keys, message):
    with pytest.raises(InputError, match=message):
        engine_model.generate(keys)


def test_whole_runs_need_derived_conditions(plant_model):
    with pytest.raises(InputError, match=r"add 'age: \{derive: age\}'"):
        plant_model.generate(length="run")


def test_whole_runs_are_gated_stored_and_loaded(tmp_path):
    with register_linear_generator():
        run = run_pipeline(
            tmp_path, simulate_engines(), ENGINE_CONTRACT, name="life", windows=8, length="run"
        )
    manifest = run.manifest
    assert all(check.value is not None for check in manifest.checks if check.status == "failed")
    assert {"contract", "request"} <= set(manifest.named("passed"))
    arguments = {"ref": run.directory, "store": run.store.uri, "allow_rejected": True}
    lengths = tailsmith.load(**arguments).groupby("window_id").size()
    assert manifest.size_description == f"8 whole runs of up to {lengths.max()} steps"
    windows_table = read_windows_table(run).to_pandas()
    pd.testing.assert_series_equal(windows_table.groupby("window_id").size(), lengths // 10)
    assert windows_table.rul_asked.equals(windows_table.rul_achieved)
    with pytest.raises(InputError, match="differ in length"):
        tailsmith.load_arrays(**arguments)
    assert tailsmith.load_arrays(**arguments, rows="training").channels == ["wear"]
