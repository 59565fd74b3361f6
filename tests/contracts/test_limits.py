"""Input past a limit is rejected quickly. The cases run in a subprocess with memory and CPU limits."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SUBPROCESS_SCRIPT = """
import json, resource, sys, time
from tailsmith import InputError
from tailsmith.contracts import Contract, Scenario
from tailsmith.ingest import ingest_source
from tailsmith.windows.resolve import resolve_request

resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for directory in sys.argv[1:]:
    start = time.process_time()
    try:
        windows = ingest_source(Contract.from_file(f"{directory}/contract.yaml"))
        resolve_request(Scenario.from_file(f"{directory}/scenario.yaml"), windows)
        message = f"resolved with {len(windows)} windows"
    except InputError as error:
        message = str(error)
    print(json.dumps([message, time.process_time() - start]), flush=True)
"""
CONTRACT = {"name": "a", "source": "../a.parquet", "time": "t", "window": 24, "stride": 24, "signals": ["x"]}
SCENARIO = {"name": "b", "windows": 10}
# Expands to 9 ** 12 values.
NESTED_ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)
# Each case is (the contract's text or overrides, the scenario's overrides, the expected message).
CASES = {
    "size": ("#" * 1_000_001, {}, "larger than 1,000,000 bytes"),
    "nesting": ("name: " + "[" * 100_000, {}, "nested more than 20 deep"),
    "aliases": (NESTED_ALIASES + "name: *a11", {}, "more than 50,000 values"),
    "alias cycle": ("name: &a [*a]", {}, "more than 50,000 values"),
    "code in YAML": ("name: !!python/object/apply:os.getcwd []", {}, "not valid YAML"),
    "code in a rule": ({"rules": "x < __import__('os').getpid()"}, {}, "is not a numeric column"),
    "name": ({"name": "a/../../b"}, {}, "becomes a directory name"),
    "scenario's name": ({}, {"name": ".."}, "becomes a directory name"),
    "channels": ({"signals": [f"x{i}" for i in range(1001)]}, {}, "1,002 columns; the limit is 1,000"),
    "window": ({"window": 10**9}, {}, "window: should be less than or equal to 8192"),
    "window values": (
        {"window": 8000, "signals": [f"x{i}" for i in range(200)]},
        {},
        "the limit is 1,000,000",
    ),
    "categories": ({"conditions": {"id": {"kind": "category"}}}, {}, "levels or more, and the limit is 500"),
    "windows": ({}, {"windows": 10**12}, "windows: should be less than or equal to 10000000"),
    "values": ({"window": 4096, "stride": 4096}, {"windows": 10**7}, "ask for at most 4,882,812"),
    "scenario rows": ({}, {"windows": None, "rows": "../rows.parquet"}, "1 to 10,000,000 rows"),
    "source rows": ({"source": "../huge", "time": None}, {}, "over 200,000,000 rows"),
    "overlap": ({"window": 8000, "stride": 1}, {}, "stride: it gives 292,001 windows"),
    "fine grid": ({"frequency": "1us"}, {}, "is finer than the readings"),
    "sparse grid": ({"time": "sparse", "frequency": 1, "max_gap": 100}, {}, "the rows would spread over"),
    "outlier timestamp": ({"time": "outlier"}, {}, "resolved with 12499 windows"),
}


def write_sources(directory):
    """Write the Parquet files that `CASES` refer to."""
    row_numbers = np.arange(300_000)
    times = pd.date_range("2024-01-01", periods=len(row_numbers), freq="s")
    columns = {
        "t": times,
        "x": row_numbers % 7,
        "id": row_numbers,
        "sparse": np.where(row_numbers % 5, 1000, 1).cumsum(),
        "outlier": times.where(row_numbers > 0, pd.Timestamp(0)),
    }
    pq.write_table(pa.table(columns), directory / "a.parquet")
    pq.write_table(pa.table({"x": pa.nulls(10**7 + 1)}), directory / "rows.parquet")
    (directory / "huge").mkdir()
    for index in range(20):
        (directory / "huge" / f"{index}.parquet").hardlink_to(directory / "rows.parquet")


@pytest.fixture(scope="module")
def case_results(tmp_path_factory):
    """The message and the CPU seconds of each case, by name."""
    root = tmp_path_factory.mktemp("limits")
    write_sources(root)
    directories = []
    for index, (contract, scenario_overrides, _) in enumerate(CASES.values()):
        directory = root / str(index)
        directory.mkdir()
        contract_text = contract if isinstance(contract, str) else json.dumps(CONTRACT | contract)
        (directory / "contract.yaml").write_text(contract_text)
        (directory / "scenario.yaml").write_text(json.dumps(SCENARIO | scenario_overrides))
        directories.append(directory)
    process = subprocess.run(
        [sys.executable, "-c", SUBPROCESS_SCRIPT, *directories], capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
    return dict(zip(CASES, map(json.loads, process.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_extreme_input_is_handled_within_five_seconds_and_two_gigabytes(case_results, case):
    message, cpu_seconds = case_results[case]
    _, _, expected_message = CASES[case]
    assert expected_message in message
    assert cpu_seconds < 5
