"""The grid's index: one axis of slots that holds every entity's ticks, with long gaps compressed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.ingest.scan import MAX_ROWS

# Sparse rows may expand to this many slots each, or to `_MIN_SLOT_LIMIT` in all if that is more.
_MAX_SLOTS_PER_ROW = 20
_MIN_SLOT_LIMIT = 10_000_000


@dataclass(frozen=True, eq=False)
class SlotIndex:
    """Maps between slots, which index the grid's columns, and ticks, which count steps of time.

    The entities are concatenated, with one slot per tick. A long gap, and the boundary between two entities,
    take only `max_gap + 1` empty slots, one more than can be filled. Interpolation therefore never crosses
    them, and an outlying date allocates no memory. Each one starts a new segment.
    """

    slot_count: int
    row_slots: Array  # the slot of each sorted row
    empty_tick_count: int  # ticks between two rows of an entity that have no row
    # The first slot, first tick and entity of each segment.
    segment_slots: Array
    segment_ticks: Array
    segment_entity_ids: Array

    @classmethod
    def from_ticks(
        cls, ticks: Array, entity_ids: Array, max_gap: int, max_hold: int, contract: Contract
    ) -> Self:
        """Assign slots to sorted rows.

        Args:
            ticks: Each row's tick.
            entity_ids: Each row's entity.
            max_gap: The longest gap that will be filled, in steps.
            max_hold: The most ticks from one row to the next over which a value will be held.
            contract: Named in the error for a grid that would be too large.
        """
        starts_segment = entity_ids[1:] != entity_ids[:-1]
        increments = np.diff(ticks)
        increments[starts_segment] = 1
        empty_tick_count = int(increments.sum() - np.count_nonzero(increments))
        max_increment = max_gap + 2  # leaves `max_gap + 1` empty slots
        starts_segment |= increments > max(max_increment, max_hold)
        increments[starts_segment] = max_increment

        slot_count = int(increments.sum()) + 1
        max_slot_count = min(max(_MAX_SLOTS_PER_ROW * len(increments), _MIN_SLOT_LIMIT), 2 * MAX_ROWS)
        if slot_count > max_slot_count:
            raise contract.make_error(
                "frequency",
                f"the rows would spread over {slot_count:,} steps, and the limit is {max_slot_count:,}; "
                "increase it, or decrease 'max_gap'",
            )
        row_slots = np.zeros(len(ticks), dtype=np.int32)
        row_slots[1:] = np.cumsum(increments, out=increments)
        first_rows = np.flatnonzero(np.r_[True, starts_segment])
        return cls(
            slot_count=slot_count,
            row_slots=row_slots,
            empty_tick_count=empty_tick_count,
            segment_slots=row_slots[first_rows],
            segment_ticks=ticks[first_rows],
            segment_entity_ids=entity_ids[first_rows],
        )

    def get_entity_ids(self, slots: Array) -> Array:
        """Return the entity of each of `slots`."""
        return np.asarray(self.segment_entity_ids[self._find_segments(slots)])

    def get_entity_bounds(self, slots: Array) -> tuple[Array, Array]:
        """Return the first slot of the entity of each of `slots`, and the first slot of the next entity."""
        is_first_segment = np.diff(self.segment_entity_ids, prepend=-1) != 0
        bounds = np.append(self.segment_slots[is_first_segment], self.slot_count)
        next_entities = np.searchsorted(bounds, slots, side="right")
        return bounds[next_entities - 1], bounds[next_entities]

    def get_ticks(self, slots: Array) -> Array:
        """Return the tick of each of `slots`."""
        segments = self._find_segments(slots)
        return np.asarray(self.segment_ticks[segments] + slots - self.segment_slots[segments])

    def _find_segments(self, slots: Array) -> Array:
        return np.asarray(np.searchsorted(self.segment_slots, slots, side="right") - 1)
