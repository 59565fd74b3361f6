"""Finding the short gaps in one column of the grid, and giving them their initial fills."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.resample.slots import SlotIndex
from tailsmith.ingest.runs import expand_runs, find_runs
from tailsmith.windows import Channel


@dataclass
class GapCounts:
    """The gaps of one column. The field names are stored in the ingest statistics."""

    short_gaps: int
    filled: int  # steps
    long_gaps: int


class Fills(NamedTuple):
    """The values that stand in for the missing readings of a column. Arrays have the shape (fills,)."""

    slots: Array  # ascending
    values: Array


def is_discrete(channel: Channel) -> bool:
    """Return whether `channel` holds levels or integer state codes, which must not be averaged.

    Halfway between the states 1 and 3, a machine is not in state 2.
    """
    has_integer_states = bool(channel.states and not any(state % 1 for state in channel.states))
    return channel.levels is not None or has_integer_states


def fill_forward(series: Array, index: SlotIndex, max_gap: int) -> tuple[Fills, GapCounts]:
    """Return the preceding reading for each slot in a run of at most `max_gap` NaN in `series`.

    `series` has the shape (slots,). A run must lie between two readings of one entity of `index`.
    """
    starts, ends = find_runs(np.isnan(series))
    is_interior = (starts > 0) & (ends < len(series))
    is_interior &= index.get_entity_ids(starts - 1) == index.get_entity_ids(ends)
    is_short = is_interior & (ends - starts <= max_gap)
    starts = starts[is_short]
    gap_indices, offsets = expand_runs(ends[is_short] - starts)
    fills = Fills(starts[gap_indices] + offsets, series[starts - 1][gap_indices])
    return fills, GapCounts(len(starts), len(offsets), long_gaps=int(is_interior.sum()) - len(starts))
