"""The data sets of the PaD-TS paper, which have no conditions and no holdout."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import DATA_DIRECTORY, Record
from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.ingest import ingest_table
from tailsmith.windows import Windows

PAPER_WINDOW_LENGTH = 24
_SINES_WINDOW_COUNT = 10_000
_SINES_COLUMNS = list("abcde")


class PaperSource(NamedTuple):
    """One data set, as a table and as windows."""

    frame: pd.DataFrame
    contract: Record  # without `source`
    values: Array  # (windows, steps, channels)
    overlap: int  # windows whose indices differ by at most this share steps

    def ingest_windows(self) -> Windows:
        """Return the windows that ingest makes of `frame` under `contract`."""
        table = pa.Table.from_pandas(self.frame, preserve_index=False)
        return ingest_table(table, Contract.from_dict(self.contract | {"source": ""}))


def load_paper_source(name: str, window_length: int = PAPER_WINDOW_LENGTH, stride: int = 1) -> PaperSource:
    """Return the data set `name` in windows of `window_length` steps, one every `stride` steps.

    "sines" is simulated as independent windows, so `stride` does not apply to it.
    """
    contract: Record = {"name": name, "window": window_length, "holdout": 0}
    if name == "sines":
        shape = (2, _SINES_WINDOW_COUNT, 1, len(_SINES_COLUMNS))
        frequency, phase = np.random.default_rng(0).uniform(0, 0.1, shape)
        values = (np.sin(frequency * np.arange(window_length)[:, None] + phase) + 1) / 2
        frame = pd.DataFrame(np.concatenate(values), columns=_SINES_COLUMNS)
        frame["run"] = frame.index // window_length
        contract |= {"signals": _SINES_COLUMNS, "entity": ["run"]}
        return PaperSource(frame, contract, values, overlap=0)
    frame = pd.read_parquet(DATA_DIRECTORY / f"{name}.parquet").drop(columns="date", errors="ignore")
    values = sliding_window_view(frame.to_numpy(float), window_length, axis=0)[::stride].mT
    contract |= {"signals": list(frame), "stride": stride}
    return PaperSource(frame, contract, values, overlap=window_length // stride - 1)
