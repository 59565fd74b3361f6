"""Converts a scenario's durations to numbers of steps."""

import pandas as pd

from tailsmith.durations import parse_duration_ns
from tailsmith.windows.calendars import NANOSECONDS_PER_WEEK
from tailsmith.windows.clock import NANOSECONDS_PER_DAY
from tailsmith.windows.resolve.conditions import ConditionResolver


def convert_to_steps(resolver: ConditionResolver, text: str, field: str) -> int:
    """Return `text`, a step count or a duration under the scenario's key `field`, as a step count."""
    clock = resolver.schema.clock
    if text.isdigit():
        return int(text)
    if not clock.has_interval:
        problem = f"the source has no timestamps, so give a number of steps instead of {text}"
        raise resolver.scenario.make_error(field, problem)
    duration = parse_duration_ns(text)
    if clock.calendar and duration >= NANOSECONDS_PER_DAY:
        if duration % NANOSECONDS_PER_WEEK:
            problem = f"the source has a calendar, so give whole weeks or a number of steps instead of {text}"
            raise resolver.scenario.make_error(field, problem)
        return duration // NANOSECONDS_PER_WEEK * clock.calendar.steps_per_week
    step_count, remainder = divmod(duration, clock.interval)
    if remainder:
        step = pd.Timedelta(clock.interval).to_pytimedelta()
        raise resolver.scenario.make_error(field, f"{text} is not a multiple of the source's step of {step}")
    return step_count
