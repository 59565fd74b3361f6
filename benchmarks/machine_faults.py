"""The gate's verdict on the default generator for each machine fault, and for an unseen combination.

python -m benchmarks.machine_faults [hydraulic boiler unseen]
"""

import sys
from functools import partial

import pandas as pd

from benchmarks.commands import train_and_run_scenario
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, load_shipped_contract, print_table

UNSEEN_COMBINATION = {"valve": 73, "pump_leakage": 2}


def list_requests() -> dict[str, list[Record]]:
    """Return the `when` of each request, by case."""
    hydraulic_requests = [
        {name: level}
        for name, condition in load_shipped_contract("hydraulic").conditions.items()
        for level in (condition.order or [])[1:]  # the first level is the healthy one
    ]
    return {"hydraulic": hydraulic_requests, "boiler": [{"fault": 1}], "unseen": [UNSEEN_COMBINATION]}


def measure_verdict(case: str, when: Record) -> str:
    """Return the failed checks, or "passed", for 1,000 windows of `case` that meet `when`."""
    directory = RUNS_DIRECTORY / "machine_faults" / case
    source_name = "boiler" if case == "boiler" else "hydraulic"
    contract = load_shipped_contract(source_name).model_dump(exclude_defaults=True)
    if case == "unseen":
        source = pd.read_parquet(contract["source"])
        has_combination = (source[list(UNSEEN_COMBINATION)] == pd.Series(UNSEEN_COMBINATION)).all(axis=1)
        directory.mkdir(parents=True, exist_ok=True)
        source[~has_combination].to_parquet(directory / "source.parquet")
        contract["source"] = "source.parquet"
    run = train_and_run_scenario(directory, contract, {"name": "fault", "windows": 1000, "when": when})
    return str(run.summary["gate"])


def main() -> None:
    """Print the verdicts of the cases named on the command line, or of all."""
    requests = list_requests()
    for case in sys.argv[1:] or requests:
        rows = {}
        for index, when in enumerate(requests[case]):
            verdict = load_or_measure(f"machine_faults/{case}-{index}", partial(measure_verdict, case, when))
            rows[str(when)] = {"gate": verdict}
        print_table(case, rows)


if __name__ == "__main__":
    main()
