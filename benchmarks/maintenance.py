"""Predictive maintenance on three public sets: the gate's verdicts, and two downstream tasks on unseen runs.

python -m benchmarks.maintenance [verdicts remaining_life diagnosis]

The directory $TAILSMITH_DATA/machines holds cmapss/, tep/ and skab/ as published. Every contract is the one
that `init` infers.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from ruamel.yaml import YAML
from sklearn.linear_model import RidgeCV
from sklearn.metrics import f1_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import (
    DATA_DIRECTORY,
    GENERATOR_KEY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    print_table,
)
from benchmarks.saved_models import load_or_train
from tailsmith.arrays import Array
from tailsmith.autodetect import infer_contract
from tailsmith.contracts import Contract, Scenario
from tailsmith.downstream.baselines import jitter_and_scale_windows
from tailsmith.downstream.estimators import build_boosted_trees, build_logistic_regression, fit_estimator
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import Estimator, Examples
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_source
from tailsmith.pipeline.generate import generate_values
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.synthesizer import Synthesizer
from tailsmith.windows import Schema, Windows

MACHINES_DIRECTORY = DATA_DIRECTORY / "machines"
CACHE_PREFIX = f"maintenance/{GENERATOR_KEY}"
SOURCE_PATHS = {"cmapss": "cmapss/train_FD001.txt", "tep": "tep", "skab": "skab"}
# Each is run beside the scenario that `init` writes for its source.
EXTRA_SCENARIOS: dict[str, dict[str, Record]] = {
    "cmapss": {"whole_runs": {"windows": 100, "length": "run"}},
    "tep": {f"fault_{fault}": {"windows": 1000, "when": {"fault": fault}} for fault in (4, 11, 14)},
    "skab": {},
}

ADDED_WINDOW_COUNT = 2000  # by each method
ENGINE_SAMPLE_SEEDS = (0, 1, 2)
TRAINING_ENGINE_COUNT = 10
MAX_REMAINING_LIFE = 125  # the usual cap on C-MAPSS: an engine shows no wear before then
NEAR_FAILURE_LIFE = 30  # oversampling repeats the windows within this many cycles of failure
TEST_FAULT_ONSET = 160  # the row of Tennessee Eastman's test files at which the fault begins
TEST_STRIDE = 4


def infer_windows(source_name: str, **keys: object) -> Windows:
    """Return the windows of `source_name` under its inferred contract, with `keys` replaced."""
    path = str(MACHINES_DIRECTORY / SOURCE_PATHS[source_name])
    inferred = infer_contract(path, path, {})
    if not keys:
        return inferred.windows
    return ingest_source(Contract.from_dict(YAML(typ="safe").load(inferred.contract_yaml) | keys))


def load_or_train_synthesizer(name: str, read_windows: Callable[[], Windows]) -> Synthesizer:
    """Return the saved model `name`, trained first on the result of `read_windows` if necessary."""

    def train_synthesizer() -> Synthesizer:
        windows = read_windows()
        return Synthesizer(Model.fit(windows, Settings()), windows)

    return load_or_train(RUNS_DIRECTORY / CACHE_PREFIX / "models" / name, train_synthesizer)


def measure_verdict(source_name: str, scenario: Record) -> Record:
    """Return the gate's verdict on `scenario` for `source_name`, and the check that is nearest its limit."""
    synthesizer = load_or_train_synthesizer(source_name, partial(infer_windows, source_name))
    verdict = synthesizer.validate(synthesizer.generate(scenario))
    ratio, check_name = max(
        (check.value / check.limit, check.name) for check in verdict.checks if check.value and check.limit
    )
    return {"verdict": "passed" if verdict.passed else "rejected", "check": check_name, "of_limit": ratio}


def print_verdicts() -> None:
    """Print the verdict on each source's starter scenario, and on `EXTRA_SCENARIOS`."""
    rows = {}
    for source_name, extra_scenarios in EXTRA_SCENARIOS.items():
        path = str(MACHINES_DIRECTORY / SOURCE_PATHS[source_name])
        starter_scenario = YAML(typ="safe").load(infer_contract(path, path, {}).scenario_yaml)
        for scenario_name, scenario in ({"starter": starter_scenario} | extra_scenarios).items():
            name = f"{source_name}.{scenario_name}"
            measure = partial(measure_verdict, source_name, scenario)
            rows[name] = load_or_measure(f"{CACHE_PREFIX}/{name}", measure)
    print_table("Verdicts", rows)


def slice_windows(rows: Array, window_length: int) -> Array:
    """Return every window of `rows` (steps, channels), shape (windows, `window_length`, channels)."""
    return np.asarray(sliding_window_view(rows, window_length, axis=0).mT)


def select_signals(rows: Array, schema: Schema) -> Array:
    """Return the signals of `schema` from a file's `rows`, whose columns `init` names column_1 and so on."""
    return rows[:, [int(name.removeprefix("column_")) - 1 for name in schema.contract.signals]]


def compute_features(signals: Array) -> Array:
    """Return each signal's mean, trend, deviation and mean absolute change in `signals`."""
    steps = np.linspace(-1, 1, signals.shape[1])[:, None]
    changes = np.abs(np.diff(signals, axis=1))
    statistics = [signals.mean(axis=1), (signals * steps).mean(axis=1), signals.std(axis=1)]
    return np.hstack([*statistics, changes.mean(axis=1)])


def build_added_windows(synthesizer: Synthesizer, real: Array, is_rare: Array) -> dict[str, Array]:
    """Return the windows that each method adds to `real`, the training windows of `synthesizer`.

    Oversampling repeats those that `is_rare` marks. The other methods follow the whole population.
    """
    windows = synthesizer.windows
    rng = np.random.default_rng(0)
    copies = real[np.resize(rng.permutation(len(real)), ADDED_WINDOW_COUNT)]
    scaler = ChannelScaler.fit(windows.training)
    request = resolve_scenario(Scenario(name="population", windows=ADDED_WINDOW_COUNT), windows)
    return {
        "nothing": real[:0],
        "oversampling": rng.choice(real[is_rare], ADDED_WINDOW_COUNT),
        "jitter": jitter_and_scale_windows(copies, scaler, windows.schema.signal_channels, rng),
        "generated": generate_values(synthesizer.model, request),
    }


def predict_targets(estimator: Estimator, signals: Array, targets: Array, test_signals: Array) -> Array:
    """Fit `estimator` from the windows `signals` to `targets`, and return its predictions for the test."""
    examples = Examples(compute_features(signals), targets, np.ones(len(targets)))
    return np.asarray(fit_estimator(estimator, examples, seed=0).predict(compute_features(test_signals)))


def measure_remaining_life(seed: int) -> dict[str, Record]:
    """Return the RMSE on the last window of each test engine, by method and model.

    `seed` draws the training engines. Every method gets all of their windows, at a stride of one cycle.
    """
    directory = MACHINES_DIRECTORY / "cmapss"
    test_rows = np.loadtxt(directory / "test_FD001.txt")
    test_targets = np.loadtxt(directory / "RUL_FD001.txt").clip(max=MAX_REMAINING_LIFE)
    units = np.random.default_rng(seed).permutation(len(test_targets))[:TRAINING_ENGINE_COUNT] + 1
    read_windows = partial(infer_windows, "cmapss", where={"column_1": units.tolist()}, holdout=0)
    synthesizer = load_or_train_synthesizer(f"cmapss_{TRAINING_ENGINE_COUNT}_engines_{seed}", read_windows)
    schema = synthesizer.windows.schema
    real = read_windows(stride=1).values
    life_channel = schema.channel_index_by_name["rul"]
    last_rows = np.flatnonzero(np.diff(test_rows[:, 0], append=0))
    test_windows = slice_windows(select_signals(test_rows, schema), schema.window_length)
    test_signals = test_windows[last_rows + 1 - schema.window_length]

    estimators = {
        "trees": build_boosted_trees(is_classifier=False),
        "linear": make_pipeline(StandardScaler(), RidgeCV()),
    }
    results: dict[str, Record] = {}
    is_rare = real[:, -1, life_channel] <= NEAR_FAILURE_LIFE
    for method, added in build_added_windows(synthesizer, real, is_rare).items():
        values = np.concatenate([real, added])
        targets = values[:, -1, life_channel].clip(max=MAX_REMAINING_LIFE)
        results[method] = {}
        for name, estimator in estimators.items():
            predictions = predict_targets(
                estimator, values[:, :, schema.signal_channels], targets, test_signals
            )
            error = root_mean_squared_error(test_targets, predictions.clip(0, MAX_REMAINING_LIFE))
            results[method][name] = float(error)
    return results


def read_test_run(path: Path, schema: Schema) -> Array:
    """Return the signals' windows in the Tennessee Eastman test file `path`, from the fault's onset on."""
    rows = select_signals(np.loadtxt(path), schema)[TEST_FAULT_ONSET:]
    return slice_windows(rows, schema.window_length)[::TEST_STRIDE]


def measure_diagnosis() -> dict[str, Record]:
    """Return the macro F1 on Tennessee Eastman's test files, by method and model."""
    synthesizer = load_or_train_synthesizer("tep", partial(infer_windows, "tep"))
    schema = synthesizer.windows.schema
    fault_channel = schema.channel_index_by_name["fault"]
    test_runs = [
        read_test_run(MACHINES_DIRECTORY / "tep" / f"d{int(fault):02}_te.dat", schema)
        for fault in schema.channels[fault_channel].levels or []
    ]
    test_targets = np.repeat(np.arange(len(test_runs)), [len(run) for run in test_runs])
    real = synthesizer.windows.training.values

    estimators = {"trees": build_boosted_trees(is_classifier=True), "linear": build_logistic_regression()}
    results: dict[str, Record] = {}
    is_rare = np.ones(len(real), dtype=bool)  # every class has one run
    for method, added in build_added_windows(synthesizer, real, is_rare).items():
        values = np.concatenate([real, added])
        signals = values[:, :, schema.signal_channels]
        targets = values[:, 0, fault_channel].astype(int)
        results[method] = {}
        for name, estimator in estimators.items():
            predictions = predict_targets(estimator, signals, targets, np.concatenate(test_runs))
            results[method][name] = float(f1_score(test_targets, predictions, average="macro"))
    return results


def print_remaining_life() -> None:
    """Print the RMSE for each sample of training engines, and their mean."""
    tables = []
    for seed in ENGINE_SAMPLE_SEEDS:
        rows = load_or_measure(f"{CACHE_PREFIX}/remaining_life_{seed}", partial(measure_remaining_life, seed))
        print_table(f"Remaining life, RMSE in cycles: sample {seed}", rows)
        tables.append(pd.DataFrame(rows))
    print_table("Remaining life, RMSE in cycles: mean", pd.concat(tables).groupby(level=0).mean().to_dict())


def print_diagnosis() -> None:
    """Print the macro F1 on Tennessee Eastman."""
    print_table("Diagnosis, macro F1", load_or_measure(f"{CACHE_PREFIX}/diagnosis", measure_diagnosis))


def main() -> None:
    """Print the parts that the command line names, or all."""
    parts = {"verdicts": print_verdicts, "remaining_life": print_remaining_life, "diagnosis": print_diagnosis}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
