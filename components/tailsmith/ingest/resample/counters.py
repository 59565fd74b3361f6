"""Converting a counter's running totals to its increase in each step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.resample.counter_faults import find_counter_faults
from tailsmith.ingest.resample.interpolation import Fills, GapCounts, fill_forward
from tailsmith.ingest.resample.slots import SlotIndex
from tailsmith.ingest.runs import expand_runs, find_runs
from tailsmith.windows import Channel

_SIGNIFICANT_DIGITS = 13  # further digits of a difference of totals are floating-point error
# With a mean increase across a calendar's closures above this multiple of a step's, the meter runs in them.
_MAX_CLOSURE_RATIO = 2


@dataclass(frozen=True, eq=False)
class BridgedGaps:
    """The gaps of a counter across which its increase is known. Arrays have the shape (gaps,)."""

    last_slots: Array
    lengths: Array
    increases: Array

    @property
    def slots(self) -> Array:
        """The slots of all gaps, ascending."""
        gap_indices, offsets = expand_runs(self.lengths)
        return np.asarray((self.last_slots - self.lengths + 1)[gap_indices] + offsets)

    def distribute_increases(self, fills: Fills, channel: Channel) -> None:
        """Rescale the `fills` of `channel` in place, so that those of each gap add up to its increase.

        If they are all 0, they become equal parts.
        """
        gap_indices, offsets = expand_runs(self.lengths)
        fill_indices = np.searchsorted(fills.slots, self.slots)
        parts = fills.values[fill_indices]
        parts[np.bincount(gap_indices, parts)[gap_indices] == 0] = 1
        parts /= np.bincount(gap_indices, parts)[gap_indices]
        # The parts of each gap add up to 1. Quantizing their running sum keeps the gap's total.
        fractions = np.clip(np.cumsum(parts) - gap_indices, 0, 1)
        totals = channel.quantize(fractions * self.increases[gap_indices])
        increments = np.where(offsets == 0, totals, np.diff(totals, prepend=0))
        fills.values[fill_indices] = channel.quantize(increments)


@dataclass(frozen=True, eq=False)
class Counter:
    """The valid readings of a counter on the grid. Arrays have the shape (readings,)."""

    index: SlotIndex
    slots: Array
    increases: Array  # since the previous reading; NaN at an entity's first, a reset, a jump or a closure
    reset_count: int
    jump_count: int
    invalid_count: int  # readings removed as dropouts or as stale
    ambiguous_slots: Array  # the jumps that may be real consumption, shape (jumps,)

    @classmethod
    def from_totals(
        cls, totals: Array, index: SlotIndex, closed_step_counts: Array | None, *, keep_ambiguous: bool
    ) -> Self:
        """Find the valid readings of `totals`, shape (slots,), which has NaN in gaps.

        `closed_step_counts`, of the same shape, is the cumulative number of steps outside the calendar.
        `keep_ambiguous` is as for `find_counter_faults`.
        """
        slots = np.flatnonzero(~np.isnan(totals))
        entity_ids = index.get_entity_ids(slots)
        is_invalid, is_jump, is_ambiguous = find_counter_faults(
            totals[slots], index.get_ticks(slots), entity_ids, keep_ambiguous=keep_ambiguous
        )
        ambiguous_slots = slots[is_ambiguous]
        slots = slots[~is_invalid]
        readings = totals[slots]
        decimals = _SIGNIFICANT_DIGITS - int(np.log10(np.abs(readings).max(initial=0) + 1))
        increases = np.round(np.diff(readings, prepend=np.nan), decimals)
        increases[np.diff(entity_ids[~is_invalid], prepend=-1) != 0] = np.nan
        is_reset = increases < 0
        increases[is_reset | is_jump[~is_invalid]] = np.nan
        if closed_step_counts is not None:
            _discard_closure_increases(increases, np.diff(closed_step_counts[slots], prepend=0) != 0)
        return cls(
            index,
            slots,
            increases,
            int(is_reset.sum()),
            int(is_jump.sum()),
            int(is_invalid.sum()),
            ambiguous_slots,
        )

    def compute_increments(self) -> Array:
        """Return the increase in each slot that, like the slot before it, has a reading; elsewhere NaN."""
        increments = np.full(self.index.slot_count, np.nan)
        is_consecutive = np.diff(self.slots, prepend=-2) == 1
        increments[self.slots[is_consecutive]] = self.increases[is_consecutive]
        return increments

    def fill_increments(
        self, increments: Array, channel: Channel, max_gap: int
    ) -> tuple[Fills, GapCounts, BridgedGaps]:
        """Return the fills of the short gaps in `increments`, the result of `compute_increments`.

        The increments over a gap are equal parts of the increase across it, if that is known. A reset or a
        jump is a gap of one step. `max_gap` counts missing totals: n of those leave n + 1 increments
        unknown.
        """
        step_counts = np.diff(self.slots, prepend=self.slots[0])
        is_bridged = (step_counts > 1) & (step_counts <= max_gap + 1) & ~np.isnan(self.increases)
        bridged_gaps = BridgedGaps(
            self.slots[is_bridged], step_counts[is_bridged], self.increases[is_bridged]
        )
        bridged_fills = Fills(bridged_gaps.slots, np.ones(len(bridged_gaps.slots)))
        bridged_gaps.distribute_increases(bridged_fills, channel)
        filled = increments.copy()
        filled[bridged_fills.slots] = bridged_fills.values
        forward_fills, gap_counts = fill_forward(filled, self.index, max_gap)
        filled[forward_fills.slots] = forward_fills.values

        # The first reading of a series has no predecessor, and takes the increment of the second.
        run_starts, _ = find_runs(~np.isnan(filled))
        first_slots = np.intersect1d(run_starts - 1, self.slots[step_counts != 1], assume_unique=True)
        filled[first_slots] = filled[first_slots + 1]
        slots = np.flatnonzero(np.isnan(increments) & ~np.isnan(filled))
        gap_counts = GapCounts(
            gap_counts.short_gaps + int(is_bridged.sum()), len(slots), gap_counts.long_gaps
        )
        return Fills(slots, filled[slots]), gap_counts, bridged_gaps

    def describe(self, name: str) -> str:
        """Return the remark on how the counter in the column `name` was read."""
        counts = {"reset": self.reset_count, "jump": self.jump_count, "invalid reading": self.invalid_count}
        parts = [
            f"{count:,} {noun}{'' if count == 1 else 's'}"
            for noun, count in counts.items()
            if count or noun == "reset"
        ]
        return f"{name} was read as its increase in each step, with {', '.join(parts)}"


def _discard_closure_increases(increases: Array, spans_closure: Array) -> None:
    """Set `increases` to NaN where `spans_closure`, if they include consumption outside the calendar."""
    is_known = ~np.isnan(increases)
    closure_increases = increases[is_known & spans_closure]
    step_increases = increases[is_known & ~spans_closure]
    if not len(closure_increases) or not len(step_increases):
        return
    if closure_increases.mean() > _MAX_CLOSURE_RATIO * step_increases.mean():
        increases[spans_closure] = np.nan
