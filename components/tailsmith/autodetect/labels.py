"""Infers the level of a fault label in the rows that lack one."""

import re
from dataclasses import replace

import numpy as np

from tailsmith.arrays import Array
from tailsmith.autodetect.column_profile import MAX_CATEGORY_LEVELS, ColumnProfile
from tailsmith.contracts import Level

_NORMAL_LEVELS = {"0", "false", "no", "none", "normal", "ok", "good", "healthy", "nominal", "no fault"}
_NORMAL_NAME = re.compile(r"(fault|anomaly|defect)[-_ ]?free|no[-_]fault")
_NEW_NORMAL_LEVEL = "normal"
_MIN_EMPTY_FRACTION = 0.5  # A label that is empty in more rows than this is only written during a fault.


def is_normal_level(level: Level) -> bool:
    """Return whether `level` of a fault label means that there is no fault."""
    text = str(level).lower()
    return level == 0 or text in _NORMAL_LEVELS or bool(_NORMAL_NAME.fullmatch(text))


def fill_absent_labels(profile: ColumnProfile, file_codes: Array) -> ColumnProfile:
    """Return `profile` with a `default` if it is a fault label that healthy files or rows leave out.

    Args:
        profile: Any column. Others are returned unchanged.
        file_codes: The file of each sampled row, shape (rows,).
    """
    is_empty = np.isnan(profile.values)
    is_label = profile.is_named_label or profile.is_event_indicator
    if not (is_label and is_empty.any() and 0 < len(profile.distinct_readings) <= MAX_CATEGORY_LEVELS):
        return profile
    if not profile.is_integer or profile.has_malformed_numbers:
        return profile

    levels: list[Level] = [*(profile.levels or map(int, profile.distinct_readings))]
    normal_levels = list(filter(is_normal_level, levels))
    file_codes = file_codes[profile.rows]
    is_absent_from_file = bool(len(np.setdiff1d(file_codes, file_codes[~is_empty])))
    if normal_levels and is_absent_from_file:
        default = normal_levels[0]
    elif not normal_levels and profile.is_fault and is_empty.mean() > _MIN_EMPTY_FRACTION:
        default = _NEW_NORMAL_LEVEL if profile.levels else 0
    else:
        return profile

    if profile.levels is None:
        return replace(profile, values=np.where(is_empty, 0, profile.values), default=default)
    text_levels = list(dict.fromkeys([*profile.levels, str(default)]))
    values = np.where(is_empty, text_levels.index(str(default)), profile.values)
    return replace(profile, values=values, levels=text_levels, default=default)
