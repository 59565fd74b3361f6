"""Subsampling the windows of a large source."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailsmith.ingest.batches import BatchReader
from tailsmith.ingest.runner import ingest_batches
from tailsmith.windows import Windows
from tests.support.ingest_inputs import (
    make_contract,
)


def ingest_sample(table, max_windows, **keys):
    """Return at most `max_windows` windows of four steps from `table`."""
    return ingest_batches(
        BatchReader.from_table(table), make_contract(window=4, stride=4, **keys), max_windows
    )


@given(seed=st.integers(0, 2**32), max_windows=st.integers(200, 900))
def test_sample_keeps_rare_windows_and_weights_sum_to_population(seed, max_windows):
    rng = np.random.default_rng(seed)
    has_fault = np.isin(np.arange(1500), rng.integers(1500, size=9))
    table = pa.table({"x": rng.normal(size=6000), "fault": np.repeat(has_fault, 4)})
    keys = {"time": None, "conditions": {"x": {}, "fault": {"kind": "category"}}}
    population = ingest_sample(table, 1500, **keys)
    sample = ingest_sample(table, max_windows, **keys)

    low, high = np.sort(population.conditions[:, 0])[[14, -15]]
    is_rare = has_fault | (population.conditions[:, 0] <= low) | (population.conditions[:, 0] >= high)
    assert len(sample) <= max_windows
    assert set(population.position[is_rare]) <= set(sample.position)
    assert np.array_equal(sample.values, population.values[sample.position // 4])
    assert len(sample.population_indices) == 1500
    assert len(sample) + sample.ingest_statistics["windows"]["left_out_of_sample"] == 1500
    assert sample.conditions[sample.population_indices, 1].sum() == has_fault.sum()
    assert sample.count_events(np.ones(len(sample), dtype=bool)) == 1
    assert Windows.from_files(sample.to_files()).digest == sample.digest


@pytest.mark.parametrize("site_count", [1, 3, 100])
def test_sample_keeps_segments_of_consecutive_windows(site_count):
    steps, sites = np.divmod(np.arange(48_000), site_count)
    windows = ingest_sample(
        pa.table({"t": steps, "site": sites, "x": 1e6 * sites + steps}), 1000, entity="site", split="time"
    )
    first_values = windows.values[:, 0, 0]
    has_successor = np.isin(first_values + 4, first_values)
    assert 500 < len(windows) <= 1000
    assert has_successor[windows.weights > 1].mean() >= 0.75
    assert windows.weights.sum() == 12_000
    assert windows.count_events(np.ones(len(windows), dtype=bool)) == 1


def test_sample_respects_limit_when_series_are_shorter_than_segment():
    run_ids = np.repeat(np.arange(4000), np.resize([4, 4, 4, 16], 4000))
    table = pa.table({"run": run_ids, "x": np.random.default_rng(0).normal(size=len(run_ids))})
    windows = ingest_sample(table, 500, time=None, entity="run")
    assert 250 <= len(windows) <= 500
    assert windows.weights.sum() == 7000


def test_sample_is_mostly_unchanged_when_data_is_appended():
    steps, sites = np.divmod(np.arange(42_000), 3)
    table = pa.table({"t": steps, "site": sites, "x": np.random.default_rng(0).normal(size=len(steps))})

    def sample_first_rows(row_count):
        windows = ingest_sample(table[:row_count], 1200, entity="site", conditions="x", holdout=0.2)
        return {window.tobytes() for window in windows.values}

    original_sample = sample_first_rows(40_000)
    assert len(original_sample & sample_first_rows(42_000)) > 0.9 * len(original_sample)
