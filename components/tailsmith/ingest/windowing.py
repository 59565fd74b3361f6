"""Selecting the windows of a grid, and each entity's trailing rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.ingest.entity_layout import EntityLayout
from tailsmith.ingest.resample.grid import Grid
from tailsmith.ingest.runs import expand_runs, find_runs
from tailsmith.ingest.subsample import MAX_STORED_VALUES
from tailsmith.windows import Schema

_MAX_WINDOW_COUNT = 20_000_000
_MAX_TOTAL_STEPS = 2_000_000_000  # summed over all windows
# With fewer anchored windows than the minimum, overlapping ones are added to reach about the target.
_MIN_ANCHORED_WITHOUT_OVERLAP = 500
_TARGET_COUNT_WITH_OVERLAP = 2000


@dataclass(frozen=True, eq=False)
class WindowSelection:
    """The complete windows of a grid, in slot order. Per-window arrays have the shape (windows,).

    Anchored windows start at a multiple of the stride. Overlapping windows start in between, and are used
    only for training.
    """

    layout: EntityLayout
    stride: int
    anchor_ticks: Array  # a tick at which an anchored window could start, shape (entities,)
    position_offsets: Array  # a window's position minus its first tick, shape (entities,)
    start_slots: Array
    positions: Array  # the first step, on a time axis shared by all entities; 0 for the earliest anchored one
    is_overlapping: Array
    incomplete_window_count: int  # anchored windows lost to long gaps
    entity_lengths: Array  # in steps, shape (entities,)
    unused_step_count: int  # steps that have a value but are in no anchored window
    unused_entity_count: int  # entities without an anchored window


class _CompleteRuns(NamedTuple):
    """The runs of slots in which every required channel has a value."""

    start_slots: Array
    end_slots: Array  # exclusive
    start_phases: Array  # the steps from the anchor of the windows to the run's start


def select_windows(grid: Grid, contract: Contract, stride: int) -> WindowSelection:
    """Return the complete windows of `grid` that start every `stride` steps.

    If there are few, and `contract` sets no stride, overlapping windows are added.
    """
    window_length = contract.window
    index = grid.index
    first_ticks, entity_lengths = _measure_entities(grid)
    layout = EntityLayout.from_grid(grid, contract)
    run_starts, run_ends = find_runs(grid.has_all_values)
    if layout.is_end_anchored:
        # The steps that fill no window are then a run's first, and never those before its failure.
        end_ticks = first_ticks + entity_lengths
        last_runs = np.diff(index.get_entity_ids(run_starts), append=-1) != 0
        last_slots = run_ends[last_runs] - 1
        end_ticks[index.get_entity_ids(last_slots)] = index.get_ticks(last_slots) + 1
        anchor_ticks = first_ticks + (end_ticks - first_ticks - window_length) % stride
    else:
        anchor_ticks = first_ticks if layout.is_short else np.zeros_like(first_ticks)  # 0: the clock's origin
    runs = _build_runs(grid, run_starts, run_ends, anchor_ticks)

    start_slots, phases = _find_window_starts(runs, stride, contract)
    anchored_count = len(start_slots)
    if contract.stride is None and 0 < anchored_count < _MIN_ANCHORED_WITHOUT_OVERLAP:
        overlap_stride = max(1, stride * anchored_count // _TARGET_COUNT_WITH_OVERLAP)
        start_slots, phases = _find_window_starts(runs, int(np.gcd(stride, overlap_stride)), contract)
        is_selected = phases % stride % overlap_stride == 0  # restarts at each anchored window
        start_slots = start_slots[is_selected]
        phases = phases[is_selected]
    is_overlapping = phases % stride != 0

    position_offsets = np.zeros_like(first_ticks)
    if layout.is_concatenated:
        entity_starts = _concatenate_entities(entity_lengths, window_length, stride, layout)
        origin_ticks = anchor_ticks if layout.is_end_anchored else first_ticks
        position_offsets = entity_starts - origin_ticks
    positions = _compute_positions(grid, start_slots, position_offsets)
    first_position = positions[~is_overlapping].min() if anchored_count else 0

    possible_count = _count_possible_windows(
        first_ticks - anchor_ticks, entity_lengths, window_length, stride
    )
    anchored_slots = start_slots[~is_overlapping]
    covered_step_count = np.minimum(np.diff(anchored_slots, append=index.slot_count), window_length).sum()
    used_entity_count = len(np.unique(index.get_entity_ids(anchored_slots)))
    return WindowSelection(
        layout=layout,
        stride=stride,
        anchor_ticks=anchor_ticks,
        position_offsets=position_offsets - first_position,
        start_slots=start_slots,
        positions=positions - first_position,
        is_overlapping=is_overlapping,
        incomplete_window_count=possible_count - anchored_count,
        entity_lengths=entity_lengths,
        unused_step_count=int(grid.has_any_value.sum() - covered_step_count),
        unused_entity_count=len(entity_lengths) - used_entity_count,
    )


def find_anchored_windows(
    grid: Grid, selection: WindowSelection, has_values: Array, contract: Contract
) -> tuple[Array, Array]:
    """Return the start slots and positions of the windows within the mask `has_values` of slots of `grid`.

    They have the length that `contract` sets, and the anchors and stride of `selection`.
    """
    runs = _build_runs(grid, *find_runs(has_values), selection.anchor_ticks)
    start_slots, _ = _find_window_starts(runs, selection.stride, contract)
    return start_slots, _compute_positions(grid, start_slots, selection.position_offsets)


def find_trailing_windows(grid: Grid, schema: Schema) -> Array:
    """Return the start slots of two adjacent windows that end at each entity's last reading in `grid`.

    There are none if `schema` has identifiers, because those entities do not recur, or if they would exceed
    `MAX_STORED_VALUES`.
    """
    row_count = 2 * schema.window_length
    _, run_ends = find_runs(grid.has_any_value)
    last_slots = run_ends - 1
    is_last_of_entity = np.diff(grid.index.get_entity_ids(last_slots), append=-1) != 0
    last_slots = last_slots[is_last_of_entity]
    has_enough_slots = np.diff(last_slots, prepend=-1) >= row_count
    last_slots = last_slots[has_enough_slots]
    if schema.identifiers or 2 * len(last_slots) * schema.values_per_window > MAX_STORED_VALUES:
        last_slots = last_slots[:0]
    return np.asarray(last_slots[:, None] + 1 - [row_count, schema.window_length]).ravel()


def read_trailing_rows(grid: Grid, start_slots: Array, schema: Schema) -> dict[str, Array]:
    """Return the rows at the `start_slots` from `find_trailing_windows`, from which a series can continue.

    Returns:
        "values", shape (entities, 2 * steps, channels), with NaN in gaps, and "after", the instant that
        follows them. The result is empty if `start_slots` is.
    """
    if not len(start_slots):
        return {}
    index = grid.index
    row_count = 2 * schema.window_length
    last_slots = start_slots[::2] + row_count - 1
    steps_before_last = np.arange(row_count)[::-1]
    slots = last_slots[:, None] - steps_before_last
    values = grid.read_windows(start_slots).reshape(len(last_slots), row_count, -1)
    # The grid compresses long gaps, so the slots before one are older than their distance suggests.
    expected_ticks = index.get_ticks(last_slots)[:, None] - steps_before_last
    values[index.get_ticks(slots) != expected_ticks] = np.nan
    values[index.get_entity_ids(slots) != index.get_entity_ids(last_slots)[:, None]] = np.nan
    return {"values": values, "after": grid.get_instants(last_slots) + schema.clock.step}


def _build_runs(grid: Grid, start_slots: Array, end_slots: Array, anchor_ticks: Array) -> _CompleteRuns:
    """Return the runs from `start_slots` to `end_slots`, with phases from each entity's `anchor_ticks`."""
    return _CompleteRuns(start_slots, end_slots, _compute_positions(grid, start_slots, -anchor_ticks))


def _compute_positions(grid: Grid, slots: Array, entity_offsets: Array) -> Array:
    """Return the tick of each of `slots`, plus its entity's item of `entity_offsets`."""
    return np.asarray(grid.index.get_ticks(slots) + entity_offsets[grid.index.get_entity_ids(slots)])


def _find_window_starts(runs: _CompleteRuns, stride: int, contract: Contract) -> tuple[Array, Array]:
    """Return the start slot and the phase of each window in `runs` whose phase is a multiple of `stride`."""
    first_offsets = -runs.start_phases % stride
    spare_steps = runs.end_slots - runs.start_slots - contract.window - first_offsets
    window_counts = np.maximum(spare_steps // stride + 1, 0)
    max_window_count = min(_MAX_WINDOW_COUNT, _MAX_TOTAL_STEPS // contract.window)
    if window_counts.sum() > max_window_count:
        problem = (
            f"it gives {window_counts.sum():,} windows, and the limit is {max_window_count:,}; increase it"
        )
        raise contract.make_error("stride", problem)
    run_indices, offsets = expand_runs(window_counts)
    offsets *= stride
    offsets += first_offsets[run_indices]
    return runs.start_slots[run_indices] + offsets, runs.start_phases[run_indices] + offsets


def _measure_entities(grid: Grid) -> tuple[Array, Array]:
    """Return each entity's first tick with a value, and its length in steps up to its last such tick."""
    index = grid.index
    run_starts, run_ends = find_runs(grid.has_any_value)
    entity_ids = index.get_entity_ids(run_starts)
    is_first_run = np.diff(entity_ids, prepend=-1) != 0
    is_last_run = np.diff(entity_ids, append=-1) != 0
    entity_count = index.segment_entity_ids[-1] + 1
    first_ticks = np.zeros(entity_count, dtype=np.int64)
    last_ticks = np.zeros(entity_count, dtype=np.int64)
    first_ticks[entity_ids[is_first_run]] = index.get_ticks(run_starts[is_first_run])
    last_ticks[entity_ids[is_last_run]] = index.get_ticks(run_ends[is_last_run] - 1)
    return first_ticks, last_ticks - first_ticks + 1


def _concatenate_entities(
    entity_lengths: Array, window_length: int, stride: int, layout: EntityLayout
) -> Array:
    """Return the position at which each entity starts if they follow one another.

    Each takes a whole number of windows, at least one. Machine cycles adjoin, so that a fault which lasts for
    several is one event. Entities that are held out whole are over a `stride` apart, so no event spans two.
    """
    window_counts = -(-entity_lengths // window_length)
    has_cycles = layout.is_short and not layout.is_end_anchored
    if layout.is_split_by_entity and not has_cycles:
        window_counts += -(-stride // window_length)
    elif has_cycles and stride >= window_length:
        window_counts = entity_lengths // window_length
    allotted_steps = np.maximum(window_counts, 1) * window_length
    return np.asarray(np.cumsum(allotted_steps) - allotted_steps)


def _count_possible_windows(
    first_phases: Array, entity_lengths: Array, window_length: int, stride: int
) -> int:
    """Return the number of anchored windows that the entities would have without gaps."""
    first_multiples = -(-first_phases // stride)
    last_multiples = (first_phases + entity_lengths - window_length) // stride
    return int(np.maximum(last_multiples - first_multiples + 1, 0).sum())
