"""The default generator on rare conditions of many real sources, with every setting at its default.

python -m benchmarks.suite [NAME ...]

NAME is a source, such as `bikes`, or a scenario, such as `bikes.heavy_rain`. The directory
$TAILSMITH_DATA/suite holds SOURCE.contract.yaml, SOURCE.SCENARIO.yaml and the data. Models, results and a
plot of each scenario go to a directory that is named for the generator's version.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import tailsmith
from benchmarks.fidelity import assign_event_ids, compute_detection_aucs, compute_segment_novelty
from benchmarks.harness import (
    DATA_DIRECTORY,
    GENERATOR_KEY,
    RUNS_DIRECTORY,
    Record,
    create_directory_atomically,
    load_or_measure,
    print_table,
)
from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.synthesizer import Synthesizer
from tailsmith.windows.resolve import resolve_request
from tailsmith.windows.tables import frame_to_window_values

SUITE_DIRECTORY = DATA_DIRECTORY / "suite"
CACHE_PREFIX = f"suite/{GENERATOR_KEY}"
OUTPUT_DIRECTORY = RUNS_DIRECTORY / CACHE_PREFIX
PLOTTED_WINDOW_COUNT = 12
UNCONDITIONED_WINDOW_COUNT = 1000


def list_scenario_names() -> list[str]:
    """Return the suite's scenarios as "source.scenario"."""
    names = [path.stem for path in SUITE_DIRECTORY.glob("*.*.yaml")]
    return sorted(name for name in names if not name.endswith(".contract"))


def get_source_name(scenario_name: str) -> str:
    """Return the source of `scenario_name`, which is "source.scenario"."""
    return scenario_name.partition(".")[0]


def load_or_train_synthesizer(source_name: str) -> tuple[Synthesizer, float]:
    """Return the saved model of `source_name`, trained first if necessary, and the seconds of its `fit`."""
    directory = OUTPUT_DIRECTORY / "models" / source_name
    if not directory.exists():
        data = pd.read_parquet(SUITE_DIRECTORY / f"{source_name}.parquet")
        start_time = time.perf_counter()
        synthesizer = tailsmith.fit(data, SUITE_DIRECTORY / f"{source_name}.contract.yaml")
        training = {"seconds": time.perf_counter() - start_time}
        with create_directory_atomically(directory) as temporary_directory:
            synthesizer.save(temporary_directory)
            (temporary_directory / "training.json").write_text(json.dumps(training))
    return tailsmith.load_model(directory), json.loads((directory / "training.json").read_text())["seconds"]


def plot_windows(real: Array, generated: Array, signal_names: list[str], path: Path) -> None:
    """Write a PNG to `path` of random windows of `real` beside `generated`, with a row for each signal.

    Both have the shape (windows, steps, signals), in the order of `signal_names`.
    """
    figure = Figure(figsize=(12, 1 + 1.5 * len(signal_names)), layout="constrained")
    figure.suptitle(path.stem)
    axes = figure.subplots(len(signal_names), 2, sharex=True, sharey="row", squeeze=False)
    rng = np.random.default_rng(0)
    for column, (label, windows) in enumerate({"real": real, "generated": generated}.items()):
        sample = windows[rng.permutation(len(windows))[:PLOTTED_WINDOW_COUNT]]
        axes[0, column].set_title(f"{label} ({len(sample)} of {len(windows):,} windows)")
        axes[-1, column].set_xlabel("step")
        for row in range(len(signal_names)):
            axes[row, column].plot(sample[:, :, row].T, linewidth=0.8)
    for row, signal_name in enumerate(signal_names):
        axes[row, 0].set_ylabel(signal_name, fontsize="small")
    figure.savefig(path, dpi=100)


def measure_scenario(scenario_name: str) -> Record:
    """Generate, validate, score and plot `scenario_name`, and return its row of the table."""
    synthesizer, training_seconds = load_or_train_synthesizer(get_source_name(scenario_name))
    scenario_path = SUITE_DIRECTORY / f"{scenario_name}.yaml"
    frame = synthesizer.generate(scenario_path)
    verdict = synthesizer.validate(frame)

    schema = synthesizer.windows.schema
    request = resolve_request(Scenario.from_file(scenario_path), synthesizer.windows)
    real_windows = synthesizer.windows[~synthesizer.windows.is_overlapping]
    meets_scenario = np.logical_not(request.find_violations(real_windows.conditions).any(axis=1))
    max_gap = max(schema.window_length, schema.contract.stride or 0)
    event_ids = assign_event_ids(real_windows.position, meets_scenario, max_gap)
    real = real_windows.values[:, :, schema.signal_channels]
    generated_rows = frame_to_window_values(frame, schema)[:, schema.signal_channels]
    generated = generated_rows.reshape(-1, *real.shape[1:])

    signal_names = [schema.channels[index].name for index in schema.signal_channels]
    plot_windows(real[meets_scenario], generated, signal_names, OUTPUT_DIRECTORY / f"{scenario_name}.png")
    auc, held_out_auc = compute_detection_aucs(real, event_ids, real_windows.held_out, generated)
    return {
        "verdict": "passed" if verdict.passed else "rejected",
        "failed_checks": ", ".join(verdict.named("failed")),
        "detection_auc": auc,
        "held_out_auc": held_out_auc,
        "segment_novelty": compute_segment_novelty(real, event_ids, generated),
        "real_windows": int(meets_scenario.sum()),
        "real_events": int(event_ids.max()) + 1,
        "training_seconds": training_seconds,
    }


def measure_unconditioned(source_name: str) -> Record:
    """Return the verdict on windows of `source_name` without conditions, which resemble a run's controls."""
    synthesizer, _ = load_or_train_synthesizer(source_name)
    verdict = synthesizer.validate(synthesizer.generate(windows=UNCONDITIONED_WINDOW_COUNT))
    return {"gate": ", ".join(verdict.named("failed")) or "passed"}


def print_summary(results: dict[str, Record]) -> None:
    """Print the number published and the aggregate scores of `results`, which are keyed by scenario."""
    table = pd.DataFrame.from_dict(results, orient="index")
    auc = table.detection_auc
    novelty = table.segment_novelty.dropna()
    print(f"\nPublished: {(table.verdict == 'passed').sum()} of {len(table)}")
    print(f"Mean detection AUC: {auc.mean():.3f}")
    print(f"The same on held-out windows: {table.held_out_auc.mean():.3f}")
    print(f"Worst detection AUC: {auc.max():.3f} ({auc.idxmax()})")
    if len(novelty):
        print(f"Lowest segment novelty: {novelty.min():.3f} ({novelty.idxmin()})")
    print(f"Plots: {OUTPUT_DIRECTORY}")


def main() -> None:
    """Print the results of the selected scenarios, measuring those that are not cached."""
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="NAME", help="SOURCE or SOURCE.SCENARIO; default: all")
    selected_names = set(parser.parse_args().names)
    scenario_names = list_scenario_names()
    if not scenario_names:
        parser.error(f"{SUITE_DIRECTORY} has no scenarios; set TAILSMITH_DATA to the directory above it")
    unknown_names = selected_names - {*scenario_names, *map(get_source_name, scenario_names)}
    if unknown_names:
        parser.error(f"unknown NAME {min(unknown_names)!r}; the scenarios are {', '.join(scenario_names)}")

    results = {}
    for name in scenario_names:
        if not selected_names or selected_names & {name, get_source_name(name)}:
            results[name] = load_or_measure(f"{CACHE_PREFIX}/{name}", partial(measure_scenario, name))
            print(f"{name}: {results[name]['verdict']}", flush=True)
    print_table("Suite", results)
    unconditioned_results = {
        name: load_or_measure(f"{CACHE_PREFIX}/{name}", partial(measure_unconditioned, name))
        for name in dict.fromkeys(map(get_source_name, results))
    }
    print_table("Without conditions", unconditioned_results)
    print_summary(results)


if __name__ == "__main__":
    main()
