"""Reading the series that an edit names in `from` as windows with a source's schema."""

import logging
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.ingest.columns.categorical import find_level_indices
from tailsmith.ingest.resample.gap_simulation import simulate_fills
from tailsmith.ingest.resample.grid import Grid
from tailsmith.ingest.source import Source, create_table_reader
from tailsmith.ingest.spill import open_spill_file
from tailsmith.ingest.windowing import select_windows
from tailsmith.names import format_suggestion
from tailsmith.windows import Channel, Schema, Windows
from tailsmith.windows.clock import NANOSECONDS_PER_DAY


class _SeriesWindows(NamedTuple):
    values: Array  # (windows, steps, channels)
    start_instants: Array
    unused_step_count: int  # steps that have a value but are in no window


def read_edit_series(data: str | pa.Table, source_windows: Windows) -> tuple[Array, Array]:
    """Resample a user's series as the source was resampled, and return its complete windows.

    The contract's `where`, `train_until` and `quality_flags` do not apply.

    Args:
        data: The location of Parquet or CSV files, or a table.
        source_windows: The ingested source, whose schema and window start time the series must match.

    Returns:
        The values, shape (windows, steps, channels), and each window's first instant, shape (windows,).

    Raises:
        InputError: The series does not match. The error has no `document`, because the contract is not at
            fault. Its `field` is the contract key that the series violates, if there is one.
    """
    try:
        values, start_instants, unused_step_count = _resample_series(data, source_windows.schema)
    except InputError as error:
        raise InputError(error.problem, error.field) from None
    _check_start_time_of_day(start_instants, source_windows)
    if unused_step_count:
        label = data if isinstance(data, str) else "edit.from"
        _warn_once(
            f"{label}: {unused_step_count:,} or more of its steps lie in no complete window, "
            "and are not edited"
        )
    return values, start_instants


def _resample_series(data: str | pa.Table, schema: Schema) -> _SeriesWindows:
    """Return the anchored windows of `data`, with the channels of `schema`."""
    contract = schema.contract.model_copy(
        update={
            "where": [],
            "train_until": None,
            "quality_flags": None,
            "timezone": schema.clock.zone,
            "calendar": schema.clock.describe_calendar(),
        }
    )
    if isinstance(data, str):
        reader = Source.from_contract(contract, data).create_batch_reader(contract.csv)
        data_label = "file"
    else:
        reader = create_table_reader(data)
        data_label = "table"
    with open_spill_file() as spill:
        grid = Grid.from_batches(reader, contract, spill, data_label)
        if grid.clock.step != schema.clock.step or grid.clock.is_temporal != schema.clock.is_temporal:
            raise InputError(
                "its readings are not spaced as the source's are; resample it, or set 'frequency'"
            )
        grid.check_rules()
        for channel in schema.channels:
            _add_source_channel(grid, channel)
        selection = select_windows(grid, contract, contract.stride or contract.window)
        start_slots = selection.start_slots[~selection.is_overlapping]
        if not len(start_slots):
            raise InputError(
                f"it has no complete window of {contract.window} steps; add rows or fill its gaps"
            )
        simulate_fills(
            grid,
            schema,
            is_used=grid.mark_windows(start_slots),
            is_held_out=np.zeros(grid.index.slot_count, dtype=bool),
        )
        return _SeriesWindows(
            grid.read_windows(start_slots), grid.get_instants(start_slots), selection.unused_step_count
        )


def _add_source_channel(grid: Grid, channel: Channel) -> None:
    """Add a column to `grid` as the source's `channel`, or raise InputError if it has an unknown level."""
    if channel.slope is not None:
        raise InputError(
            f"{channel.name} is derived or linear, so only the source's own windows can be edited"
        )
    if channel.levels is None:
        grid.add_numeric_channel(channel.name, lambda _readings: channel)
        return
    observed_levels = grid.rows.observed_levels[channel.name].levels
    level_indices = find_level_indices(observed_levels, channel.levels)
    if -1 in level_indices:
        unknown_level = observed_levels[level_indices.index(-1)]
        suggestion = format_suggestion(unknown_level, channel.levels)
        raise InputError(f"the source has no {channel.name} {unknown_level!r}; {suggestion}")
    grid.add_category_channel(channel)


def _check_start_time_of_day(start_instants: Array, source_windows: Windows) -> None:
    """Raise InputError if the source's windows all start at one time of day, and these do not."""
    source_starts = source_windows.start[~source_windows.is_overlapping]
    source_times_of_day = np.unique(source_starts % NANOSECONDS_PER_DAY)
    if not source_windows.schema.clock.is_temporal or len(source_times_of_day) != 1:
        return
    if (start_instants % NANOSECONDS_PER_DAY != source_times_of_day).any():
        expected_time = f"{pd.Timestamp(int(source_times_of_day[0])):%H:%M}"
        raise InputError(
            f"the source's windows start at {expected_time}, but these do not; start each series at that time"
        )


@cache
def _warn_once(message: str) -> None:
    """Log `message` once per process, although several steps of a run may read the same series."""
    logging.getLogger(__name__).warning(message)
