"""Validation of a table against a contract."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.contracts import Contract
from tailsmith.contracts.expectation_process import use_expectation_process
from tailsmith.contracts.expectations import find_violations
from tailsmith.errors import TailsmithError

CONTRACT = Contract.from_dict(
    {
        "name": "plant",
        "source": "",
        "window": 2,
        "signals": {"x": {"min": 0, "max": 10}, "y `z`": {}},
        "conditions": {"state": {"kind": "ordinal", "order": ["ok", "bad"]}},
        "rules": ["x <= y `z`"],
    }
)


def count_violations(columns):
    """Return the set of (field, row count) for the violations in a frame of `columns`."""
    violations = find_violations(pd.DataFrame(columns), CONTRACT)
    return {(violation.field, violation.row_count) for violation in violations}


def test_find_violations_counts_missing_values_separately():
    columns = {
        "x": [-1, 0, 10, 11, np.nan],
        "y `z`": [0, 0, 9, np.nan, 0],
        "state": ["ok", "?", "bad", None, "ok"],
    }
    invalid_values = {("signals.x", 2), ("conditions.state", 1), ("rules", 1)}
    missing_values = {("signals.x", 1), ("signals.y `z`", 1)}
    assert count_violations(columns) == invalid_values | missing_values


def test_find_violations_reports_column_with_no_values():
    columns = {"x": [np.nan, np.nan], "y `z`": [1.0, 2.0], "state": ["ok", "ok"]}
    assert count_violations(columns) == {("signals.x", 2)}


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("x", 5, set()),
        ("x", -1, {("signals.x", 1)}),
        ("x", np.nan, {("signals.x", 1)}),
        ("y `z`", 0, {("rules", 1)}),
        ("state", "?", {("conditions.state", 1)}),
        ("state", None, {("conditions.state", 1)}),
    ],
)
def test_find_violations_detects_single_invalid_row_among_valid_rows(column, value, expected):
    columns = {"x": list(np.linspace(1, 9, 50)), "y `z`": [10] * 50, "state": ["ok", "bad"] * 25}
    columns[column][31] = value
    assert count_violations(columns) == expected


def test_child_process_finds_same_violations_and_exits_when_its_input_closes(tmp_path, monkeypatch, capfd):
    (tmp_path / "pandas.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    columns = {"x": [-1, 5, np.nan], "y `z`": [0, 0, 9], "state": ["ok", "?", "bad"]}
    expected = count_violations(columns)
    with use_expectation_process() as process:
        assert count_violations(columns) == expected
        process.stdin.raw.close()  # as the kernel does when the parent is killed
        assert process.wait(timeout=60) == 0
        process.stdin = None
    assert not capfd.readouterr().err


def test_find_violations_raises_if_child_process_has_died():
    columns = {"x": [1], "y `z`": [2], "state": ["ok"]}
    with use_expectation_process() as process:
        process.kill()
        with pytest.raises(TailsmithError, match="process of Great Expectations exited with code -9"):
            count_violations(columns)
    assert count_violations(columns) == set()
