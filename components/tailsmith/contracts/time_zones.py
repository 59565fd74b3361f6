"""Validating time zones, and finding the IANA zone of UTC offsets."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator

from tailsmith.names import find_closest_choice

_UTC_OFFSET_PATTERN = r"(?P<hours>[+-](?:0\d|1[0-4])):(?P<minutes>[0-5]\d)"
# The IANA database has fixed-offset zones for these whole hours only.
_IANA_OFFSET_HOURS = range(-12, 15)
# The zones that keep an offset of a fraction of an hour all year.
_ZONES_BY_FRACTIONAL_OFFSET = {
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+08:45": "Australia/Eucla",
    "+09:30": "Australia/Darwin",
    "-09:30": "Pacific/Marquesas",
}
# Many zones share their offsets. Each of these is the most populous of its group, and is tried first.
_PREFERRED_ZONES = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax")),
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens")),
    *("America/St_Johns", "America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
# A logger may change its offset a few hours late.
_MAX_MISMATCH_FRACTION = 0.01


def validate_time_zone(name: str) -> str:
    """Return `name` if it is an IANA time zone or a UTC offset such as `+08:00`, else raise ValueError."""
    if re.fullmatch(_UTC_OFFSET_PATTERN, name):
        return name
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        closest = find_closest_choice(name, sorted(available_timezones()))
        fix = f"did you mean {closest!r}?" if closest else "write it like Europe/Rome, UTC or '+08:00'"
        raise ValueError(f"{name!r} is not a time zone; {fix}") from None


def convert_to_iana_name(name: str) -> str:
    """Return the IANA name of the valid time zone `name`, for libraries that accept no UTC offset.

    Raises ValueError for an offset that has no IANA zone, such as `+05:30`.
    """
    offset = re.fullmatch(_UTC_OFFSET_PATTERN, name)
    if not offset:
        return name
    hours = int(offset["hours"])
    if int(offset["minutes"]) or hours not in _IANA_OFFSET_HOURS:
        raise ValueError(f"the offset {name!r} is not supported here; name the zone, such as Asia/Kolkata")
    # The Etc zones follow the POSIX sign convention: Etc/GMT-8 is 8 hours ahead of UTC.
    return f"Etc/GMT{-hours:+d}"


def select_portable_zone(name: str | None) -> str | None:
    """Return the zone to write to Parquet for times in the zone `name`.

    Polars reads only IANA names and the offsets of the Etc zones. Any other zone is replaced by one that
    has its offset all year, or else by UTC. That changes how times are displayed, but not the instants.
    """
    if name is None or name in _list_iana_zones():
        return name
    if name in {f"{hours:+03}:00" for hours in _IANA_OFFSET_HOURS}:
        return name
    return _ZONES_BY_FRACTIONAL_OFFSET.get(name, "UTC")


@cache
def _list_iana_zones() -> frozenset[str]:
    """Return the names of the IANA zones, without the placeholders that a system's database also has."""
    return frozenset(name for name in available_timezones() if not name.endswith(("Factory", "localtime")))


def find_zone_with_offsets(observations: Collection[tuple[int, int]]) -> str | None:
    """Return the IANA zone that best matches `observations`, or None if no zone has their offsets.

    Each observation is a time in seconds since 1970, and the UTC offset at that time in seconds.
    """
    best_zone = None
    max_mismatch_count = int(_MAX_MISMATCH_FRACTION * len(observations))
    geographic_zones = sorted(name for name in _list_iana_zones() if "/" in name)
    for name in (*_PREFERRED_ZONES, *geographic_zones):
        zone = ZoneInfo(name)
        mismatch_count = 0
        for time, offset in observations:
            mismatch_count += datetime.fromtimestamp(time, zone).utcoffset() != timedelta(seconds=offset)
            if mismatch_count > max_mismatch_count:
                break
        else:
            best_zone = name
            max_mismatch_count = mismatch_count - 1
    return best_zone


TimeZone = Annotated[str, AfterValidator(validate_time_zone)]
