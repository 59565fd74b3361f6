"""Finds the columns that only restate or describe a reading beside them: indices and units."""

import numpy as np
import pandas as pd

from tailsmith.autodetect.column_names import has_meaning, is_unit
from tailsmith.autodetect.column_profile import ColumnProfile
from tailsmith.errors import InputError, Setting

_MAX_COLUMN_DISTANCE = 3  # Exports put an index next to its reading; all pairs would take quadratic time.
_MAX_COMPARED_ROWS = 5000
_MIN_INDEX_LEVELS = 10  # With fewer, it is a label such as an alarm level.
# Below 1, because the breakpoints of an index are revised, and it may be the maximum over several readings.
_MIN_NAMED_INDEX_CORRELATION = 0.95


def find_index_source(index: int, profiles: list[ColumnProfile]) -> str | None:
    """Return the reading from which `profiles[index]` is computed, as an air quality index is, or None."""
    profile = profiles[index]
    if not _is_varying_number(profile) or not profile.is_integer:
        return None
    is_named_index = has_meaning(profile.name, "derived index")
    for source in profiles[max(index - _MAX_COLUMN_DISTANCE, 0) : index + _MAX_COLUMN_DISTANCE + 1]:
        if (
            source is profile
            or not _is_varying_number(source)
            or not np.array_equal(source.rows, profile.rows)
        ):
            continue
        pairs = pd.DataFrame({"source": source.values, "index": profile.values}).dropna()[:_MAX_COMPARED_ROWS]
        if pairs.nunique().min() < _MIN_INDEX_LEVELS or has_meaning(source.name, "derived index"):
            continue
        if is_named_index:
            if pairs["source"].rank().corr(pairs["index"].rank()) >= _MIN_NAMED_INDEX_CORRELATION:
                return source.name
        elif not source.is_integer and pairs.sort_values("source")["index"].is_monotonic_increasing:
            return source.name
    return None


def _is_varying_number(profile: ColumnProfile) -> bool:
    """Return whether `profile` is numeric and no counter: any two counters increase together."""
    has_many_values = len(profile.distinct_readings) >= _MIN_INDEX_LEVELS
    return profile.levels is None and has_many_values and not profile.is_counter


def is_unit_column(profile: ColumnProfile) -> bool:
    """Return whether `profile` holds units of measurement, rather than the names of machines."""
    return has_meaning(profile.name, "unit suffix") and any(map(is_unit, profile.levels or []))


def check_single_unit(unit_profile: ColumnProfile) -> None:
    """Raise `InputError` if the reading that `unit_profile` describes is recorded in several units."""
    levels = unit_profile.levels or []
    # "ug/m3 LC" and "ug/m3 SC" are one unit.
    if len({level.split()[0].casefold() for level in levels}) > 1:
        raise InputError(
            f"{unit_profile.name}: the readings are in several units ({', '.join(levels)}), so keep one",
            settings=[Setting("where", f"{unit_profile.name} == {levels[0]}")],
        )
