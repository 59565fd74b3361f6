"""The benchmarks' directories, their cache of results, and their output tables."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tailsmith.contracts import Contract
from tailsmith.generators.registry import DEFAULT_GENERATOR, get_generator_spec

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
CONTRACTS_DIRECTORY = REPOSITORY_ROOT / "data_contracts"
DATA_DIRECTORY = Path(os.environ.get("TAILSMITH_DATA", REPOSITORY_ROOT.parent / "shared" / "data"))
RUNS_DIRECTORY = Path(os.environ.get("TAILSMITH_RUNS", REPOSITORY_ROOT / "benchmarks" / "runs"))
# Part of a cache key, so that a new version of the default generator is measured again.
GENERATOR_KEY = f"{DEFAULT_GENERATOR}-{get_generator_spec(DEFAULT_GENERATOR).version}"

# A row of a table, or the content of a JSON or YAML document.
type Record = dict[str, Any]


def load_shipped_contract(name: str) -> Contract:
    """Return the contract in data_contracts/`name`, with its source in `DATA_DIRECTORY`."""
    contract = Contract.from_file(CONTRACTS_DIRECTORY / name / "contract.yaml")
    return contract.model_copy(update={"source": str(DATA_DIRECTORY / Path(contract.source).name)})


def load_or_measure[Result](cache_key: str, measure: Callable[[], Result]) -> Result:
    """Return the result in `RUNS_DIRECTORY`/`cache_key`.json, calling `measure` first if there is none.

    The result must consist of JSON types. Delete the file to measure again.
    """
    path = RUNS_DIRECTORY / f"{cache_key}.json"
    if not path.exists():
        write_atomically(path, json.dumps(measure()).encode())
    result: Result = json.loads(path.read_text())
    return result


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`, so that an interrupted run leaves no partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.tmp")
    temporary_path.write_bytes(content)
    temporary_path.replace(path)


@contextlib.contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield an empty temporary directory, and rename it to `directory` if the block succeeds."""
    temporary_directory = directory.with_name(f"{directory.name}.tmp")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    temporary_directory.mkdir(parents=True)
    yield temporary_directory
    temporary_directory.rename(directory)


def print_table(title: str, rows: Mapping[str, Mapping[str, object]], *, transpose: bool = False) -> None:
    """Print `title` and a table of `rows`, which are keyed by label. With `transpose`, each is a column."""
    cells = [{name: _format_cell(value) for name, value in row.items()} for row in rows.values()]
    table = pd.DataFrame(cells, index=list(rows)).fillna("")
    print(f"\n{title}\n{(table.T if transpose else table).to_string()}", flush=True)


def _format_cell(value: object) -> str:
    """Return `value` as text, with at least four significant digits for a number."""
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
