"""Building a source's clock: its time range, and the weekly calendar that its rows follow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.contracts.calendars import parse_calendar_entry
from tailsmith.ingest.rows import SortedRows
from tailsmith.windows.calendars import FIRST_MONDAY, NANOSECONDS_PER_WEEK, Calendar
from tailsmith.windows.clock import NANOSECONDS_PER_DAY, Clock

# Shorter closures, such as a nightly calibration, are gaps: filling them keeps windows aligned to the day.
_MIN_CLOSED_FRACTION = 0.1
# A calendar differs from random gaps in that a typical open step has rows in most periods (weeks or days).
_MIN_PERIOD_COUNT = 3
_MIN_OPEN_FRACTION = 0.7


class ClockTicks(NamedTuple):
    """A clock, and each row's tick on it. Tick `i` is at the clock time `origin + i * clock.step`."""

    clock: Clock
    origin: int
    ticks: Array  # shape (rows,)


def build_clock(
    rows: SortedRows, step: int, dtype_name: str, origin: int, ticks: Array, *, infer_calendar: bool
) -> ClockTicks:
    """Return the clock of `rows`, with ticks that skip the steps outside its calendar.

    Args:
        rows: The rows that are used. The clock also covers the source's other rows.
        step: The interval between two ticks.
        dtype_name: The unit of the published times, or their numeric type.
        origin: The time of tick 0.
        ticks: Each row's tick, shape (rows,).
        infer_calendar: Whether steps without rows suggest a calendar, if the contract has none.
    """
    timeline = rows.scan.timeline
    contract = rows.scan.contract
    first = int(rows.instants.min())
    last_seen = int(rows.instants.max())
    last = timeline.find_last_time(first, last_seen)
    unit = timeline.unit_nanoseconds
    if timeline.kind == "elapsed":  # like step numbers, it is anchored to its lowest value
        first_tick = int(ticks.min())
        origin += first_tick * step
        ticks = ticks - first_tick
        if unit and ("int" not in dtype_name or step % unit or origin % unit):
            dtype_name = "double"

    calendar = None
    if contract.calendar or (contract.calendar is None and infer_calendar):
        calendar = _resolve_calendar(contract, timeline.has_dates, step, origin, ticks)
    if calendar:
        ticks = calendar.to_ticks(origin + ticks * step)
        step = calendar.step
        origin = calendar.origin
        is_last_seen = last == last_seen
        first = origin + int(ticks.min()) * step
        last_seen = origin + int(ticks.max()) * step
        last = last_seen if is_last_seen else max(last_seen, int(calendar.to_clock_time(np.array(last))))

    clock = Clock(
        column=contract.time_column,
        kind=timeline.kind,
        dtype=dtype_name,
        zone=timeline.zone,
        step=step,
        first=first,
        last=last,
        last_seen=last_seen if last > last_seen else None,
        unit_nanoseconds=unit,
        calendar=calendar,
    )
    return ClockTicks(clock, origin, ticks)


def _resolve_calendar(
    contract: Contract, has_dates: bool, step: int, origin: int, ticks: Array
) -> Calendar | None:
    """Return the calendar of `contract`, or else that of `ticks`. None means that every step is open."""
    if not has_dates or step % 10**9 or step > NANOSECONDS_PER_DAY or NANOSECONDS_PER_WEEK % step:
        if contract.calendar:
            problem = "it needs dates, and a frequency from 1s to 1d that divides a week; remove it"
            raise contract.make_error("calendar", problem)
        return None
    tick_offset, phase = divmod(origin - FIRST_MONDAY, step)
    monday_ticks = ticks + tick_offset if tick_offset else ticks
    steps_per_week = NANOSECONDS_PER_WEEK // step
    if contract.calendar:
        is_open = _build_open_mask(contract.calendar, phase + np.arange(steps_per_week) * step)
        closed_ticks = ticks[~is_open[monday_ticks % steps_per_week]]
        if len(closed_ticks):
            example = f"{pd.Timestamp(origin + int(closed_ticks[0]) * step):%a %Y-%m-%d %H:%M}"
            problem = (
                f"{len(closed_ticks):,} rows lie outside the calendar, such as {example}; add their times"
            )
            raise contract.make_error("calendar", problem)
    else:
        is_open = _infer_open_mask(monday_ticks, steps_per_week)
        if is_open.all() and NANOSECONDS_PER_DAY % step == 0:  # a few days can still show working hours
            is_open = np.tile(_infer_open_mask(monday_ticks, NANOSECONDS_PER_DAY // step), 7)
    return None if is_open.all() else Calendar.from_mask(is_open, phase)


def _build_open_mask(entries: list[str], offsets: Array) -> Array:
    """Return whether the calendar `entries` contain each of the ascending `offsets` since Monday, in ns."""
    is_open = np.zeros(len(offsets), dtype=bool)
    for entry in entries:
        for start, end in np.searchsorted(offsets, np.array(parse_calendar_entry(entry)) * 10**9):
            is_open[start:end] = True
    return is_open


def _infer_open_mask(ticks: Array, period_length: int) -> Array:
    """Return which of the `period_length` steps of a period have `ticks`, or all if that is no calendar."""
    all_open = np.ones(period_length, dtype=bool)
    if np.ptp(ticks) < (_MIN_PERIOD_COUNT - 1) * period_length:
        return all_open
    for rows in (slice(_MIN_PERIOD_COUNT * period_length), slice(None)):  # the first rows mostly suffice
        is_open = np.bincount(ticks[rows] % period_length, minlength=period_length) > 0
        if is_open.mean() > 1 - _MIN_CLOSED_FRACTION:
            return all_open
    periods, phases = np.divmod(pd.unique(ticks), period_length)
    typical_count = np.median(np.bincount(phases, minlength=period_length)[is_open])
    period_count = min(len(pd.unique(periods)), np.ptp(ticks) / period_length)
    return is_open if typical_count >= max(_MIN_PERIOD_COUNT, _MIN_OPEN_FRACTION * period_count) else all_open
