"""The scenario key `gaps`: where the nulls are, and that the gate sees the windows without them."""

import json

import numpy as np
import pytest

import tailsmith
from tailsmith import InputError
from tests.support.linear_source import (
    CONTRACT,
    THRESHOLDS,
    WINDOW_LENGTH,
    register_linear_generator,
    run_pipeline,
    simulate_plant,
)

HOT = {"heat": {"min": 25}}


def simulate_outages():
    """Return the plant with `flow` missing at the steps 2 to 7 of every other window of site "b"."""
    frame = simulate_plant()
    windows, steps = np.divmod(frame.index, WINDOW_LENGTH)
    frame.loc[(frame.site == "b") & (windows % 2 == 0) & (steps >= 2) & (steps < 8), "flow"] = np.nan
    return frame


@pytest.fixture(scope="module")
def model():
    with register_linear_generator():
        with pytest.warns(UserWarning, match="in no complete window"):
            fitted = tailsmith.fit(
                simulate_outages(), CONTRACT | {"thresholds": THRESHOLDS}, generator="linear"
            )
        yield fitted


def test_gaps_follow_the_entity_and_leave_the_other_values_unchanged(model):
    keys = {"windows": 300, "controls": 100, "when": HOT}
    frame = model.generate(gaps=True, **keys)
    complete = model.generate(**keys)
    is_missing = frame.flow.isna()
    assert frame.equals(complete.assign(flow=complete.flow.mask(is_missing)))
    assert set(frame.window_step[is_missing]) == set(range(2, 8))
    assert set(frame.site[is_missing]) == {"b"}
    assert is_missing[frame.site == "b"].mean() == pytest.approx(0.25, abs=0.06)
    assert is_missing[frame.is_control].any()
    assert model.generate(gaps=False, **keys).equals(complete)


def test_series_follows_consecutive_real_windows(model):
    frame = model.generate(windows=10, length=6 * WINDOW_LENGTH, when={"site": "b"}, gaps=True)
    is_missing = frame.flow.isna().to_numpy().reshape(10, 6, WINDOW_LENGTH).any(axis=2)
    assert np.diff(is_missing, axis=1).mean() > 0.85  # the exceptions skip a held-out block


def test_verdict_is_that_of_the_complete_windows(model):
    verdict = model.validate(model.generate(windows=100, gaps=True))
    assert verdict == model.validate(model.generate(windows=100))


def test_version_has_the_gaps_of_the_python_api_and_allows_them(model, tmp_path):
    keys = {"name": "gappy", "windows": 100, "when": HOT, "gaps": True}
    run_pipeline(tmp_path, simulate_outages(), CONTRACT, **keys)
    store = tmp_path / "store"
    frame = tailsmith.load("plant/gappy", store=store)
    assert frame.flow.equals(model.generate(keys).flow)
    arrays = tailsmith.load_arrays("plant/gappy", store=store, rows="mixed")
    assert np.isnan(arrays.values).sum() == frame.flow.isna().sum() > 0
    assert np.isfinite(arrays.conditions).all()
    (suite_path,) = store.rglob("expectations.json")
    expectations = json.loads(suite_path.read_text())["expectations"]
    required = {item["kwargs"]["column"] for item in expectations if item["type"].endswith("not_be_null")}
    assert "heat" in required
    assert "flow" not in required
    with pytest.raises(InputError, match="need complete windows"):
        tailsmith.utility("plant/gappy", store=store)


def test_source_without_gaps_is_refused(plant_model):
    with pytest.raises(InputError, match=r"gaps.*has no gaps to copy"):
        plant_model.generate(windows=5, gaps=True)


def test_augment_refuses_gaps(model):
    with pytest.raises(InputError, match=r"gaps.*complete windows"):
        tailsmith.augment(model, scenario={"when": HOT, "gaps": True})
