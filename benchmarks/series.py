"""Continuous series compared with real segments, and with independent windows placed end to end.

python -m benchmarks.series
"""

import time
from functools import partial

import numpy as np
import pandas as pd

import tailsmith
from benchmarks.harness import (
    DATA_DIRECTORY,
    GENERATOR_KEY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    load_shipped_contract,
    print_table,
)
from benchmarks.saved_models import load_or_train
from tailsmith.arrays import Array
from tailsmith.gate.sequences import MAX_WINDOW_LAG, LinkedWindows
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_source
from tailsmith.metrics.statistics import compute_autocorrelation
from tailsmith.synthesizer import Synthesizer
from tailsmith.windows import Schema
from tailsmith.windows.tables import frame_to_window_values

CACHE_PREFIX = f"series/{GENERATOR_KEY}"
SERIES_COUNT = 150
WINDOWS_PER_SERIES = 7
SOURCE_NAMES = ("beijing", "boiler", "energy", "guangzhou", "air_quality_uci")
BEIJING_SCENARIOS: dict[str, Record] = {
    "a week of heat": {"length": "7d", "windows": 100, "when": {"TEMP": {"min": 29, "max": 33}}},
    "a path": {"windows": 100, "when": {"TEMP": {"path": [27, 30, 33, 34, 30]}}},
    "a storm on day 2": {"windows": 100, "when": {"RAIN": {"path": [0, {"min": 25}, None]}}},
    "a July week": {"length": "7d", "start": "2030-07-01", "windows": 12},
    "continued": {"length": "7d", "continue_from": "end"},
    "a year": {"length": "365d", "start": "2030-01-01"},
}


def train_synthesizer(source_name: str) -> Synthesizer:
    """Return the default generator trained on `source_name`."""
    if source_name == "guangzhou":  # it has no shipped contract, so one is inferred
        return tailsmith.fit(pd.read_parquet(DATA_DIRECTORY / "guangzhou.parquet"))
    contract = load_shipped_contract(source_name)
    if source_name == "air_quality_uci":
        source_path = DATA_DIRECTORY / "exports" / "AirQualityUCI.csv"
        contract = contract.model_copy(update={"source": str(source_path)})
    windows = ingest_source(contract)
    return Synthesizer(Model.fit(windows, Settings()), windows)


def load_or_train_synthesizer(source_name: str) -> Synthesizer:
    """Return the saved model of `source_name`, training it first if there is none."""
    return load_or_train(RUNS_DIRECTORY / CACHE_PREFIX / source_name, partial(train_synthesizer, source_name))


def generate_and_validate(synthesizer: Synthesizer, scenario: Record) -> tuple[pd.DataFrame, Record]:
    """Return the frame that `synthesizer` generates for `scenario`, and its CPU time and verdict."""
    start_time = time.process_time()
    frame = synthesizer.generate(scenario)
    cpu_seconds = time.process_time() - start_time
    failed_checks = synthesizer.validate(frame).named("failed")
    return frame, {"cpu_seconds": cpu_seconds, "gate": ", ".join(failed_checks) or "passed"}


def compute_series_statistics(values: Array, schema: Schema) -> tuple[Array, Array]:
    """Return two statistics of the log-transformed signals in `values`, which are series of `schema`.

    Returns:
        The autocorrelation at lags of whole windows, shape (lags, signals), and the mean absolute step
        across window boundaries, shape (signals,).
    """
    window_length = schema.window_length
    series = values.reshape(-1, WINDOWS_PER_SERIES * window_length, len(schema.channels))
    signals = schema.log_transform(series, schema.signal_channels)
    lags = window_length * np.arange(1, MAX_WINDOW_LAG + 1)
    boundary_steps = np.abs(np.diff(signals, axis=1))[:, window_length - 1 :: window_length]
    return compute_autocorrelation(signals, lags), boundary_steps.mean(axis=(0, 1))


def measure_source(source_name: str) -> Record:
    """Return the errors of series and of independent windows against real segments of `source_name`."""
    synthesizer = load_or_train_synthesizer(source_name)
    schema = synthesizer.windows.schema
    real = synthesizer.windows[~synthesizer.windows.is_overlapping]
    linked_windows = LinkedWindows(real.values, real.previous_indices)
    real_segments = linked_windows.extract_segments(np.arange(len(real)), WINDOWS_PER_SERIES)
    real_autocorrelation, real_boundary_step = compute_series_statistics(real_segments, schema)
    result: Record = {
        f"real: autocorrelation, lag {lag}": float(value)
        for lag, value in enumerate(real_autocorrelation.mean(axis=1), start=1)
    }
    scenarios = {
        "series": {"length": WINDOWS_PER_SERIES * schema.window_length, "windows": SERIES_COUNT},
        "independent": {"windows": SERIES_COUNT * WINDOWS_PER_SERIES},
    }
    for label, scenario in scenarios.items():
        frame, summary = generate_and_validate(synthesizer, scenario)
        values = frame_to_window_values(frame, schema)
        autocorrelation, boundary_step = compute_series_statistics(values, schema)
        errors = np.abs(autocorrelation - real_autocorrelation).mean(axis=1)
        summary |= {f"error, lag {lag}": float(error) for lag, error in enumerate(errors, start=1)}
        summary["boundary step"] = float(np.median(boundary_step / real_boundary_step))
        result |= {f"{label}: {name}": value for name, value in summary.items()}
    return result


def measure_scenario(name: str) -> Record:
    """Return the CPU time and verdict of the Beijing scenario `name`."""
    _, summary = generate_and_validate(load_or_train_synthesizer("beijing"), BEIJING_SCENARIOS[name])
    return summary


def main() -> None:
    """Print the tables of sources and of Beijing scenarios."""
    source_results = {
        name: load_or_measure(f"{CACHE_PREFIX}/{name}", partial(measure_source, name))
        for name in SOURCE_NAMES
    }
    print_table("Series against real segments", source_results, transpose=True)
    scenario_results = {
        name: load_or_measure(f"{CACHE_PREFIX}/{name}", partial(measure_scenario, name))
        for name in BEIJING_SCENARIOS
    }
    print_table("Beijing scenarios", scenario_results)


if __name__ == "__main__":
    main()
