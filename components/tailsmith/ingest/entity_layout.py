"""Telling separate runs, such as engines run to failure, from entities that share time, such as stations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.ingest.resample.grid import Grid

MIN_RUNS_FOR_SPLIT = 8  # with fewer, whole runs would be too few blocks for the gate
_MIN_CONCATENATED_ENTITIES = 20  # from this many, entities without dates are assumed to share no time
_MAX_CONCURRENT_RUNS = 1.5  # the mean number of dated entities at a time, up to which they are consecutive
_MAX_RUN_WINDOWS = 50  # in the median of a few undated runs; longer series keep their common anchor
_SHORT_ENTITY_WINDOWS = 2  # below this median length, each entity has its own anchor
# Entities are machine cycles if nine in ten are at most this many windows long. Their start is their phase.
_MAX_CYCLE_WINDOWS = 1.25
_CYCLE_QUANTILE = 0.9


@dataclass(frozen=True)
class EntityLayout:
    """How a source's entities relate to one another, which decides their windows and their split.

    Attributes:
        is_short: Whether most are shorter than two windows, and so not aligned to the clock.
        is_end_anchored: Whether they are runs, whose last window ends where they end.
        is_concatenated: Whether they share no time, and so follow one another on the axis of positions.
        is_split_by_entity: Whether whole entities are held out.
        is_consecutive: Whether they have dates and mostly follow one another, as the recordings of one
            machine do. Two that overlap may then have the same rows.
    """

    is_short: bool
    is_end_anchored: bool
    is_concatenated: bool
    is_split_by_entity: bool
    is_consecutive: bool

    @classmethod
    def from_grid(cls, grid: Grid, contract: Contract) -> Self:
        """Classify the entities of `grid` by their rows' time ranges, and by the `split` of `contract`."""
        first_ticks, end_ticks = _measure_row_ranges(grid)
        entity_count = len(first_ticks)
        window_counts = (end_ticks - first_ticks) / contract.window
        is_short = bool(np.median(window_counts) < _SHORT_ENTITY_WINDOWS)
        has_cycles = bool(np.quantile(window_counts, _CYCLE_QUANTILE) <= _MAX_CYCLE_WINDOWS)
        # Series that were exported together mostly end together.
        has_own_ends = bool(2 * np.unique(end_ticks, return_counts=True)[1].max() <= entity_count)
        is_undated = not grid.clock.is_temporal
        is_concatenated = is_undated and (is_short or entity_count >= _MIN_CONCATENATED_ENTITIES)
        is_consecutive = (
            not is_undated and _compute_concurrency(first_ticks, end_ticks) <= _MAX_CONCURRENT_RUNS
        )

        if is_undated:
            has_runs = has_own_ends and np.median(window_counts) < _MAX_RUN_WINDOWS
            has_runs = has_runs or entity_count >= _MIN_CONCATENATED_ENTITIES
        else:
            has_runs = is_consecutive and entity_count >= MIN_RUNS_FOR_SPLIT
        has_runs = has_runs or contract.derives_remaining_life
        has_runs = bool(has_runs or (contract.split == "entity" and has_own_ends)) and not has_cycles

        # A scenario may request any level of a declared condition, so each must be in the training set.
        is_declared = any(name in contract.category_columns for name in list_run_columns(grid, contract))
        is_inferred = has_runs and entity_count >= MIN_RUNS_FOR_SPLIT and not is_declared
        is_split_by_entity = contract.split == "entity" if contract.split else is_inferred
        is_concatenated = is_concatenated or is_split_by_entity
        return cls(is_short, has_runs, is_concatenated, is_split_by_entity, is_consecutive)


def list_run_columns(grid: Grid, contract: Contract) -> list[str]:
    """Return the entity columns of `contract` whose values mostly occur in only one entity of `grid`."""
    entity_count = len(np.unique(grid.index.segment_entity_ids))
    observed_levels = grid.rows.observed_levels
    return [name for name in contract.entity if 2 * len(set(observed_levels[name].levels)) > entity_count]


def _measure_row_ranges(grid: Grid) -> tuple[Array, Array]:
    """Return the tick of each entity's first row, and the tick after its last."""
    entity_ids = grid.rows.entity_ids
    last_rows = np.flatnonzero(np.r_[entity_ids[1:] != entity_ids[:-1], True])
    first_rows = np.r_[0, last_rows[:-1] + 1]
    index = grid.index
    return index.get_ticks(index.row_slots[first_rows]), index.get_ticks(index.row_slots[last_rows]) + 1


def _compute_concurrency(first_ticks: Array, end_ticks: Array) -> float:
    """Return the mean number of the ranges `first_ticks` to `end_ticks` at a tick that any of them covers."""
    order = np.argsort(first_ticks)
    covered_ends = np.maximum.accumulate(end_ticks[order])
    new_starts = np.maximum(first_ticks[order], np.r_[first_ticks.min(), covered_ends[:-1]])
    return float((end_ticks - first_ticks).sum() / (covered_ends - new_starts).sum())
