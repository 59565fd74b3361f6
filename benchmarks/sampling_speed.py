"""Times `generate` on a loaded Beijing model, in alternation between this checkout and a release's.

python -m benchmarks.sampling_speed RELEASE_DIRECTORY

Each checkout trains its own model once, and runs in its own process with this environment's libraries.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import (
    DATA_DIRECTORY,
    GENERATOR_KEY,
    REPOSITORY_ROOT,
    RUNS_DIRECTORY,
    Record,
    print_table,
)

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "sampling_speed"
REPETITION_COUNT = 3
HEAT = {"TEMP": {"min": 29, "max": 33}}
SCENARIOS: dict[str, Record] = {
    "100 hot windows": {"windows": 100, "when": HEAT},
    "10,000 windows": {"windows": 10_000},
    "a series of 30 days": {"length": "30d", "start": "2030-01-01"},
}
# Untimed: a process calibrates once for each kind of request, and imports some modules on first use.
WARM_UP_SCENARIOS: list[Record] = [
    {"windows": 100, "when": HEAT},
    {"windows": 100},
    {"length": "2d", "start": "2030-01-01"},
]


def start_worker(root: Path, model_name: str) -> subprocess.Popen[str]:
    """Start `sampling_worker` on the checkout at `root`, with the saved model `model_name`."""
    command: list[str | Path] = [
        sys.executable,
        REPOSITORY_ROOT / "benchmarks/sampling_worker.py",
        OUTPUT_DIRECTORY / model_name,
        root / "data_contracts/beijing/contract.yaml",
        DATA_DIRECTORY / "beijing.parquet",
    ]
    # The script's directory must stay off the path: its modules would shadow installed ones.
    environment = os.environ | {"PYTHONPATH": str(root / "components"), "PYTHONSAFEPATH": "1"}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    )


def time_scenario(worker: subprocess.Popen[str], scenario: Record) -> dict[str, float]:
    """Return the `seconds` and `cpu_seconds` in which `worker` generates `scenario`."""
    assert worker.stdin is not None
    assert worker.stdout is not None
    print(json.dumps(scenario), file=worker.stdin, flush=True)
    times: dict[str, float] = json.loads(worker.stdout.readline())
    return times


def compare_workers(workers: list[subprocess.Popen[str]], scenario: Record) -> Record:
    """Return the median times of `scenario` in `workers`, the release's and then this checkout's."""
    rounds = [
        [time_scenario(worker, scenario | {"seed": seed}) for worker in workers]
        for seed in range(REPETITION_COUNT)
    ]
    row: Record = {}
    for key in ("seconds", "cpu_seconds"):
        release, current = (
            statistics.median(times[key] for times in results) for results in zip(*rounds, strict=True)
        )
        row |= {f"release {key}": release, key: current, f"{key} ratio": release / current}
    return row


def main() -> None:
    """Print the times of every scenario."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release_directory", type=Path)
    checkouts = {"release": parser.parse_args().release_directory.resolve(), GENERATOR_KEY: REPOSITORY_ROOT}
    with ExitStack() as stack:
        workers = [stack.enter_context(start_worker(root, name)) for name, root in checkouts.items()]
        for worker in workers:
            for scenario in WARM_UP_SCENARIOS:
                time_scenario(worker, scenario)
        rows = {label: compare_workers(workers, scenario) for label, scenario in SCENARIOS.items()}
    print_table("Sampling from a loaded model", rows)


if __name__ == "__main__":
    main()
