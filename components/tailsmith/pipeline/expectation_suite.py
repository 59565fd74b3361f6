"""The Great Expectations suite that is published with a version, for its readers' own checkpoints."""

import json
from collections.abc import Iterator
from typing import Any

from tailsmith.contracts import Rule
from tailsmith.windows import Request, Schema

# The library's JSON form of an expectation.
type _Expectation = dict[str, Any]


def build_expectation_suite(dataset: str, request: Request, column_names: list[str]) -> bytes:
    """Return, as JSON, what the contract guarantees of every row of a version.

    Args:
        dataset: The suite's name.
        request: What the version holds.
        column_names: The columns of its `data/`.
    """
    schema = request.schema
    # Real rows have no identifiers, and may break a rule as often as the contract's `tolerance` allows.
    has_real_rows = request.included_real_indices is not None
    nullable_columns = {identifier.name for identifier in schema.identifiers if has_real_rows}
    nullable_columns |= {schema.channels[index].name for index in schema.optional_channels if request.gaps}
    min_valid_fraction = 1 - schema.contract.tolerance if has_real_rows else 1
    expectations = [
        _build_expectation("table_columns_to_match_ordered_list", column_list=column_names),
        _build_expectation("table_row_count_to_be_between", min_value=request.sample_length),
        _build_expectation("compound_columns_to_be_unique", column_list=["window_id", "window_step"]),
        _build_range_expectation("window_step", min_value=0, max_value=request.sample_length - 1),
        *(
            _build_expectation("column_values_to_not_be_null", column=name)
            for name in column_names
            if name not in nullable_columns
        ),
        *_iterate_value_expectations(schema),
        *(_build_rule_expectation(rule, min_valid_fraction) for rule in schema.contract.parse_rules()),
    ]
    return json.dumps({"name": dataset, "expectations": expectations}, indent=1, ensure_ascii=False).encode()


def _iterate_value_expectations(schema: Schema) -> Iterator[_Expectation]:
    """Yield the declared bounds of each numeric column of `schema`, and the levels of each other one."""
    numeric_columns = schema.contract.numeric_columns
    for channel in schema.channels:
        spec = numeric_columns.get(channel.name)
        if channel.levels is not None:
            yield _build_expectation(
                "column_values_to_be_in_set", column=channel.name, value_set=channel.levels
            )
        elif spec and (spec.min, spec.max) != (None, None) and not channel.is_compass:
            yield _build_range_expectation(channel.name, min_value=spec.min, max_value=spec.max)


def _build_rule_expectation(rule: Rule, min_valid_fraction: float) -> _Expectation:
    """Return the expectation that `rule` holds on at least `min_valid_fraction` of the rows."""
    is_strict = rule.comparison == "<"
    is_equality = rule.comparison == "=="
    if len(rule.columns) == 2:
        arguments = {"column_A": rule.greater, "column_B": rule.lesser, "mostly": min_valid_fraction}
        arguments["ignore_row_if"] = "either_value_is_missing"  # nulls have their own expectation
        if is_equality:
            return _build_expectation("column_pair_values_to_be_equal", **arguments)
        return _build_expectation(
            "column_pair_values_a_to_be_greater_than_b", or_equal=not is_strict, **arguments
        )
    (column,) = rule.columns
    limit = rule.greater if rule.lesser == column else rule.lesser
    bounds: dict[str, Any] = {}
    if is_equality or rule.lesser == column:
        bounds |= {"max_value": limit, "strict_max": is_strict}
    if is_equality or rule.greater == column:
        bounds |= {"min_value": limit, "strict_min": is_strict}
    return _build_range_expectation(column, mostly=min_valid_fraction, **bounds)


def _build_range_expectation(column: str, **arguments: Any) -> _Expectation:
    return _build_expectation("column_values_to_be_between", column=column, **arguments)


def _build_expectation(name: str, **arguments: Any) -> _Expectation:
    return {"type": f"expect_{name}", "kwargs": arguments}
