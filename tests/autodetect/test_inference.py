"""Inference from a table in memory."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailsmith.autodetect import infer_contract, infer_from_table
from tailsmith.errors import InputError

TRANSFORMS = {
    "unchanged": lambda frame: frame,
    "timestamps in seconds": lambda frame: frame.assign(timestamp=frame.timestamp.dt.as_unit("s")),
    "categorical entity": lambda frame: frame.astype({"station": "category"}),
    "own source_file column": lambda frame: frame.rename(columns={"station": "source_file"}),
    "no time": lambda frame: frame.drop(columns="timestamp"),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_table_gives_same_result_as_parquet_file(air_table, tmp_path, transform):
    frame = air_table.to_pandas().query("timestamp < '2021-05-01'")
    table = pa.Table.from_pandas(transform(frame), preserve_index=False)
    path = tmp_path / "data.parquet"
    pq.write_table(table, path)

    expected = infer_contract(str(path), "", {})
    actual = infer_from_table(table, {})
    assert actual.contract_yaml == expected.contract_yaml
    assert actual.scenario_yaml == expected.scenario_yaml
    assert actual.windows.to_files() == expected.windows.to_files()


def test_empty_table_raises_input_error(air_table):
    with pytest.raises(InputError, match="has no rows"):
        infer_from_table(air_table.slice(0, 0), {})
