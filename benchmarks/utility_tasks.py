"""`tailsmith utility` at its defaults on four tasks with their own sources, and on four variants of them."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.commands import run_tailsmith, write_yaml
from benchmarks.few_shot import CACHE_PREFIX
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, load_shipped_contract, print_table
from benchmarks.rare_weather import find_held_out_dates
from tailsmith.contracts import Scenario
from tailsmith.downstream.experiment import ExperimentConfig, run_experiment
from tailsmith.downstream.result import ARM_DESCRIPTIONS, UtilityResult
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.pipeline.ingest import load_or_ingest_source
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.pipeline.utility import generate_windows
from tailsmith.store import Store
from tailsmith.windows import Windows

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "utility"
STORE_DIRECTORY = OUTPUT_DIRECTORY / "store"
FAULTY_TRAINING_CYCLE_COUNT = 10
SCENARIOS: dict[str, Record] = {
    "hydraulic": {"name": "hydraulic", "windows": 1000, "controls": 1000, "seed": 7, "when": {"valve": 73}},
    "boiler": {"name": "boiler", "windows": 1000, "controls": 1000, "seed": 7, "when": {"fault": 1}},
    "heat": {"name": "heat", "windows": 2000, "seed": 7, "when": {"TEMP": {"min": 28.5}}},
    "wind": {"name": "wind", "windows": 2000, "seed": 7, "when": {"WSPM": {"min": 3}}},
}


def measure_contract_split(source_name: str, scenario_name: str) -> Record:
    """Return the result of `tailsmith utility` for `scenario_name` on the shipped contract `source_name`."""
    contract = load_shipped_contract(source_name).model_dump(exclude_defaults=True)
    contract_path = write_yaml(OUTPUT_DIRECTORY / f"{source_name}-contract.yaml", contract)
    scenario_path = write_yaml(OUTPUT_DIRECTORY / f"{scenario_name}.yaml", SCENARIOS[scenario_name])
    result = run_tailsmith("utility", contract_path, scenario_path, "--store", STORE_DIRECTORY, "--json")
    return dict(json.loads(result.stdout))


def measure_custom_split(windows: Windows, scenario_name: str) -> Record:
    """Return the utility of `scenario_name` on the split in `windows`.

    No contract can specify these splits, so this repeats the command's steps with the library.
    """
    request = resolve_scenario(Scenario.from_dict(SCENARIOS[scenario_name]), windows)
    config = ExperimentConfig()
    generated = generate_windows(Model.fit(windows, Settings()), request, windows, config)
    return run_experiment(windows, windows.held_out, generated, config).model_dump()


def measure_few_faulty_cycles(seed: int) -> Record:
    """Return the utility on Hydraulic with ten faulty training cycles drawn with `seed`.

    All held-out cycles are retained.
    """
    _, windows = load_or_ingest_source(Store(STORE_DIRECTORY), load_shipped_contract("hydraulic"))
    request = resolve_scenario(Scenario.from_dict(SCENARIOS["hydraulic"]), windows)
    is_faulty = ~request.find_violations(windows.conditions).any(axis=1)
    faulty_indices = np.flatnonzero(is_faulty & ~windows.held_out)
    dropped_indices = np.random.default_rng(seed).permutation(faulty_indices)[FAULTY_TRAINING_CYCLE_COUNT:]
    return measure_custom_split(windows[np.setdiff1d(np.arange(len(windows)), dropped_indices)], "hydraulic")


def measure_unseen_weather(test: str) -> Record:
    """Return the utility on Beijing with exactly the dates of the `rare_weather` test `test` held out."""
    contract = load_shipped_contract("beijing").model_copy(update={"holdout": 0})
    _, windows = load_or_ingest_source(Store(STORE_DIRECTORY), contract)
    is_held_out = pd.to_datetime(windows.start).isin(find_held_out_dates(test))
    return measure_custom_split(replace(windows, held_out=is_held_out, partial=None), test)


TASKS: dict[str, Callable[[], Record]] = {
    "hydraulic": partial(measure_few_faulty_cycles, 0),
    "boiler": partial(measure_contract_split, "boiler", "boiler"),
    "heat": partial(measure_contract_split, "beijing", "heat"),
    "wind": partial(measure_contract_split, "beijing", "wind"),
}
VARIANTS: dict[str, Callable[[], Record]] = {
    "hydraulic-1": partial(measure_few_faulty_cycles, 1),
    "hydraulic-2": partial(measure_few_faulty_cycles, 2),
    "heat-never-seen": partial(measure_unseen_weather, "heat"),
    "wind-never-seen": partial(measure_unseen_weather, "wind"),
}


def print_result(name: str) -> None:
    """Print each score and gap of the task or variant `name`, measuring it unless it is cached."""
    result = UtilityResult.model_validate(load_or_measure(f"{CACHE_PREFIX}/{name}", (TASKS | VARIANTS)[name]))
    rows = {}
    for comparison in result.measures:
        for arm, estimate in comparison.arms.items():
            rows[f"{comparison.name}: {ARM_DESCRIPTIONS[arm]}"] = estimate.model_dump()
        gap = comparison.ours_minus[comparison.best_other]
        rows[f"{comparison.name}: generated minus best baseline"] = gap.model_dump()
    print_table(f"{name}: {result.sentence}\n{result.method}", rows)
