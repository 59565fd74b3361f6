"""Ways to spend less time training: sharing a model within a test run, and shortening its training."""

import os
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from tailsmith.downstream import estimators
from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cts import generator as cts_generator
from tailsmith.generators.model import Model
from tailsmith.generators.settings import TRAINING_LENGTH_FACTORS
from tailsmith.store import Store

_fit_model = Model.fit


def fit_shared_model(windows, settings):
    """Return `Model.fit(windows, settings)`, which only the first caller in any xdist worker computes."""
    cache_directory = Path(os.environ["TAILSMITH_TEST_MODELS"])
    store = Store(cache_directory)
    model_key = settings.compute_model_key(windows.digest)
    with FileLock(cache_directory / f"{model_key}.lock"):
        if not store.has_bundle(model_key):
            store.write_bundle(model_key, _fit_model(windows, settings).to_files())
    return Model.from_files(store.read_bundle(model_key))


def use_shared_models(monkeypatch):
    """Make commands and `tailsmith.fit` train with `fit_shared_model`, until `monkeypatch` is undone."""
    monkeypatch.setattr(Model, "fit", fit_shared_model)


def shorten_cascade_training(monkeypatch, step_count=15, batch_size=16):
    """Make each stage of `cascade` train for `step_count` steps, until `monkeypatch` is undone.

    The decoder's batches have `batch_size` windows. Do not share such a model.
    """
    build_config = CascadeConfig.from_training_data

    def build_short_config(*arguments):
        return replace(
            build_config(*arguments),
            decoder_training_steps=step_count,
            summary_training_steps=step_count,
            calibration_window_count=200,
            decoder_batch_size=batch_size,
        )

    monkeypatch.setattr(CascadeConfig, "from_training_data", build_short_config)


def shorten_cts_training(monkeypatch, step_count=15):
    """Make `cts` train for `step_count` steps at quick effort, until `monkeypatch` is undone."""
    standard_step_count = step_count / TRAINING_LENGTH_FACTORS["quick"]
    monkeypatch.setattr(cts_generator, "_UPDATE_COUNT_RANGE", (standard_step_count, standard_step_count))


def shorten_forecaster_training(monkeypatch):
    """Make `utility` train its forecaster for 8 steps, until `monkeypatch` is undone."""
    monkeypatch.setattr(estimators, "_UPDATES_BY_LEARNING_RATE", {1e-2: 8})
