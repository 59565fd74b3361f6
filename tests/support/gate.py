"""Builds candidate tables for the gate, and reads its verdicts."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_table
from tailsmith.verdict import CheckResult, Verdict
from tailsmith.windows import Schema, Windows
from tailsmith.windows.tables import WindowBatch, batch_to_table


def build_frame(values: Array, schema: Schema) -> pd.DataFrame:
    """Return `values`, shape (windows, steps, channels of `schema`), as the rows of a published table."""
    window_ids = np.arange(len(values))
    starts = np.zeros_like(window_ids)
    batch = WindowBatch(window_ids, values, starts, schema.compute_conditions(values))
    return batch_to_table(batch, schema).to_pandas()


def ingest_arrays(values: Array, **categories: Array) -> Windows:
    """Return a source of the signals `values`, (windows, steps, signals), and `categories`, (windows,)."""
    _, window_length, signal_count = values.shape
    signals = {f"x{index}": values[:, :, index].ravel() for index in range(signal_count)}
    conditions = {name: np.repeat(levels, window_length) for name, levels in categories.items()}
    contract = {
        "name": "arrays",
        "source": "",
        "window": window_length,
        "signals": list(signals),
        "conditions": {name: {"kind": "category"} for name in categories},
    }
    return ingest_table(pa.table(signals | conditions), Contract.from_dict(contract))


def get_check(verdict: Verdict, name: str) -> CheckResult:
    """Return the result of the check `name` in `verdict`."""
    (check,) = (check for check in verdict.checks if check.name == name)
    return check


def list_failed_parts(*checks: CheckResult) -> list[str]:
    """Return the names of the parts of `checks` that exceed their limits."""
    return [part.name for check in checks for part in check.list_failed_parts()]
