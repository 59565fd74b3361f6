"""Recognizing a log that has a row only when a value changes, and holding its values between rows.

In such a log, a long interval means that nothing happened. In any other it is an outage. The readings tell
the two apart: across an outage a value drifts, whereas here it has changed only by one ordinary step.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.rows import SortedRows
from tailsmith.ingest.runs import expand_runs
from tailsmith.ingest.subsample import sample_for_statistics

_LONG_INTERVAL_RATIO = 4  # to the median interval; a weekend in daily data stays below it
_MIN_LONG_INTERVALS = 10
_MIN_LONG_TIME_FRACTION = 0.05
_CHANGE_CLIP_QUANTILE = 0.95  # keeps resets and spikes out of the mean change
_MAX_CHANGE_RATIO = 1.5  # of the mean change across long intervals to that across the others
_MIN_DRIFT_RATIO = 3  # of the change that an outage would show to the ordinary one, to be evidence
_MIN_EXPECTED_REPEATS = 0.05  # the fraction of readings that polling would repeat, to be evidence
_MAX_REPEAT_RATIO = 0.1  # of the actual to the expected repeats
_MIN_REPEAT_FRACTION = 0.2  # of a column's readings, for it to be held on another column's evidence
_MAX_JITTER = 0.1  # relative distance from the median, within which an interval is regular
_MAX_REGULAR_FRACTION = 0.65  # with more regular intervals, long ones are pauses, such as a market's weekends
_MIN_RESTING_FRACTION = 0.9  # of the long intervals that start at one value, such as 0, to be evidence
# An interval is an outage after all if it is this many times the length that still recurs in the log, ...
_OUTAGE_INTERVAL_RATIO = 8
_RECURRING_INTERVAL_RANK = 5
# ... or if a counter has increased by this many times its high increase.
_OUTAGE_INCREASE_RATIO = 3
_HIGH_INCREASE_QUANTILE = 0.99
_MAX_UNAVAILABLE_FRACTION = 0.2  # with more missing readings, an empty cell means "unchanged"


class _Evidence(NamedTuple):
    """What one column says about whether its rows are written on change."""

    is_consistent: bool
    is_conclusive: bool


@dataclass(frozen=True)
class ChangeLog:
    """The columns of a source that keep their value until their next row."""

    columns: frozenset[str] = frozenset()
    max_interval: int = 0  # the longest interval that is held, in the unit of the rows' instants

    @classmethod
    def from_rows(cls, rows: SortedRows) -> Self:
        """Find the columns of `rows` that are written on change, unless the contract's `on_change` says."""
        scan = rows.scan
        on_change = scan.contract.on_change
        if on_change is False:
            return cls()
        names = [*scan.numeric_parsers, *scan.category_parsers]
        row_groups = [rows.select_rows(name) for name in scan.parameters] or [slice(None)]
        intervals = np.concatenate([_list_intervals(rows, group) for group in row_groups])
        if not len(intervals):
            return cls()
        if not on_change:
            if not _find_long_intervals(intervals).any():
                return cls()
            names = _select_columns(rows, names)
            if not names:
                return cls()
        recurring_interval = int(np.sort(intervals)[-_RECURRING_INTERVAL_RANK:][0])
        return cls(frozenset([*names, *scan.entity_parsers]), _OUTAGE_INTERVAL_RATIO * recurring_interval)


@dataclass(frozen=True, eq=False)
class HeldReadings:
    """One column of a change log. Arrays have the shape (rows,)."""

    readings: Array
    slots: Array
    phases: Array  # the fraction of its step that has passed at each row
    is_held: Array  # whether the reading lasts until the next row

    def drop_unchanged_cells(self) -> "HeldReadings":
        """Return the rows with a reading if empty cells are common, and otherwise all: they end a hold."""
        has_reading = ~np.isnan(self.readings)
        if 1 - has_reading.mean() <= _MAX_UNAVAILABLE_FRACTION:
            return self
        kept = np.flatnonzero(has_reading)
        is_held = np.logical_and.reduceat(self.is_held, kept)
        return HeldReadings(self.readings[kept], self.slots[kept], self.phases[kept], is_held)

    def release_counter_outages(self) -> "HeldReadings":
        """Return a copy that holds no total which is followed by a decrease or by too large an increase."""
        increases = np.diff(self.readings, append=np.nan)
        is_held = self.is_held & (increases >= 0)
        if is_held.any():
            high_increase = np.quantile(increases[is_held], _HIGH_INCREASE_QUANTILE)
            is_held &= increases <= _OUTAGE_INCREASE_RATIO * high_increase
        return HeldReadings(self.readings, self.slots, self.phases, is_held)

    def fill_idle_slots(self, series: Array) -> None:
        """Write each held reading to the slots of `series` that lie strictly between its row and the next."""
        idle_counts = np.maximum(np.diff(self.slots, append=0) - 1, 0) * self.is_held
        row_indices, offsets = expand_runs(idle_counts)
        series[self.slots[row_indices] + offsets + 1] = self.readings[row_indices]

    def compute_time_weighted_means(self) -> tuple[Array, Array]:
        """Return the slots that have a row, and the mean in each of the readings, weighted by duration."""
        is_first = np.diff(self.slots, prepend=-1) != 0
        first_rows = np.flatnonzero(is_first)
        end_phases = np.where(np.roll(is_first, -1), 1, np.roll(self.phases, -1))
        # Each row lasts until the next row or the end of its step. The reading before it fills the start.
        carried = np.roll(np.where(self.is_held, self.readings, np.nan), 1)
        values = np.array([self.readings, carried])
        durations = np.array([end_phases - self.phases, self.phases * is_first]) * ~np.isnan(values)
        integrals = np.add.reduceat((np.nan_to_num(values) * durations).sum(axis=0), first_rows)
        total_durations = np.add.reduceat(durations.sum(axis=0), first_rows)
        return self.slots[first_rows], integrals / np.where(total_durations > 0, total_durations, np.nan)


def _list_intervals(rows: SortedRows, selection: Array | slice) -> Array:
    """Return the positive intervals within an entity between the `rows` in `selection`."""
    intervals = np.diff(rows.instants[selection])
    return np.asarray(intervals[(np.diff(rows.entity_ids[selection]) == 0) & (intervals > 0)])


def _find_long_intervals(intervals: Array) -> Array:
    """Return the mask of the long `intervals`, or of none if they are too few to be a feature of the log."""
    is_long = intervals > _LONG_INTERVAL_RATIO * np.median(sample_for_statistics(intervals))
    long_intervals = intervals[is_long]
    is_frequent = len(long_intervals) >= _MIN_LONG_INTERVALS
    is_material = long_intervals.sum(dtype=float) >= _MIN_LONG_TIME_FRACTION * intervals.sum(dtype=float)
    return np.asarray(is_long & is_frequent & is_material)


def _select_columns(rows: SortedRows, names: list[str]) -> list[str]:
    """Return the columns among `names` that are written on change.

    Columns that share their rows also share the evidence, provided that most of them agree with it.
    """
    evidence = {name: _weigh_evidence(rows, name) for name in names}
    conclusive = [name for name in names if evidence[name].is_conclusive]
    consistent = [name for name in names if evidence[name].is_consistent]
    if rows.scan.parameters and conclusive:
        return conclusive + [name for name in consistent if name not in rows.scan.parameters]
    return consistent if conclusive and 2 * len(consistent) > len(names) else []


def _weigh_evidence(rows: SortedRows, name: str) -> _Evidence:
    """Compare the changes of the column `name` across its long intervals with those across the others."""
    selection = rows.select_rows(name)
    values = rows.read_values(name)
    is_category = name in rows.scan.category_parsers
    has_reading = values >= 0 if is_category else ~np.isnan(values)
    values = values[has_reading]
    entity_ids = rows.entity_ids[selection][has_reading]
    intervals = np.diff(rows.instants[selection][has_reading])
    is_pair = (np.diff(entity_ids) == 0) & (intervals > 0)
    intervals = intervals[is_pair]
    changes = (np.diff(values) != 0 if is_category else np.abs(np.diff(values)))[is_pair].astype(float)
    if not changes.any():
        return _Evidence(is_consistent=True, is_conclusive=False)
    is_long = _find_long_intervals(intervals)
    if not is_long.any():
        return _Evidence(is_consistent=False, is_conclusive=False)

    max_change = np.quantile(changes[~is_long], _CHANGE_CLIP_QUANTILE)
    ordinary_change = np.minimum(changes[~is_long], max_change).mean()
    # The clip leaves room for the ratios that are tested.
    max_change = 2 * _MIN_DRIFT_RATIO * max_change or np.inf
    long_change = np.minimum(changes[is_long], max_change).mean()
    if long_change > _MAX_CHANGE_RATIO * (ordinary_change or changes[~is_long].mean()):
        return _Evidence(is_consistent=False, is_conclusive=False)

    repeat_fraction = (changes == 0).mean()
    median_interval = np.median(intervals)
    has_drift = not is_category and np.median(changes) > 0
    if has_drift:
        # An outage would show the change over as many rows as fit into a long interval.
        lag = int(np.median(intervals[is_long]) / median_interval)
        drifts = np.abs(values[lag:] - values[:-lag])[entity_ids[lag:] == entity_ids[:-lag]]
        has_drift = len(drifts) > 0 and np.median(drifts) > _MIN_DRIFT_RATIO * ordinary_change
    if not is_category and rows.scan.numeric_parsers[name].spec.counter:
        is_conclusive = has_drift
    elif (np.abs(intervals / median_interval - 1) < _MAX_JITTER).mean() <= _MAX_REGULAR_FRACTION:
        is_conclusive = has_drift or _lacks_repeats(values, changes)
    else:
        resting_values = values[:-1][is_pair][is_long]
        is_resting = (resting_values == np.median(resting_values)).mean() >= _MIN_RESTING_FRACTION
        is_conclusive = is_resting and repeat_fraction < _MIN_EXPECTED_REPEATS
    return _Evidence(bool(is_conclusive or repeat_fraction >= _MIN_REPEAT_FRACTION), bool(is_conclusive))


def _lacks_repeats(values: Array, changes: Array) -> bool:
    """Return whether `changes` are 0 far less often than they would be if `values` were polled."""
    _, counts = np.unique(values, return_counts=True)
    chance_of_equal_values = ((counts / len(values)) ** 2).sum()
    # A polled value that often changes by its smallest step, up or down, stays the same about half as often.
    smallest_step_fraction = np.isclose(changes, changes[changes > 0].min()).mean()
    expected_fraction = max(chance_of_equal_values, smallest_step_fraction / 2)
    actual_fraction = (changes == 0).mean()
    return bool(expected_fraction >= max(_MIN_EXPECTED_REPEATS, actual_fraction / _MAX_REPEAT_RATIO))
