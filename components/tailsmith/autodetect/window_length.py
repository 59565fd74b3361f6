"""Selects the window length: lists natural lengths, and ingests with each until one gives enough windows."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.ingest.batches import BatchReader
from tailsmith.ingest.runner import MIN_WINDOWS, InsufficientDataError, ingest_batches
from tailsmith.windows import Windows
from tailsmith.windows.calendars import Calendar
from tailsmith.windows.clock import NANOSECONDS_PER_DAY

_NANOSECONDS_PER_MINUTE = 60 * 10**9
_NANOSECONDS_PER_MILLISECOND = 10**6
# Round window durations in nanoseconds, the longest first.
_WINDOW_DURATIONS = [
    *(NANOSECONDS_PER_DAY * days for days in (364, 182, 28, 14, 7, 1)),
    *(_NANOSECONDS_PER_MINUTE * minutes for minutes in (720, 360, 240, 120, 60, 30, 20, 10, 5, 2, 1)),
    *(_NANOSECONDS_PER_MILLISECOND * ms for ms in (30_000, 10_000, 5000, 2000, 1000, 500, 100, 50, 10)),
]
# The following lengths are in steps.
_DEFAULT_LENGTHS = (24, 12, 8, 4)  # Used when no round duration is a suitable multiple of the step.
_MIN_LENGTH = 4
_MAX_LENGTH = 96
_MAX_CYCLE_LENGTH = 512
_MIN_DAILY_LENGTH = 8  # A day with fewer steps has too little shape to be a window.


def list_window_lengths(step: int | None, entity_lengths: Array) -> list[int]:
    """Return candidate window lengths in steps, the preferred one first.

    Args:
        step: The duration of one step in nanoseconds, or None if steps have no duration.
        entity_lengths: The number of steps of each entity, shape (entities,).
    """
    lengths = (_list_round_lengths(step) if step else []) or list(_DEFAULT_LENGTHS)
    if cycle_length := _infer_cycle_length(entity_lengths):
        lengths = [cycle_length, *(length for length in lengths if length < cycle_length)]
    return [length for length in lengths if (entity_lengths // length).sum() >= MIN_WINDOWS] or lengths[-1:]


def _list_round_lengths(step: int) -> list[int]:
    """Return the lengths at which a window of `step` nanoseconds per step has a round duration."""
    max_length = _MAX_LENGTH
    steps_per_day, remainder = divmod(NANOSECONDS_PER_DAY, step)
    if remainder == 0 and steps_per_day >= _MIN_DAILY_LENGTH:
        # Days give seven times as many windows as weeks do, and keep rare days separate.
        max_length = min(steps_per_day, _MAX_LENGTH)
    lengths = [duration // step for duration in _WINDOW_DURATIONS if duration % step == 0]
    return [length for length in lengths if _MIN_LENGTH <= length <= max_length]


def _infer_cycle_length(entity_lengths: Array) -> int | None:
    """Return a length that makes each entity one window, if they are many short cycles of similar length."""
    short_length, median_length = np.quantile(entity_lengths, [0.1, 0.5], method="lower")
    max_length = min(1.5 * short_length, np.clip(len(entity_lengths), _MAX_LENGTH, _MAX_CYCLE_LENGTH))
    if len(entity_lengths) >= MIN_WINDOWS and short_length >= 2 and median_length <= max_length:
        return int(short_length)
    return None


def _list_calendar_lengths(calendar: Calendar) -> list[int]:
    """Return the lengths, the preferred one first, at which windows align with the runs of `calendar`."""
    run_length = math.gcd(*(end - start for start, end in calendar.open_runs))
    steps_per_day = NANOSECONDS_PER_DAY // calendar.interval
    if steps_per_day < _MIN_DAILY_LENGTH:
        lengths = [calendar.steps_per_week * weeks for weeks in (4, 2, 1)]
    else:
        divisors = [length for length in range(_MAX_LENGTH, 0, -1) if run_length % length == 0]
        lengths = [*(length for length in divisors if length <= steps_per_day), calendar.steps_per_week]
    return [length for length in lengths if _MIN_LENGTH <= length <= _MAX_LENGTH]


def ingest_with_best_length(
    reader: BatchReader, fields: dict[str, Any], lengths: list[int], *, is_inferred: bool = False
) -> Windows:
    """Return the windows of `reader` under the contract `fields`, which lack only `window`.

    Their length is the first of `lengths` that gives enough of them. If `is_inferred` and the source has a
    calendar, whole weeks or working days are preferred.
    """
    windows = _ingest_with_first_sufficient_length(reader, fields, lengths)
    calendar = windows.schema.clock.calendar
    if not (is_inferred and calendar):
        return windows
    step_count = len(windows.population_indices) * windows.schema.window_length
    aligned_lengths = _list_calendar_lengths(calendar)
    preferred_lengths = [length for length in aligned_lengths if step_count // length >= MIN_WINDOWS]
    lengths = [*(preferred_lengths or aligned_lengths[-1:]), windows.schema.window_length]
    return _ingest_with_first_sufficient_length(reader, fields, lengths)


def _ingest_with_first_sufficient_length(
    reader: BatchReader, fields: dict[str, Any], lengths: list[int]
) -> Windows:
    """Return the windows for the first of `lengths` that gives enough of them, or else for the last."""

    def ingest_with_length(length: int) -> Windows:
        return ingest_batches(reader, Contract.from_dict(fields | {"window": length}))

    for length in lengths[:-1]:
        with suppress(InsufficientDataError):
            windows = ingest_with_length(length)
            # Ingest lets the windows of a short series overlap, and then more of them are required.
            positions = np.unique(windows.position[~windows.is_overlapping])
            if (np.diff(positions) >= length).all() or len(windows.population_indices) >= 4 * MIN_WINDOWS:
                return windows
    return ingest_with_length(lengths[-1])
