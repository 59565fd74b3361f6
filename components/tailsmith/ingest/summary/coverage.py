"""Measuring how much of its time range a source covers, and finding its longest gaps."""

from typing import Any

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.resample.grid import Grid
from tailsmith.ingest.runs import find_runs

_LISTED_GAP_COUNT = 5


def summarize_coverage(grid: Grid, entity_lengths: Array) -> dict[str, Any]:
    """Return the "coverage" entry of the ingest statistics, for `grid` with its short gaps filled.

    `entity_lengths` are the steps from each entity's first reading to its last. A gap is a run of steps in
    which any column lacks a value, because that makes a window incomplete.
    """
    index = grid.index
    clock = grid.clock
    run_starts, run_ends = find_runs(grid.has_all_values)
    slots_before_gap = run_ends[:-1] - 1
    slots_after_gap = run_starts[1:]
    is_within_entity = index.get_entity_ids(slots_before_gap) == index.get_entity_ids(slots_after_gap)
    slots_before_gap = slots_before_gap[is_within_entity]
    slots_after_gap = slots_after_gap[is_within_entity]

    gap_lengths = index.get_ticks(slots_after_gap) - index.get_ticks(slots_before_gap) - 1
    longest_gaps = np.argsort(-gap_lengths, kind="stable")[:_LISTED_GAP_COUNT]
    longest_gap_starts = grid.get_instants(slots_before_gap[longest_gaps]) + clock.step
    return {
        "first": clock.format_time(clock.first),
        "last": clock.format_time(clock.first + clock.visible_duration),
        "entities": len(entity_lengths),
        "shortest_entity": int(entity_lengths.min()),
        "longest_entity": int(entity_lengths.max()),
        "steps": int(entity_lengths.sum()),
        "complete_steps": int((run_ends - run_starts).sum()),
        "steps_with": grid.value_counts,
        "gaps": len(gap_lengths),
        "longest_gaps": [
            {"from": clock.format_time(int(start)), "steps": int(length)}
            for start, length in zip(longest_gap_starts, gap_lengths[longest_gaps], strict=True)
        ],
    }
