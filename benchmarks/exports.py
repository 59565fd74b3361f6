"""Real exports and other writers' Parquet files, through the command line, with no cleaning.

python -m benchmarks.exports
"""

import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import format_verdict, run_scenarios, run_tailsmith
from benchmarks.harness import (
    CONTRACTS_DIRECTORY,
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Record,
    load_or_measure,
    print_table,
)
from tailsmith.contracts import CsvDialect
from tailsmith.ingest import Source
from tailsmith.ingest.columns.numeric import convert_to_floats

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "exports"
SOURCE_BY_SHIPPED_SCENARIO = {
    "air_quality_uci/hot_weather": "exports/AirQualityUCI.csv",
    "energy/frost": "energy.parquet",
}
# Ingest widens a narrow float to the short decimal that rounds to it. Other types must be equal.
_RELATIVE_TOLERANCE_BY_TYPE = {"halffloat": 1e-3, "float": 1e-7}
_MAX_MESSAGE_LENGTH = 110


def run_at_quick_effort(contract_path: Path, scenario_path: Path, *flags: object) -> Record:
    """Return the verdict of `tailsmith run` on `contract_path` and `scenario_path`, with `flags`."""
    [outcome] = run_scenarios(
        contract_path, scenario_path, *flags, "--store", OUTPUT_DIRECTORY / "store", "--effort", "quick"
    )
    return {"dataset": outcome["ref"], "status": outcome["status"], "gate": format_verdict(outcome)}


def measure_export(source_path: Path) -> Record:
    """Return the size of `source_path`, and the verdict on the documents that `init` infers for it."""
    contract_path = OUTPUT_DIRECTORY / source_path.stem / "contract.yaml"
    inferred = json.loads(run_tailsmith("init", source_path, "-o", contract_path, "--force", "--json").stdout)
    overview = json.loads(run_tailsmith("inspect", contract_path, "--json").stdout)
    return {
        "rows": overview["rows"],
        "windows": overview["windows"]["training"] + overview["windows"]["held_out"],
        "frequency": overview["frequency"],
        "window": overview["window"],
    } | run_at_quick_effort(contract_path, Path(inferred["scenario"]))


def measure_shipped_scenario(name: str) -> Record:
    """Return the verdict on the shipped scenario `name`, which is "source/scenario"."""
    scenario_path = CONTRACTS_DIRECTORY / f"{name}.yaml"
    source_path = DATA_DIRECTORY / SOURCE_BY_SHIPPED_SCENARIO[name]
    contract_path = scenario_path.with_name("contract.yaml")
    return run_at_quick_effort(contract_path, scenario_path, "--source", source_path)


def measure_parquet_file(path: Path) -> Record:
    """Assert that ingest and pyarrow read the same numbers from `path`, and return what `init` prints.

    These files are not sensor series, so `init` may reject them.
    """
    actual_table = Source.from_location(str(path)).read_table()
    expected_table = pq.read_table(path)
    numeric_fields = [field for field in expected_table.schema if _is_numeric_type(field.type)]
    for field in numeric_fields:
        actual = convert_to_floats(actual_table[field.name.strip()].combine_chunks(), CsvDialect())[0]
        expected_values = expected_table[field.name].to_pylist()
        expected = [np.nan if value is None else float(value) for value in expected_values]
        tolerance = _RELATIVE_TOLERANCE_BY_TYPE.get(str(field.type), 0)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, err_msg=f"{path.name}: {field.name}")
    contract_path = OUTPUT_DIRECTORY / "writers" / f"{path.stem}.yaml"
    result = run_tailsmith(
        "init", path, "-o", contract_path, "--force", exit_codes=(0, 2), stderr=subprocess.STDOUT
    )
    first_line = result.stdout.splitlines()[0]
    return {"equal_numeric_columns": len(numeric_fields), "init": first_line[:_MAX_MESSAGE_LENGTH]}


def _is_numeric_type(data_type: pa.DataType) -> bool:
    predicates = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(predicate(data_type) for predicate in predicates)


def main() -> None:
    """Print a table for each kind of input."""
    parquet_paths = sorted((DATA_DIRECTORY / "parquet_writers").glob("*.parquet"))
    export_paths = sorted((DATA_DIRECTORY / "exports").glob("*.csv"))
    measurements_by_title = {
        "Parquet writers": {path.name: partial(measure_parquet_file, path) for path in parquet_paths},
        "Exports": {path.name: partial(measure_export, path) for path in export_paths},
        "Shipped scenarios": {
            name: partial(measure_shipped_scenario, name) for name in SOURCE_BY_SHIPPED_SCENARIO
        },
    }
    for title, measurements in measurements_by_title.items():
        rows = {name: load_or_measure(f"exports/{name}", measure) for name, measure in measurements.items()}
        print_table(title, rows)


if __name__ == "__main__":
    main()
