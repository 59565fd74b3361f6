"""The time and peak memory of ingest. Each source is ingested in its own process.

python -m benchmarks.ingest

The large sources repeat Beijing's readings at one-minute steps, with one file for each repetition. Writing
them takes a minute and 1 GB in the runs directory, and is not timed.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import run_command
from benchmarks.harness import (
    CONTRACTS_DIRECTORY,
    DATA_DIRECTORY,
    REPOSITORY_ROOT,
    RUNS_DIRECTORY,
    Record,
    create_directory_atomically,
    load_or_measure,
    load_shipped_contract,
    print_table,
)
from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_source

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "ingest"
BEIJING_PATH = DATA_DIRECTORY / "beijing.parquet"
REPEATED_ROW_COUNTS = {"4M": 4_000_000, "4M_shuffled": 4_000_000, "40M": 40_000_000}
CASES = ("beijing", "beijing_csv", *REPEATED_ROW_COUNTS)


def write_station_files(directory: Path) -> None:
    """Write Beijing to `directory` as it was published: a CSV file per station, with four time columns."""
    for station, frame in pd.read_parquet(BEIJING_PATH).groupby("station"):
        path = directory / f"PRSA_Data_{station}_20130301-20170228.csv"
        frame.drop(columns="timestamp").to_csv(path, index=False, na_rep="NA")


def write_repeated_files(directory: Path, row_count: int, *, shuffle: bool) -> None:
    """Write `row_count` rows of repeated Beijing to `directory`. `shuffle` permutes each file's rows."""
    table = pq.read_table(BEIJING_PATH)
    timestamps = table["timestamp"].to_numpy()
    step_indices = (timestamps - timestamps.min()) // np.timedelta64(1, "h")
    steps_per_file = step_indices.max() + 1
    for file_index, written_row_count in enumerate(range(0, row_count, len(table))):
        times = timestamps.min() + (step_indices + file_index * steps_per_file) * np.timedelta64(1, "m")
        part = table.set_column(0, "timestamp", pa.array(times))[: row_count - written_row_count]
        if shuffle:
            part = part.take(np.random.default_rng(file_index).permutation(len(part)))
        pq.write_table(part, directory / f"part-{file_index}.parquet")


def prepare_contract(case: str) -> Contract:
    """Return the contract of `case`, after writing its source if that does not exist."""
    if case == "beijing":
        return load_shipped_contract("beijing")
    source_directory = OUTPUT_DIRECTORY / case
    if not source_directory.exists():
        with create_directory_atomically(source_directory) as directory:
            if case == "beijing_csv":
                write_station_files(directory)
            else:
                write_repeated_files(directory, REPEATED_ROW_COUNTS[case], shuffle="shuffled" in case)
    if case == "beijing_csv":
        contract = Contract.from_file(CONTRACTS_DIRECTORY / "beijing" / "contract_csv.yaml")
        return contract.model_copy(update={"source": str(source_directory)})
    contract = load_shipped_contract("beijing")
    return contract.model_copy(update={"source": str(source_directory), "frequency": "1min"})


def measure_in_subprocess(case: str) -> Record:
    """Return the result of `measure_ingest` for `case` in a new process, with the rate and total time."""
    prepare_contract(case)
    command_result = run_command(sys.executable, "-m", "benchmarks.ingest", case, cwd=REPOSITORY_ROOT)
    result: Record = json.loads(command_result.stdout)
    return result | {
        "million_rows_per_second": result["rows"] / result["seconds"] / 1e6,
        "seconds_with_startup": command_result.seconds,
    }


def measure_ingest(case: str) -> Record:
    """Ingest `case` in this process, and return its size, times and peak memory."""
    contract = prepare_contract(case)
    start_time = time.perf_counter()
    start_cpu_time = time.process_time()
    windows = ingest_source(contract)
    seconds = time.perf_counter() - start_time
    cpu_seconds = time.process_time() - start_cpu_time
    peak_gigabytes = _read_peak_gigabytes()
    return {
        "rows": windows.ingest_statistics["rows"],
        "windows": len(windows.population_indices),
        "retained_windows": len(windows),
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "peak_gigabytes": peak_gigabytes,
    }


def _read_peak_gigabytes() -> float:
    # Not ru_maxrss, which a child inherits from the process that wrote the files.
    status_lines = Path("/proc/self/status").read_text().splitlines()
    peak_line = next(line for line in status_lines if "VmHWM" in line)
    return int(peak_line.split()[1]) * 1024 / 1e9


def main() -> None:
    """Print the table of all cases or, given one case, its result as JSON."""
    if sys.argv[1:]:
        print(json.dumps(measure_ingest(sys.argv[1])))
        return
    rows = {case: load_or_measure(f"ingest/{case}", partial(measure_in_subprocess, case)) for case in CASES}
    print_table("Ingest", rows)


if __name__ == "__main__":
    main()
