"""A weekly calendar, such as weekdays or working hours, outside which a source has no rows."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tailsmith.arrays import Array
from tailsmith.contracts.calendars import SECONDS_PER_DAY, format_calendar_entry

NANOSECONDS_PER_WEEK = 7 * SECONDS_PER_DAY * 10**9
FIRST_MONDAY = 4 * SECONDS_PER_DAY * 10**9  # after the epoch, in nanoseconds


class Calendar(BaseModel):
    """The open steps of a week, and the mapping between wall-clock time and clock time.

    Clock time spreads the open steps evenly over their week. On it, Monday is one `step` after Friday, so
    windows and series need no special case, and a time is still within days of its date.

    Attributes:
        origin: The wall-clock time, in nanoseconds, of the step that follows the week's longest closure.
        interval: The wall-clock nanoseconds between two consecutive steps.
        open_runs: The first index and the exclusive last index of each run of open steps, from `origin`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    origin: int
    interval: int
    open_runs: list[tuple[int, int]]

    @classmethod
    def from_mask(cls, is_open: Array, phase: int) -> Self:
        """Build the calendar of `is_open`, shape (steps per week,), which has open and closed steps.

        Its first step is `phase` nanoseconds after Monday 00:00.
        """
        open_indices = np.flatnonzero(is_open)
        closures = np.diff(open_indices, prepend=open_indices[-1] - len(is_open))
        first_index = int(open_indices[closures.argmax()])
        edges = np.flatnonzero(np.diff(np.roll(is_open, -first_index), prepend=False))
        interval = NANOSECONDS_PER_WEEK // len(is_open)
        origin = FIRST_MONDAY + phase + first_index * interval
        return cls(origin=origin, interval=interval, open_runs=edges.reshape(-1, 2).tolist())

    @property
    def open_indices(self) -> Array:
        """The index of each open step among all steps of the week from `origin`, ascending."""
        return np.concatenate([np.arange(start, end) for start, end in self.open_runs])

    @property
    def steps_per_week(self) -> int:
        """The number of open steps."""
        return sum(end - start for start, end in self.open_runs)

    @property
    def step(self) -> int:
        """The nanoseconds of clock time between two consecutive open steps."""
        return NANOSECONDS_PER_WEEK // self.steps_per_week

    def to_ticks(self, wall_times: Array) -> Array:
        """Return the number of open steps from `origin` to the first one at or after each of `wall_times`."""
        weeks, remainders = np.divmod(wall_times - self.origin, NANOSECONDS_PER_WEEK)
        ranks = np.searchsorted(self.open_indices * self.interval, remainders)
        return np.asarray(weeks * self.steps_per_week + ranks)

    def to_clock_time(self, wall_times: Array) -> Array:
        """Return the clock time of the first open step at or after each of `wall_times`."""
        return np.asarray(self.origin + self.to_ticks(wall_times) * self.step)

    def to_wall_time(self, clock_times: Array) -> Array:
        """Return the wall-clock time of the open step at each of `clock_times`."""
        weeks, ranks = np.divmod((clock_times - self.origin) // self.step, self.steps_per_week)
        offsets = self.open_indices[ranks] * self.interval
        return np.asarray(self.origin + weeks * NANOSECONDS_PER_WEEK + offsets)

    def describe(self) -> list[str]:
        """Return the entries of a contract's `calendar` that select the same steps."""
        offsets = (self.origin - FIRST_MONDAY + self.open_indices * self.interval) % NANOSECONDS_PER_WEEK
        days, seconds = np.divmod(np.sort(offsets) // 10**9, SECONDS_PER_DAY)
        interval_seconds = self.interval // 10**9
        boundaries = np.flatnonzero((np.diff(days) > 0) | (np.diff(seconds) > interval_seconds)) + 1
        return [
            format_calendar_entry(day, int(run[0]), min(int(run[-1]) + interval_seconds, SECONDS_PER_DAY))
            for day, run in zip(days[np.r_[0, boundaries]], np.split(seconds, boundaries), strict=True)
        ]
