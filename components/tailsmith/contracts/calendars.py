"""The syntax of the contract's `calendar`: the times of the week at which a source has rows."""

import re
from typing import Annotated

from pydantic import AfterValidator

from tailsmith.contracts.document import StringList

SECONDS_PER_DAY = 86_400
_DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DAY_PATTERN = "|".join(_DAY_NAMES)
_TIME_PATTERN = r"[0-2][0-9]:[0-5][0-9](?::[0-5][0-9])?"
_ENTRY_PATTERN = rf"({_DAY_PATTERN})(?:-({_DAY_PATTERN}))?(?: ({_TIME_PATTERN})-({_TIME_PATTERN}))?"


def parse_calendar_entry(entry: str) -> list[tuple[int, int]]:
    """Return the intervals of `entry`, such as "Mon-Fri 08:00-17:00", or raise ValueError.

    There is one for each day: its start and its exclusive end, in seconds since Monday 00:00.
    """
    match = re.fullmatch(_ENTRY_PATTERN, entry)
    if not match:
        raise ValueError(f"{entry!r} must be days and optional hours, such as 'Sat' or 'Mon-Fri 08:00-17:00'")
    first_name, last_name, start_text, end_text = match.groups()
    start = _parse_seconds(start_text or "00:00")
    end = _parse_seconds(end_text or "24:00")
    if not start < end <= SECONDS_PER_DAY:
        raise ValueError(f"{entry!r} must end after it starts, and by 24:00; split it at midnight")
    first_day = _DAY_NAMES.index(first_name)
    day_count = (_DAY_NAMES.index(last_name or first_name) - first_day) % len(_DAY_NAMES) + 1
    midnights = [(first_day + index) % len(_DAY_NAMES) * SECONDS_PER_DAY for index in range(day_count)]
    return [(midnight + start, midnight + end) for midnight in midnights]


def format_calendar_entry(day_index: int, start: int, end: int) -> str:
    """Return the entry for the day `day_index` (Monday is 0), from `start` to `end` seconds into it."""
    return f"{_DAY_NAMES[day_index]} {_format_seconds(start)}-{_format_seconds(end)}"


def _parse_seconds(text: str) -> int:
    return sum(int(part) * unit for part, unit in zip(text.split(":"), (3600, 60, 1), strict=False))


def _format_seconds(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}".removesuffix(":00")


def _validate_entries(entries: list[str]) -> list[str]:
    for entry in entries:
        parse_calendar_entry(entry)
    return entries


CalendarEntries = Annotated[StringList, AfterValidator(_validate_entries)]
