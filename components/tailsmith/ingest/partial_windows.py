"""Reading the partial windows and the gap patterns of a grid, from outside its held-out set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.resample.grid import Grid
from tailsmith.ingest.split import assign_blocks, purge_overlapping_windows
from tailsmith.ingest.windowing import WindowSelection, find_anchored_windows
from tailsmith.windows import Schema
from tailsmith.windows.gaps import GapPatterns, PartialWindows

# Partial windows are used if they are at least this fraction of the complete training windows. Fewer would
# not change a model measurably.
_MIN_PARTIAL_FRACTION = 0.05
_MAX_PATTERN_VALUES = 2_000_000  # patterns × steps × channels
_MIN_PATTERN_COUNT = 128  # takes precedence


@dataclass(frozen=True, eq=False)
class GapSelection:
    """The start slots, ascending, of the windows that are read for their gaps.

    They are anchored, on the training side of the split, and have every condition's column complete.

    Attributes:
        partial_slots: Of the partial windows.
        pattern_slots: Of the windows whose gaps are stored as patterns, complete ones included.
    """

    partial_slots: Array
    pattern_slots: Array

    @classmethod
    def from_grid(
        cls, grid: Grid, selection: WindowSelection, schema: Schema, is_held_out: Array, capacity: int
    ) -> Self:
        """Select from `grid`, whose complete windows are `selection`, at most `capacity` partial windows.

        `is_held_out` is the split of `selection`, and `schema` describes the channels.
        """
        store = grid.store
        has_conditions = grid.has_any_value.copy()
        # If every channel lacks the same slots, there is no need to read any.
        if (grid.has_all_values != grid.has_any_value).any():
            for index in {condition.channel for condition in schema.conditions}:
                has_conditions &= ~np.isnan(store.read_filled(schema.channels[index].name, "grid"))
        slots, positions = find_anchored_windows(grid, selection, has_conditions, schema.contract)
        slots = slots[_find_training_side(grid, selection, is_held_out, slots, positions, schema)]

        partial_slots = np.setdiff1d(slots, selection.start_slots, assume_unique=True)
        partial_slots = _take_evenly(partial_slots, capacity)
        is_usable = _find_usable_windows(grid.read_windows(partial_slots), schema)
        complete_count = np.count_nonzero(~is_held_out & ~selection.is_overlapping)
        is_usable &= is_usable.sum() >= _MIN_PARTIAL_FRACTION * complete_count
        pattern_count = max(_MAX_PATTERN_VALUES // schema.values_per_window, _MIN_PATTERN_COUNT)
        return cls(partial_slots[is_usable], _take_evenly(slots, pattern_count))

    def read_partial_windows(self, grid: Grid) -> PartialWindows | None:
        """Return the partial windows of `grid`, or None if there are none."""
        if not len(self.partial_slots):
            return None
        values = grid.read_windows(self.partial_slots)
        is_missing = np.isnan(values).any(axis=1, keepdims=True)
        return PartialWindows(np.where(is_missing, np.nan, values), grid.get_instants(self.partial_slots))

    def read_gap_patterns(self, grid: Grid, schema: Schema) -> GapPatterns | None:
        """Return the patterns of the optional channels of `schema` in `grid`, or None if none has a gap."""
        slots = self.pattern_slots
        step_slots = slots[:, None] + np.arange(schema.window_length)
        is_missing = np.empty((*step_slots.shape, len(schema.optional_channels)), dtype=bool)
        for column, index in enumerate(schema.optional_channels):
            name = schema.channels[index].name
            has_gaps = grid.value_counts[name] - grid.gap_counts[name].filled < grid.has_any_value.sum()
            is_missing[:, :, column] = has_gaps and np.isnan(
                grid.store.read_readings(name, "grid")[step_slots]
            )
        if not is_missing.any():
            return None
        entity_levels = np.empty((len(slots), len(schema.entity_conditions)))
        for column, channel in enumerate(map(schema.get_channel, schema.entity_conditions)):
            entity_levels[:, column] = grid.store.read_filled(channel.name, "grid")[slots]
        return GapPatterns(is_missing, entity_levels)


def _find_training_side(
    grid: Grid, selection: WindowSelection, is_held_out: Array, slots: Array, positions: Array, schema: Schema
) -> Array:
    """Return which windows, at `slots` and `positions`, are outside every held-out block or entity.

    `is_held_out` is the split of `selection`. A window that shares a step with a held-out one is inside.
    """
    window_length = schema.window_length
    is_added = np.arange(is_held_out.sum() + len(slots)) >= is_held_out.sum()
    all_slots = np.r_[selection.start_slots[is_held_out], slots]
    all_positions = np.r_[selection.positions[is_held_out], positions]
    if selection.layout.is_split_by_entity:
        units = grid.index.get_entity_ids(all_slots)
        if selection.layout.is_consecutive:
            all_positions = grid.index.get_ticks(all_slots)
    else:
        units = assign_blocks(all_positions, window_length)
    is_kept = ~is_added | ~np.isin(units, units[~is_added])
    return np.asarray(purge_overlapping_windows(all_positions, ~is_added, is_kept, window_length)[is_added])


def _find_usable_windows(values: Array, schema: Schema) -> Array:
    """Return which windows of `values` have a complete signal, and keep the constant channels of `schema`."""
    is_constant_channel = np.array([channel.steady for channel in schema.channels])
    is_changing = np.ptp(values[:, :, is_constant_channel], axis=1) > 0  # false for NaN
    is_complete_signal = np.isfinite(values[:, :, schema.signal_channels]).all(axis=1)
    return np.asarray(np.any(is_complete_signal, axis=1) & ~np.any(is_changing, axis=1))


def _take_evenly(slots: Array, max_count: int) -> Array:
    """Return at most `max_count` of `slots`, evenly spaced."""
    count = min(len(slots), max_count)
    return np.asarray(slots[np.arange(count) * len(slots) // max(count, 1)])
