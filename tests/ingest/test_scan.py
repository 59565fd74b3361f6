"""Scanning files that differ from one another, long format, and unusable columns."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tests.support.ingest_inputs import (
    REFERENCE_KEYS,
    assert_equals_reference,
    ingest_frame,
    ingest_reference_files,
    make_frame,
)

LONG_FORMAT = {"name": "parameter", "value": "value", "unit": "unit"}


@pytest.fixture
def long_frame(reference_frame):
    """The reference frame in long format, shuffled, with one parameter that the contract does not name."""
    frame = reference_frame.assign(unused=1).melt(["t", "site", "state"], var_name="parameter")
    return frame.assign(unit=frame.parameter.map({"x": "ppb"})).sample(frac=1, random_state=0)


def test_files_match_reference_despite_different_types_order_and_columns(tmp_path, reference_frame):
    reference_frame[:1000].astype({"x": "float32", "n": "int16"}).to_parquet(tmp_path / "1.parquet")
    reference_frame[1000:2000].iloc[:, ::-1].astype(str).assign(new=1).to_parquet(tmp_path / "2.parquet")
    reference_frame[2000:].astype({"t": "M8[ms]", "state": "int8"}).to_parquet(tmp_path / "3.parquet")
    reference_frame[:9].drop(columns="x").to_parquet(tmp_path / "4.parquet")
    windows = ingest_reference_files(tmp_path)
    assert_equals_reference(windows)
    assert {
        "x is stored as double and as float",
        "9 rows of x lie in files without that column",
        "1,000 cells of n were stored as text and read as numbers",
    } <= set(windows.ingest_statistics["remarks"])


def test_file_without_time_column_is_rejected_by_name(tmp_path, reference_frame):
    reference_frame.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv").write_text(",,,,Title\n" + reference_frame.to_csv(index=False))
    with pytest.raises(InputError, match=r"time: .*b.csv has no column 't'"):
        ingest_reference_files(tmp_path)


def test_row_with_blank_time_is_dropped_and_counted():
    frame = make_frame().astype({"t": str})
    frame.loc[[5, 50], "t"] = [" ", "NaT"]
    windows = ingest_frame(frame)
    assert len(windows) == 60
    assert windows.ingest_statistics["rows_without_time_or_entity"] == 2


@pytest.mark.parametrize(
    ("column", "spec", "message"),
    [
        (np.nan, {}, "y has no readings"),
        ("err", {}, "y holds 'err', which is not a number; list it under 'missing'"),
        ([[1.0]] * 1440, {}, "y has the nested type list"),
        (np.arange(1440), {"kind": "category"}, "y has 1,440 levels"),
        ("c", {"kind": "ordinal", "order": ["a", "b"]}, "1,440 rows .*'order' does not list"),
        (1.0, {"column": "yy"}, "the source has no column 'yy'; did you mean 'y'"),
    ],
)
def test_unusable_column_is_rejected(column, spec, message):
    with pytest.raises(InputError, match=f"conditions.y: {message}"):
        ingest_frame(make_frame(y=column), conditions={"y": spec})


@pytest.mark.parametrize("delay_seconds", [0, 90])
def test_long_format_matches_reference(tmp_path, long_frame, delay_seconds):
    delays = pd.to_timedelta(delay_seconds * (long_frame.parameter == "x"), "s")
    frame = long_frame.assign(t=long_frame.t + delays)
    for file_index in range(3):
        frame[file_index::3].to_csv(tmp_path / f"{file_index}.csv", index=False)
    windows = ingest_reference_files(tmp_path, long=LONG_FORMAT)
    if delay_seconds:  # the grid's phase lies between the times of the two parameters
        windows.start[:] -= windows.start[0] % pd.Timedelta(hours=1).value
    assert_equals_reference(windows)
    assert windows.ingest_statistics["rows_of_other_parameters"] == 2880
    assert windows.ingest_statistics["rows_merged"] == 0


def test_long_format_is_rejected_for_misspelled_parameter(long_frame):
    with pytest.raises(InputError, match=r"signals.nn: no column is named 'nn'.*did you mean 'n'"):
        ingest_frame(long_frame, long=LONG_FORMAT, **REFERENCE_KEYS | {"signals": ["x", "nn"]})


def test_long_format_is_rejected_for_parameter_with_two_units(long_frame):
    frame = long_frame.assign(unit=long_frame.unit.mask(long_frame.site == "b", "ppm"))
    with pytest.raises(InputError, match=r"long.unit: x has the units 'pp[bm]' and 'pp[bm]'"):
        ingest_frame(frame, long=LONG_FORMAT, **REFERENCE_KEYS)
