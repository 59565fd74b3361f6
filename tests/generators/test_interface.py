"""Every generator through fit, save, load and generate, on a source with each special kind of column."""

import contextlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

from tailsmith.contracts import Contract
from tailsmith.generators.explanation import explain_edit
from tailsmith.generators.model import Model
from tailsmith.generators.registry import list_generator_names
from tailsmith.generators.settings import Settings
from tailsmith.generators.training.checkpoints import CheckpointStorage, enable_checkpoints
from tailsmith.ingest import ingest_table
from tailsmith.windows import Request
from tailsmith.windows.tables import batch_to_table
from tests.support.models import shorten_cascade_training, shorten_cts_training

WINDOW_LENGTH = 7
LOAD_CHANNEL = 0
# By generator: options that learn this source, and options for a model whose quality does not matter.
SMALL_OPTIONS = {"padts": {"updates": "400", "width": "32", "batch": "64", "solver_steps": "10"}}
TINY_OPTIONS = {"padts": {"updates": "12", "width": "8", "batch": "8", "diffusion_steps": "10"}}
CONTRACT = {
    "name": "machine",
    "source": "",
    "window": WINDOW_LENGTH,
    "signals": {
        "load": {"min": 0, "max": 100},
        "load_copy": {},
        "count": {},
        "constant": {},
        "floor": {},
        "state": {},
    },
    "conditions": {
        "heat": {},
        "peak": {"column": "heat", "summary": "max"},
        "wear": {"kind": "ordinal", "order": ["new", "used", "worn", "broken"]},
        "fault": {"kind": "category", "summary": "any"},
    },
    "rules": ["floor < load"],
}


@pytest.fixture(scope="module")
def source_table():
    rng = np.random.default_rng(0)
    window_count = 900
    row_count = window_count * WINDOW_LENGTH
    wear = rng.integers(3, size=window_count)
    has_fault = rng.random(window_count) < 0.3
    fault_onset = np.where(has_fault, rng.integers(WINDOW_LENGTH, size=window_count), WINDOW_LENGTH)
    fault = (np.arange(WINDOW_LENGTH) >= fault_onset[:, None]).ravel()
    load = 40 + 10 * wear.repeat(WINDOW_LENGTH) + 25 * fault + 5 * rng.normal(size=row_count)
    load = np.clip(load, 0, 100).round(1)
    columns = {
        "load": load,
        "load_copy": load,
        "count": rng.poisson(20, row_count).astype(np.int16),
        "constant": np.full(row_count, 3.5, dtype=np.float32),
        "floor": (load - 0.1 - rng.exponential(2, row_count)).round(1),
        "state": rng.choice([0, 5, 14], row_count),
        "heat": (rng.normal(20, 5, window_count).repeat(WINDOW_LENGTH) + rng.normal(size=row_count)).round(1),
        "wear": np.array(["new", "used", "worn"])[wear].repeat(WINDOW_LENGTH),
        "fault": fault,
    }
    return pa.table(columns)


@pytest.fixture(scope="module")
def windows(source_table):
    return ingest_table(source_table, Contract.from_dict(CONTRACT))


@pytest.fixture(scope="module")
def cts_model(windows):
    return Model.fit(windows, Settings("cts", "quick"))


@pytest.fixture(scope="module", params=list_generator_names())
def model(request, windows):
    if request.param == "cts":
        return request.getfixturevalue("cts_model")
    with pytest.MonkeyPatch.context() as patch:
        shorten_cascade_training(patch, step_count=120, batch_size=48)
        return Model.fit(
            windows, Settings(request.param, "quick", options=SMALL_OPTIONS.get(request.param, {}))
        )


def get_column(model, values, name):
    return values[:, :, model.schema.channel_index_by_name[name]]


def test_output_preserves_types_resolution_bounds_rules_and_copies(model, source_table):
    (batch,) = model.generate(Request(model.schema, 500))
    table = batch_to_table(batch, model.schema)
    assert table.select(source_table.column_names).schema == source_table.schema
    frame = table.to_pandas()
    assert frame.load.between(0, 100).all()
    assert (frame.floor < frame.load).all()
    pd.testing.assert_series_equal(frame.load_copy, frame.load.round(1), check_names=False, check_exact=True)
    assert set(frame.constant) == {3.5}
    assert set(frame.state) == {0, 5, 14}


def test_loaded_model_generates_identical_windows_for_same_seed(model, generate_values):
    files = model.to_files()
    assert {name.rpartition(".")[2] for name in files} == {"json", "safetensors"}
    np.testing.assert_array_equal(
        generate_values(Model.from_files(files), seed=1), generate_values(model, seed=1)
    )


def test_windows_differ_for_different_seeds(model, generate_values):
    is_different = generate_values(model, seed=1) != generate_values(model, seed=2)
    assert is_different[:, :, LOAD_CHANNEL].mean() > 0.9


@pytest.mark.parametrize("generator_name", list_generator_names())
def test_fit_is_reproducible_despite_interruptions_and_changed_held_out_windows(
    generator_name, windows, monkeypatch
):
    shorten_cascade_training(monkeypatch)
    shorten_cts_training(monkeypatch)
    windows = windows[np.arange(0, len(windows), 4)]
    options = TINY_OPTIONS.get(generator_name, {})
    model = Model.fit(windows, Settings(generator_name, "quick", options=options))
    changed_windows = replace(windows, values=np.where(windows.held_out[:, None, None], 0, windows.values))
    initial_rng_state = torch.get_rng_state()
    checkpoint_files = {}
    write_counts = Counter()

    def write_and_interrupt(name, content):
        """Interrupt each training loop after five steps, and again when it has finished."""
        checkpoint_files[name] = content
        write_counts[name] += 1
        if write_counts[name] >= 5:
            raise KeyboardInterrupt

    for attempt in range(8):
        interval_seconds = np.inf if attempt % 2 else 0
        storage = CheckpointStorage(checkpoint_files.get, write_and_interrupt, interval_seconds)
        with contextlib.suppress(KeyboardInterrupt), enable_checkpoints(storage):
            refitted = Model.fit(changed_windows, model.settings)
            break
    assert set(write_counts.values()) == {6}
    assert refitted.to_files() == model.to_files()
    assert torch.equal(initial_rng_state, torch.get_rng_state())


def test_fault_starts_inside_window_and_signal_responds(model, generate_values):
    values = generate_values(model, when={"fault": True, "wear": "new"})
    is_fault = get_column(model, values, "fault") == 1
    load = values[:, :, LOAD_CHANNEL]
    assert is_fault.any(axis=1).all()
    assert is_fault[:, 0].mean() < 0.4
    assert is_fault[:, -1].mean() > 0.9
    assert load[is_fault].mean() - load[~is_fault].mean() == pytest.approx(25, rel=0.25)


def test_trend_is_extrapolated_for_unseen_ordinal_level(model, generate_values):
    worn_load = generate_values(model, when={"wear": "worn", "fault": False})[:, :, LOAD_CHANNEL].mean()
    broken_load = generate_values(model, when={"wear": "broken", "fault": False})[:, :, LOAD_CHANNEL].mean()
    assert worn_load == pytest.approx(60, abs=2)
    assert worn_load + 2 < broken_load < worn_load + 20


def test_mean_and_maximum_of_one_column_are_both_met(model, generate_values):
    heat = get_column(model, generate_values(model, when={"heat": 25, "peak": 27.5}), "heat")
    np.testing.assert_allclose(heat.mean(axis=1), 25, atol=0.05 / WINDOW_LENGTH)
    assert (heat.max(axis=1) == 27.5).all()


def test_mean_and_maximum_stay_in_range_when_their_ranges_overlap(model, generate_values):
    when = {"heat": {"min": 24, "max": 30}, "peak": {"min": 20, "max": 26}}
    heat = get_column(model, generate_values(model, when=when), "heat")
    assert heat.mean(axis=1).min() >= 24 - 1e-9
    assert heat.max() <= 26


def test_edit_reaches_unseen_ordinal_level_and_explanation_names_levels(cts_model, windows, edit_of):
    request = edit_of({"from": {"wear": "worn", "fault": False}, "shift": {"wear": 1}}, windows)
    (batch,) = cts_model.generate(request)
    assert 2 < (batch.values - request.edit.original_values)[:, :, LOAD_CHANNEL].mean() < 20
    explanation = explain_edit(cts_model, request.edit)
    assert (explanation.changes[0].before, explanation.changes[0].after) == ("worn", "broken")
    assert explanation.traversal.values == CONTRACT["conditions"]["wear"]["order"]


def test_edit_of_mean_also_shifts_maximum_of_same_column(cts_model, windows, edit_of):
    request = edit_of({"shift": {"heat": 3}}, windows, windows=100)
    (batch,) = cts_model.generate(request)
    shifts = cts_model.schema.compute_conditions(batch.values) - request.edit.original_conditions
    np.testing.assert_allclose(shifts.mean(axis=0), [3, 3, 0, 0], atol=0.2)
