"""Resolves where series start: at the scenario's `start`, after real data (`continue_from`), or anywhere."""

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.schema import Schema
from tailsmith.windows.series import SeriesLayout
from tailsmith.windows.tables import unwrap_circular_channels
from tailsmith.windows.windows import Windows

MAX_STEP_NUMBER = 2**62  # leaves headroom for arithmetic in int64
_START_YEARS = range(1700, 2200)  # inside the range of nanosecond timestamps


def resolve_series_start(resolver: ConditionResolver, windows: Windows, length: int) -> SeriesLayout:
    """Return the layout of series of `length` steps for the scenario in `resolver`.

    Generated windows keep the alignment of the source's `windows`, so a series may start inside a window.
    """
    scenario = resolver.scenario
    schema = resolver.schema
    if scenario.continue_from is not None:
        return _resolve_continuation(resolver, windows, length)
    if scenario.start is None:
        return SeriesLayout(length, schema.window_length, offsets=np.zeros(1, dtype=int))
    aligned_start = windows.start[~windows.is_overlapping][0]
    series_start = np.array([_parse_start_time(resolver, scenario.start)])
    series_start += (aligned_start - series_start) % schema.clock.step  # rounds up to the time grid
    offsets = _compute_window_offsets(schema, series_start, aligned_start)
    window_start = series_start - offsets * schema.clock.step
    return SeriesLayout(length, schema.window_length, offsets, window_start)


def _parse_start_time(resolver: ConditionResolver, start: int | str) -> int:
    """Return the scenario's `start` on the source's clock: nanoseconds of local time, or a step number."""
    scenario = resolver.scenario
    clock = resolver.schema.clock
    if clock.kind in ("time", "elapsed") or not clock.column:
        raise scenario.make_error("start", "the source has no dates; remove it")
    if not clock.is_temporal:
        if not isinstance(start, int) or abs(start) >= MAX_STEP_NUMBER:
            raise scenario.make_error("start", "give a step number")
        return start
    if isinstance(start, int):
        raise scenario.make_error("start", "give a time, such as 2030-07-01")
    timestamp = pd.Timestamp(start)
    if timestamp.tz:
        if not clock.zone:
            raise scenario.make_error("start", "the source's times have no zone; remove the UTC offset")
        timestamp = timestamp.tz_convert(clock.zone).tz_localize(None)
    if timestamp.year not in _START_YEARS:
        raise scenario.make_error("start", f"give a year from {_START_YEARS[0]} to {_START_YEARS[-1]}")
    return int(clock.from_wall_time(np.array(timestamp.value)))


def _compute_window_offsets(schema: Schema, times: Array, aligned_start: Array) -> Array:
    """Return the steps from the latest window boundary to each of `times`.

    `aligned_start` is the start time of any non-overlapping real window, which fixes the boundaries.
    """
    stride = min(schema.contract.stride or schema.window_length, schema.window_length)
    return np.asarray((times - aligned_start) // schema.clock.step % stride)


def _resolve_continuation(resolver: ConditionResolver, windows: Windows, length: int) -> SeriesLayout:
    """Return a layout with one start for each entity that `continue_from` selects."""
    scenario = resolver.scenario
    schema = resolver.schema
    if not windows.trailing_rows:
        problem = "the source's entities are too short or too many to be continued; use 'length' alone"
        raise scenario.make_error("continue_from", problem)
    trailing_values = windows.trailing_rows["values"]
    next_times = windows.trailing_rows["after"]
    entity_channels = [schema.conditions[index].channel for index in schema.entity_conditions]
    entity_levels = trailing_values[:, -1, entity_channels]

    offsets = []
    window_starts = []
    histories = []
    for entity_index in np.flatnonzero(_select_entities(resolver, entity_levels)):
        window_index = _find_last_window(windows, entity_levels[entity_index])
        if window_index is None:
            continue
        next_time = next_times[entity_index]
        offset = int(_compute_window_offsets(schema, next_time, windows.start[window_index]))
        last_reading = windows.values[window_index, -1]
        offsets.append(offset)
        window_starts.append(next_time - offset * schema.clock.step)
        histories.append(_build_history(schema, trailing_values[entity_index], last_reading, offset))
    if not offsets:
        raise scenario.make_error("continue_from", "no selected entity has a training window to continue")
    if scenario.windows and scenario.windows < len(offsets):
        problem = f"continue_from names {len(offsets)} entities; ask for at least as many series"
        raise scenario.make_error("windows", problem)
    return SeriesLayout(
        length, schema.window_length, np.array(offsets), np.array(window_starts), np.array(histories)
    )


def _find_last_window(windows: Windows, entity_levels: Array) -> int | None:
    """Return the index of an entity's last non-overlapping window, or None if it has no training window.

    For an entity with only overlapping windows, it is the first of those.
    """
    is_entity = (windows.conditions[:, windows.schema.entity_conditions] == entity_levels).all(axis=1)
    if not (is_entity & ~windows.held_out).any():
        return None
    aligned_indices = np.flatnonzero(is_entity & ~windows.is_overlapping)
    return int(aligned_indices[-1] if len(aligned_indices) else is_entity.argmax())


def _build_history(schema: Schema, trailing_values: Array, last_reading: Array, offset: int) -> Array:
    """Return one entity's item of `SeriesLayout.history`, shape (2 × steps, channels).

    Args:
        schema: The source's schema.
        trailing_values: The entity's last rows, shape (2 × steps, channels), with NaN in gaps.
        last_reading: The last step of its last complete window, shape (channels,). It replaces a channel
            that is missing from all of `trailing_values`.
        offset: How many of the last rows belong to the series' first window.
    """
    window_length = schema.window_length
    history = pd.DataFrame(trailing_values).ffill().bfill().to_numpy()
    history = np.where(np.isnan(history), last_reading, history)
    # Shift left so that a window boundary lies in the middle, and pad with the last row.
    shift = window_length - offset
    history = np.pad(history[shift:], ((0, shift), (0, 0)), "edge")
    two_windows = history.reshape(2, window_length, -1)
    return unwrap_circular_channels(two_windows, schema).reshape(history.shape)


def _select_entities(resolver: ConditionResolver, entity_levels: Array) -> Array:
    """Return a mask of the rows of `entity_levels`, (entities, entity columns), in `continue_from`."""
    is_selected = np.ones(len(entity_levels), dtype=bool)
    for condition_index, levels in _parse_continue_from(resolver).items():
        column = resolver.schema.entity_conditions.index(condition_index)
        level_indices = resolver.encode_values(condition_index, levels, "continue_from")
        is_selected &= np.isin(entity_levels[:, column], level_indices)
    return is_selected


def _parse_continue_from(resolver: ConditionResolver) -> dict[int, list[Level]]:
    """Return the levels that `continue_from` lists, by condition index. Empty means all entities."""
    schema = resolver.schema
    selection = resolver.scenario.continue_from
    index_by_name = {schema.conditions[index].name: index for index in schema.entity_conditions}
    if isinstance(selection, list):
        has_level_named_end = any("end" in schema.get_levels(index) for index in schema.entity_conditions)
        if len(selection) == 1 and (
            selection[0] is True or (selection[0] == "end" and not has_level_named_end)
        ):
            return {}
        if len(schema.entity_conditions) == 1:
            return {schema.entity_conditions[0]: selection}
    elif isinstance(selection, dict) and set(selection) <= set(index_by_name):
        return {index_by_name[name]: levels for name, levels in selection.items()}
    fix = "'end' for the end of the whole source"
    if index_by_name:
        example = ", ".join(f"{name}: ..." for name in index_by_name)
        fix = f"{{{example}}}, or {fix}"
    raise resolver.scenario.make_error("continue_from", f"write {fix}")
