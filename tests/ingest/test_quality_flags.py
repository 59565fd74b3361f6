"""Readings that a quality flag marks invalid are gaps."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tests.support.ingest_inputs import ROW_COUNT, ingest_frame, make_contract, make_frame

ROW_INDICES = np.arange(ROW_COUNT)
IS_INVALID = ROW_INDICES % 100 == 5


def get_flagged_counts(windows):
    return {name: counts["flagged"] for name, counts in windows.ingest_statistics["columns"].items()}


@pytest.mark.parametrize("flag", [{"invalid": "I"}, {"valid": ["V"]}])
def test_flag_makes_gaps_in_its_own_column_only(flag):
    statuses = np.select([IS_INVALID, ROW_INDICES == 7], ["I", ""], "V")
    frame = make_frame(y=ROW_INDICES * 2.0, status=statuses)
    frame["x"] = frame.x.astype(str).mask(IS_INVALID, "calibrating")
    windows = ingest_frame(frame, signals=["x", "y"], quality_flags={"status": {"columns": "x", **flag}})
    assert np.array_equal(windows.values[:, :, 0].ravel(), ROW_INDICES)
    assert get_flagged_counts(windows) == {"x": 15, "y": 0}


def test_flag_without_columns_marks_every_numeric_column_of_kept_rows():
    frame = make_frame(y=ROW_INDICES * 2.0, qc=np.where(IS_INVALID, 9, np.nan))
    windows = ingest_frame(frame, signals=["x", "y"], quality_flags={"qc": {"valid": 0}}, where="x >= 24")
    assert get_flagged_counts(windows) == {"x": 14, "y": 14}


def test_flag_in_long_format_marks_the_reading_of_its_row():
    flagged_rows = make_frame(name="a", qc=2 * IS_INVALID).assign(x=np.where(IS_INVALID, 1e6, ROW_INDICES))
    frame = pd.concat([flagged_rows, make_frame(name="b", qc=0)]).sample(frac=1, random_state=0)
    windows = ingest_frame(
        frame, signals=["a", "b"], long={"name": "name", "value": "x"}, quality_flags={"qc": {"invalid": 2}}
    )
    assert np.array_equal(windows.values[:, :, 0].ravel(), ROW_INDICES)
    assert get_flagged_counts(windows) == {"a": 15, "b": 0}


@pytest.mark.parametrize(
    ("quality_flags", "message"),
    [
        ({"qc": {}}, "either 'valid' or 'invalid'"),
        ({"qc": {"valid": 0, "columns": "z"}}, "quality_flags.qc: 'z' is no signal"),
        ({"status": {"valid": 0}}, "quality_flags.status: .* no column 'status'"),
        ({"qc": {"valid": 0}}, "x has no readings with a valid flag"),
    ],
)
def test_invalid_flag_settings_are_rejected(quality_flags, message):
    with pytest.raises(InputError, match=message):
        ingest_frame(make_frame(qc=1), quality_flags=quality_flags)


def test_unused_keys_are_absent_from_canonical_json():
    assert "quality_flags" not in make_contract().to_canonical_json()
