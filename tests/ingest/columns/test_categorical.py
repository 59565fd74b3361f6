"""The types of a category's levels."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tailsmith.ingest import ingest_source
from tests.support.ingest_inputs import (
    ROW_COUNT,
    ingest_frame,
    ingest_reference_files,
    make_contract,
    make_frame,
)


def test_integer_levels_stay_integers_with_null_cells():
    frame = make_frame(grade=pd.array([3, None, *[3] * 700, *[20] * 738], dtype="Int64"))
    windows = ingest_frame(frame, conditions={"grade": {"kind": "category"}})
    assert repr(windows.schema.get_levels(0)) == "[3, 20]"


def test_csv_levels_stay_strings_with_leading_zeros(tmp_path, reference_frame):
    reference_frame.replace({"café": "007", "b": "7"}).to_csv(tmp_path / "a.csv", index=False)
    assert ingest_reference_files(tmp_path).schema.get_levels(1) == ["007", "7"]


@pytest.mark.parametrize(
    ("names", "dialect", "expected_levels"),
    [
        (["1.1", "1.10"], {}, ["1.1", "1.10"]),
        (["1.2", "1.10"], {}, ["1.2", "1.10"]),
        (["1,1", "1,10"], {"decimal": ","}, ["1,1", "1,10"]),
        (["1.1", "2.0"], {}, [1.1, 2.0]),
    ],
)
def test_csv_levels_stay_strings_if_parsing_changes_them(
    tmp_path, reference_frame, names, dialect, expected_levels
):
    frame = reference_frame.assign(site=np.repeat(names, ROW_COUNT))
    frame.to_csv(tmp_path / "a.csv", index=False, **dialect)
    assert ingest_reference_files(tmp_path, csv=dialect).schema.get_levels(1) == expected_levels


@pytest.mark.parametrize(
    ("where", "expected_levels"),
    [({"site": 1.1}, [1.1]), ({"site": "1.10"}, ["1.10"]), (["site != 1.1"], ["1.10"])],
)
def test_filter_distinguishes_spellings_that_both_occur(tmp_path, reference_frame, where, expected_levels):
    reference_frame.assign(site=np.repeat(["1.1", "1.10"], ROW_COUNT)).to_csv(tmp_path / "a.csv", index=False)
    assert ingest_reference_files(tmp_path, where=where).schema.get_levels(1) == expected_levels


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("labels", "default"), [([0, 1], 0), ([False, True], False), (["a", "b"], "a"), ([0.0, 1.5], 0)]
)
def test_default_level_fills_file_without_label(tmp_path, suffix, labels, default):
    frame = make_frame(label=np.repeat(labels[::-1], ROW_COUNT // 2))
    for name, part in (("a", frame[:1080]), ("b", frame[1080:].drop(columns="label"))):
        getattr(part, f"to_{suffix}")(tmp_path / f"{name}.{suffix}", index=False)

    def ingest_files(**settings):
        conditions = {"label": {"kind": "category", **settings}}
        return ingest_source(make_contract(source=str(tmp_path), conditions=conditions))

    windows = ingest_files(default=default)
    assert repr(windows.schema.get_levels(0)) == repr(labels)
    assert windows.conditions[:, 0].tolist() == [1] * 30 + [0] * 30
    with pytest.raises(InputError, match=r"conditions.label: .*b\.\w+ has no column 'label'.*'default'"):
        ingest_files()


def test_numeric_default_fills_empty_cells_but_not_sentinels():
    frame = make_frame(rain=np.r_[2.0, -99, 2.0, np.full(ROW_COUNT - 3, np.nan)])
    windows = ingest_frame(frame, conditions={"rain": {"summary": "sum", "default": 0}}, missing=-99)
    assert windows.conditions[:2, 0].tolist() == [6, 0]
