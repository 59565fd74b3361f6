"""Sources whose logging interval changes."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.errors import InputError
from tests.support.ingest_inputs import ingest_frame, make_frame

SUM_CONDITION = {"x": {"summary": "sum"}}
ENERGY = make_frame(20 * 1440, freq="min", x=np.random.default_rng(0).integers(8, 13, 20 * 1440))


def log_at_mixed_intervals(coarse, fine, fine_days, aggregation="sum", **resample_options):
    """Return `ENERGY` aggregated to `coarse` intervals, and to `fine` ones in its last `fine_days`."""
    parts = np.split(np.arange(len(ENERGY)), [(20 - fine_days) * 1440])
    frames = [
        ENERGY.iloc[part].resample(interval, on="t", **resample_options).agg(aggregation)
        for part, interval in zip(parts, (coarse, fine), strict=True)
    ]
    return pd.concat(frames).reset_index()


@pytest.mark.parametrize("conditions", [SUM_CONDITION, {}])
@pytest.mark.parametrize(("fine", "fine_days"), [("1min", 1), ("1min", 10), ("5min", 3)])
def test_amounts_are_added_up_to_the_coarse_interval(fine, fine_days, conditions):
    windows = ingest_frame(log_at_mixed_intervals("10min", fine, fine_days), conditions=conditions)
    assert np.array_equal(windows.values.ravel(), ENERGY.resample("10min", on="t").x.sum())


@pytest.mark.parametrize("label", ["left", "right"])
def test_coarse_amounts_are_divided_among_fine_steps(label):
    windows = ingest_frame(log_at_mixed_intervals("15min", "5min", 17, label=label), conditions=SUM_CONDITION)
    assert len(windows) >= 238
    assert 40 <= windows.values.min() <= windows.values.max() <= 60


def test_amounts_of_entities_with_different_intervals_are_comparable():
    frames = [
        ENERGY.resample(interval, on="t").sum().reset_index().assign(site=interval)
        for interval in ("5min", "15min")
    ]
    windows = ingest_frame(pd.concat(frames), entity="site", conditions=SUM_CONDITION)
    first, second = np.split(windows.values[..., 0], 2)
    assert np.array_equal(first, second)


def test_entities_that_differ_in_proportion_to_their_intervals_need_a_setting():
    frame = pd.concat(
        ENERGY.resample(f"{minutes}min", on="t").sum().reset_index().assign(site=minutes)
        for minutes in (30, 60)
    )
    with pytest.raises(
        InputError, match=r"x is proportional to the logging interval.*set 'signals.x.amount'"
    ):
        ingest_frame(frame, entity="site")
    for is_amount, expected_means in ((False, (300, 600)), (True, (600, 600))):
        values = ingest_frame(frame, entity="site", signals={"x": {"amount": is_amount}}).values[..., 0]
        assert [part.mean() for part in np.split(values, 2)] == pytest.approx(expected_means, rel=0.01)


def test_rates_are_averaged():
    windows = ingest_frame(log_at_mixed_intervals("10min", "1min", 10, "mean"))
    assert windows.values.ravel() == pytest.approx(ENERGY.resample("10min", on="t").x.mean())


def test_level_that_doubles_gradually_is_no_amount():
    frame = make_frame(9600, freq="30min", x=np.linspace(5, 25, 9600).round(3))
    windows = ingest_frame(frame[(frame.index < 4800) | (frame.index % 2 == 0)], stride=24)
    assert windows.values.ravel() == pytest.approx(frame.x[::2], abs=0.01)


def test_burst_of_rows_keeps_jittered_rows_at_their_nearest_tick():
    frame = make_frame(2400, x=np.arange(2400) % 37 + 0.5)
    frame["t"] += pd.to_timedelta(np.random.default_rng(0).integers(-20, 21, len(frame)), "s")
    burst_times = pd.date_range(frame.t[100] + pd.Timedelta("40min"), periods=12, freq="s")
    burst = frame.iloc[[100] * len(burst_times)].assign(t=burst_times)
    assert np.array_equal(ingest_frame(pd.concat([frame, burst]), stride=24).values.ravel(), frame.x)
