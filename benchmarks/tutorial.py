"""The tutorial as written, at the default effort and limits. It fails if the gate rejects the dataset.

python -m benchmarks.tutorial
"""

import contextlib
import tempfile

from benchmarks.commands import run_tailsmith
from benchmarks.harness import Record, load_or_measure, print_table
from tests.support.manual import run_tutorial


def measure_tutorial() -> Record:
    """Return the average precision of the tutorial's classifiers, and that of chance."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        variables = run_tutorial(run_tailsmith)
    return {"chance": variables["test_labels"].mean(), **variables["scores"]}


if __name__ == "__main__":
    print_table("Tutorial", {"average precision": load_or_measure("tutorial", measure_tutorial)})
