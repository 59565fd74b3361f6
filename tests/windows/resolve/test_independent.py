"""Requests for independent windows: `when`, `any_of` and `rows`."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract, Scenario
from tailsmith.ingest import ingest_table
from tailsmith.windows.resolve import resolve_request
from tests.support.ingest_inputs import ingest_frame, make_frame

HEAT, PEAK, DEW, SITE, WEAR = range(5)  # the condition indices of `plant`
RAIN = 2  # a condition index of `air`


@pytest.fixture(scope="module")
def plant():
    """63 daily windows whose mean `heat` runs from 10 to 30 in whole degrees."""
    days = np.arange(24 * 63) // 24
    heat = 10.0 + days % 21 + np.tile([-1, 1], 12 * 63)
    table = pa.table(
        {"heat": heat, "dew": heat - 2, "site": 101 + days % 2, "wear": np.array([100, 80])[days % 2]}
    )
    conditions = {
        "heat": {},
        "peak": {"column": "heat", "summary": "max"},
        "dew": {},
        "site": {"kind": "category"},
        "wear": {"kind": "ordinal", "order": [100, 90, 80]},
    }
    keys = {"signals": ["heat"], "conditions": conditions, "rules": ["dew <= heat"], "holdout": 0}
    contract = Contract.from_dict({"name": "plant", "source": "", "window": 24, "stride": 24} | keys)
    return ingest_table(table, contract)


@pytest.fixture
def resolve_when(resolve_keys, plant):
    """`resolve_when(when, **keys)` resolves a scenario of five windows for `plant`."""
    return lambda when, **keys: resolve_keys(plant, windows=5, when=when, **keys)


def list_violations(request, condition_index, values):
    """Return whether each of `values` violates the request's first constrained condition."""
    conditions = np.zeros((len(values), len(request.schema.conditions)))
    conditions[:, condition_index] = values
    return request.find_violations(conditions)[:, 0].tolist()


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ({"heet": 20}, "when: 'heet' is not a condition .*did you mean 'heat'"),
        ({"heat": 80}, "when.heat: 80 is too far .*from 0 to 40"),
        ({"heat": {"min": 41}}, "41 is too far"),
        ({"heat": {"min": 20, "max": 41}}, "41 is too far"),
        ({"heat": "20 °C"}, "is not a number"),
        ({"heat": {"min": 20, "draw": "uniform"}}, "needs both min and max"),
        ({"peak": {"min": 20.2, "max": 20.8}}, "the range is empty: values come in steps of 1"),
        ({"site": 7}, "when.site: no training window has the level 7; choose from: 101, 102"),
        ({"site": {"min": 101}}, "not a range"),
        ({"wear": {"max": 50}}, "no level lies in the range"),
        ({"heat": {"min": 25}, "peak": {"max": 20}}, "no window can have heat above peak"),
        ({"heat": 12, "dew": [20, 22]}, "dew above heat under the rule 'dew <= heat'"),
    ],
)
def test_error_gives_fix_when_conditions_are_unsupported(resolve_when, when, message):
    with pytest.raises(InputError, match=message):
        resolve_when(when)


def test_error_suggests_adding_condition_when_signal_is_constrained(resolve_keys):
    with pytest.raises(InputError, match=r"add 'pm25: \{summary: mean\}' under"):
        resolve_keys(windows=5, when={"pm25": {"min": 99}})


@pytest.mark.parametrize("name", ["temperature", "wind", "rain"])
def test_range_suggested_by_error_is_supported(resolve_keys, name):
    with pytest.raises(InputError) as raised:
        resolve_keys(windows=5, when={name: -1000})
    low, high = map(float, re.search(r"from (\S+) to (\S+)$", str(raised.value)).groups())
    request = resolve_keys(windows=5, when={name: {"min": low, "max": high}})
    (constraint,) = request.shared_constraints.values()
    assert (constraint.low, constraint.high) == (low, high)


def test_omitted_bound_is_supported_limit_but_never_violated(resolve_when):
    open_request = resolve_when({"heat": {"min": 25}})
    assert open_request.shared_constraints[HEAT].high == 40
    assert list_violations(open_request, HEAT, [24.9, 25, 99]) == [True, False, False]
    closed_request = resolve_when({"heat": {"min": 25, "max": 40}})
    assert list_violations(closed_request, HEAT, [40, 99]) == [False, True]


def test_single_value_is_satisfied_within_half_resolution(resolve_when):
    assert list_violations(resolve_when({"peak": 20.4}), PEAK, [19, 20, 21]) == [True, False, True]


def test_numeric_level_is_found_when_quoted(resolve_when):
    assert resolve_when({"site": "102"}).shared_constraints[SITE].values.tolist() == [1]


def test_ordinal_range_includes_unseen_levels(resolve_when):
    assert resolve_when({"wear": {"max": 90}}).shared_constraints[WEAR].values.tolist() == [1, 2]


def test_digest_depends_on_values_and_seed_but_not_order(resolve_when):
    digest = resolve_when({"heat": [20, 21], "site": 101}).digest
    reordered = resolve_when({"site": [101], "heat": [21.0, 20]}).digest
    other_values = resolve_when({"heat": [20, 22], "site": 101}).digest
    other_seed = resolve_when({"heat": [20, 21], "site": 101}, seed=1).digest
    assert digest == reordered
    assert len({digest, other_values, other_seed}) == 3


def test_any_of_requires_one_alternative_and_shared_conditions(resolve_keys):
    alternatives = [{"rain": {"min": 20}}, {"wind": {"min": 4}}]
    request = resolve_keys(windows=4, when={"station": "hills", "any_of": alternatives})
    # The columns are temperature, wind, rain and station, where "hills" is level 2.
    conditions = np.array([[9, 1, 25, 2], [9, 5, 0, 2], [9, 1, 0, 2], [9, 5, 25, 0]], dtype=float)
    assert request.find_violations(conditions).any(axis=1).tolist() == [False, False, True, True]

    as_mapping = alternatives[0] | alternatives[1]
    assert resolve_keys(windows=4, when={"station": "hills"}, any_of=as_mapping).digest == request.digest
    assert resolve_keys(windows=4, when=as_mapping).digest != request.digest


def test_quantile_selects_fraction_of_training_windows(resolve_keys, air):
    request = resolve_keys(windows=1, when={"temperature": {"above_quantile": 0.99}})
    is_satisfied = ~request.find_violations(air.training.conditions)
    assert is_satisfied.mean() == pytest.approx(0.01, abs=0.001)


def test_quantile_excludes_ties(resolve_keys, air):
    conditions = air.training.conditions
    assert (conditions[:, RAIN] == 0).mean() > 0.3
    request = resolve_keys(windows=1, when={"rain": {"above_quantile": 0.3}})
    np.testing.assert_array_equal(~request.find_violations(conditions)[:, 0], conditions[:, RAIN] > 0)


def test_rows_request_one_window_each_in_order(resolve_keys, plant, tmp_path):
    file = tmp_path / "rows.parquet"
    pd.DataFrame({"site": [102, 101, 102], "heat": [30, 12, 20]}).to_parquet(file)
    request = resolve_keys(plant, rows=str(file))
    assert request.sample_count == 3
    assert request.row_targets[SITE].tolist() == [1, 0, 1]
    assert list_violations(request, HEAT, [30, 20, 20]) == [False, True, False]


def test_rows_table_gives_same_request_as_file(resolve_keys, plant, tmp_path):
    frame = pd.DataFrame({"site": [102, 101], "heat": [30, 12]})
    frame.to_parquet(tmp_path / "rows.parquet")
    scenario = Scenario.from_dict({"name": "scenario", "rows": "<frame>"})
    request = resolve_request(scenario, plant, rows_table=pa.Table.from_pandas(frame))
    assert request.digest == resolve_keys(plant, rows=str(tmp_path / "rows.parquet")).digest


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (None, "there is no file"),
        ({"heat": []}, "must have a column and 1 to"),
        ({"heet": [20]}, "'heet' is not a condition"),
        ({"heat": [20, None]}, "heat is empty in row 1"),
        ({"heat": [20, 80]}, "heat: 80 is too far"),
        ({"heat": [20, 20], "peak": [25, 15]}, "heat above peak"),
    ],
)
def test_rows_are_rejected_when_invalid(resolve_keys, plant, tmp_path, columns, message):
    file = tmp_path / "rows.parquet"
    if columns:
        pd.DataFrame(columns).to_parquet(file)
    with pytest.raises(InputError, match=f"rows: .*{message}") as raised:
        resolve_keys(plant, rows=str(file))
    assert raised.value.field == "rows"


def test_unquoted_decimal_selects_a_text_level_unless_it_is_ambiguous():
    codes = np.repeat(["E1", "2.50", "3.1", "3.10"], 360)
    windows = ingest_frame(make_frame(code=codes), conditions={"code": {"kind": "category"}})

    def resolve_level(level):
        scenario = Scenario.from_dict({"name": "s", "windows": 1, "when": {"code": level}})
        level_index = resolve_request(scenario, windows).shared_constraints[0].values[0]
        return windows.schema.get_levels(0)[int(level_index)]

    assert [resolve_level(2.5), resolve_level("3.10")] == ["2.50", "3.10"]
    with pytest.raises(InputError, match="quote the level"):
        resolve_level(3.1)
