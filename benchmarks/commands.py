"""Runs and times subprocesses, and the `tailsmith` command in particular."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from ruamel.yaml import YAML

from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure

TAILSMITH_EXECUTABLE = Path(sys.executable).with_name("tailsmith")
# A rejection by the gate, exit code 3, is a result and not a failure of the benchmark.
VERDICT_EXIT_CODES = (0, 3)


@dataclass(frozen=True)
class CommandResult:
    """The times, memory and output of a finished command."""

    seconds: float
    cpu_seconds: float  # with those of the child processes that it waited for
    peak_gigabytes: float  # of the command's own process
    stdout: str


class ScenarioRun(NamedTuple):
    """The result of `train_and_run_scenario`."""

    summary: Record  # the training time and the failed checks
    frame: pd.DataFrame  # the generated rows, whether published or rejected
    model_key: str


def run_command(*command: object, exit_codes: tuple[int, ...] = (0,), **popen_options: Any) -> CommandResult:
    """Run `command` with `popen_options`, and raise RuntimeError unless it exits with one of `exit_codes`."""
    start_time = time.perf_counter()
    arguments = [str(argument) for argument in command]
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, **popen_options)
    assert process.stdout is not None
    with process.stdout as stream:
        stdout = stream.read()
    _, wait_status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    if process.returncode not in exit_codes:
        raise RuntimeError(f"{arguments} exited with code {process.returncode}: {stdout}")
    seconds = time.perf_counter() - start_time
    return CommandResult(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, stdout)


def run_tailsmith(*arguments: object, **options: Any) -> CommandResult:
    """Run `tailsmith` with `arguments`. `options` are those of `run_command`."""
    return run_command(TAILSMITH_EXECUTABLE, *arguments, **options)


def run_scenarios(*arguments: object) -> list[Record]:
    """Return the outcome of each scenario of `tailsmith run` with `arguments`, published or rejected."""
    result = run_tailsmith("run", *arguments, "--json", exit_codes=VERDICT_EXIT_CODES)
    return [json.loads(line) for line in result.stdout.splitlines()]


def format_verdict(outcome: Record) -> str:
    """Return the names of the failed checks in `outcome`, or "passed"."""
    return ", ".join(check["name"] for check in outcome["checks"] if check["passed"] is False) or "passed"


def read_generated_frame(outcome: Record) -> pd.DataFrame:
    """Return the rows of the version or rejected run that `outcome` describes."""
    return pd.read_parquet(f"{outcome['path']}/data")


def write_yaml(path: Path, content: Record) -> Path:
    """Write `content` to `path`, creating its directory, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    YAML(typ="safe").dump(content, path)
    return path


def train_and_run_scenario(directory: Path, contract: Record, scenario: Record, *flags: str) -> ScenarioRun:
    """Run `tailsmith train` unless its result is cached, and then `tailsmith run`.

    Args:
        directory: Receives the documents and the store. It must be inside `RUNS_DIRECTORY`.
        contract: The contract's content.
        scenario: The scenario's content.
        *flags: Additional arguments of `tailsmith train`.
    """
    contract_path = write_yaml(directory / "contract.yaml", contract)
    scenario_path = write_yaml(directory / "scenario.yaml", scenario)
    store_flags = ("--store", directory / "store")

    def train_model() -> Record:
        result = run_tailsmith("train", contract_path, *flags, *store_flags)
        return {"seconds": result.seconds, "model_key": result.stdout.strip()}

    training = load_or_measure(str(directory.relative_to(RUNS_DIRECTORY) / "training"), train_model)
    [outcome] = run_scenarios(contract_path, scenario_path, "--model", training["model_key"], *store_flags)
    summary = {"training_seconds": training["seconds"], "gate": format_verdict(outcome)}
    return ScenarioRun(summary, read_generated_frame(outcome), training["model_key"])
