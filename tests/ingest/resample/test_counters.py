"""Reading a running total as its increases, without the meter's faults."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.errors import InputError
from tests.support.ingest_inputs import ingest_frame, make_frame

COUNTER = {"x": {"counter": True}}
INCREMENTS = np.random.default_rng(0).integers(0, 10, 1440).astype(float)


def ingest_totals(totals, **keys):
    return ingest_frame(make_frame(x=totals), signals=COUNTER, **keys)


def test_increments_across_gap_add_up_and_reset_is_filled():
    increments = INCREMENTS / 10
    totals = (1e7 + increments.cumsum()).round(1)
    totals[100:102] = np.nan
    totals[700:] = (totals[700:] - totals[700]).round(1)
    windows = ingest_totals(totals)
    actual = windows.values.ravel()
    estimated = [0, 100, 101, 102, 700]
    assert np.delete(actual, estimated) == pytest.approx(np.delete(increments, estimated), abs=1e-6)
    assert actual[100:103].sum() == pytest.approx(increments[100:103].sum())
    assert 0 <= actual[700] <= 0.9
    assert windows.schema.channels[0].resolution == 0.1
    assert windows.ingest_statistics["remarks"] == ["x was read as its increase in each step, with 1 reset"]


@pytest.mark.parametrize("dropout_value", [0, -1, 17, 65_535, 2**32 - 1])
@pytest.mark.parametrize("spacing", [5, 250])
def test_short_dropouts_are_gaps_that_keep_the_total(dropout_value, spacing):
    totals = 50_000 + INCREMENTS.cumsum()
    totals[100:1400:spacing] = dropout_value
    totals[101:1400:250] = dropout_value
    values = ingest_totals(totals).values.ravel()
    assert values.max() <= 27  # the increase over the three steps of the longest gap
    assert values[1:].sum() == INCREMENTS[1:].sum()


@pytest.mark.parametrize("dropout", [slice(0, 30), slice(485, 500), slice(485, 700)])
def test_long_dropout_loses_its_windows_and_is_not_read_as_idle(dropout):
    totals = 50_000 + INCREMENTS.cumsum()
    totals[dropout] = 0
    windows = ingest_totals(totals)
    days = pd.to_datetime(windows.start).day_of_year - 1
    assert np.array_equal(windows.values[:, 1:, 0], INCREMENTS.reshape(60, 24)[days, 1:])
    assert len(windows) >= 49


@pytest.mark.parametrize("offset", [3000, 300_000, -40_000])
def test_meter_swap_is_a_gap_of_one_step(offset):
    totals = 50_000 + INCREMENTS.cumsum()
    totals[500:] += offset
    windows = ingest_totals(totals)
    assert len(windows) == 60
    assert windows.values.max() == 9


@pytest.mark.parametrize(("active_fraction", "extreme"), [(1, 300), (0.1, 120), (0.1, 3000)])
def test_jump_that_may_be_a_real_extreme_needs_a_setting(active_fraction, extreme):
    increments = INCREMENTS * (np.random.default_rng(1).random(1440) < active_fraction)
    increments[500] = extreme
    with pytest.raises(InputError, match=r"x increases at 2024-01-21 20:00.*set counter_jumps: 'keep' or"):
        ingest_totals(increments.cumsum())
    kept = ingest_totals(increments.cumsum(), counter_jumps="keep").values.ravel()
    assert np.array_equal(kept[1:], increments[1:])
    assert ingest_totals(increments.cumsum(), counter_jumps="drop").values.max() == 9


def test_stale_total_that_catches_up_is_a_gap():
    totals = 50_000 + INCREMENTS.cumsum()
    totals[480:528] = totals[479]
    windows = ingest_totals(totals)
    assert windows.values.max() == 9
    assert windows.values.sum(axis=1).min() > 0


def test_sustained_extreme_consumption_is_kept():
    increments = INCREMENTS.copy()
    increments[500:502] = 400
    assert np.array_equal(ingest_totals(increments.cumsum()).values.ravel()[1:], increments[1:])


def test_storms_are_kept_in_a_rain_total_that_resets_daily():
    rng = np.random.default_rng(0)
    rain = np.ceil(rng.lognormal(0, 1.3, (60, 24))) * (rng.random((60, 24)) < 0.1)
    rain[:, 0] = 0
    windows = ingest_totals(rain.cumsum(axis=1).ravel())
    assert np.array_equal(windows.values[:, 1:, 0], rain[:, 1:])


def test_each_meter_is_judged_by_its_own_increases():
    small_totals = INCREMENTS.cumsum()
    small_totals[500:] += 1000
    frames = [make_frame(x=small_totals, site="a"), make_frame(x=1000 * INCREMENTS.cumsum(), site="b")]
    values = ingest_frame(pd.concat(frames), entity="site", signals=COUNTER).values[..., 0]
    assert (values[:60].max(), values[60:].max()) == (9, 9000)
