"""Parses and formats every duration that users write, such as `90s`, `15min` or `2 weeks`."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

_UNIT_SPELLINGS = {
    10**3: "us microsecond microseconds",
    10**6: "ms millisecond milliseconds",
    10**9: "s sec secs second seconds",
    60 * 10**9: "m t min mins minute minutes",
    3_600 * 10**9: "h hr hrs hour hours hourly",
    86_400 * 10**9: "d day days daily",
    604_800 * 10**9: "w week weeks weekly",
}
NANOSECONDS_PER_UNIT = {
    unit: nanoseconds for nanoseconds, spellings in _UNIT_SPELLINGS.items() for unit in spellings.split()
}
# In pandas these mean months, so they must not be lower-cased to minutes and milliseconds.
_MONTH_UNITS = ("M", "MS")
_DURATION_PATTERN = r"(?P<count>\d{1,12}(?:\.\d+)?)\s*(?P<unit>[A-Za-z]+)"


def parse_duration_ns(text: str) -> int:
    """Return the duration `text`, a number and a unit, in nanoseconds. Raises ValueError if it is invalid."""
    match = re.fullmatch(_DURATION_PATTERN, text.strip())
    if not match or match["unit"] in _MONTH_UNITS or match["unit"].lower() not in NANOSECONDS_PER_UNIT:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 15min, 6h, 30d or 2w")
    return round(float(match["count"]) * NANOSECONDS_PER_UNIT[match["unit"].lower()])


def parse_frequency_ns(text: str) -> int:
    """Return the sampling interval `text` in nanoseconds. Raises ValueError if it is invalid.

    It is a duration whose number may be omitted, as in pandas: `h` and `hourly` mean `1h`.
    """
    return parse_duration_ns(f"1{text}" if text.isalpha() else text)


def parse_duration(value: object) -> timedelta:
    """Return `value`, a timedelta or a duration's text, as a timedelta. Raises ValueError if invalid."""
    if isinstance(value, timedelta):
        return value
    nanoseconds = parse_duration_ns(str(value))
    try:
        return timedelta(microseconds=nanoseconds / 1000)
    except OverflowError:
        raise ValueError(f"{value!r} is longer than the maximum of {timedelta.max.days:,} days") from None


def format_duration_ns(nanoseconds: int) -> str:
    """Return `nanoseconds` in the largest unit that divides it, such as `90s`, for `parse_duration_ns`."""
    for unit in ("w", "d", "h", "min", "s", "ms", "us"):
        count, remainder = divmod(nanoseconds, NANOSECONDS_PER_UNIT[unit])
        if not remainder:
            return f"{count}{unit}"
    return f"{nanoseconds / NANOSECONDS_PER_UNIT['us']}us"


Duration = Annotated[timedelta, BeforeValidator(parse_duration, json_schema_input_type=str)]
