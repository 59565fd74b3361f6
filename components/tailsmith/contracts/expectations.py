"""Validates a table against a contract with Great Expectations."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import pandas as pd

from tailsmith.contracts.contract import Contract
from tailsmith.contracts.violations import Violation, describe_out_of_bounds, describe_unlisted_levels
from tailsmith.errors import TailsmithError


class Requirement(NamedTuple):
    """An expectation on one series, with the fields of the `Violation` that reports it."""

    expectation_name: str  # a class in great_expectations.expectations
    arguments: dict[str, Any]
    values: pd.Series
    field: str
    column: str | None
    problem: str


# The result of each requirement, in their order: a dictionary in Great Expectations' BASIC format.
type RequirementResults = list[dict[str, Any]]

# `use_expectation_process` sets it. Otherwise `evaluate_requirements` runs in this process.
requirement_evaluator: ContextVar[Callable[[list[Requirement]], RequirementResults]] = ContextVar("evaluator")


def find_violations(frame: pd.DataFrame, contract: Contract) -> list[Violation]:
    """Return the bounds, level orders and rules of `contract` that rows of `frame` violate.

    A missing value is a violation of its own, and of nothing else. `frame` must have the contract's numeric
    and ordinal columns.
    """
    requirements = list(_iter_requirements(frame, contract))
    evaluate = requirement_evaluator.get(evaluate_requirements)
    if not requirements or frame.empty:
        return []
    if not any(result["unexpected_count"] for result in evaluate(_pool_deciding_values(requirements))):
        return []
    return [
        Violation(
            requirement.field,
            requirement.column,
            requirement.problem,
            row_count=int(result["unexpected_count"]),
            row_fraction=result["unexpected_percent"] / 100,
        )
        for requirement, result in zip(requirements, evaluate(requirements), strict=True)
        if result["unexpected_count"]
    ]


def _iter_requirements(frame: pd.DataFrame, contract: Contract) -> Iterator[Requirement]:
    def require(column: str, expectation_name: str, problem: str, **arguments: Any) -> Requirement:
        field = contract.get_field_path(column)
        return Requirement(expectation_name, arguments, frame[column], field, column, problem)

    for column, spec in contract.numeric_columns.items():
        if spec.min is not None or spec.max is not None:
            problem = describe_out_of_bounds(column, spec)
            yield require(
                column, "ExpectColumnValuesToBeBetween", problem, min_value=spec.min, max_value=spec.max
            )
    for column, order in contract.category_columns.items():
        if order:
            unlisted_levels = frame[column][~frame[column].isin(order)].dropna().unique().tolist()
            problem = describe_unlisted_levels(column, unlisted_levels)
            yield require(column, "ExpectColumnValuesToBeInSet", problem, value_set=order)
    for rule in contract.parse_rules():
        has_values = frame[rule.columns].notna().all(axis=1)
        is_satisfied = rule.is_satisfied(frame).astype(float).where(has_values)  # 1, 0 or NaN
        problem = f"break {rule.text!r}"
        yield Requirement(
            "ExpectColumnValuesToBeBetween", {"min_value": 1}, is_satisfied, "rules", None, problem
        )
    # The expectations above ignore missing values.
    for column in contract.published_columns:
        if column in frame:
            yield require(column, "ExpectColumnValuesToNotBeNull", f"have no finite {column}")


def _pool_deciding_values(requirements: list[Requirement]) -> list[Requirement]:
    """Return requirements on a few values, which are met only if all rows meet `requirements`.

    Great Expectations hashes every row that it gets, and needs 10 ms for each expectation. Requirements with
    equal arguments therefore share one expectation.
    """
    groups: dict[str, list[Requirement]] = defaultdict(list)
    for requirement in requirements:
        groups[f"{requirement.expectation_name} {requirement.arguments}"].append(requirement)
    pooled = []
    for group in groups.values():
        values = [value for requirement in group for value in _select_deciding_values(requirement)]
        pooled.append(group[0]._replace(values=pd.Series(values)))
    # The columns of a table have one length, and padding with missing values would fail.
    row_count = max(len(requirement.values) for requirement in pooled)
    return [item._replace(values=item.values.reindex(range(row_count), method="ffill")) for item in pooled]


def _select_deciding_values(requirement: Requirement) -> list[Any]:
    """Return values of `requirement`, which has at least one, that meet it only if all of its values do."""
    values = requirement.values
    if requirement.expectation_name == "ExpectColumnValuesToBeBetween":
        return [values.min(), values.max()]
    if requirement.expectation_name == "ExpectColumnValuesToNotBeNull":
        return [values.iloc[values.isna().argmax()]]
    return list(values.unique())


def evaluate_requirements(requirements: list[Requirement]) -> RequirementResults:
    """Run `requirements` as one suite in this process, and return their results."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    # Imported here because it takes seconds.
    import great_expectations as gx
    from great_expectations import expectations as expectation_classes
    from great_expectations.data_context.types.base import ProgressBarsConfig

    # Placeholder column names keep users' text out of the library's column expressions.
    requirement_by_column = {f"c{index}": requirement for index, requirement in enumerate(requirements)}
    frame = pd.DataFrame({name: requirement.values for name, requirement in requirement_by_column.items()})
    expectations = [
        getattr(expectation_classes, requirement.expectation_name)(column=name, **requirement.arguments)
        for name, requirement in requirement_by_column.items()
    ]

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("source").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    suite = gx.ExpectationSuite("contract", expectations=expectations)
    results = batch.validate(suite, result_format="BASIC").results
    # The library drops an expectation that it cannot build or run, and still reports success.
    if len(results) != len(expectations) or any("unexpected_count" not in item.result for item in results):
        raise TailsmithError("Great Expectations could not evaluate the contract on this table")
    result_by_column = {item.expectation_config.kwargs["column"]: item.result for item in results}
    return [result_by_column[name] for name in requirement_by_column]
