"""Sentinel values, bounds, compass points and short floats in numeric columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailsmith import InputError
from tailsmith.contracts import CsvDialect
from tailsmith.ingest.columns.numeric import parse_numbers
from tailsmith.windows.angles import COMPASS_POINTS
from tailsmith.windows.tables import widen_to_float64
from tests.support.ingest_inputs import NOISE, ingest_frame, make_frame


@pytest.mark.parametrize("cell", [np.inf, -np.inf, -999, "NA", "#N/A", "inf", "−999", "-999.0"])
def test_infinity_and_null_tokens_are_counted_as_gaps(cell):
    frame = make_frame().astype({"x": str if isinstance(cell, str) else float})
    frame.loc[5, "x"] = cell
    windows = ingest_frame(frame, missing=[-200, -999])
    assert windows.values[0, 5, 0] == 5
    assert windows.ingest_statistics["columns"]["x"]["coded_missing"] == 1


@pytest.mark.parametrize(
    ("dtype", "sentinel"), [(float, -200), (float, "-200"), (str, -200), ("float32", -200)]
)
def test_sentinel_is_gap_in_any_type(dtype, sentinel):
    frame = make_frame()
    frame.loc[5, "x"] = -200
    windows = ingest_frame(frame.astype({"x": dtype}), missing=[sentinel])
    assert windows.values[0, 5, 0] == 5
    assert windows.ingest_statistics["columns"]["x"]["coded_missing"] == 1


def test_column_sentinel_does_not_apply_to_other_columns():
    windows = ingest_frame(make_frame(y=np.arange(1440.0)), signals={"x": {"missing": 999}, "y": {}})
    column_counts = windows.ingest_statistics["columns"]
    assert column_counts["x"]["coded_missing"] == 1
    assert column_counts["y"]["coded_missing"] == 0


def test_out_of_bounds_readings_are_gaps_within_tolerance_and_rejected_above():
    frame = make_frame()
    frame.loc[5, "x"] = -1
    windows = ingest_frame(frame, signals={"x": {"min": 0}})
    assert windows.values[0, 5, 0] == 5
    assert windows.ingest_statistics["columns"]["x"]["out_of_bounds"] == 1
    with pytest.raises(InputError, match=r"signals.x: 144 rows \(10.00%\) have x below 144"):
        ingest_frame(frame, signals={"x": {"min": 144}})


def test_compass_points_match_degrees_only_when_circular():
    signals = {"x": {"circular": True}}
    point_indices = np.rint(NOISE * 2).astype(int) % 16
    is_calm = np.arange(1440) == 7
    point_names = pd.Series(COMPASS_POINTS)[point_indices].str.lower().mask(is_calm, "calm").to_numpy()
    degrees = np.where(is_calm, 999, point_indices * 22.5)
    from_degrees = ingest_frame(make_frame().assign(x=degrees), signals=signals)
    from_names = ingest_frame(make_frame().assign(x=point_names), signals=signals, missing="calm")
    assert np.array_equal(from_names.values, from_degrees.values)
    assert from_degrees.ingest_statistics["columns"]["x"]["out_of_bounds"] == 1
    assert from_names.ingest_statistics["columns"]["x"]["coded_missing"] == 1
    with pytest.raises(InputError, match=r"signals.x: x holds 'n'.*add 'circular: true'"):
        ingest_frame(make_frame().assign(x=point_names))


@given(st.integers(0, 2**32), st.sampled_from([np.float16, np.float32]))
def test_short_float_widens_to_its_printed_value(seed, dtype):
    rng = np.random.default_rng(seed)
    max_exponent = 4 if dtype is np.float16 else 11
    values = (rng.uniform(1, 6, 200) * 10.0 ** rng.integers(-max_exponent, max_exponent, 200)).astype(dtype)
    values = np.r_[values, -values, rng.normal(size=200).round(2).astype(dtype), dtype(0)]
    assert widen_to_float64(values).tolist() == [float(str(value)) for value in values]


NUMBER_FORMATS = st.sampled_from([(".", None), (",", None), (".", ","), (",", "."), (",", " "), (".", "'")])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), NUMBER_FORMATS)
def test_formatted_numbers_parse_to_their_values(values, number_format):
    decimal, thousands = number_format
    translation = str.maketrans({".": decimal, ",": thousands})
    texts = pa.array([f"{value:,}".translate(translation) for value in values])
    assert parse_numbers(texts, CsvDialect(decimal=decimal, thousands=thousands)).to_pylist() == values


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("019.,' +-eE−５²\xa0", max_size=24), max_size=8), NUMBER_FORMATS)
def test_any_text_parses_to_number_or_null(texts, number_format):
    decimal, thousands = number_format
    numbers = parse_numbers(pa.array(texts, pa.string()), CsvDialect(decimal=decimal, thousands=thousands))
    assert len(numbers) == len(texts)
