"""Converting frames to tables."""

import numpy as np
import pytest

from tailsmith.ingest import ingest_table
from tailsmith.pipeline.python_inputs import convert_frame_to_table
from tests.support.ingest_inputs import ROW_COUNT, make_contract, make_frame


@pytest.mark.parametrize("dtype", [object, "category"])
def test_mixed_columns_are_parsed_as_text(dtype):
    frame = make_frame(state=np.array([0, "fault"], dtype=object).repeat(ROW_COUNT // 2)).astype(
        {"x": object}
    )
    frame.loc[[5, 30, 60], "x"] = ["ERR", None, np.nan]
    table = convert_frame_to_table(frame.astype({"x": dtype, "state": dtype}), "frame")
    windows = ingest_table(table, make_contract(missing="ERR", conditions={"state": {"kind": "category"}}))
    assert np.array_equal(windows.values[:, :, 0].ravel(), np.arange(ROW_COUNT))
    assert windows.ingest_statistics["columns"]["x"]["missing"] == 3
    assert windows.schema.get_levels(0) == ["0", "fault"]
