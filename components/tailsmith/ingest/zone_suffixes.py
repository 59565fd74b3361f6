"""Parsing the time zone that ends a time string, or that a timestamp type names."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.arrays import Array
from tailsmith.contracts.time_zones import validate_time_zone
from tailsmith.ingest.columns.numeric import ColumnError

# Ambiguous abbreviations, such as CST and IST, are not supported.
_ABBREVIATIONS_BY_UTC_OFFSET = {
    0: "Z UTC GMT WET",
    1: "CET MEZ WEST",
    2: "CEST MESZ EET",
    3: "EEST",
    9: "JST",
    10: "AEST",
    11: "AEDT",
    -4: "EDT",
    -5: "EST",
    -6: "MDT",
    -7: "MST PDT",
    -8: "PST",
}
_UTC_OFFSET_HOURS = {
    abbreviation: hours
    for hours, abbreviations in _ABBREVIATIONS_BY_UTC_OFFSET.items()
    for abbreviation in abbreviations.split()
}
TIME_ZONE_PATTERN = "|".join([*_UTC_OFFSET_HOURS, r"[+-]\d\d(?::?\d\d)?"])
_ZONE_SUFFIX_PATTERN = rf"(:[\d.]+(?: ?[AP]M)?) ?({TIME_ZONE_PATTERN})$"  # groups: end of the time, zone


class _UtcOffset(NamedTuple):
    zone: str | None  # "UTC", a fixed offset such as "+08:00", or None for naive times
    nanoseconds: int


def normalize_zone(zone: str | None) -> str | None:
    """Return the `zone` of a timestamp type as an IANA name or as an offset such as "+05:30"."""
    if zone is None:
        return None
    if re.fullmatch(r"(?i)Z|utc|[+-]\d\d(\d\d)?", zone):
        zone = str(_parse_utc_offset(zone.upper()).zone)
    try:
        return validate_time_zone(zone)
    except ValueError as error:
        raise ColumnError(f"has an unusable type: {error}") from None


def remove_zone_suffixes(text: pa.Array) -> pa.Array:
    """Return the time strings `text` without their zones."""
    return pc.replace_substring_regex(text, _ZONE_SUFFIX_PATTERN, r"\1")


def parse_zone_suffixes(text: pa.Array, is_valid: Array) -> tuple[frozenset[str | None], Array]:
    """Return the zones of the strings in `text` where `is_valid`, and each UTC offset in nanoseconds."""
    suffixes = pc.replace_substring_regex(text, rf"(?s)^.*{_ZONE_SUFFIX_PATTERN}|^.+$", r"\2").to_pandas()
    offset_by_suffix = {suffix: _parse_utc_offset(suffix) for suffix in suffixes[is_valid].unique()}
    if "" in offset_by_suffix and len(offset_by_suffix) > 1:
        raise ColumnError("mixes times with and without a UTC offset; write them all in one format")
    zones = frozenset(offset.zone for offset in offset_by_suffix.values())
    nanoseconds_by_suffix = {suffix: offset.nanoseconds for suffix, offset in offset_by_suffix.items()}
    return zones, suffixes.map(nanoseconds_by_suffix).fillna(0).to_numpy(np.int64)


def _parse_utc_offset(suffix: str) -> _UtcOffset:
    """Parse a `suffix` that is empty or matches `TIME_ZONE_PATTERN`."""
    if suffix in _UTC_OFFSET_HOURS:
        suffix = f"{_UTC_OFFSET_HOURS[suffix]:+03}"
    digits = re.sub(r"\D", "", suffix).ljust(4, "0")
    if not int(digits):
        return _UtcOffset("UTC" if suffix else None, 0)
    sign = suffix[0]
    hours = digits[:2]
    minutes = digits[2:]
    nanoseconds = (int(hours) * 60 + int(minutes)) * 60 * 10**9
    return _UtcOffset(f"{sign}{hours}:{minutes}", -nanoseconds if sign == "-" else nanoseconds)
