"""The gate's verdicts on requests and edits that `cts` generates.

python -m benchmarks.cts_gate
"""

from functools import partial

from benchmarks.commands import format_verdict, run_scenarios, write_yaml
from benchmarks.harness import (
    CONTRACTS_DIRECTORY,
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    print_table,
)

EDITS_BY_SOURCE: dict[str, dict[str, Record]] = {
    "beijing": {
        "warmer": {"shift": {"TEMP": 5}},
        "colder": {"from": {"TEMP": {"min": 5, "max": 15}}, "shift": {"TEMP": -5, "DEWP": -5}},
        "warm-to-31": {"from": {"TEMP": {"min": 24, "max": 28}}, "set": {"TEMP": 31}},
        "hot-to-35": {"from": {"TEMP": {"min": 28}}, "set": {"TEMP": 35}},
        "warm-to-35": {"from": {"TEMP": {"min": 24, "max": 28}}, "set": {"TEMP": 35}},
        "windier": {"from": {"WSPM": {"min": 1, "max": 2}}, "shift": {"WSPM": 1}},
        "rain": {"from": {"TEMP": {"min": 20, "max": 28}, "RAIN": 0}, "set": {"RAIN": 20}},
        "elsewhere": {"from": {"station": "Dongsi"}, "set": {"station": "Dingling"}},
    },
    "boiler": {"faulty": {"from": {"fault": 0}, "set": {"fault": 1}}},
    "hydraulic": {"lagging": {"from": {"valve": 100}, "set": {"valve": 73}}},
}
# A source's name, followed by additional arguments of `tailsmith run`.
CASES = (*EDITS_BY_SOURCE, "hydraulic --option likeness=0.1")


def measure_verdicts(source_name: str, *flags: str) -> dict[str, Record]:
    """Return the verdict on each shipped scenario and each edit of `source_name`, run with `flags`."""
    contract_directory = CONTRACTS_DIRECTORY / source_name
    output_directory = RUNS_DIRECTORY / "cts_gate" / source_name
    scenario_paths = [
        path for path in contract_directory.glob("*.yaml") if not path.name.startswith("contract")
    ]
    for name, edit in EDITS_BY_SOURCE[source_name].items():
        scenario_paths.append(write_yaml(output_directory / f"{name}.yaml", {"name": name, "edit": edit}))
    outcomes = run_scenarios(
        contract_directory / "contract.yaml",
        *sorted(scenario_paths),
        *("--source", DATA_DIRECTORY / f"{source_name}.parquet"),
        *("--generator", "cts", "--store", output_directory / "store"),
        *flags,
    )
    return {outcome["ref"]: {"gate": format_verdict(outcome)} for outcome in outcomes}


def main() -> None:
    """Print the verdicts of each case."""
    for case in CASES:
        print_table(case, load_or_measure(f"cts_gate/{case}", partial(measure_verdicts, *case.split())))


if __name__ == "__main__":
    main()
