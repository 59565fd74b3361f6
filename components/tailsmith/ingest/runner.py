"""Running the steps of ingest in order."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.errors import InputError
from tailsmith.ingest.batches import BatchReader
from tailsmith.ingest.entity_split import split_entities
from tailsmith.ingest.partial_windows import GapSelection
from tailsmith.ingest.profiling.schema import add_profiled_channels
from tailsmith.ingest.ramps import apply_default_stride
from tailsmith.ingest.resample.gap_simulation import simulate_fills
from tailsmith.ingest.resample.grid import Grid
from tailsmith.ingest.source import Source, UnreadableFileError, find_source
from tailsmith.ingest.spill import open_spill_file
from tailsmith.ingest.split import assign_blocks, purge_overlapping_windows, split_windows
from tailsmith.ingest.subsample import compute_max_windows, compute_sample_weights
from tailsmith.ingest.summary.coverage import summarize_coverage
from tailsmith.ingest.windowing import (
    WindowSelection,
    find_trailing_windows,
    read_trailing_rows,
    select_windows,
)
from tailsmith.windows import Schema, Windows

# Increment it whenever the same source and contract would give different windows.
INGEST_VERSION = 9
MIN_WINDOWS = 30
MIN_BLOCKS = 8


class InsufficientDataError(InputError):
    """The source has too few complete windows. A shorter window might give enough."""


class _WindowSummaries(NamedTuple):
    """What the split needs to know about every window, before any is loaded into memory."""

    conditions: Array  # (windows, conditions)
    is_constant_channel: list[bool]  # whether each channel is constant within every anchored window
    is_usable: Array  # (windows,): false if a constant channel changes within the window


def ingest_source(contract: Contract, source: Source | None = None) -> Windows:
    """Return the real windows of `source` under `contract`. The default is the source that it names."""
    try:
        source = source or find_source(contract)
        return ingest_batches(source.create_batch_reader(contract.csv), contract)
    except UnreadableFileError as error:
        raise contract.make_error("source", error.problem) from None


def ingest_table(table: pa.Table, contract: Contract) -> Windows:
    """Return the real windows of the in-memory `table` under `contract`, whose `source` is ignored."""
    return ingest_batches(BatchReader.from_table(table), contract)


def ingest_batches(reader: BatchReader, contract: Contract, max_windows: int | None = None) -> Windows:
    """Return the real windows of the rows of `reader` under `contract`.

    More than `max_windows` windows are subsampled. The default limit depends on the size of a window.

    Raises:
        InsufficientDataError: There are fewer than `MIN_WINDOWS` windows, or fewer than `MIN_BLOCKS` blocks.
        InputError: The rows do not match the contract.
    """
    contract = apply_default_stride(contract)
    with open_spill_file() as spill:
        grid = Grid.from_batches(reader, contract, spill)
        grid.check_rules()
        schema = add_profiled_channels(grid, contract)
        selection = _select_enough_windows(grid, contract)
        grid.statistics["steps_in_no_window"] = selection.unused_step_count
        grid.statistics["series_without_a_window"] = selection.unused_entity_count
        if selection.layout.is_split_by_entity and contract.holdout:
            grid.statistics["remarks"].append(
                "Whole entities were held out; 'split: time' holds out time instead"
            )
        grid.statistics["coverage"] = summarize_coverage(grid, selection.entity_lengths)
        return _split_and_read_windows(grid, selection, schema, max_windows or compute_max_windows(schema))


def _select_enough_windows(grid: Grid, contract: Contract) -> WindowSelection:
    """Return at least `MIN_WINDOWS` windows in `MIN_BLOCKS` blocks, or raise InsufficientDataError.

    If the contract sets no stride, a short source falls back to a quarter of a window. Its windows then
    overlap within the training set and within the held-out set, but never across the two.
    """
    window_length = contract.window
    strides = [contract.stride] if contract.stride else [window_length, max(window_length // 4, 1)]
    for stride in strides:
        selection = select_windows(grid, contract, stride)
        anchored_positions = selection.positions[~selection.is_overlapping]
        window_count = len(anchored_positions)
        block_count = len(np.unique(assign_blocks(anchored_positions, window_length)))
        if window_count >= MIN_WINDOWS and block_count >= MIN_BLOCKS:
            return selection

    gap_details = ""
    if selection.incomplete_window_count:
        sparsest_column = min(grid.value_counts, key=grid.value_counts.__getitem__)
        gap_details = (
            f" ({selection.incomplete_window_count:,} more have gaps, and {sparsest_column} has the fewest "
            "readings)"
        )
    error = contract.make_error(
        "window",
        f"too little data: {window_count:,} complete windows of {window_length} steps in {block_count} "
        f"blocks of time{gap_details}, but at least {MIN_WINDOWS} windows in {MIN_BLOCKS} blocks are "
        "required; shorten 'window', check 'frequency', or add data",
    )
    raise InsufficientDataError(error.problem, error.field, error.document)


def _split_and_read_windows(
    grid: Grid, selection: WindowSelection, schema: Schema, max_windows: int
) -> Windows:
    """Split the windows of `selection`, subsample them to `max_windows`, and read them from `grid`."""
    summaries = _summarize_windows(grid, selection, schema)
    start_instants = grid.get_instants(selection.start_slots)
    schema = _finalize_schema(schema, summaries.is_constant_channel, int(start_instants.min()))
    entity_ids = grid.index.get_entity_ids(selection.start_slots)
    is_held_out, is_kept, blocks = _split_selection(selection, entity_ids, summaries.conditions, schema)
    if selection.layout.is_split_by_entity and selection.layout.is_consecutive:
        ticks = grid.index.get_ticks(selection.start_slots)
        is_kept = purge_overlapping_windows(ticks, is_held_out, is_kept, schema.window_length)
    is_kept &= summaries.is_usable
    weights = compute_sample_weights(
        entity_ids=entity_ids[is_kept],
        positions=selection.positions[is_kept],
        conditions=summaries.conditions[is_kept],
        is_overlapping=selection.is_overlapping[is_kept],
        schema=schema,
        max_windows=max_windows,
    )

    sampled = np.flatnonzero(is_kept)[weights > 0]
    trailing_slots = find_trailing_windows(grid, schema)
    capacity = max(max_windows - len(sampled), 0)
    gap_selection = GapSelection.from_grid(grid, selection, schema, is_held_out & is_kept, capacity)
    partial_slots = gap_selection.partial_slots
    used_slots = np.unique(np.concatenate([selection.start_slots[sampled], trailing_slots, partial_slots]))
    simulate_fills(
        grid,
        schema,
        is_used=grid.mark_windows(used_slots),
        is_held_out=grid.mark_windows(selection.start_slots[is_held_out & is_kept]),
    )

    weights = weights[weights > 0]
    positions = selection.positions[sampled]
    is_held_out = is_held_out[sampled]
    is_overlapping = selection.is_overlapping[sampled]
    grid.statistics["windows"] = {
        "training": int((~is_held_out & ~is_overlapping).sum()),
        "held_out": int(is_held_out.sum()),
        "overlapping_for_training": int(is_overlapping.sum()),
        "partial_for_training": len(partial_slots),
        "lost_to_gaps": selection.incomplete_window_count - len(partial_slots),
        "lost_between_sides": int((~is_kept & ~selection.is_overlapping).sum()),
        "left_out_of_sample": int(weights.sum() - len(weights)),
    }
    return Windows(
        schema=schema,
        values=grid.read_windows(selection.start_slots[sampled]),
        start=start_instants[sampled],
        position=positions,
        block=blocks[sampled],
        held_out=is_held_out,
        is_overlapping=is_overlapping & ~is_held_out,
        ingest_statistics=grid.statistics,
        weight=weights if weights.max() > 1 else None,
        trailing_rows=read_trailing_rows(grid, trailing_slots, schema),
        identifier_values={
            identifier.name: grid.rows.read_entity_values(identifier.name, entity_ids[sampled])
            for identifier in schema.identifiers
        },
        partial=gap_selection.read_partial_windows(grid),
        gap_patterns=gap_selection.read_gap_patterns(grid, schema),
    )


def _split_selection(
    selection: WindowSelection, entity_ids: Array, conditions: Array, schema: Schema
) -> tuple[Array, Array, Array]:
    """Return the masks `is_held_out` and `is_kept` and the blocks of `selection`, as its layout says."""
    positions = selection.positions
    layout = selection.layout
    if not layout.is_split_by_entity:
        masks = split_windows(
            positions, conditions, selection.is_overlapping, schema, is_concatenated=layout.is_concatenated
        )
        return *masks, assign_blocks(positions, schema.window_length)
    split = split_entities(entity_ids, positions, conditions, selection.is_overlapping, schema)
    if schema.contract.holdout and not split.is_held_out.any():
        problem = (
            "no entity can be held out, because there is only one or each has a level of its own; use 'time'"
        )
        raise schema.contract.make_error("split", problem)
    return split


def _summarize_windows(grid: Grid, selection: WindowSelection, schema: Schema) -> _WindowSummaries:
    """Compute the conditions of every window and find the constant channels, in one pass per channel.

    A setting that changes only between anchored windows is constant. Overlapping windows that span such a
    change would contradict that, so they are unusable.
    """
    window_count = len(selection.start_slots)
    conditions = np.empty((window_count, len(schema.conditions)))
    is_constant_channel = []
    is_usable = np.ones(window_count, dtype=bool)
    for channel_index in range(len(schema.channels)):
        condition_indices = [
            index for index, condition in enumerate(schema.conditions) if condition.channel == channel_index
        ]
        is_constant = True
        is_constant_window = np.ones(window_count, dtype=bool)
        for chunk, windows in grid.iter_window_chunks(channel_index, selection.start_slots):
            for condition_index in condition_indices:
                conditions[chunk, condition_index] = schema.compute_condition(condition_index, windows)
            if is_constant:
                is_constant_window[chunk] = (windows == windows[:, :1]).all(axis=1)
                is_constant = bool((is_constant_window[chunk] | selection.is_overlapping[chunk]).all())
            if not is_constant and not condition_indices:
                break
        is_constant_channel.append(is_constant)
        if is_constant:
            is_usable &= is_constant_window
    return _WindowSummaries(conditions, is_constant_channel, is_usable)


def _finalize_schema(schema: Schema, is_constant_channel: list[bool], first_window_start: int) -> Schema:
    """Return `schema` with its constant channels marked, and its clock starting at the first window."""
    channels = [
        channel.model_copy(update={"steady": is_constant})
        for channel, is_constant in zip(schema.channels, is_constant_channel, strict=True)
    ]
    # Otherwise a logger that restarts in 1970 would make a month of data appear to span decades of seasons.
    clock = schema.clock.model_copy(update={"first": first_window_start})
    return schema.model_copy(update={"channels": channels, "clock": clock})
