"""The time axis of a source."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tailsmith.arrays import Array
from tailsmith.durations import format_duration_ns
from tailsmith.windows.calendars import NANOSECONDS_PER_WEEK, Calendar
from tailsmith.windows.frozen_model import FrozenModel

# "time" is a time of day without a date, "elapsed" a duration since some start, and "step" an integer index.
type TimeKind = Literal["timestamp", "date", "time", "elapsed", "step"]

NANOSECONDS_PER_DAY = 86_400 * 10**9
NANOSECONDS_PER_YEAR = 365.2425 * NANOSECONDS_PER_DAY
# With less data than this, a seasonal cycle cannot be told from a trend over the dates.
_MIN_YEARS_FOR_SEASONALITY = 1.5
_MIN_YEARS_FOR_ALL_SEASONS = 0.9


class Clock(FrozenModel):
    """The time axis. Times are integers: nanoseconds of local wall-clock or elapsed time, or step numbers.

    A source that has only the time of day counts its days from 1970-01-01. With a `calendar`, times and
    `step` are in its clock time, which `to_wall_time` converts.

    Attributes:
        column: The published time column, or None if the source has only its row order.
        kind: What the column holds.
        dtype: The unit of timestamps and durations, or the Arrow type of a numeric column.
        zone: The time zone of the wall clock.
        step: The interval between two readings.
        first: The source's first time.
        last: The source's last time, including unused rows, such as those that `train_until` hides.
        last_seen: The time of the last row that is used, if that is before `last`.
        unit_nanoseconds: The unit of an elapsed time that is written as a number.
        calendar: The steps of the week at which the source has rows, unless it has them at all steps.
    """

    column: str | None
    kind: TimeKind
    dtype: str
    zone: str | None = None
    step: int
    first: int
    last: int
    last_seen: int | None = None
    unit_nanoseconds: int | None = Field(default=None, exclude_if=lambda value: value is None)
    calendar: Calendar | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def is_temporal(self) -> bool:
        """Whether times have a time of day and are shared by entities, unlike steps and elapsed times."""
        return self.kind not in ("step", "elapsed")

    @property
    def has_interval(self) -> bool:
        """Whether times are nanoseconds, as opposed to step numbers."""
        return self.kind != "step"

    @property
    def interval(self) -> int:
        """The real interval between two readings. It differs from `step` only with a `calendar`."""
        return self.calendar.interval if self.calendar else self.step

    @property
    def week_duration(self) -> int:
        """The clock time from a step to the same step of the next week."""
        return self.calendar.steps_per_week * self.step if self.calendar else NANOSECONDS_PER_WEEK

    @property
    def max_time(self) -> int:
        """The latest time that both the published column and int64 can hold."""
        max_int64 = int(np.iinfo(np.int64).max)
        if "int" not in self.dtype:
            return max_int64
        return min(int(np.iinfo(self.dtype).max) * (self.unit_nanoseconds or 1), max_int64)

    @property
    def has_dates(self) -> bool:
        """Whether times include the calendar date."""
        return self.kind in ("timestamp", "date")

    @property
    def is_daily(self) -> bool:
        """Whether a step is a whole number of days."""
        return self.is_temporal and self.interval % NANOSECONDS_PER_DAY == 0

    @property
    def follows_wall_clock(self) -> bool:
        """Whether steps keep their local time across daylight saving, instead of staying evenly spaced."""
        return self.is_daily or self.calendar is not None

    @property
    def visible_duration(self) -> int:
        """The time from the first row to the last one that is used."""
        last_visible = self.last if self.last_seen is None else self.last_seen
        return last_visible - self.first

    @property
    def is_seasonal(self) -> bool:
        """Whether the source is long enough to learn a yearly cycle from."""
        return self.has_dates and self.visible_duration >= _MIN_YEARS_FOR_SEASONALITY * NANOSECONDS_PER_YEAR

    @property
    def has_all_seasons(self) -> bool:
        """Whether the source covers about a year or more."""
        return self.has_dates and self.visible_duration >= _MIN_YEARS_FOR_ALL_SEASONS * NANOSECONDS_PER_YEAR

    def to_wall_time(self, times: Array) -> Array:
        """Return `times` on this clock as wall-clock time. Without a `calendar` the two are equal."""
        return self.calendar.to_wall_time(times) if self.calendar else times

    def from_wall_time(self, wall_times: Array) -> Array:
        """Invert `to_wall_time`. One of `wall_times` outside the `calendar` gives the next step in it."""
        return self.calendar.to_clock_time(wall_times) if self.calendar else wall_times

    def describe_calendar(self) -> list[str]:
        """Return the value of a contract's `calendar` that gives this clock's."""
        return self.calendar.describe() if self.calendar else []

    def format_interval(self) -> str:
        """Return `interval` as a contract's `frequency`."""
        return format_duration_ns(self.interval) if self.has_interval else str(self.interval)

    def format_time(self, time: int) -> str:
        """Return `time` as a timestamp, a day number with a time of day, a duration or a step number."""
        if self.kind == "step":
            return f"step {time}"
        if self.kind == "elapsed":
            return format_duration_ns(time) if time else "0s"
        timestamp = pd.Timestamp(int(self.to_wall_time(np.array(time))))
        if self.kind == "time":
            return f"day {time // NANOSECONDS_PER_DAY + 1}, {timestamp:%H:%M:%S}"
        return f"{timestamp:%Y-%m-%d %H:%M:%S}"
