"""Selection of an edit's original windows, from the source or from a user's file."""

import logging
from datetime import date

import numpy as np
import pandas as pd
import pytest

from tailsmith.errors import InputError

TEMPERATURE, WIND, RAIN, STATION = range(4)
WARMER = {"shift": {"temperature": 2}}


def test_edit_selects_by_conditions_and_dates_and_preserves_other_conditions(air, resolve_keys):
    selection = {"from": {"station": "hills", "rain": 0}, "dates": {"min": "2021-06-01", "max": "2021-06-30"}}
    request = resolve_keys(edit=selection | WARMER)
    is_expected = pd.to_datetime(air.start).to_period("M") == "2021-06"
    is_expected &= air.conditions[:, RAIN] == 0
    is_expected &= air.conditions[:, STATION] == air.schema.get_levels(STATION).index("hills")
    np.testing.assert_array_equal(request.edit.original_values, air.values[is_expected])
    targets = np.column_stack(list(request.row_targets.values()))
    np.testing.assert_allclose(targets, air.conditions[is_expected] + [2, 0, 0, 0])


def test_edit_sample_is_determined_by_seed(resolve_keys):
    first, same_seed, other_seed = (resolve_keys(edit=WARMER, windows=30, seed=seed) for seed in (1, 1, 2))
    assert first.sample_count == len(set(first.edit.source_indices)) == 30
    assert first.digest == same_seed.digest
    assert set(first.edit.source_indices) != set(other_seed.edit.source_indices)


@pytest.mark.parametrize(
    ("edit", "keys", "message"),
    [
        ({"from": {"rain": 0}}, {}, "say what to change"),
        ({"set": {"temperature": 20}} | WARMER, {}, "both 'set' and 'shift'"),
        ({"set": {"temperature": [20, 30]}}, {}, "one value"),
        ({"set": {"temprature": 20}}, {}, "edit.set.*'temprature'.*temperature"),
        ({"set": {"temperature": "35 °C"}}, {}, "not a number"),
        ({"set": {"temperature": 90}}, {}, "edit.set.temperature.*90"),
        ({"set": {"station": "moon"}}, {}, "moon"),
        ({"shift": {"station": 1}}, {}, "no order"),
        ({"shift": {"temperature": 30}}, {}, "such as .* would have temperature outside"),
        ({"shift": {"temperature": float("nan")}}, {}, "shift"),
        ({"from": {"station": "hills"}, "set": {"station": "hills"}}, {}, "already"),
        ({"dates": "1999-01-01"} | WARMER, {}, "no complete window"),
        ({"dates": "01/02/2021"} | WARMER, {}, "2015-07-13"),
        ({"from": {"timestamp": date(2021, 5, 10)}} | WARMER, {}, "'dates'"),
        ({"dates": "2021-05-10"} | WARMER, {"windows": 9}, "edited once, and 4 are selected"),
        (WARMER, {"when": {"rain": 0}}, "remove 'when'"),
    ],
)
def test_edit_error_gives_cause_when_invalid(resolve_keys, edit, keys, message):
    with pytest.raises(InputError, match=message):
        resolve_keys(edit=edit, **keys)


@pytest.fixture
def user_frame(air_table):
    """Two days of one station's rows."""
    frame = air_table.to_pandas().query("station == 'hills' and '2021-05-10' <= timestamp < '2021-05-12'")
    return frame.reset_index(drop=True)


@pytest.fixture
def resolve_file_edit(edit_of, tmp_path):
    """`resolve_file_edit(frame)` returns the `Edit` whose `from` is a file that holds `frame`."""

    def resolve(frame):
        file = tmp_path / "series.parquet"
        frame.to_parquet(file)
        return edit_of({"from": str(file)} | WARMER).edit

    return resolve


@pytest.mark.parametrize(
    "transform",
    [
        lambda frame: frame,
        lambda frame: frame.iloc[::-1, ::-1].assign(note="unused"),
        lambda frame: frame.astype(str).where(frame.notna()),
        lambda frame: frame.set_index("timestamp"),
    ],
    ids=["unchanged", "reordered", "as text", "indexed"],
)
def test_file_gives_same_windows_as_source(resolve_keys, resolve_file_edit, user_frame, transform):
    selection = {"from": {"station": "hills"}, "dates": {"min": "2021-05-10", "max": "2021-05-11"}}
    expected = resolve_keys(edit=selection | WARMER).edit
    actual = resolve_file_edit(transform(user_frame))
    np.testing.assert_allclose(actual.original_values, expected.original_values)
    np.testing.assert_array_equal(actual.start, expected.start)


def test_edit_error_names_file_when_absent(edit_of):
    with pytest.raises(InputError, match=r"edit.from.*absent.parquet"):
        edit_of({"from": "absent.parquet"} | WARMER)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda frame: frame.drop(columns="o3"), "the file has no column 'o3'"),
        (lambda frame: frame[:20], "no complete window of 24"),
        (lambda frame: frame[::2], "spaced"),
        (lambda frame: frame.assign(station="moon"), "no station 'moon'"),
        (lambda frame: frame.assign(temperature=frame.temperature + 273), "temperature outside"),
    ],
)
def test_file_is_rejected_when_incompatible_with_source(resolve_file_edit, user_frame, corrupt, message):
    with pytest.raises(InputError, match=message):
        resolve_file_edit(corrupt(user_frame))


def test_warning_counts_steps_outside_complete_windows(resolve_file_edit, user_frame, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tailsmith"), "propagate", True)  # the command line turns it off
    assert len(resolve_file_edit(user_frame[:30])) == 1
    assert "series.parquet: 6 or more of its steps lie in no complete window" in caplog.text
