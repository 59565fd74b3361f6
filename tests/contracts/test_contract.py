"""Validation of contracts, and the canonical form that is hashed into model keys."""

import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract, Rule

CONTRACT = {"name": "plant", "source": "a.parquet", "time": "t", "window": 24, "signals": ["x", "y"]}


def make_canonical_json(**overrides):
    return Contract.from_dict(CONTRACT | overrides).to_canonical_json()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"windw": 3}, "unknown key 'windw'; did you mean 'window'"),
        ({"signals": {"x": {"mn": 0}}}, "signals.x: unknown key 'mn'; did you mean 'min'"),
        ({"window": None}, "window: this key is required"),
        ({"signals": []}, "signals: name at least one"),
        ({"window": 1}, "window: should be greater than or equal to 2"),
        ({"name": "../up"}, "name: '../up' becomes a directory name"),
        ({"signals": {"x": {"min": 2, "max": 1}}}, "signals.x: the range is empty"),
        ({"signals": ["window_id"]}, "'window_id' is a column of every published dataset"),
        ({"signals": ["t"]}, "time: 't' cannot also be"),
        ({"entity": ["x"]}, "'x' is used both as a number and as an entity"),
        ({"entity": ["e", "e"]}, "entity: 'e' is listed twice"),
        ({"entity": "e", "conditions": {"e": {"column": "x"}}}, "'e' is the name of an entity column"),
        ({"conditions": {"c": {"kind": "ordinal"}}}, "conditions.c: 'kind: ordinal' and 'order"),
        ({"conditions": {"c": {"summary": "any"}}}, "conditions.c: with kind numeric, summary must"),
        ({"signals": {"x": {"min": 0}}, "conditions": {"x": {"min": 1}}}, "two values of min"),
        ({"time": None, "frequency": "1h"}, "frequency: needs 'time'"),
        ({"rules": ["x <= z"]}, "rules: 'z' in 'x <= z' is not a numeric column"),
        ({"rules": ["x < y < 3"]}, "write one comparison"),
        ({"rules": ["x < abs(y)"]}, "is not a numeric column"),
        ({"csv": {"delimiter": ";;"}}, "csv.delimiter: ';;' must be one character"),
        ({"csv": {"encoding": "rot13"}}, "csv.encoding: 'rot13' is not a known encoding"),
        ({"timezone": "../../etc"}, "timezone: '../../etc' is not a time zone"),
        ({"time_format": "dd/mm/yyyy"}, "time_format: 'dd/mm/yyyy' must be a pattern"),
        ({"signals": {"x": {"circular": True}}, "conditions": {"x": {"summary": "max"}}}, "has no max"),
        ({"signals": {"x": {"counter": True}}, "rules": "x > 1"}, "rules: 'x' is circular or a counter"),
        ({"thresholds": {"fds": 1}}, "did you mean 'fdds'"),
    ],
)
def test_contract_error_names_field_when_invalid(overrides, message):
    with pytest.raises(InputError, match=message):
        Contract.from_dict(CONTRACT | overrides)


@pytest.mark.parametrize("signals", ["x", ["x"], {"x": None}, [{"x": {}}]])
def test_canonical_json_is_equal_for_each_form_of_signals(signals):
    assert make_canonical_json(signals=signals) == make_canonical_json(signals={"x": {}})


def test_canonical_json_ignores_source_and_thresholds():
    assert make_canonical_json(source="b", thresholds={"vds": 1}) == make_canonical_json()


def test_canonical_json_changes_with_window_length():
    assert make_canonical_json(window=12) != make_canonical_json()


@pytest.mark.parametrize(
    ("text", "expected"), [("a.b <= c d", True), ("a.b>=c d", False), ("a.b > -1", True), ("1 < a.b", False)]
)
def test_rule_compares_columns_with_punctuation_in_names(text, expected):
    row = {"a.b": 1, "c d": 2}
    assert Rule.from_text(text, row).is_satisfied(row) is expected
