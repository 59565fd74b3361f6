"""Inferring the regular time grid that a source's rows follow: its step and its origin."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.durations import NANOSECONDS_PER_UNIT, format_duration_ns, parse_frequency_ns
from tailsmith.ingest.clock import build_clock
from tailsmith.ingest.resample.logging_intervals import LoggingPeriods
from tailsmith.ingest.rows import SortedRows
from tailsmith.ingest.subsample import sample_for_statistics
from tailsmith.ingest.timestamps import NANOSECONDS_PER_ARROW_UNIT
from tailsmith.windows.clock import NANOSECONDS_PER_DAY, Clock

_FIRST_MONDAY = 4 * NANOSECONDS_PER_DAY  # after the epoch; as the origin, it starts weekly windows on Mondays
_SHORTEST_MONTH = 28 * NANOSECONDS_PER_DAY
_MAX_STEP = 2**60  # leaves room for sums of steps in int64
_MAX_DUPLICATE_FRACTION = 0.3  # of rows that repeat a time; more suggests an incomplete `entity`
_DOWNSAMPLING_INTERVAL_RATIO = 0.75  # below this median interval per step, a step spans several readings
_MAJORITY_FRACTION = 0.5  # of equal intervals or phases, from which their mode is trusted
_MAX_JITTER = 0.5  # relative distance from the median, within which an interval counts as typical
_MIN_TYPICAL_FRACTION = 0.7  # of intervals that must be typical for jittered readings to count as regular
_MAX_STEP_ERROR = 0.02  # relative difference between the mean interval and a standard step
_IRREGULAR_STEP_QUANTILE = 0.8  # a step that most intervals fit in leaves few steps empty
_SHORT_INTERVAL_QUANTILE = 0.1  # the interval that a configured frequency is compared with
_MIN_RESULTANT_LENGTH = 0.5  # below it, phases are spread around the step and their mean is meaningless

# The intervals that loggers are set to, in nanoseconds, ascending.
_STANDARD_STEPS = np.array(
    [
        count * NANOSECONDS_PER_UNIT[unit]
        for unit, counts in {
            "us": (1, 2, 5, 10, 20, 50, 100, 200, 250, 500),
            "ms": (1, 2, 4, 5, 10, 20, 25, 40, 50, 100, 200, 250, 500),
            "s": (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30),
            "min": (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30),
            "h": (1, 2, 3, 4, 6, 8, 12),
            "d": (1, 2, 7, 14),
        }.items()
        for count in counts
    ]
)


@dataclass(frozen=True, eq=False)
class TimeAlignment:
    """The rows' positions on a regular grid, whose tick `i` is at `origin + i * clock.step`."""

    clock: Clock
    origin: int
    phase: int  # the remainder of a tick's real time, divided by `clock.interval`
    ticks: Array  # shape (rows,)
    is_downsampled: bool  # whether a step spans several readings
    off_grid_row_count: int  # rows whose time is not exactly on a tick


class StepEstimate(NamedTuple):
    """A step for a set of intervals, and whether the intervals clearly follow it."""

    step: int
    is_regular: bool


def align_rows(rows: SortedRows, contract: Contract, *, is_change_log: bool) -> TimeAlignment:
    """Assign each of `rows` to a tick, at the `frequency` of `contract` or else at an inferred one.

    If `is_change_log`, values last from their row to the next, so any frequency suits them.
    """
    timeline = rows.scan.timeline
    is_temporal = timeline.kind != "step"
    intervals = _sample_intervals(rows, contract)
    if contract.frequency:
        step = _parse_configured_step(is_temporal, contract)
        if not is_change_log:
            _check_step_is_not_finer(step, intervals, is_temporal, contract)
    else:
        step = _infer_step(intervals, is_temporal, contract)
    is_downsampled = is_change_log or bool(np.median(intervals) < _DOWNSAMPLING_INTERVAL_RATIO * step)

    if not is_temporal:
        origin = int(rows.instants.min())
    elif is_downsampled:
        origin = _FIRST_MONDAY
    else:
        origin = _FIRST_MONDAY + _estimate_phase(sample_for_statistics(rows.instants), step)
    dtype_name = timeline.dtype_name
    if dtype_name == "ns" and step % 1000 == 0:  # Spark cannot read nanoseconds
        dtype_name = "us"
        origin = origin // 1000 * 1000
    if is_temporal and dtype_name in ("s", "ms"):
        unit = NANOSECONDS_PER_ARROW_UNIT[dtype_name]
        if step % unit or origin % unit:  # the source's unit cannot represent the ticks
            dtype_name = "us"

    ticks = rows.instants - origin
    # numpy vectorizes the division by a scalar, but not the remainder.
    off_grid_row_count = int(np.count_nonzero(ticks // step * step != ticks))
    # When downsampling, a reading belongs to the step that contains it; otherwise, to the nearest tick.
    if not is_downsampled:
        ticks += _compute_rounding_offsets(rows, intervals, step)
    ticks //= step
    clock, clock_origin, ticks = build_clock(
        rows, step, dtype_name, origin, ticks, infer_calendar=not is_change_log
    )
    return TimeAlignment(clock, clock_origin, origin % step, ticks, is_downsampled, off_grid_row_count)


def estimate_step(intervals: Array, is_temporal: bool) -> StepEstimate:
    """Return the step that best fits the positive `intervals` between consecutive rows.

    The intervals and the step are nanoseconds if `is_temporal`, and step numbers otherwise. They are in row
    order. If the logging interval changes, the time spent at each one decides, and not its number of rows.
    """
    periods = LoggingPeriods.from_intervals(intervals)
    if periods.is_mixed and len(dominant_indices := periods.find_dominant_intervals()):
        intervals = intervals[dominant_indices]
    mode, mode_fraction = _find_mode(intervals)
    has_majority = mode_fraction >= _MAJORITY_FRACTION
    median = np.quantile(intervals, 0.5, method="lower")
    typical_intervals = intervals[np.abs(intervals / median - 1) < _MAX_JITTER]
    # The mean is unaffected by jitter, and by a clock that drifts and is reset.
    mean = typical_intervals.mean()
    if not is_temporal:
        return StepEstimate(mode, True) if has_majority else StepEstimate(round(mean), False)

    nearest_standard = int(_STANDARD_STEPS[np.abs(np.log(_STANDARD_STEPS / mean)).argmin()])
    if has_majority and (mode in _STANDARD_STEPS or abs(mean - mode) <= abs(mean - nearest_standard)):
        return StepEstimate(mode, True)
    is_mostly_typical = len(typical_intervals) >= _MIN_TYPICAL_FRACTION * len(intervals)
    if is_mostly_typical and abs(mean / nearest_standard - 1) < _MAX_STEP_ERROR:
        return StepEstimate(nearest_standard, True)
    if has_majority:
        return StepEstimate(mode, True)
    index = np.searchsorted(_STANDARD_STEPS, np.quantile(intervals, _IRREGULAR_STEP_QUANTILE))
    return StepEstimate(int(_STANDARD_STEPS[min(index, len(_STANDARD_STEPS) - 1)]), False)


def _compute_rounding_offsets(rows: SortedRows, intervals: Array, step: int) -> Array | int:
    """Return the time by which each of `rows` may precede its tick: half of the row's logging interval.

    Rows that are a `step` apart go to the nearest tick, and those of a finer period to the step that contains
    them. `intervals` is the result of `_sample_intervals`.
    """
    finest_interval = int(LoggingPeriods.from_intervals(intervals).intervals.min(initial=step))
    if finest_interval >= _DOWNSAMPLING_INTERVAL_RATIO * step:
        return finest_interval // 2
    offsets = np.full(len(rows.instants), step // 2)
    for group in [rows.select_rows(name) for name in rows.scan.parameters] or [slice(None)]:
        distances = np.diff(rows.instants[group])
        distances[(np.diff(rows.entity_ids[group]) != 0) | (distances == 0)] = step
        nearest_distances = np.minimum(np.r_[step, distances], np.r_[distances, step])
        offsets[group] = np.clip(nearest_distances, finest_interval, step) // 2
    return offsets


def _sample_intervals(rows: SortedRows, contract: Contract) -> Array:
    """Return a sample of the positive intervals between consecutive rows of one entity and parameter."""
    row_groups = [rows.select_rows(name) for name in rows.scan.parameters] or [slice(None)]
    intervals = np.concatenate(
        [np.diff(rows.instants[group])[np.diff(rows.entity_ids[group]) == 0] for group in row_groups]
    )
    row_count = len(rows.instants)
    duplicate_count = int((intervals == 0).sum())
    if duplicate_count > _MAX_DUPLICATE_FRACTION * row_count:
        raise contract.make_error(
            "entity",
            f"{duplicate_count:,} of {row_count:,} rows have the same time as another row; name the columns "
            "that identify each series, or set 'long' if each parameter has its own rows, or remove the "
            "duplicates",
        )
    if not intervals.any():
        problem = "too little data: no series has two different times; check 'time' and 'entity'"
        raise contract.make_error("entity", problem)
    return sample_for_statistics(intervals[intervals > 0] if duplicate_count else intervals)


def _infer_step(intervals: Array, is_temporal: bool, contract: Contract) -> int:
    """Return the step of `intervals`, or raise InputError if they are irregular or calendar months."""
    if is_temporal:
        mode, _ = _find_mode(intervals)
        if mode >= _SHORTEST_MONTH and (intervals % mode).any():
            problem = "months and years have no fixed length; number them in an integer column"
            raise contract.make_error("time", problem)
    step, is_regular = estimate_step(intervals, is_temporal)
    if not is_regular:
        example = format_duration_ns(step) if is_temporal else step
        problem = f"the readings are too irregular to infer it; set it, such as 'frequency: {example}'"
        raise contract.make_error("frequency", problem)
    return step


def _parse_configured_step(is_temporal: bool, contract: Contract) -> int:
    """Return the contract's `frequency`, or raise InputError if it is invalid."""
    frequency = str(contract.frequency)
    step = 0
    if is_temporal:
        with suppress(ValueError):
            step = parse_frequency_ns(frequency)
    elif frequency.isdecimal():
        step = int(frequency[:20])  # 20 digits already exceed `_MAX_STEP`
    if not 0 < step < _MAX_STEP:
        expected = "a duration such as 1h, 15min or 30s" if is_temporal else "an integer number of steps"
        raise contract.make_error("frequency", f"{frequency!r} must be {expected}")
    return step


def _check_step_is_not_finer(step: int, intervals: Array, is_temporal: bool, contract: Contract) -> None:
    """Raise InputError if the `step` that `contract` sets is too fine for the `intervals` between rows."""
    frequency = str(contract.frequency)
    short_interval = int(np.quantile(intervals, _SHORT_INTERVAL_QUANTILE))
    if short_interval >= 2 * step:
        spacing = format_duration_ns(short_interval) if is_temporal else short_interval
        problem = f"{frequency!r} is finer than the readings, which are {spacing} apart; increase or omit it"
        raise contract.make_error("frequency", problem)


def _estimate_phase(instants: Array, step: int) -> int:
    """Return the offset of the readings within a `step`, such as 30 minutes for readings at half past.

    It is the most frequent offset if that has a majority, and else the circular mean, rounded to a quarter
    of the step. All values are nanoseconds.
    """
    phases = (instants - _FIRST_MONDAY) % step
    mode, mode_fraction = _find_mode(phases)
    if mode_fraction >= _MAJORITY_FRACTION:
        return mode
    resultant = np.exp(2j * np.pi * phases / step).mean()
    if abs(resultant) <= _MIN_RESULTANT_LENGTH:
        return 0
    quarter_count = round(np.angle(resultant) / (np.pi / 2))
    return int(step * quarter_count // 4 % step)


def _find_mode(values: Array) -> tuple[int, float]:
    """Return the smallest of the most frequent `values`, and its relative frequency."""
    counts = pd.Series(values).value_counts()
    max_count = counts.iloc[0]
    return int(counts.index[counts == max_count].min()), float(max_count / len(values))
