"""Reading an edit's own series from a file or a table."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailsmith import InputError
from tailsmith.ingest.edit_series import read_edit_series
from tests.support.ingest_inputs import ingest_frame, make_frame


@pytest.fixture(scope="module")
def source_windows():
    return ingest_frame(make_frame())


def test_table_matches_file(tmp_path, source_windows):
    table = pa.Table.from_pandas(make_frame(48, start="2025-06-01"))
    pq.write_table(table, tmp_path / "series.parquet")
    for data in (table, str(tmp_path / "series.parquet")):
        values, start_instants = read_edit_series(data, source_windows)
        assert np.array_equal(values, np.arange(48).reshape(2, 24, 1))
        assert pd.to_datetime(start_instants).tolist() == [
            pd.Timestamp("2025-06-01"),
            pd.Timestamp("2025-06-02"),
        ]


def test_missing_column_error_names_file_or_table_instead_of_contract(tmp_path, source_windows):
    table = pa.Table.from_pandas(make_frame(48).rename(columns={"x": "y"}))
    pq.write_table(table, tmp_path / "series.parquet")
    for data, label in ((table, "table"), (str(tmp_path / "series.parquet"), "file")):
        with pytest.raises(InputError) as raised:
            read_edit_series(data, source_windows)
        assert raised.value.problem.startswith(f"the {label} has no column 'x'")
        assert raised.value.field == "signals.x"
        assert raised.value.document is None


def test_series_is_rejected_when_windows_start_at_another_time_of_day(source_windows):
    table = pa.Table.from_pandas(make_frame(24, start="2025-06-01 07:00"))
    with pytest.raises(InputError, match="the source's windows start at 00:00, but these do not"):
        read_edit_series(table, source_windows)
