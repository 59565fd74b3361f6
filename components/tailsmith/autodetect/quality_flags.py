"""Infers which columns are quality flags, which readings each one marks, and which flags mean "invalid"."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import extract_quantity, has_meaning, split_words
from tailsmith.autodetect.column_profile import ColumnProfile
from tailsmith.autodetect.flag_values import (
    PROCESS_STATE,
    UNMISTAKABLE_FLAG,
    UNMISTAKABLE_STATUS,
    VALID_FLAG,
    FlagColumn,
    is_invalid_flag,
    is_threshold_indicator,
)
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.errors import InputError, Setting
from tailsmith.ingest.columns.numeric import canonicalize_value

_MAX_FLAG_LEVELS = 50
# A flag's readings are placeholders if this much more of them than of the others are missing or repeated.
_MIN_PLACEHOLDER_EXCESS = 0.5


@dataclass(frozen=True, eq=False)
class InferredFlag:
    """A column of quality flags.

    Attributes:
        marked_names: The readings that it marks, or None for all.
        invalid_flags: The flags that make a reading a gap.
        is_invalid: Whether each sampled row has one of them, shape (rows,).
    """

    marked_names: list[str] | None
    invalid_flags: list[str]
    is_invalid: Array

    def build_entry(self, used_names: list[str]) -> dict[str, Any] | None:
        """Return its entry under `quality_flags`, or None if it invalidates nothing in `used_names`."""
        names = [name for name in self.marked_names or used_names if name in used_names]
        if not names or not self.invalid_flags:
            return None
        values = map(canonicalize_value, self.invalid_flags)
        invalid = [
            value if str(value) == flag else flag
            for value, flag in zip(values, self.invalid_flags, strict=True)
        ]
        return {"columns": names, "invalid": invalid} if self.marked_names else {"invalid": invalid}


def infer_quality_flags(
    columns: ColumnsByName,
    profiles: list[ColumnProfile],
    per_reading_names: set[str] | None,
    user_names: list[str] | None,
    selected_names: set[str],
) -> dict[str, InferredFlag]:
    """Return the quality flags among `columns` by name.

    Args:
        columns: The sampled columns that may be flags.
        profiles: The profiles of all columns and parameters, in source order.
        per_reading_names: In long format, the columns that differ between the parameters at one time. None in
            wide format.
        user_names: The flag columns, if the user named them.
        selected_names: The columns that the user made signals or conditions, and that are therefore no flags.

    Raises:
        InputError: A column may be a flag or a label, and the user named it as neither.
    """
    candidates = {
        profile.name: FlagColumn.from_cells(columns[profile.name])
        for profile in profiles
        if profile.name in columns.keys() - selected_names
        and (_may_be_flag(profile) if user_names is None else profile.name in user_names)
    }
    readings = [profile for profile in profiles if profile.levels is None and len(profile.readings)]
    reading_names = [
        profile.name for profile in readings if not has_meaning(profile.name, "quality", "flag", "status")
    ]
    status_count = sum(has_meaning(name, "flag", "status") for name in candidates)

    constant_names = {
        profile.name
        for profile in profiles
        if profile.is_constant_per_entity and len(profile.distinct_readings) > 1
    }

    flag_columns = {}
    doubtful_names = set()
    for name, column in candidates.items():
        if user_names is not None:
            flag_columns[name] = column
            continue
        other_names = [other_name for other_name in reading_names if other_name != name]
        if per_reading_names is not None:
            is_attached = name in per_reading_names or has_meaning(name, "flag")
        elif reading_name := _find_named_reading(name, other_names):
            reading = next(profile for profile in readings if profile.name == reading_name)
            if not has_meaning(name, "quality") and is_threshold_indicator(column, reading):
                continue
            # Beside "pump", which names no measured quantity, "pump_status" is the state of a machine.
            is_status = has_meaning(name, "status") and not has_meaning(name, "quality", "flag")
            if is_status and not (extract_quantity(reading_name) or reading.unit or column.is_unmistakable):
                continue
            has_flag_name = has_meaning(name, "flag", "flag affix")
            is_attached = status_count > 1 or has_flag_name or column.has_flag(VALID_FLAG)
        else:  # Repeated headers are read as "Status", "Status.1" and so on.
            is_attached = bool(re.search(r"\.\d+$", name)) or f"{name}.1" in candidates
        is_run_label = name in constant_names and not column.is_unmistakable
        if not is_run_label and _is_flag_column(name, column, is_attached=is_attached):
            flag_columns[name] = column
            if split_words(name) == ["quality"] and not (is_attached or column.is_unmistakable):
                doubtful_names.add(name)

    names = [profile.name for profile in profiles if profile.name in (*flag_columns, *reading_names)]
    flags = {}
    for name, column in flag_columns.items():
        is_wide = per_reading_names is None
        marked_names = _find_marked_readings(name, names, set(flag_columns)) if is_wide else None
        marked = [profile for profile in readings if profile.name in (marked_names or reading_names)]
        invalid_codes = [
            code for code in range(len(column.flags)) if is_invalid_flag(name, column, code, marked)
        ]
        invalid_flags = sorted(column.flags[code] for code in invalid_codes)
        flag = InferredFlag(marked_names, invalid_flags, np.isin(column.codes, invalid_codes))
        if name not in doubtful_names or _confirm_flag(name, flag, marked):
            flags[name] = flag
    return flags


def _confirm_flag(name: str, flag: InferredFlag, readings: list[ColumnProfile]) -> bool:
    """Return whether the column `name`, which may also grade a product, is the `flag` of `readings`.

    A historian writes no value, its last one or a fixed one beside a bad flag. If the readings there look
    like measurements, InputError asks the user to decide.
    """
    if not flag.invalid_flags:
        return False
    if all(has_meaning(profile.name, "value") for profile in readings):
        return True
    for profile in readings:
        is_invalid = flag.is_invalid[profile.rows]
        if is_invalid.all() or not is_invalid.any():
            continue
        values = pd.Series(profile.values)
        is_placeholder = values.isna() | (values.diff() == 0) | values.isin(values[is_invalid].mode()[:1])
        if is_placeholder[is_invalid].mean() - is_placeholder[~is_invalid].mean() > _MIN_PLACEHOLDER_EXCESS:
            return True
    problem = (
        f"{name}: {flag.invalid_flags[0]!r} may be a label of the process, such as a product's grade, or a "
        "flag that makes the readings of its row invalid, so name it as one of them"
    )
    raise InputError(problem, settings=[Setting("conditions"), Setting("quality_flags")])


def _may_be_flag(profile: ColumnProfile) -> bool:
    """Return whether `profile` has few values, which are text or are integers under a suitable name."""
    if not len(profile.values) or len(profile.distinct_readings) > _MAX_FLAG_LEVELS:
        return False
    if has_meaning(profile.name, "quality", "flag", "status", "flag affix"):
        return profile.is_integer and (has_meaning(profile.name, "quality") or not profile.is_fault)
    return profile.levels is not None and not profile.is_fault


def _is_flag_column(name: str, column: FlagColumn, *, is_attached: bool) -> bool:
    """Return whether `column` describes readings, not the process. `is_attached` if it belongs to one."""
    if column.has_flag(UNMISTAKABLE_FLAG):
        return True
    if column.has_flag(PROCESS_STATE) and not (column.is_unmistakable or has_meaning(name, "flag")):
        return False
    if has_meaning(name, "quality"):
        return split_words(name) != ["quality"] or column.has_usual_flag
    if not has_meaning(name, "flag", "status"):  # An affix, as in "F_Temp", counts only beside its reading.
        return is_attached and has_meaning(name, "flag affix") and column.has_usual_flag
    is_mostly_empty = column.flags[int(column.fractions.argmax())] == ""
    has_text = any(map(str.isalpha, "".join(column.flags)))
    has_quality_text = has_text and (is_mostly_empty or column.has_flag(VALID_FLAG))
    if is_attached:
        return has_quality_text or not has_text or has_meaning(name, "flag")
    return column.has_flag(UNMISTAKABLE_STATUS) or (has_quality_text and split_words(name) == ["flag"])


def _find_named_reading(flag_name: str, reading_names: list[str]) -> str | None:
    """Return the longest of `reading_names` that is part of `flag_name`, as "o3" is of "o3_flag"."""
    flag_words = f" {' '.join(split_words(flag_name))} "
    names = [name for name in reading_names if f" {' '.join(split_words(name))} " in flag_words]
    return max(names, key=len, default=None)


def _find_marked_readings(flag_name: str, names: list[str], flag_names: set[str]) -> list[str] | None:
    """Return the reading that `flag_name` is named after or is beside, or None if it marks whole rows.

    `names` has the readings and all `flag_names`, in source order.
    """
    reading_names = [name for name in names if name not in flag_names]
    if named_reading := _find_named_reading(flag_name, reading_names):
        return [named_reading]
    if len(flag_names) == 1:
        return None
    index = names.index(flag_name)
    neighbors = names[index:] if names[0] in flag_names else names[index::-1]
    return [name for name in neighbors if name in reading_names][:1] or None
