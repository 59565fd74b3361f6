"""Splitting windows into a training and a held-out set."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_source, ingest_table
from tailsmith.ingest.runner import InsufficientDataError
from tests.support.ingest_inputs import ingest_frame, make_frame, make_irregular_entities

FAULT_CONDITION = {"fault": {"kind": "category", "summary": "any"}}


def collect_steps(windows, mask):
    """Return the positions of all steps in the windows under `mask`."""
    return set((windows.position[mask, None] + np.arange(windows.schema.window_length)).ravel())


def make_fault_flags(day_count, *episodes):
    """Return hourly flags that are 1 during each episode, given as (first day, length in days)."""
    flags = np.zeros((day_count, 24), dtype=int)
    for first_day, length in episodes:
        flags[first_day : first_day + length] = 1
    return flags.ravel()


def find_extreme_positions(windows):
    """Return the positions of the windows in the lowest or highest 1% of any condition."""
    low, high = np.quantile(windows.conditions, [0.01, 0.99], axis=0)
    return windows.position[((windows.conditions < low) | (windows.conditions > high)).any(axis=1)]


def test_one_fifth_is_held_out_on_same_dates_at_every_station(air):
    assert 0.17 < air.held_out.mean() < 0.24
    assert not set(air.start[air.held_out]) & set(air.start[~air.held_out])


def test_both_sets_contain_extremes_of_each_condition(air):
    for values in air.conditions.T:
        for is_extreme in (values >= np.quantile(values, 0.99), values <= np.quantile(values, 0.01)):
            assert 0 < air.held_out[is_extreme].mean() < 1


@given(
    episodes=st.lists(st.tuples(st.integers(0, 110), st.integers(3, 9)), min_size=1, max_size=4),
    stride=st.sampled_from([None, 24, 6, 1]),
)
def test_both_sets_contain_fault_of_three_days_and_share_no_step(episodes, stride):
    frame = make_frame(24 * 120, fault=make_fault_flags(120, *episodes))
    windows = ingest_frame(frame, holdout=0.2, stride=stride, conditions=FAULT_CONDITION)
    assert not collect_steps(windows, windows.held_out) & collect_steps(windows, ~windows.held_out)
    assert 0 < windows.held_out[(windows.conditions[:, 0] == 1) & ~windows.is_overlapping].mean() < 1
    assert not (windows.is_overlapping & windows.held_out).any()


@given(
    seed=st.integers(0, 2**32),
    lengths=st.lists(st.integers(260, 900), min_size=1, max_size=3),
    stride=st.sampled_from([None, 1, 5, 12]),
    holdout=st.sampled_from([0.1, 0.2, 0.5]),
)
def test_sets_share_no_instant_across_entities(seed, lengths, stride, holdout):
    frame = make_irregular_entities(seed, lengths)
    try:
        windows = ingest_frame(
            frame, entity="site", window=12, stride=stride, holdout=holdout, conditions="x"
        )
    except InsufficientDataError:
        assume(False)
    steps = windows.values[:, :, 0] % 10_000
    held_out_steps = set(steps[windows.held_out].ravel())
    training_steps = set(steps[~windows.held_out].ravel())
    assert held_out_steps
    assert training_steps
    assert not held_out_steps & training_steps


def test_sets_share_no_step_when_short_source_needs_overlapping_windows():
    windows = ingest_frame(make_frame(24 * 20), stride=None, holdout=0.2)
    assert (~windows.is_overlapping).sum() >= 30
    assert windows.held_out.sum() >= 10
    assert not set(windows.values[windows.held_out].ravel()) & set(windows.values[~windows.held_out].ravel())


def test_single_event_is_split_with_gap():
    frame = make_frame(24 * 120, fault=make_fault_flags(120, (62, 6)))
    windows = ingest_frame(frame, holdout=0.2, conditions=FAULT_CONDITION)
    event_windows = windows[windows.conditions[:, 0] == 1]
    assert (event_windows.position // 24).tolist() == [62, 63, 64, 66, 67]
    assert event_windows.held_out.tolist() == [False, False, False, True, True]


def test_condition_goes_to_training_when_it_occurs_once():
    for day in range(0, 24, 2):
        frame = make_frame(fault=make_fault_flags(60, (day, 1)))
        windows = ingest_frame(frame, holdout=0.5, conditions=FAULT_CONDITION)
        assert windows.held_out[windows.conditions[:, 0] == 1].tolist() == [False]


@pytest.mark.parametrize("day_count", [200, 400, 600])
def test_common_windows_keep_their_set_when_data_is_appended(air, air_table, air_contract, day_count):
    times = air_table["timestamp"].to_pandas()
    is_early = (times < times.min() + pd.Timedelta(days=day_count)).to_numpy()
    early_windows = ingest_table(air_table.filter(is_early), air_contract)
    extreme_positions = np.r_[find_extreme_positions(early_windows), find_extreme_positions(air)]
    is_in_complete_block = early_windows.block < early_windows.block.max()
    stable_windows = early_windows[is_in_complete_block & ~np.isin(early_windows.position, extreme_positions)]
    assert len(stable_windows) > 0.7 * len(early_windows)
    assert np.array_equal(
        stable_windows.held_out, np.isin(stable_windows.position, air.position[air.held_out])
    )


def test_tiny_holdout_holds_out_some_windows_and_zero_none():
    assert 0 < ingest_frame(make_frame(), holdout=0.01).held_out.mean() < 0.15
    assert not ingest_frame(make_frame(), holdout=0).held_out.any()


def test_both_sets_contain_every_hydraulic_fault_in_runs_of_cycles(real_data):
    contract = Contract.from_file(Path(__file__).parents[2] / "data_contracts/hydraulic/contract.yaml")
    windows = ingest_source(contract.model_copy(update={"source": str(real_data("hydraulic.parquet"))}))
    assert len(windows) == 2205
    assert windows.held_out.sum() / windows.count_events(windows.held_out) >= 5
    for values in windows.conditions.T:
        assert pd.Series(windows.held_out).groupby(values).mean().between(0.1, 0.3).all()
