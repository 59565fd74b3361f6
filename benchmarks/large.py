"""Wide, long and large sources from ingest to verdict, at quick effort.

python -m benchmarks.large [wide long 40M]
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.commands import VERDICT_EXIT_CODES, format_verdict, run_tailsmith, write_yaml
from benchmarks.harness import RUNS_DIRECTORY, Record, load_or_measure, print_table
from benchmarks.ingest import prepare_contract
from tailsmith.arrays import Array


class SourceShape(NamedTuple):
    """The size of a simulated source."""

    channel_count: int
    window_length: int
    window_count: int


SIMULATED_SHAPES = {"wide": SourceShape(200, 24, 1500), "long": SourceShape(4, 1024, 400)}
CASES = (*SIMULATED_SHAPES, "40M")


def simulate_source(shape: SourceShape) -> pd.DataFrame:
    """Return a source of `shape` whose channels mix the temperature, three shared factors and noise."""
    rng = np.random.default_rng(0)
    row_count = shape.window_length * shape.window_count

    def sample_ar1(time_constant: float, series_count: int) -> Array:
        """Return AR(1) series of unit variance, shape (rows, series). `time_constant` is in steps."""
        coefficient = np.exp(-1 / time_constant)
        innovations = rng.normal(size=(row_count, series_count))
        return np.asarray(lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], innovations, axis=0))

    temperature_factor = sample_ar1(2 * shape.window_length, 1)
    factors = np.hstack([temperature_factor, sample_ar1(shape.window_length / 3, 3)])
    shared_component = factors @ rng.normal(size=(factors.shape[1], shape.channel_count))
    noise = sample_ar1(4, shape.channel_count)
    frame = pd.DataFrame((50 + 3 * shared_component + 2 * noise).round(2)).add_prefix("channel_")
    return frame.assign(
        time=pd.date_range("2024-01-01", periods=row_count, freq="min"),
        temperature=(15 + 6 * temperature_factor[:, 0]).round(1),
    )


def write_documents(case: str, directory: Path) -> tuple[Path, Path]:
    """Write the source, contract and scenario of `case` to `directory`, and return the last two paths."""
    directory.mkdir(parents=True, exist_ok=True)
    contract_path = directory / "contract.yaml"
    scenario_path = directory / "scenario.yaml"
    if case in SIMULATED_SHAPES:
        shape = SIMULATED_SHAPES[case]
        source_path = directory / "source.parquet"
        simulate_source(shape).to_parquet(source_path)
        run_tailsmith("init", source_path, "--window", shape.window_length, "-o", contract_path, "--force")
    else:
        # A window of this source is 24 minutes long, but holds a real day's readings.
        write_yaml(contract_path, prepare_contract(case).model_dump(mode="json", exclude_defaults=True))
        scenario = {"name": "hot", "windows": 2000, "when": {"TEMP": {"min": 29, "max": 33}}}
        write_yaml(scenario_path, scenario)
    return contract_path, scenario_path


def measure_case(case: str) -> Record:
    """Return the verdict, time and peak memory of `tailsmith run` on `case`."""
    directory = RUNS_DIRECTORY / "large" / case
    flags = ("--store", directory / "store", "--effort", "quick", "--json")
    result = run_tailsmith("run", *write_documents(case, directory), *flags, exit_codes=VERDICT_EXIT_CODES)
    outcome = json.loads(result.stdout)
    return {
        "status": outcome["status"],
        "gate": format_verdict(outcome),
        "seconds": result.seconds,
        "peak_gigabytes": result.peak_gigabytes,
    }


def main() -> None:
    """Print the results of the cases named on the command line, or of all."""
    cases = sys.argv[1:] or CASES
    rows = {case: load_or_measure(f"large/{case}", partial(measure_case, case)) for case in cases}
    print_table("Large sources", rows)


if __name__ == "__main__":
    main()
