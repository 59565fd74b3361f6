"""Inferring the properties of numeric channels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailsmith.contracts import Scenario
from tailsmith.ingest.profiling.numeric import estimate_log_offset
from tailsmith.windows import Channel
from tailsmith.windows.resolve import resolve_independent_windows
from tests.support.ingest_inputs import NOISE, ingest_frame, make_frame


@pytest.mark.parametrize(
    ("readings", "expected_resolution"),
    [
        ((NOISE * 9).round(1), 0.1),
        ((NOISE * 9).round(2).astype("float32"), 0.01),
        ((NOISE * 9).round() * 100, 100),
        ((NOISE * 9).round() / 4, 0.25),
        (np.where(np.arange(1440) % 25, (NOISE * 50).round(), NOISE), 1),
        (np.maximum(NOISE * 5 - 9, 0).round(1), 0.1),
        (NOISE, None),
    ],
)
def test_resolution_is_step_shared_by_nearly_all_readings(readings, expected_resolution):
    assert ingest_frame(make_frame().assign(x=readings)).schema.channels[0].resolution == expected_resolution


def test_constant_sparse_and_duplicate_channels_keep_their_values():
    signals = {
        "constant": 7.0,
        "sparse": np.maximum(NOISE - 2, 0).round(1),
        "original": NOISE,
        "duplicate": NOISE,
        "negated": -NOISE,
    }
    frame = make_frame(**signals)
    windows = ingest_frame(frame, signals=list(signals))
    assert np.array_equal(windows.values.reshape(1440, -1), frame[list(signals)])
    assert [channel.copy_of for channel in windows.schema.channels] == [None, None, None, "original", None]


def test_positive_signals_and_skewed_conditions_are_bounded_by_zero():
    frame = make_frame(x=20 + NOISE, amount=np.exp(1.5 * NOISE), temperature=25 - NOISE)
    conditions = {"peak": {"column": "x", "summary": "max"}, "amount": {}, "temperature": {}}
    channels = ingest_frame(frame, conditions=conditions).schema.channels
    assert [channel.low for channel in channels] == [0, 0, -np.inf]


def test_circular_channel_accepts_compass_points_and_any_turn_in_scenario():
    frame = make_frame().assign(x=np.arange(1440) // 4)
    windows = ingest_frame(frame, signals={"x": {"circular": True}}, conditions="x")
    scenario = Scenario.from_dict({"name": "north", "windows": 5, "when": {"x": ["NNW", -10, 360, 10]}})
    request = resolve_independent_windows(scenario, windows.schema, windows.conditions)
    assert request.shared_constraints[0].values.tolist() == [0, 10, 337.5, 350]


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.one_of(st.none(), st.floats(1e-3, 1e3)))
def test_log_transform_is_invertible_for_any_offset(values, log_offset):
    channel = Channel(name="x", dtype="double", log_offset=log_offset)
    restored_values = channel.inverse_log_transform(channel.log_transform(np.array(values)))
    assert restored_values == pytest.approx(values, rel=1e-9, abs=1e-9)


def test_log_transform_is_not_used_for_readings_under_a_ceiling():
    rng = np.random.default_rng(0)
    clear_sky = np.maximum(np.sin(rng.uniform(0, 2 * np.pi, 20_000)), 0)
    assert estimate_log_offset(1000 * clear_sky * rng.uniform(0.5, 1, 20_000)) is None
    assert estimate_log_offset(rng.lognormal(size=20_000)) is not None
