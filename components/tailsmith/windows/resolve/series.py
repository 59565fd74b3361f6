"""Resolves a scenario for continuous series: their length, their start, and each window's stage."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts.condition_specs import ConditionSpec
from tailsmith.contracts.scenario import MAX_WINDOWS, WHOLE_RUN
from tailsmith.windows.clock import Clock
from tailsmith.windows.request import Request, Stage
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.resolve.onset import align_onsets, resolve_onset_levels
from tailsmith.windows.resolve.ramps import RampResolver
from tailsmith.windows.resolve.series_start import MAX_STEP_NUMBER, resolve_series_start
from tailsmith.windows.resolve.steps import convert_to_steps
from tailsmith.windows.series import SeriesLayout
from tailsmith.windows.tables import build_time_column
from tailsmith.windows.windows import Windows

MAX_WINDOWS_PER_SERIES = 10_000
MAX_SERIES_VALUES = 50_000_000  # steps × channels
# Learning how a window continues the previous one needs this many pairs of consecutive training windows.
MIN_CONSECUTIVE_PAIRS = 30
_MAX_END_YEAR = "2250"  # nanosecond timestamps overflow int64 in 2262


class _ResolvedPath(NamedTuple):
    """A condition's path, with the entry that applies to each window."""

    entries: list[ConditionSpec | None]  # in time order; entry 0 is for before the first offset
    entry_indices: Array  # shape (starts × windows per series,)


def resolve_series(resolver: ConditionResolver, windows: Windows) -> Request:
    """Return the request for the series scenario in `resolver`, given the source's `windows`."""
    scenario = resolver.scenario
    schema = resolver.schema
    if scenario.length == WHOLE_RUN:
        ramps = RampResolver(resolver, windows, scenario.windows or 1)
        _check_series_count(resolver, ramps.series_count, ramps.count_windows_of_longest_run())
        layout, row_targets = ramps.resolve_runs()
        paths: dict[str, _ResolvedPath] = {}
    else:
        layout = resolve_series_start(resolver, windows, _resolve_length(resolver))
        ramps = RampResolver(resolver, windows, scenario.windows or len(layout.offsets))
        layout, paths = _resolve_fixed_length(resolver, layout, ramps.series_count)
        row_targets = ramps.resolve_row_targets(layout)
    _check_consecutive_pairs(resolver, windows, layout)

    stages, stage_indices = _resolve_stages(ramps.drop_ramp_specs(), layout, paths)
    request = Request(
        schema, ramps.series_count, scenario.seed, stages, stage_indices, row_targets, series=layout
    )
    constrained_entities = set(request.constrained_conditions) & set(schema.entity_conditions)
    if layout.history is not None and constrained_entities:
        name = schema.conditions[min(constrained_entities)].name
        raise scenario.make_error("when", f"continue_from already determines the {name}; remove it")
    return request


def _resolve_fixed_length(
    resolver: ConditionResolver, layout: SeriesLayout, series_count: int
) -> tuple[SeriesLayout, dict[str, _ResolvedPath]]:
    """Return the final `layout` of `series_count` series, and the paths of their conditions by name."""
    scenario = resolver.scenario
    _check_series_count(resolver, series_count, layout.windows_per_series)
    paths = {}
    if scenario.onset:
        layout, onset_steps = align_onsets(resolver, scenario.onset, layout, series_count)
        has_begun = (_compute_first_steps(layout) >= onset_steps[:, None]).ravel().astype(int)
        for name, levels in resolve_onset_levels(resolver, scenario.onset).items():
            paths[name] = _ResolvedPath(levels, has_begun)
    elif resolver.schema.ramp_conditions and layout.start is None:
        # The last window ends with the series, so that the series can end at a failure.
        layout = replace(layout, offsets=np.array([-layout.length % layout.window_length]))
    _check_has_complete_window(resolver, layout)
    _check_time_range(resolver, layout)
    layout = _add_clock_shifts(layout, resolver.schema.clock)
    return layout, paths | {name: _resolve_path(resolver, name, layout) for name in scenario.condition_paths}


def _check_series_count(resolver: ConditionResolver, series_count: int, windows_per_series: int) -> None:
    max_series_count = MAX_WINDOWS // windows_per_series
    if series_count > max_series_count:
        problem = f"ask for at most {max_series_count:,} series of this length"
        raise resolver.scenario.make_error("windows", problem)
    resolver.check_request_size(series_count * windows_per_series, "windows")


def _compute_first_steps(layout: SeriesLayout) -> Array:
    """Return the step of its series at which each window starts, shape (starts, windows per series)."""
    return np.asarray(np.arange(layout.windows_per_series) * layout.window_length - layout.offsets[:, None])


def _resolve_length(resolver: ConditionResolver) -> int:
    """Return the series length in steps. The default is one window for each entry of the longest path."""
    scenario = resolver.scenario
    window_length = resolver.schema.window_length
    if scenario.length:
        length = convert_to_steps(resolver, scenario.length, "length")
    else:
        paths = [spec.path for spec in scenario.condition_paths.values()]
        entry_counts = [len(path) for path in paths if isinstance(path, list)]
        if not entry_counts and (paths or scenario.continue_from or scenario.onset):
            raise scenario.make_error("length", "say how long the series are, such as 168 (steps) or 7d")
        length = max(entry_counts, default=1) * window_length

    channel_count = len(resolver.schema.channels)
    max_length = min(MAX_WINDOWS_PER_SERIES * window_length, MAX_SERIES_VALUES // channel_count)
    if not window_length <= length <= max_length:
        problem = f"it is {length:,} steps; give {window_length} (one window) to {max_length:,}"
        raise scenario.make_error("length", problem)
    return length


def _check_has_complete_window(resolver: ConditionResolver, layout: SeriesLayout) -> None:
    steps_to_first_boundary = -layout.offsets % layout.window_length
    min_length = int(steps_to_first_boundary.max()) + layout.window_length
    if layout.length < min_length:
        raise resolver.scenario.make_error(
            "length",
            "the series starts inside a window, and must contain a complete one; "
            f"give at least {min_length} steps",
        )


def _check_consecutive_pairs(resolver: ConditionResolver, windows: Windows, layout: SeriesLayout) -> None:
    """Reject a series that needs continuation if the source has too few examples to learn it from."""
    pair_count = int((windows.training.previous_indices >= 0).sum())
    needs_continuation = layout.windows_per_series > 1 or layout.history is not None
    if needs_continuation and pair_count < MIN_CONSECUTIVE_PAIRS:
        raise resolver.scenario.make_error(
            "length",
            f"only {pair_count} training windows directly follow another of their entity, and learning to "
            f"continue a series needs {MIN_CONSECUTIVE_PAIRS}; shorten the contract's 'window', "
            "or remove its 'stride'",
        )


def _check_time_range(resolver: ConditionResolver, layout: SeriesLayout) -> None:
    """Reject a series whose times would overflow the data type of the time column."""
    clock = resolver.schema.clock
    max_time = pd.Timestamp(_MAX_END_YEAR).value if clock.is_temporal else MAX_STEP_NUMBER
    if not clock.is_temporal and "int" in clock.dtype and layout.start is not None:
        max_time = clock.max_time
        series_starts = layout.start + layout.offsets * clock.step
        if series_starts.min() < np.iinfo(clock.dtype).min:
            problem = f"it is too early for the data type of {clock.column}; raise it"
            raise resolver.scenario.make_error("start", problem)
    latest_start = clock.last if layout.start is None else int(layout.start.max())
    if latest_start + layout.windows_per_series * layout.window_length * clock.step > max_time:
        problem = f"the series would end too late for the data type of {clock.column}; shorten it"
        raise resolver.scenario.make_error("length", problem)


def _add_clock_shifts(layout: SeriesLayout, clock: Clock) -> SeriesLayout:
    """Return `layout` with `clock_shifts` set if a series crosses a daylight saving transition.

    Published timestamps stay evenly spaced, so an hour of the generated windows is skipped or repeated to
    keep the daily cycle on local time.
    """
    if layout.start is None or not clock.zone or clock.follows_wall_clock:
        return layout
    series_starts = layout.start + layout.offsets * clock.step
    timestamps = pd.DatetimeIndex(build_time_column(series_starts, clock, layout.length).to_pandas())
    local_times = timestamps.tz_convert(clock.zone).tz_localize(None).as_unit("ns").asi8
    utc_times = timestamps.as_unit("ns").asi8
    utc_offsets = (local_times - utc_times).reshape(len(series_starts), -1)
    shifts = np.trunc((utc_offsets - utc_offsets[:, :1]) / clock.step).astype(int)
    if not shifts.any():
        return layout
    # A repeated hour cannot reach back before the series' first step.
    return replace(layout, clock_shifts=np.maximum(shifts, -np.arange(layout.length)))


def _resolve_stages(
    resolver: ConditionResolver, layout: SeriesLayout, paths: dict[str, _ResolvedPath]
) -> tuple[tuple[Stage, ...], Array]:
    """Return one stage for each distinct combination of entries of `paths`, and each window's stage index."""
    window_count = len(layout.offsets) * layout.windows_per_series
    # The constant first column gives one combination when there are no paths.
    columns = [np.zeros(window_count, int), *(path.entry_indices for path in paths.values())]
    combinations, stage_indices = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    stages = []
    for combination in combinations[:, 1:]:
        path_specs = {}
        for (name, path), entry_index in zip(paths.items(), combination, strict=True):
            entry = path.entries[entry_index]
            if entry is not None:
                path_specs[name] = entry
        stages.append(resolver.resolve_stage(path_specs))
    return tuple(stages), stage_indices


def _resolve_path(resolver: ConditionResolver, name: str, layout: SeriesLayout) -> _ResolvedPath:
    """Assign each window the entry of the path of the condition `name` that applies at its midpoint."""
    scenario = resolver.scenario
    path = scenario.condition_paths[name].path
    field = f"when.{name}.path"
    if resolver.get_condition_index(name, "when") in resolver.schema.entity_conditions:
        raise scenario.make_error(field, f"a series keeps its {name}; give one value or a list")
    if isinstance(path, list):
        entry_offsets = np.arange(len(path)) * layout.length / len(path)
        entries = path
    else:
        entry_offsets = np.array([convert_to_steps(resolver, offset, field) for offset in path])
        entries = list(path.values())
    time_order = np.argsort(entry_offsets, kind="stable")

    midpoints = (_compute_first_steps(layout) + layout.window_length / 2).clip(0, layout.length - 1)
    entry_indices = np.searchsorted(entry_offsets[time_order], midpoints, side="right")
    required_indices = np.arange(1, len(path) + 1)
    if not all(np.isin(required_indices, series_indices).all() for series_indices in entry_indices):
        raise scenario.make_error(
            field,
            f"conditions change once per window of {layout.window_length} steps, and some entry has no "
            f"window in the {layout.length:,} steps of the series; space the entries further apart, "
            "or raise 'length'",
        )
    return _ResolvedPath([None, *(entries[index] for index in time_order)], entry_indices.ravel())
