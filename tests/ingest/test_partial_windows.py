"""Which windows with long gaps are kept for training, and the gap patterns."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.windows import Windows
from tests.support.ingest_inputs import NOISE, ROW_COUNT, ingest_frame, make_frame

KEYS = {"signals": ["x", "y"], "conditions": {"heat": {}}}
DAYS = np.arange(ROW_COUNT) // 24
HOURS = np.arange(ROW_COUNT) % 24
IS_OUTAGE = (DAYS % 3 == 1) & (HOURS >= 10) & (HOURS < 16)


def make_outages(*names):
    """Return a frame whose columns `names` lack six hours of every third day. `x` is the row index."""
    frame = make_frame(y=NOISE, heat=NOISE[::-1])
    frame.loc[IS_OUTAGE, list(names)] = np.nan
    return frame


def test_long_gap_in_one_signal_gives_a_partial_window_with_the_other_readings():
    frame = make_outages("y")
    windows = ingest_frame(frame, **KEYS)
    days = frame[["x", "y", "heat"]].to_numpy().reshape(-1, 24, 3)
    assert np.array_equal(windows.values, np.delete(days, slice(1, None, 3), axis=0))
    assert np.array_equal(windows.partial.values[:, :, [0, 2]], days[1::3][:, :, [0, 2]])
    assert np.isnan(windows.partial.values[:, :, 1]).all()
    assert np.array_equal(pd.to_datetime(windows.partial.start), frame.t[24::72])
    counts = windows.ingest_statistics["windows"]
    assert (counts["training"], counts["partial_for_training"], counts["lost_to_gaps"]) == (40, 20, 0)


@pytest.mark.parametrize("names", [["heat"], ["x", "y"], ["x", "y", "heat"]])
def test_window_without_a_condition_or_without_any_signal_is_lost(names):
    windows = ingest_frame(make_outages(*names), **KEYS)
    assert windows.partial is None
    assert windows.ingest_statistics["windows"]["lost_to_gaps"] == 20


def test_window_in_which_a_constant_condition_changes_is_lost():
    frame = make_outages("y").assign(heat=np.where((DAYS == 4) & (HOURS > 5), 0, DAYS))
    assert len(ingest_frame(frame, **KEYS).partial.start) == 19


def test_single_partial_window_is_not_used():
    frame = make_outages()
    frame.loc[30:40, "y"] = np.nan
    assert ingest_frame(frame, **KEYS).partial is None


def test_partial_windows_avoid_the_held_out_days_of_other_sites():
    frame = pd.concat([make_outages("y").assign(site="a"), make_outages().assign(site="b")])
    windows = ingest_frame(frame, entity="site", holdout=0.3, **KEYS)
    assert 10 <= len(windows.partial.start) < 20
    assert not np.isin(windows.partial.start, windows.start[windows.held_out]).any()


def test_partial_windows_avoid_held_out_entities():
    frame = pd.concat(make_outages("y").assign(site=site, x=site + NOISE / 100) for site in range(5))
    windows = ingest_frame(frame, entity="site", split="entity", holdout=0.2, **KEYS)
    assert set(windows.partial.values[:, 0, 0].round()) == set(windows.training.values[:, 0, 0].round())
    assert len(windows.partial.start) == 80


def test_partial_windows_are_stored_and_hashed_and_belong_to_their_split():
    frame = make_outages("y")
    windows = ingest_frame(frame, **KEYS)
    loaded = Windows.from_files(windows.to_files())
    assert loaded.digest == windows.digest
    assert np.array_equal(loaded.gap_patterns.is_missing, windows.gap_patterns.is_missing)
    assert loaded.training.partial is loaded.partial
    selection = loaded[np.arange(len(loaded))]
    assert selection.partial is None
    assert selection.digest != windows.digest


def test_gap_patterns_have_the_short_gaps_and_the_long_ones():
    frame = make_outages("y")
    frame.loc[5, "x"] = np.nan
    patterns = ingest_frame(frame, **KEYS).gap_patterns
    assert np.array_equal(patterns.is_missing.reshape(-1, 2), frame[["x", "y"]].isna())
    assert ingest_frame(make_outages(), **KEYS).gap_patterns is None
