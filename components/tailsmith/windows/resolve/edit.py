"""Resolves a scenario's `edit`: selects the original windows, and checks that each can be edited."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts.scenario import EditSpec
from tailsmith.windows.channel import FLOAT_TOLERANCE
from tailsmith.windows.clock import NANOSECONDS_PER_DAY
from tailsmith.windows.constraints import iter_ordered_pairs, satisfies_constraints
from tailsmith.windows.edit import Edit
from tailsmith.windows.request import Request
from tailsmith.windows.resolve.conditions import ConditionResolver, get_supported_range
from tailsmith.windows.schema import Schema


def resolve_edit(resolver: ConditionResolver, values: Array, start: Array) -> Request:
    """Return the request that edits the windows selected by `edit.from` and `edit.dates`.

    Args:
        resolver: Holds a scenario that has `edit`.
        values: The windows to select from, shape (windows, steps, channels).
        start: Their start times, shape (windows,).
    """
    scenario = resolver.scenario
    spec = scenario.edit
    assert spec is not None
    edit = Edit(
        resolver.schema,
        original_values=values,
        start=start,
        source_indices=np.arange(len(values)),
        set_values=_resolve_set_values(resolver, spec),
        shifts=_resolve_shifts(resolver, spec),
    )
    edit = _select_originals(resolver, spec, edit)
    _check_feasible(resolver, edit)

    window_count = scenario.windows or len(edit)
    if window_count > len(edit):
        problem = (
            f"each real window is edited once, and {len(edit):,} are selected; ask for at most that many"
        )
        raise scenario.make_error("windows", problem)
    sampled_indices = np.random.default_rng(scenario.seed).permutation(len(edit))[:window_count]
    return build_edit_request(edit[np.sort(sampled_indices)], scenario.seed)


def build_edit_request(edit: Edit, seed: int) -> Request:
    """Return the request for `edit` with the random `seed`. Preserved conditions keep their values."""
    condition_indices = sorted([*edit.changed_conditions, *edit.preserved_conditions])
    row_targets = {index: edit.target_conditions[:, index] for index in condition_indices}
    return Request(edit.schema, len(edit), seed, row_targets=row_targets, edit=edit)


def is_edit_feasible(edit: Edit, training_conditions: Array) -> Array:
    """Return whether each window of `edit` has supported, consistent target conditions, shape (windows,).

    `training_conditions`, shape (training windows, conditions), determines what is supported.
    """
    masks = [is_infeasible for is_infeasible, _ in _list_infeasibilities(edit, training_conditions)]
    return np.asarray(~np.any(masks, axis=0))


def replace_originals(edit: Edit, values: Array, start: Array) -> Edit:
    """Return `edit` applied to other windows: `values`, shape (windows, steps, channels), from `start`."""
    return replace(edit, original_values=values, start=start, source_indices=np.arange(len(values)))


def format_original_label(edit: Edit, index: int) -> str:
    """Return `format_window_label` for the original window at `index` in `edit`."""
    return format_window_label(
        edit.schema, edit.original_conditions[index], int(edit.start[index]), int(edit.source_indices[index])
    )


def format_window_label(schema: Schema, conditions: Array, start: int, source_index: int) -> str:
    """Return a label that identifies a real window to users, such as "Dongsi, 2015-07-12 00:00:00".

    Args:
        schema: The source's schema.
        conditions: The window's conditions, shape (conditions,), which include its entity.
        start: The window's start time or first step.
        source_index: The window's index in its source. Shown where entities are identifiers without times.
    """
    entity_levels = [
        str(schema.get_levels(index)[int(conditions[index])]) for index in schema.entity_conditions
    ]
    if schema.clock.is_temporal:
        position = str(pd.Timestamp(int(schema.clock.to_wall_time(np.array(start)))))
    elif schema.identifiers:
        position = f"window {source_index}"
    else:
        position = schema.clock.format_time(start)
    return ", ".join([*entity_levels, position])


def _resolve_set_values(resolver: ConditionResolver, spec: EditSpec) -> dict[int, float]:
    """Return the encoded values under `edit.set` by condition index."""
    set_values = {}
    for name, value in spec.set.items():
        condition_index = resolver.get_condition_index(name, "edit.set")
        (encoded_value,) = resolver.encode_values(condition_index, [value], f"edit.set.{name}")
        set_values[condition_index] = float(encoded_value)
    return set_values


def _resolve_shifts(resolver: ConditionResolver, spec: EditSpec) -> dict[int, float]:
    """Return the amounts under `edit.shift` by condition index."""
    shifts = {}
    for name, amount in spec.shift.items():
        condition_index = resolver.get_condition_index(name, "edit.shift")
        kind = resolver.schema.conditions[condition_index].kind
        field = f"edit.shift.{name}"
        if kind == "category":
            raise resolver.scenario.make_error(field, "a category has no order to shift along; use 'set'")
        if kind == "ordinal" and amount % 1:
            raise resolver.scenario.make_error(field, "an ordinal shifts by a whole number of levels")
        shifts[condition_index] = amount
    return shifts


def _select_originals(resolver: ConditionResolver, spec: EditSpec, edit: Edit) -> Edit:
    """Return `edit` for the windows that match `from` and `dates` and do not have the targets already."""
    scenario = resolver.scenario
    if isinstance(spec.origin, dict):
        constraints = resolver.resolve_constraints(spec.origin, "edit.from")
        edit = edit[satisfies_constraints(edit.schema, constraints, edit.original_conditions)]
    if spec.dates:
        if not edit.schema.clock.has_dates:
            problem = "the source has no dates; select windows by their conditions under 'from'"
            raise scenario.make_error("edit.dates", problem)
        wall_times = edit.schema.clock.to_wall_time(edit.start)
        day_ordinals = wall_times // NANOSECONDS_PER_DAY + date(1970, 1, 1).toordinal()
        first_day = spec.dates.min.toordinal()
        last_day = spec.dates.max.toordinal()
        edit = edit[(day_ordinals >= first_day) & (day_ordinals <= last_day)]
    if not len(edit):
        raise scenario.make_error("edit.from", "no complete window matches; widen 'from' or 'dates'")
    edit = edit[edit.is_changed]
    if not len(edit):
        problem = "the selected windows have these conditions already; ask for a change"
        raise scenario.make_error("edit", problem)
    return edit


def _check_feasible(resolver: ConditionResolver, edit: Edit) -> None:
    """Raise an InputError that names the first infeasible window of `edit`, if there is one."""
    for is_infeasible, problem in _list_infeasibilities(edit, resolver.training_conditions):
        if is_infeasible.any():
            example = format_original_label(edit, int(is_infeasible.argmax()))
            subject = f"{is_infeasible.sum():,} of the {len(edit):,} selected windows, such as {example},"
            raise resolver.scenario.make_error("edit", f"{subject} would have {problem}")


def _list_infeasibilities(edit: Edit, training_conditions: Array) -> list[tuple[Array, str]]:
    """Return, for each requirement on an edit, a mask of the windows that violate it and a description."""
    schema = edit.schema
    infeasibilities = [
        _find_unsupported_targets(edit, training_conditions, condition_index)
        for condition_index in range(len(schema.conditions))
    ]
    targets = edit.target_conditions
    for pair in iter_ordered_pairs(schema, [*edit.changed_conditions, *edit.preserved_conditions]):
        lesser = schema.conditions[pair.lesser].name
        greater = schema.conditions[pair.greater].name
        is_out_of_order = targets[:, pair.lesser] > targets[:, pair.greater] + FLOAT_TOLERANCE
        problem = f"{lesser} above {greater}, which is impossible{pair.reason}; narrow 'from', or change both"
        infeasibilities.append((is_out_of_order, problem))
    return infeasibilities


def _find_unsupported_targets(
    edit: Edit, training_conditions: Array, condition_index: int
) -> tuple[Array, str]:
    """Return a mask of the windows whose value of one condition is unsupported, and a description."""
    condition = edit.schema.conditions[condition_index]
    targets = edit.target_conditions[:, condition_index]
    if condition.kind == "category":
        training_levels = training_conditions[:, condition_index]
        originals = edit.original_conditions[:, condition_index]
        is_unseen = ~np.isin(targets, training_levels) | ~np.isin(originals, training_levels)
        return is_unseen, f"a {condition.name} that no training window has; leave them out"
    levels = edit.schema.get_levels(condition_index)
    if levels:
        low = 0.0
        high = len(levels) - 1.0
        supported_range = "the levels of its order"
    else:
        low, high = get_supported_range(edit.schema, training_conditions, condition_index)
        supported_range = f"the supported range of {low:.4g} to {high:.4g}"
    is_outside = (targets < low - FLOAT_TOLERANCE) | (targets > high + FLOAT_TOLERANCE)
    return is_outside, f"{condition.name} outside {supported_range}; narrow 'from'"
