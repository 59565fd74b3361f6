"""Resampling a source onto a regular time grid, one column at a time."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.contracts.violations import Violation
from tailsmith.errors import Setting
from tailsmith.ingest.batches import BatchReader
from tailsmith.ingest.path_columns import add_path_columns
from tailsmith.ingest.resample.aggregation import Aggregation, SlotAssignment
from tailsmith.ingest.resample.amounts import is_amount_per_interval, is_summed
from tailsmith.ingest.resample.change_log import ChangeLog, HeldReadings
from tailsmith.ingest.resample.channel_store import ChannelStore
from tailsmith.ingest.resample.counters import BridgedGaps, Counter
from tailsmith.ingest.resample.frequency import align_rows
from tailsmith.ingest.resample.interpolation import Fills, GapCounts, fill_forward, is_discrete
from tailsmith.ingest.resample.logging_intervals import LoggingPeriods
from tailsmith.ingest.resample.slots import SlotIndex
from tailsmith.ingest.rows import SortedRows
from tailsmith.ingest.scan import scan_source
from tailsmith.ingest.scan_results import make_tolerance_error, summarize_scan, validate_scan
from tailsmith.ingest.spill import SpillFile
from tailsmith.windows import Channel

_DEFAULT_MAX_GAP = 3  # steps, and at most a quarter of a window
_CHUNK_VALUES = 1 << 21  # bounds the memory of one chunk of windows, in all channels together
_AMOUNT_DECIMALS = 9  # further decimals of a rescaled amount are floating-point error


class Grid:
    """A source's columns with one value per slot of a `SlotIndex`. The columns are in the spill file.

    Attributes:
        statistics: The ingest statistics, which each step extends.
        channels: The columns added so far. Their short gaps are forward-filled until `simulate_fills` runs.
        store: Their readings and fills.
        gap_counts: The gaps of each channel.
        bridged_gaps: The known increases across the gaps of each counter.
        value_counts: For each channel, the slots that have a value after gap filling.
        has_all_values: Whether every channel has a value, shape (slots,).
        has_any_value: Whether any channel has a value, shape (slots,).
    """

    def __init__(self, rows: SortedRows, statistics: dict[str, Any]) -> None:
        contract = rows.scan.contract
        self.rows = rows
        self.statistics = statistics
        self._contract = contract
        self._spill = rows.scan.spill
        default_max_gap = min(_DEFAULT_MAX_GAP, contract.window // 4)
        self._max_gap = default_max_gap if contract.max_gap is None else contract.max_gap

        self._change_log = ChangeLog.from_rows(rows)
        alignment = align_rows(rows, contract, is_change_log=bool(self._change_log.columns))
        self.clock = alignment.clock
        max_hold = self._change_log.max_interval // self.clock.interval + 1
        self.index = SlotIndex.from_ticks(alignment.ticks, rows.entity_ids, self._max_gap, max_hold, contract)
        self._origin = alignment.origin
        self._phase = alignment.phase
        self._is_downsampled = alignment.is_downsampled
        statistics["rows_off_grid"] = alignment.off_grid_row_count
        statistics["max_gap"] = self._max_gap
        statistics["steps_without_a_row"] = self.index.empty_tick_count
        del alignment  # frees the ticks, 8 bytes per row, before the next allocations

        self._assignment_of_all_rows = SlotAssignment.from_slots(self.index.row_slots, rows.instants)
        if rows.scan.parameters:
            assignments = map(self._assign_slots, rows.scan.parameters)
            statistics["rows_merged"] = sum(assignment.merged_row_count for assignment in assignments)
        else:
            statistics["rows_merged"] = self._assignment_of_all_rows.merged_row_count

        self.channels: list[Channel] = []
        self.store = ChannelStore(self._spill)
        self.gap_counts: dict[str, GapCounts] = {}
        self.bridged_gaps: dict[str, BridgedGaps] = {}
        self.value_counts: dict[str, int] = {}
        self.has_all_values = np.ones(self.index.slot_count, dtype=bool)
        self.has_any_value = np.zeros(self.index.slot_count, dtype=bool)

    @classmethod
    def from_batches(
        cls, reader: BatchReader, contract: Contract, spill: SpillFile, data_label: str = "source"
    ) -> Self:
        """Scan, validate and sort a source, and return its grid, which has no channels yet.

        `reader`, `contract`, `spill` and `data_label` are as for `scan_source`.
        """
        if contract.path_columns:
            reader = add_path_columns(reader, contract.path_columns)
        scan = scan_source(reader, contract, spill, data_label)
        validate_scan(scan)
        statistics = summarize_scan(scan)
        rows = SortedRows.from_scan(scan)
        statistics["rows_with_stray_time"] = rows.time_outlier_count
        return cls(rows, statistics)

    def get_instants(self, slots: Array) -> Array:
        """Return the time of each of `slots`, in nanoseconds of local time or as a step number."""
        return np.asarray(self._origin + self.index.get_ticks(slots) * self.clock.step)

    def check_rules(self) -> None:
        """Record the violations of the contract's rules, or raise InputError if one exceeds the tolerance.

        Rules apply to the raw readings, so call this before channels are added and their gaps filled.
        """
        self.statistics["rules"] = []
        for rule in self._contract.parse_rules():
            columns = {name: self._read_column(name) for name in rule.columns}
            is_comparable = np.all([~np.isnan(column) for column in columns.values()], axis=0)
            row_count = int(np.count_nonzero(is_comparable & ~rule.is_satisfied(columns)))
            if not row_count:
                continue
            row_fraction = row_count / int(is_comparable.sum())
            violation = Violation("rules", None, f"break {rule.text!r}", row_count, row_fraction)
            if row_fraction > self._contract.tolerance:
                raise make_tolerance_error(violation, self._contract, "remove the rule")
            self.statistics["rules"].append(str(violation))

    def add_numeric_channel(self, name: str, build_channel: Callable[[Array], Channel]) -> None:
        """Resample the numeric column `name`, and fill its short gaps.

        `build_channel` receives the readings, or a counter's increments, with NaN for the missing ones.
        """
        if self.rows.scan.numeric_parsers[name].spec.counter:
            self._add_counter_channel(name, build_channel)
            return
        readings = self.rows.read_values(name)
        series = self._resample_mixed_amounts(name, readings)
        channel = build_channel(readings if series is None else series)
        if channel.copy_of:  # a copy takes the fills of its original
            fills = self.store.read_fills(channel.copy_of)
            original = self.store.read_readings(channel.copy_of, "grid")
            self._store_channel(channel, original, fills, self.gap_counts[channel.copy_of])
            return
        if series is None:
            aggregation = self._select_aggregation(channel)
            series = self._resample_column(name, readings, aggregation)
            if aggregation != "sum":
                self._hold_readings(channel, readings, series)
        self._store_channel(channel, series, *fill_forward(series, self.index, self._max_gap))

    def add_unfilled_channel(self, channel: Channel, series: Array) -> None:
        """Add `channel` with the values `series`, shape (slots,). Its gaps are NaN, and are never filled."""
        self._store_channel(channel, series, *fill_forward(series, self.index, max_gap=0))

    def add_category_channel(self, channel: Channel) -> None:
        """Resample the column of `channel` as indices into its levels, and fill its short gaps."""
        level_indices = self.rows.read_level_indices(channel.name, channel.levels or [])
        series = self._resample_column(channel.name, level_indices, "max")
        self._hold_readings(channel, level_indices, series)
        self._store_channel(channel, series, *fill_forward(series, self.index, self._max_gap))

    def iter_window_chunks(self, channel_index: int, start_slots: Array) -> Iterator[tuple[slice, Array]]:
        """Yield the windows of the channel `channel_index` that begin at the ascending `start_slots`.

        Each item is a slice of `start_slots` and its windows, shape (windows, steps).
        """
        chunk_size = _CHUNK_VALUES // len(self.channels)
        name = self.channels[channel_index].name
        return self.store.iter_window_chunks(name, start_slots, self._contract.window, chunk_size)

    def mark_windows(self, start_slots: Array) -> Array:
        """Return the mask, shape (slots,), of the windows that begin at the ascending `start_slots`."""
        end_slots = np.minimum(
            start_slots + self._contract.window, np.r_[start_slots[1:], self.index.slot_count]
        )
        edges = np.r_[0, np.column_stack([start_slots, end_slots]).ravel(), self.index.slot_count]
        return np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges))

    def read_windows(self, start_slots: Array) -> Array:
        """Return the windows that begin at the ascending `start_slots`, shape (windows, steps, channels)."""
        values = np.empty((len(start_slots), self._contract.window, len(self.channels)))
        # Writing all channels of one chunk together is several times faster than one channel at a time.
        for chunks in zip(
            *(self.iter_window_chunks(index, start_slots) for index in range(values.shape[2])), strict=True
        ):
            np.stack([windows for _, windows in chunks], axis=2, out=values[chunks[0][0]])
        for channel_index, channel in enumerate(self.channels):
            if channel.is_circular:
                values[..., channel_index] = channel.to_window_values(values[..., channel_index])
        return values

    def _assign_slots(self, name: str) -> SlotAssignment:
        """Return the slots of the rows that have readings of the column `name`."""
        rows = self.rows.select_rows(name)
        if isinstance(rows, slice):
            return self._assignment_of_all_rows
        return SlotAssignment.from_slots(self.index.row_slots[rows], self.rows.instants[rows])

    def _resample_column(self, name: str, readings: Array, aggregation: Aggregation) -> Array:
        """Return the `readings` of the column `name` by slot. The next call overwrites the result."""
        output = self._spill.get_buffer("grid", self.index.slot_count)
        return self._assign_slots(name).scatter_readings(readings, aggregation, output)

    def _read_column(self, name: str) -> Array:
        """Return the numeric column `name` by slot in a new array. It must not be a channel yet."""
        output = np.empty(self.index.slot_count)
        return self._assign_slots(name).scatter_readings(self.rows.read_values(name), "mean", output)

    def _select_aggregation(self, channel: Channel) -> Aggregation:
        """Return how the readings of `channel` within one step are combined."""
        if self._is_downsampled and is_summed(channel.name, self._contract):
            return "sum"
        if is_discrete(channel):
            return "max"  # the last level or state in their order, independent of the order of the rows
        return "circular_mean" if channel.is_circular else "mean"

    def _find_logging_periods(self, rows: Array | slice) -> LoggingPeriods:
        """Return the logging periods of the sorted `rows`. None spans two entities."""
        is_same_entity = np.diff(self.rows.entity_ids[rows]) == 0
        return LoggingPeriods.from_intervals(np.diff(self.rows.instants[rows]) * is_same_entity)

    @cached_property
    def _periods_of_all_rows(self) -> LoggingPeriods:
        return self._find_logging_periods(slice(None))

    def _resample_mixed_amounts(self, name: str, readings: Array) -> Array | None:
        """Return `readings` by slot as amounts per step, if they are amounts per interval and that varies."""
        rows = self.rows.select_rows(name)
        periods = self._periods_of_all_rows if isinstance(rows, slice) else self._find_logging_periods(rows)
        if not is_amount_per_interval(name, readings, self.rows.entity_ids[rows], periods, self._contract):
            return None
        self.statistics["remarks"].append(
            f"{name} was read as an amount, and scaled from its interval to the step"
        )
        amounts = periods.scale_to_step(readings, self.rows.entity_ids[rows], self.clock.interval)
        series = self._resample_column(name, amounts, "mean")
        return np.round(series, _AMOUNT_DECIMALS, out=series)

    def _hold_readings(self, channel: Channel, readings: Array, series: Array) -> None:
        """Extend the `readings` of `channel` in `series` to their next row, if they are written on change."""
        if channel.name not in self._change_log.columns:
            return
        rows = self.rows.select_rows(channel.name)
        instants = self.rows.instants[rows]
        is_held = np.diff(self.rows.entity_ids[rows], append=-1) == 0
        is_held[:-1] &= np.diff(instants) <= self._change_log.max_interval
        phases = (instants - self._phase) % self.clock.interval / self.clock.interval
        held = HeldReadings(readings, self.index.row_slots[rows], phases, is_held).drop_unchanged_cells()
        if channel.counter:
            held = held.release_counter_outages()
        elif not (is_discrete(channel) or channel.is_circular):
            slots, means = held.compute_time_weighted_means()
            series[slots] = channel.quantize(means)
        held.fill_idle_slots(series)
        if channel.name not in self._contract.entity:
            self.statistics["remarks"].append(
                f"{channel.name} is written on change, and was held between rows"
            )

    def _add_counter_channel(self, name: str, build_channel: Callable[[Array], Channel]) -> None:
        """Implement `add_numeric_channel` for a running total."""
        readings = self.rows.read_values(name)
        totals = self._resample_column(name, readings, "max")
        self._hold_readings(Channel(name=name, dtype="double", counter=True), readings, totals)
        jump_setting = self._contract.counter_jumps
        counter = Counter.from_totals(
            totals, self.index, self._count_closed_steps(), keep_ambiguous=jump_setting == "keep"
        )
        if len(counter.ambiguous_slots) and not jump_setting:
            time = self.clock.format_time(int(self.get_instants(counter.ambiguous_slots)[0]))
            problem = (
                f"{name} increases at {time} by over ten times any ordinary step, which may be a real "
                "extreme to keep, or a swapped meter to drop"
            )
            settings = [Setting("counter_jumps", "keep"), Setting("counter_jumps", "drop")]
            raise self._contract.make_error(self._contract.get_field_path(name), problem, settings)
        increments = counter.compute_increments()
        channel = build_channel(increments)
        self.statistics["remarks"].append(counter.describe(name))
        fills, gap_counts, self.bridged_gaps[name] = counter.fill_increments(
            increments, channel, self._max_gap
        )
        self._store_channel(channel, increments, fills, gap_counts)

    def _count_closed_steps(self) -> Array | None:
        """Return the steps outside the calendar from its origin to each slot, or None without a calendar."""
        calendar = self.clock.calendar
        if calendar is None:
            return None
        slots = np.arange(self.index.slot_count)
        wall_ticks = (calendar.to_wall_time(self.get_instants(slots)) - calendar.origin) // calendar.interval
        return np.asarray(wall_ticks - self.index.get_ticks(slots))

    def _store_channel(self, channel: Channel, series: Array, fills: Fills, gap_counts: GapCounts) -> None:
        """Store `series`, which has NaN in all gaps, and its `fills` as `channel`, and count them."""
        self.gap_counts[channel.name] = gap_counts
        if channel.name in self.statistics["columns"]:
            self.statistics["columns"][channel.name] |= asdict(gap_counts)

        has_value = ~np.isnan(series)
        has_value[fills.slots] = True
        self.has_all_values &= has_value
        self.has_any_value |= has_value
        self.value_counts[channel.name] = int(np.count_nonzero(has_value))
        self.store.write_channel(channel.name, series, fills)
        self.channels.append(channel)
