"""Validation of scenarios that needs no source."""

import pytest

from tailsmith import InputError
from tailsmith.contracts import Scenario


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"windows": None}, "say how many windows"),
        ({"windows": 0}, "windows: should be greater than or equal to 1"),
        ({"rows": "r.parquet"}, "remove 'when', 'any_of' and 'windows'"),
        ({"when": {"x": {}}}, "when.x: a range needs min, max or both"),
        ({"when": {"x": []}}, "when.x: give a value"),
        ({"when": {"x": {"min": float("nan")}}}, "when.x.min: should be a finite number"),
        ({"when": {"x": {"above_quantile": 99}}}, "less than 1"),
        ({"any_of": [{"x": {"path": [0, 1]}}]}, "directly under 'when'"),
        ({"when": {"x": 0}, "any_of": [{"x": 1}]}, "also set under 'when'"),
        ({"length": "soon"}, "length: write 'soon' as steps"),
        ({"length": "2d", "start": "1 July"}, "write it like 2030-07-01"),
        ({"balance": {"by": "x"}}, "balance: determines the number of windows"),
        ({"windows": None, "balance": {"by": "x"}, "length": 48}, "gives separate windows"),
    ],
)
def test_scenario_error_names_field_when_invalid(overrides, message):
    with pytest.raises(InputError, match=message):
        Scenario.from_dict({"name": "hot", "windows": 10} | overrides)
