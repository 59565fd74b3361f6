"""A model's calibration to requests, with a generator whose noise is far too large for rare windows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tailsmith.contracts import Scenario
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.windows.resolve import resolve_request
from tests.support import linear_source
from tests.support.ingest_inputs import ingest_frame

HOT = {"heat": {"min": 26}}
CONTRACT = {
    "time": "time",
    "window": 12,
    "signals": ["load", "flow"],
    "conditions": {"heat": {}},
    "holdout": 0.2,
}
LOAD, FLOW, HEAT = 0, 1, 2


def simulate_source():
    """Return 1,200 windows. `flow` has a deviation of 0.2 when `heat` is above 24, and of 2 otherwise."""
    rng = np.random.default_rng(0)
    heat = rng.uniform(0, 30, 1200).round(1).repeat(12)
    flow = rng.normal(5, np.where(heat > 24, 0.2, 2))
    times = pd.date_range("2020-01-01", periods=len(heat), freq="2h")
    return pd.DataFrame(
        {"time": times, "load": heat + rng.normal(0, 2, len(heat)), "flow": flow, "heat": heat}
    )


@pytest.fixture(scope="module", autouse=True)
def calibrated_linear_generator():
    with pytest.MonkeyPatch.context() as patch, linear_source.register_linear_generator():
        patch.setattr(linear_source, "SPEC", replace(linear_source.SPEC, is_calibrated=True))
        yield


@pytest.fixture(scope="module")
def windows():
    return ingest_frame(simulate_source(), **CONTRACT)


@pytest.fixture(scope="module")
def model(windows, calibrated_linear_generator):
    return Model.fit(windows, Settings("linear"))


def build_request(windows, /, **keys):
    return resolve_request(Scenario.from_dict({"name": "test", "windows": 300} | keys), windows)


def generate_values(model, request):
    return np.concatenate([batch.values for batch in model.generate(request)])


def test_windows_get_spread_of_requested_condition(windows, model):
    request = build_request(windows, when=HOT)
    assert generate_values(replace(model, examples=None), request)[:, :, FLOW].std() > 1.5
    values = generate_values(model, request)
    assert values[:, :, FLOW].std() == pytest.approx(0.2, rel=0.15)
    assert not request.find_violations(windows.schema.compute_conditions(values)).any()


def test_trials_show_which_channel_needed_correction(windows, model):
    trials = {trial.channel: trial for trial in model.calibrate(build_request(windows, when=HOT)).trials}
    assert trials["flow"].score_ratios[trials["flow"].recipe] < 0.8
    assert min(trials["load"].score_ratios.values()) > 0.95


def test_extrapolated_response_is_kept_and_unshifted_channel_is_corrected(windows, model):
    values = generate_values(model, build_request(windows, when={"heat": 40}))
    assert values[:, :, LOAD].mean() == pytest.approx(40, abs=1)
    assert values[:, :, FLOW].std() < 0.4


def test_series_get_spread_of_requested_condition():
    windows = ingest_frame(simulate_source(), **CONTRACT, stride=12)
    model = Model.fit(windows, Settings("linear"))
    request = build_request(windows, when=HOT, length=48, windows=40)
    assert generate_values(replace(model, examples=None), request)[:, :, FLOW].std() > 1
    values = generate_values(model, request)
    assert np.abs(np.diff(values[:, :, FLOW].reshape(-1, 12)))[:, 3:8].mean() < 0.4
    assert (values[:, :, HEAT] >= 26).all()


def test_calibration_is_shared_between_seeds_and_sizes(windows, model):
    first = model.calibrate(build_request(windows, when=HOT))
    assert model.calibrate(build_request(windows, when=HOT, seed=7, windows=5)) is first


def test_loaded_model_generates_same_windows(windows, model):
    request = build_request(windows, when=HOT)
    loaded = Model.from_files(model.to_files())
    np.testing.assert_array_equal(generate_values(loaded, request), generate_values(model, request))


def test_held_out_windows_have_no_effect(windows, model):
    altered = replace(windows, values=np.where(windows.held_out[:, None, None], 99, windows.values))
    request = build_request(windows, when=HOT)
    values = generate_values(Model.fit(altered, Settings("linear")), request)
    np.testing.assert_array_equal(values, generate_values(model, request))


def test_category_with_few_events_is_not_calibrated():
    frame = simulate_source().assign(fault=lambda rows: (rows.index // 12 % 400 == 100).astype(int))
    windows = ingest_frame(frame, **CONTRACT | {"conditions": {"fault": {"kind": "category"}}, "holdout": 0})
    model = Model.fit(windows, Settings("linear"))
    assert model.calibrate(build_request(windows, when={"fault": 1})) is None
    assert model.calibrate(build_request(windows, when={"fault": 0})) is not None


def test_interpolated_channel_is_not_calibrated():
    frame = simulate_source()
    frame["load"] = frame.load.where(frame.index % 4 == 0).interpolate()
    windows = ingest_frame(frame, **CONTRACT)
    trials = Model.fit(windows, Settings("linear")).calibrate(build_request(windows, when=HOT)).trials
    assert [trial.channel for trial in trials] == ["flow"]


def test_manifest_records_trials(tmp_path):
    contract = CONTRACT | {"name": "plant", "source": "plant.parquet"}
    result = linear_source.run_pipeline(
        tmp_path, simulate_source(), contract, name="hot", windows=200, when=HOT
    )
    trials = {trial["channel"]: trial for trial in result.manifest.calibration}
    assert trials["flow"]["recipe"] in trials["flow"]["score_ratios"]
