"""Logs that have a row only when a value changes, and logs with outages that resemble them."""

import numpy as np
import pandas as pd
import pytest

from tests.support.ingest_inputs import ingest_frame, make_frame

MINUTE_COUNT = 40 * 1440
IS_DAYTIME = (np.arange(MINUTE_COUNT) % 1440 >= 360) & (np.arange(MINUTE_COUNT) % 1440 < 1080)


def make_changes(seed=0):
    """Return the mask of the minutes with a change: one in twenty by day, and none at night."""
    return IS_DAYTIME & (np.random.default_rng(seed).random(MINUTE_COUNT) < 0.05)


def keep_changes(values, **columns):
    """Return the rows of a frame with a row for each minute at which `x`, which holds `values`, changes."""
    frame = make_frame(MINUTE_COUNT, freq="min", x=values, **columns)
    return frame[frame.x.diff() != 0]


def make_walk(seed=0):
    steps = np.random.default_rng(seed + 10).choice([-0.5, 0.5], MINUTE_COUNT)
    return 100 + (steps * make_changes(seed)).cumsum()


def test_counter_increases_by_zero_in_idle_hours():
    totals = (
        1200 + (make_changes() * np.random.default_rng(1).uniform(0.3, 0.7, MINUTE_COUNT)).cumsum()
    ).round(2)
    windows = ingest_frame(keep_changes(totals), frequency="1h", signals={"x": {"counter": True}})
    assert len(windows) == 39
    assert windows.values.ravel()[1:] == pytest.approx(np.diff(totals[59::60])[: 39 * 24 - 1])


@pytest.mark.parametrize("frequency", ["1h", "1min"])
def test_measurement_is_held_and_averaged_over_time_for_each_entity(frequency):
    walks = [make_walk(0), make_walk(1)]
    frame = pd.concat(keep_changes(walk, site=site) for site, walk in enumerate(walks))
    minutes = 60 if frequency == "1h" else 1
    windows = ingest_frame(
        frame, entity="site", frequency=frequency, window=1440 // minutes, stride=1440 // minutes
    )
    expected = np.concatenate([walk[: 39 * 1440].reshape(-1, minutes).mean(axis=1) for walk in walks])
    assert windows.values[..., 0].ravel() == pytest.approx(expected, abs=0.2501)  # half of the resolution


def test_state_is_held():
    states = make_changes().cumsum() % 2
    windows = ingest_frame(keep_changes(states), frequency="1min", window=1440, stride=1440)
    assert np.array_equal(windows.values.ravel(), states[: 39 * 1440])


def test_parameters_in_long_format_are_held_separately():
    frame = pd.concat([keep_changes(make_walk(0), name="a"), keep_changes(make_walk(1), name="b")])
    windows = ingest_frame(frame, long={"name": "name", "value": "x"}, signals=["a", "b"], frequency="1h")
    assert np.array_equal(windows.values[:, 3, 1], make_walk(1)[180::1440][:39])


def test_unavailable_reading_and_long_silence_are_gaps():
    frame = keep_changes(make_walk())
    frame.loc[frame.index[frame.t < "2024-01-05"][-1], "x"] = np.nan
    frame = frame[(frame.t < "2024-01-20") | (frame.t > "2024-01-26")]
    days = set(pd.to_datetime(ingest_frame(frame, frequency="1h", stride=12, window=12).start).day_of_year)
    assert days == set(range(1, 41)) - set(range(20, 26))


@pytest.mark.parametrize("on_change", [None, True])
@pytest.mark.parametrize("kind", ["counter_with_outages", "market", "noise"])
def test_regular_log_keeps_its_gaps_unless_contract_says_otherwise(kind, on_change):
    rng = np.random.default_rng(0)
    frame = make_frame(2400, x=rng.uniform(1, 2, 2400).cumsum())
    frame = frame[frame.t.dt.hour < 12]
    if kind != "counter_with_outages":
        noise = rng.normal(size=len(frame))
        frame = frame.assign(x=noise.cumsum() if kind == "market" else noise)
    signals = {"x": {"counter": kind == "counter_with_outages"}}
    windows = ingest_frame(frame, window=6, stride=6, signals=signals, on_change=on_change, calendar=[])
    assert (pd.to_datetime(windows.start).hour >= 12).any() == bool(on_change)


def test_contract_can_turn_holding_off():
    windows = ingest_frame(
        keep_changes(make_walk()), frequency="1h", window=6, stride=6, on_change=False, calendar=[]
    )
    assert set(pd.to_datetime(windows.start).hour) == {6, 12}
