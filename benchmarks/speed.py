"""The times of commands and library calls, and statistics of the Beijing scenarios. It needs an idle machine.

python -m benchmarks.speed [--release DIRECTORY [--beijing]]
"""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tailsmith
from benchmarks.commands import TAILSMITH_EXECUTABLE, CommandResult, run_command, run_tailsmith, write_yaml
from benchmarks.harness import (
    CONTRACTS_DIRECTORY,
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    print_table,
)
from benchmarks.models import generate_for_conditions
from benchmarks.release_speed import compare_with_release
from tailsmith import metrics
from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.gate import Reference, run_gate
from tailsmith.generators.model import Model
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.train import load_model
from tailsmith.report import draw_figures, render_report
from tailsmith.store import Store, Version
from tailsmith.store.versions import find_version
from tailsmith.windows import Windows
from tailsmith.windows.resolve import resolve_independent_windows

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "speed"
STORE_DIRECTORY = OUTPUT_DIRECTORY / "store"
BEIJING_DIRECTORY = CONTRACTS_DIRECTORY / "beijing"
HEATWAVE_PATH = BEIJING_DIRECTORY / "heatwave.yaml"
HOURS_PER_DAY = 24
COMMAND_REPETITION_COUNT = 5
GENERATE_CALL_COUNT = 21
DETECTION_WINDOW_COUNT = 4000
BOOTSTRAP_RESAMPLE_COUNT = 400


def run_beijing_scenario(scenario_path: Path, expected_status: str = "published") -> CommandResult:
    """Run the scenario at `scenario_path`, and assert that it ends with `expected_status`."""
    flags = ("--source", DATA_DIRECTORY / "beijing.parquet", "--store", STORE_DIRECTORY, "--json")
    result = run_tailsmith("run", BEIJING_DIRECTORY / "contract.yaml", scenario_path, *flags)
    assert json.loads(result.stdout)["status"] == expected_status
    return result


def run_from_empty_store() -> CommandResult:
    """Delete the store, and run the heatwave, including training."""
    shutil.rmtree(STORE_DIRECTORY, ignore_errors=True)
    return run_beijing_scenario(HEATWAVE_PATH)


def run_million_windows() -> CommandResult:
    """Generate, gate and publish a million windows, and then delete them."""
    scenario_path = write_yaml(OUTPUT_DIRECTORY / "million.yaml", {"name": "million", "windows": 1_000_000})
    result = run_beijing_scenario(scenario_path)
    shutil.rmtree(json.loads(result.stdout)["path"])
    return result


def run_demo() -> CommandResult:
    """Run `tailsmith demo` in an empty directory."""
    directory = OUTPUT_DIRECTORY / "demo"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    return run_tailsmith("demo", cwd=directory)


def run_repeatedly(*command: object) -> CommandResult:
    """Run `command` several times, and return the result with the median time."""
    results = [run_command(*command) for _ in range(COMMAND_REPETITION_COUNT)]
    return sorted(results, key=lambda result: result.seconds)[COMMAND_REPETITION_COUNT // 2]


def measure_commands() -> dict[str, Record]:
    """Return the time and peak memory of each command. Later ones use the store that the first creates."""
    load_script = f"import tailsmith; tailsmith.load('beijing/heatwave', {str(STORE_DIRECTORY)!r})"
    runners: dict[str, Callable[[], CommandResult]] = {
        "empty_store": run_from_empty_store,
        "unchanged": partial(run_beijing_scenario, HEATWAVE_PATH, "unchanged"),
        "new_scenario": partial(run_beijing_scenario, BEIJING_DIRECTORY / "rainstorm.yaml"),
        "demo": run_demo,
        "help": partial(run_repeatedly, TAILSMITH_EXECUTABLE, "--help"),
        "list": partial(run_repeatedly, TAILSMITH_EXECUTABLE, "list", "--store", STORE_DIRECTORY),
        "load": partial(run_repeatedly, sys.executable, "-c", load_script),
        "million": run_million_windows,
    }

    def measure_command(name: str) -> Record:
        result = runners[name]()
        return {"seconds": result.seconds, "peak_gigabytes": result.peak_gigabytes}

    return {name: load_or_measure(f"speed/{name}", partial(measure_command, name)) for name in runners}


def measure_gate_and_report(version: Version, windows: Windows) -> Record:
    """Return the time to gate `version` against `windows` and render its report, with lazy imports."""
    scenario = Scenario.from_file(HEATWAVE_PATH)
    request = resolve_independent_windows(scenario, windows.schema, windows.training.conditions)
    frames = list(version.iterate_frames())
    reference = Reference(windows)
    start_time = time.perf_counter()
    gate_result = run_gate(reference, request, frames)
    render_report(version.manifest, draw_figures(reference, request, gate_result))
    return {"gate_and_report_seconds": time.perf_counter() - start_time}


def measure_sampling(model: Model, windows: Windows) -> Record:
    """Return the speed and detection score of `model` on the training conditions of `windows`."""
    order = np.random.default_rng(0).permutation(len(windows.training))
    real = windows.training.values[order]
    conditions = windows.training.conditions[order]
    start_time = time.perf_counter()
    generated = generate_for_conditions(model, conditions)
    windows_per_second = len(real) / (time.perf_counter() - start_time)
    signal_channels = windows.schema.signal_channels
    detection_score = metrics.detection_score(
        real[:DETECTION_WINDOW_COUNT, :, signal_channels],
        generated[:DETECTION_WINDOW_COUNT, :, signal_channels],
        resolution=np.array([windows.schema.channels[index].resolution for index in signal_channels]),
    )
    return {"windows_per_second": windows_per_second, "detection_score": detection_score}


def measure_generate_calls() -> Record:
    """Return the times of repeated `generate` calls for 100 hot windows."""
    synthesizer = tailsmith.load_model("beijing/heatwave", STORE_DIRECTORY)
    call_seconds = []
    for seed in range(GENERATE_CALL_COUNT):
        start_time = time.perf_counter()
        synthesizer.generate(HEATWAVE_PATH, windows=100, seed=seed)
        call_seconds.append(time.perf_counter() - start_time)
    return {
        "first_generate_seconds": call_seconds[0],
        "median_generate_seconds": np.median(call_seconds),
        "slowest_generate_seconds": max(call_seconds),
    }


def compute_day_statistics(frame: pd.DataFrame) -> Record:
    """Return statistics of ozone, rain and PM2.5 in `frame`, which holds complete days of hourly rows."""
    rain = frame["RAIN"].to_numpy(float).reshape(-1, HOURS_PER_DAY)
    particulates = frame["PM2.5"].to_numpy(float).reshape(-1, HOURS_PER_DAY)
    is_after_peak = np.arange(HOURS_PER_DAY) > rain.argmax(axis=1)[:, None]
    has_hours_after_peak = is_after_peak.any(axis=1)
    particulates = particulates[has_hours_after_peak]
    is_after_peak = is_after_peak[has_hours_after_peak]
    mean_after_peak = particulates.mean(axis=1, where=is_after_peak)
    mean_until_peak = particulates.mean(axis=1, where=~is_after_peak)
    return {
        "O3": float(frame["O3"].mean()),
        "wet hours": HOURS_PER_DAY * (rain > 0).mean(),
        "peak mm/h": np.median(rain.max(axis=1)),
        "PM2.5 after / before the peak": np.median(mean_after_peak / mean_until_peak),
    }


def compare_scenario_statistics(windows: Windows) -> dict[str, Record]:
    """Return each scenario's statistics: generated, and real in `windows` with a bootstrap over dates."""
    channel_names = [channel.name for channel in windows.schema.channels]
    condition_names = [condition.name for condition in windows.schema.conditions]
    conditions = dict(zip(condition_names, windows.conditions.T, strict=True))

    def compute_real_statistics(values_by_date: list[Array]) -> Record:
        hourly_values = np.concatenate(values_by_date).reshape(-1, len(channel_names))
        return compute_day_statistics(pd.DataFrame(hourly_values, columns=channel_names))

    rows = {}
    masks = {"heatwave": conditions["TEMP"] > 29, "rainstorm": conditions["RAIN"] >= 25}
    for name, is_selected in masks.items():
        dates = np.unique(windows.start[is_selected])
        values_by_date = [windows.values[is_selected & (windows.start == date)] for date in dates]
        resamples = np.random.default_rng(0).integers(len(dates), size=(BOOTSTRAP_RESAMPLE_COUNT, len(dates)))
        resampled_statistics = pd.DataFrame(
            [compute_real_statistics([values_by_date[index] for index in indices]) for indices in resamples]
        )
        rows[f"{name}, real"] = compute_real_statistics(values_by_date)
        for quantile in (0.025, 0.975):
            rows[f"{name}, real, {quantile:.1%}"] = resampled_statistics.quantile(quantile).to_dict()
        generated_frame = tailsmith.load(f"beijing/{name}", STORE_DIRECTORY)
        rows[f"{name}, generated"] = compute_day_statistics(generated_frame)
    return rows


def measure_library() -> dict[str, dict[str, Record]]:
    """Return the tables that are measured in this process on the heatwave's model, by title."""
    version = find_version(Store(STORE_DIRECTORY), "beijing/heatwave")
    assert version.manifest.model_key
    windows = load_windows(version.store.uri, version.manifest.source)
    model = load_model(version.store.uri, "beijing", version.manifest.model_key)
    results = measure_gate_and_report(version, windows)
    results |= measure_sampling(model, windows)
    results |= measure_generate_calls()
    return {
        "From a loaded model": {name: {"value": value} for name, value in results.items()},
        "Beijing scenarios": compare_scenario_statistics(windows),
    }


def main() -> None:
    """Print the tables of commands, library calls and scenario statistics, or the one for `--release`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--release", type=Path, help="only time `run` beside this checkout, which has a .venv"
    )
    parser.add_argument("--beijing", action="store_true", help="with --release, also train and run Beijing")
    options = parser.parse_args()
    if options.release:
        rows = compare_with_release(options.release.resolve(), options.beijing)
        print_table("Beside the release", rows, transpose=True)
        return
    print_table("Commands", measure_commands())
    for title, rows in load_or_measure("speed/library", measure_library).items():
        print_table(title, rows)


if __name__ == "__main__":
    main()
