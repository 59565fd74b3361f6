"""Times `tailsmith run` in this checkout and in a checkout of release 0.1.0, in alternation.

python -m benchmarks.speed --release DIRECTORY [--beijing]
"""

import json
import os
import shutil
import statistics
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import (
    TAILSMITH_EXECUTABLE,
    VERDICT_EXIT_CODES,
    CommandResult,
    run_command,
    write_yaml,
)
from benchmarks.harness import DATA_DIRECTORY, REPOSITORY_ROOT, RUNS_DIRECTORY, Record

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "release_speed"
FIXTURE_ARCHIVE = REPOSITORY_ROOT / "tests/fixtures/release-0.1.0/stored.tar.xz"
FIXTURE_SCENARIO = {"windows": 2000, "when": {"temperature": {"min": 6, "max": 10}}}
BEIJING_SCENARIO = {"windows": 2000, "when": {"TEMP": {"min": 29, "max": 33}}}
REPETITION_COUNT = 3


class Checkout(NamedTuple):
    """A version of Tailsmith: its `label` in the table, its `root` directory, and how to start it."""

    label: str
    root: Path
    executable: Path
    environment: dict[str, str]


def run_scenario(checkout: Checkout, contract: Path | str, scenario: Record, *flags: object) -> CommandResult:
    """Run the new `scenario` of `contract` with `flags`, in the working directory of `checkout`."""
    directory = OUTPUT_DIRECTORY / checkout.label
    scenario_path = write_yaml(directory / "scenario.yaml", scenario)
    result = run_command(
        *(checkout.executable, "run", contract, scenario_path, *flags, "--store", "store", "--json"),
        exit_codes=VERDICT_EXIT_CODES,
        cwd=directory,
        env=checkout.environment | {"PREFECT_HOME": str(directory / "prefect")},
    )
    assert json.loads(result.stdout)["status"] != "unchanged"
    return result


def run_fixture_scenario(checkout: Checkout, index: int) -> CommandResult:
    """Run the scenario number `index` on the small source of the release fixture."""
    scenario = FIXTURE_SCENARIO | {"name": f"timed-{index}", "seed": index}
    return run_scenario(checkout, "air.yaml", scenario, "--effort", "quick")


def run_beijing_scenario(checkout: Checkout, index: int) -> CommandResult:
    """Run the scenario number `index` on Beijing. The first one trains the model."""
    scenario = BEIJING_SCENARIO | {"name": f"timed-{index}", "seed": index}
    contract_path = checkout.root / "data_contracts/beijing/contract.yaml"
    return run_scenario(checkout, contract_path, scenario, "--source", DATA_DIRECTORY / "beijing.parquet")


def summarize_results(rounds: Sequence[Sequence[CommandResult]]) -> Record:
    """Return the median times of `rounds`, pairs of (release, current) results, and their ratios."""
    row = {}
    for attribute in ("seconds", "cpu_seconds"):
        release, current = (
            statistics.median(getattr(result, attribute) for result in results)
            for results in zip(*rounds, strict=True)
        )
        row |= {f"release {attribute}": release, attribute: current, f"{attribute} ratio": release / current}
    return row


def compare_with_release(release_root: Path, with_beijing: bool) -> dict[str, Record]:
    """Return a row of times for each kind of run.

    Args:
        release_root: A checkout of the release, installed in its own `.venv`.
        with_beijing: Whether to run Beijing too, from an empty store and then on its model.
    """
    release_environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    checkouts = (
        Checkout("release", release_root, release_root / ".venv/bin/tailsmith", release_environment),
        Checkout("current", REPOSITORY_ROOT, TAILSMITH_EXECUTABLE, dict(os.environ)),
    )
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    for checkout in checkouts:
        with tarfile.open(FIXTURE_ARCHIVE) as archive:
            archive.extractall(OUTPUT_DIRECTORY / checkout.label, filter="data")
        run_fixture_scenario(checkout, 0)  # untimed: it compiles, creates the database and trains

    repetitions = range(1, REPETITION_COUNT + 1)
    measurements = {"new scenario, small source": (run_fixture_scenario, repetitions)}
    if with_beijing:
        measurements["empty store, Beijing"] = (run_beijing_scenario, range(1))
        measurements["new scenario, Beijing"] = (run_beijing_scenario, repetitions)
    return {
        label: summarize_results([[run(checkout, index) for checkout in checkouts] for index in indices])
        for label, (run, indices) in measurements.items()
    }
