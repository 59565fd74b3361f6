"""Shifting generated windows to start times after the real data."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.windows import Clock, Schema
from tailsmith.windows.calendars import NANOSECONDS_PER_WEEK
from tailsmith.windows.clock import NANOSECONDS_PER_YEAR
from tailsmith.windows.tables import convert_local_to_utc

_MAX_POSTPONEMENT_WEEKS = 8  # a longer one would move a series out of the season of its conditions


def shift_starts_after(start: Array, schema: Schema, last_time: int) -> Array:
    """Return the times `start` shifted to after `last_time`, both on the clock of `schema`.

    Dates move by whole years rounded to weeks, which preserves the season, weekday and time of day. Step
    numbers and elapsed times move by whole strides. They stay if new identifiers already distinguish the
    windows from real ones, if a ramp shows that they count from a run's start, or if the shift would overflow
    int64.
    """
    clock = schema.clock
    if clock.is_temporal:
        years = np.floor((last_time + NANOSECONDS_PER_WEEK - start) / NANOSECONDS_PER_YEAR) + 1
        weeks = np.rint(years * NANOSECONDS_PER_YEAR / NANOSECONDS_PER_WEEK).astype(np.int64)
        return np.asarray(start + weeks * clock.week_duration)
    return start + _compute_step_shift(schema, last_time)


def widen_time_type(schema: Schema, last_time: int) -> Clock:
    """Return the clock of `schema`, with int64 times if its type cannot hold those after `last_time`."""
    clock = schema.clock
    if "int" in clock.dtype and last_time + _compute_step_shift(schema, last_time) > clock.max_time:
        return clock.model_copy(update={"dtype": "int64"})
    return clock


def _compute_step_shift(schema: Schema, last_time: int) -> int:
    """Return the shift of `shift_starts_after` for a clock without dates."""
    stride = (schema.contract.stride or schema.window_length) * schema.clock.step
    shift = ((last_time - schema.clock.first) // stride + 1) * stride
    is_overflow = last_time + shift > np.iinfo(np.int64).max
    return 0 if schema.identifiers or schema.ramp_conditions or is_overflow else shift


def postpone_past_transitions(start: Array, clock: Clock, step_count: int) -> Array:
    """Return the times `start`, postponed by whole weeks until no sample spans a daylight saving transition.

    A sample's `step_count` times are evenly spaced, so its daily cycle would be an hour off after one. A
    sample that would need more than `_MAX_POSTPONEMENT_WEEKS` keeps its start.
    """
    if not clock.zone or clock.follows_wall_clock:
        return start
    duration = (step_count - 1) * clock.step
    postponed = start.copy()
    pending = np.arange(len(start))
    for weeks in range(_MAX_POSTPONEMENT_WEEKS + 1):
        candidates = start[pending] + weeks * NANOSECONDS_PER_WEEK
        # The step before the first reveals a start within the skipped hour.
        local_times = candidates[:, None] + np.array([-clock.step, 0, duration // 2, duration])
        utc_times = convert_local_to_utc(local_times.ravel(), clock.zone).reshape(local_times.shape)
        has_one_offset = np.ptp(local_times - utc_times, axis=1) == 0
        postponed[pending[has_one_offset]] = candidates[has_one_offset]
        pending = pending[~has_one_offset]
    return postponed
