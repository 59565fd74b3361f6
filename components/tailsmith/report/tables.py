"""The tables that compare the request, the generated windows and the real windows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.report.data import ReportData
from tailsmith.report.figures import Cell, ComparisonRow, GroupRow
from tailsmith.report.formatting import format_number, format_value_list
from tailsmith.windows import Request, Schema
from tailsmith.windows.constraints import Constraint, ConstraintSet, satisfies_constraints

_MAX_LEVELS_PER_CELL = 3
_SIGNIFICANT_DIGITS = 4

# Maps one value per window, and optional weights, to a cell.
type _Summarizer = Callable[[Array, Array | None], Cell]


def build_condition_rows(data: ReportData, request: Request) -> list[ComparisonRow]:
    """Return a row for each condition of `data`, starting with those that `request` constrains."""
    schema = data.schema
    order = sorted(
        range(len(schema.conditions)), key=lambda index: index not in request.constrained_conditions
    )
    rows = []
    for index in order:
        condition = schema.conditions[index]
        channel = schema.get_channel(index)
        levels = schema.get_levels(index)
        summarize = partial(_summarize_levels, levels) if levels else _summarize_mean_and_range
        cells = _build_cells(
            data, summarize, data.generated_conditions[:, index], data.reference.real.conditions[:, index]
        )
        row = ComparisonRow(
            name=condition.name,
            unit=channel.unit,
            aggregation="" if channel.steady and levels else condition.summary,
            row_targets=_describe_row_targets(request, index),
            **cells,
        )
        rows.append(row)
    return rows


def build_signal_rows(data: ReportData, channel_indices: list[int]) -> list[ComparisonRow]:
    """Return a row of means for each of `channel_indices` in `data`."""
    rows = []
    for index in channel_indices:
        channel = data.schema.channels[index]
        cells = _build_cells(data, _summarize_mean, data.generated_means[:, index], data.real_means[:, index])
        rows.append(ComparisonRow.model_validate({"name": channel.name, "unit": channel.unit, **cells}))
    return rows


def build_group_rows(data: ReportData, request: Request) -> list[GroupRow]:
    """Return the window counts of `data` for each alternative or balanced group of `request`, if it has any.

    A window can count toward several alternatives. For `balance`, only the real windows that the dataset
    includes are counted.
    """
    groups: Sequence[ConstraintSet]
    if request.included_real_indices is not None:
        groups = request.constraint_sets
        real = data.reference.windows[request.included_real_indices]
    elif len(request.stages[0]) > 1:
        groups = request.stages[0]
        real = data.reference.real
    else:
        return []

    schema = data.schema
    rows = []
    for group in groups:
        distinctive = _drop_shared_constraints(group, groups)
        # In a series, a shared constraint may apply to only one stage of a path.
        counted = distinctive if request.series else group
        descriptions = [
            f"{schema.conditions[index].name} {_describe_constraint(schema, index, constraint)}"
            for index, constraint in distinctive.items()
        ]
        row = GroupRow(
            name=" and ".join(descriptions),
            generated_count=satisfies_constraints(schema, counted, data.generated_conditions).sum(),
            real_count=satisfies_constraints(schema, counted, real.conditions).sum(),
        )
        rows.append(row)
    return rows


def _drop_shared_constraints(group: ConstraintSet, groups: Sequence[ConstraintSet]) -> ConstraintSet:
    """Return the constraints of `group` that not all `groups` have, or all of them if none is left."""
    distinctive = {
        index: constraint
        for index, constraint in group.items()
        if not all(constraint is other.get(index) for other in groups)
    }
    return distinctive or group


def _describe_constraint(schema: Schema, condition_index: int, constraint: Constraint) -> str:
    if constraint.values is not None:
        levels = schema.get_levels(condition_index)
        values = constraint.values.tolist()
        return format_value_list([levels[int(value)] for value in values] if levels else values)
    low, high = (format_number(bound, _SIGNIFICANT_DIGITS) for bound in constraint.bounds)
    if constraint.is_open_above:
        return f"at least {low}"
    if constraint.is_open_below:
        return f"at most {high}"
    return f"{low} to {high}"


def _describe_row_targets(request: Request, condition_index: int) -> str | None:
    """Describe the per-window targets of a condition; None if `request` has none for it."""
    if condition_index not in request.row_targets:
        return None
    if request.edit:
        return "unchanged"
    targets = request.row_targets[condition_index]
    if levels := request.schema.get_levels(condition_index):
        return f"per row: {format_value_list([levels[int(code)] for code in np.unique(targets)])}"
    return f"per row: {_format_range(targets)}"


def _build_cells(
    data: ReportData, summarize: _Summarizer, generated: Array, real: Array
) -> dict[str, Cell | None]:
    """Return the cells of a `ComparisonRow`. `generated` and `real` hold one value per window."""
    indices = data.gate_result.matched_indices
    return {
        "generated": summarize(generated, None) if len(generated) else None,
        "matched_real": summarize(real[indices], data.gate_result.matched_weights) if len(indices) else None,
        "all_real": summarize(real, data.reference.real.weight),
    }


def _summarize_mean(values: Array, weights: Array | None) -> Cell:
    return Cell(text=format_number(np.average(values, weights=weights), _SIGNIFICANT_DIGITS))


def _summarize_mean_and_range(values: Array, weights: Array | None) -> Cell:
    return Cell(text=_summarize_mean(values, weights).text, note=_format_range(values))


def _summarize_levels(levels: list[Level], codes: Array, weights: Array | None) -> Cell:
    """Return each level's percentage, or, for many levels, their count and the most frequent one."""
    totals = np.bincount(codes.astype(int), weights)
    most_frequent_first = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    percentages = [
        f"{levels[code]}\N{NO-BREAK SPACE}{totals[code] / totals.sum():.0%}" for code in most_frequent_first
    ]
    if len(percentages) > _MAX_LEVELS_PER_CELL:
        return Cell(text=f"{len(percentages):,} levels", note=f"{percentages[0]},\N{NO-BREAK SPACE}…")
    return Cell(text=", ".join(percentages))


def _format_range(values: Array) -> str:
    low = format_number(values.min(), _SIGNIFICANT_DIGITS)
    high = format_number(values.max(), _SIGNIFICANT_DIGITS)
    return f"always {low}" if low == high else f"{low} to {high}"
