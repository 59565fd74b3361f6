"""Splitting windows by events."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.contracts import Contract
from tailsmith.downstream.split import assign_folds, resplit_windows
from tailsmith.ingest import ingest_table


def test_resplit_keeps_only_overlapping_windows_inside_training_rows():
    table = pa.Table.from_pandas(pd.DataFrame({"row": np.arange(400.0)}))
    fields = {"name": "rows", "source": "", "window": 4, "holdout": 0, "signals": ["row"]}
    windows = ingest_table(table, Contract.from_dict(fields))
    third = windows.position // 12 % 3
    result = resplit_windows(windows, third == 0, third == 1)
    assert set(result.training.values.ravel() // 12 % 3) == {0}
    assert set(result[result.held_out].values.ravel() // 12 % 3) == {1}
    assert result.training.position[:10].tolist() == [*range(9), 36]


def test_folds_keep_each_event_whole_and_with_its_block():
    blocks = np.repeat(np.arange(6), 2)
    event_ids = np.array([-1, -1, -1, 0, 0, -1, -1, -1, 1, -1, -1, -1])
    assert assign_folds(blocks, event_ids, 2).tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]
