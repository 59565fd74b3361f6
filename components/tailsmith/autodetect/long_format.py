"""Infers whether a source is in long format, and which columns hold the parameter, the value and the unit."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import extract_quantity, has_meaning, is_unit
from tailsmith.autodetect.entities import (
    UNSHARED_TIME_RATIO,
    count_groups,
    factorize_column,
    has_alphabetic_values,
    is_determined_by,
)
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.autodetect.sentinels import parse_numeric_column
from tailsmith.autodetect.time_columns import TimeAxis
from tailsmith.contracts import CsvDialect
from tailsmith.contracts.contract import MAX_CHANNELS
from tailsmith.ingest.columns.text import is_string_type, normalize_text

# Readings of one quantity at different sites seldom have medians that differ by this factor.
_MIN_SCALE_RATIO = 5


def infer_long_format(
    columns: ColumnsByName, time_axis: TimeAxis, dialect: CsvDialect
) -> dict[str, str] | None:
    """Return the `name` and `value` of the contract's `long` section, or None for wide format.

    Args:
        columns: The sampled columns that have no role yet.
        time_axis: The time of each row.
        dialect: The number format of string columns.
    """
    if not time_axis.times.is_valid.any():
        return None
    instants = time_axis.times.instants
    has_shared_times = count_groups([instants]) <= UNSHARED_TIME_RATIO * len(instants)
    levels_by_name = _find_name_candidates(columns)
    names = [name for name in levels_by_name if _may_name_parameters(name, levels_by_name[name], columns)]
    if not has_shared_times:  # Then a column such as "type" may be a label.
        names = [
            name
            for name in names
            if _are_quantity_names(levels_by_name[name]) or not has_meaning(name, "generic parameter")
        ]
    has_generic_value = has_shared_times and any(has_meaning(name, "value") for name in columns)
    if not names and not (levels_by_name and has_generic_value):
        return None

    readings_by_name = _parse_reading_columns(columns, dialect)
    value_name = _select_value_column(readings_by_name)
    if value_name is None:
        return None
    if not has_meaning(value_name, "value"):
        # Otherwise, the column may be a label of the step, such as the dominant pollutant.
        names = [
            name
            for name in names
            if (has_meaning(name, "entity") and _are_quantity_names(levels_by_name[name]))
            or (has_shared_times and _is_part_of_key(name, columns, instants))
        ]
    elif not names:
        names = [
            name
            for name, levels in levels_by_name.items()
            if not _are_entity_names(name, levels)
            and _has_distinct_scales(readings_by_name[value_name], factorize_column(columns[name]))
            and _is_part_of_key(name, columns, instants)
        ]

    def rank_name_column(name: str) -> tuple[bool, ...]:
        return (
            not _are_quantity_names(levels_by_name[name]),
            not has_alphabetic_values(columns[name]),
            not has_meaning(name, "parameter"),
            has_meaning(name, "entity"),
        )

    names = [name for name in names if name != value_name]
    return {"name": min(names, key=rank_name_column), "value": value_name} if names else None


def find_unit_column(columns: ColumnsByName, parameter_codes: Array) -> str | None:
    """Return the column of `columns` with each row's unit of measurement, given its `parameter_codes`.

    A column called "unit" may instead identify a machine. Its values are then no units, and each parameter
    has several of them.
    """
    for name, column in columns.items():
        if has_meaning(name, "unit") and is_string_type(column.type):
            is_per_parameter = is_determined_by(factorize_column(column), [parameter_codes])
            if is_per_parameter or any(map(is_unit, _list_levels(column))):
                return name
    return None


def _list_levels(column: pa.Array) -> list[str]:
    """Return the distinct nonblank strings of `column`, but at most one more than `MAX_CHANNELS`."""
    texts = map(normalize_text, column.unique().drop_null()[: MAX_CHANNELS + 1].to_pylist())
    return [text for text in texts if text]


def _find_name_candidates(columns: ColumnsByName) -> dict[str, list[str]]:
    """Return the levels of each column that has a suitable number of words or parameter codes."""
    candidates = {}
    for name, column in columns.items():
        is_text = has_alphabetic_values(column) and not has_meaning(name, "unit", "quality", "flag", "status")
        if is_text or (is_string_type(column.type) and has_meaning(name, "parameter")):
            levels = _list_levels(column)
            if 1 < len(levels) <= MAX_CHANNELS:
                candidates[name] = levels
    return candidates


def _may_name_parameters(name: str, levels: list[str], columns: ColumnsByName) -> bool:
    """Return whether the `levels` of the column `name` are quantities, by their names or their units."""
    if _are_quantity_names(levels) and not has_meaning(name, "fault", "label"):
        return True
    if has_meaning(name, "parameter"):
        return True
    unit_columns = [
        column
        for other_name, column in columns.items()
        if has_meaning(other_name, "unit") and is_string_type(column.type)
    ]
    return any(
        sum(map(is_unit, _list_levels(column))) > 1
        and is_determined_by(factorize_column(column), [factorize_column(columns[name])])
        for column in unit_columns
    )


def _are_quantity_names(levels: list[str]) -> bool:
    """Return whether at least half of `levels` name a known quantity, and not all the same one."""
    quantities = [quantity for quantity in map(extract_quantity, levels) if quantity]
    return len(set(quantities)) > 1 and 2 * len(quantities) >= len(levels)


def _are_entity_names(name: str, levels: list[str]) -> bool:
    """Return whether the column `name` is named like an entity, or its `levels` differ only in a suffix."""
    stems = {level.rstrip("0123456789")[:-1] for level in levels}
    return has_meaning(name, "entity", "location") or len(stems) == 1


def _parse_reading_columns(columns: ColumnsByName, dialect: CsvDialect) -> dict[str, Array]:
    """Return the numbers of each column that varies like readings do, unlike a code, a flag or an index."""
    readings_by_name = {}
    for name, column in columns.items():
        if has_meaning(name, "quality", "flag", "code", "metadata", "coordinate", "coverage"):
            continue
        numeric_column = parse_numeric_column(column, dialect)
        if numeric_column is None:
            continue
        values = numeric_column.values
        differences = np.diff(values[~np.isnan(values)])
        is_monotonic = not ((differences > 0).any() and (differences < 0).any())
        if differences.any() and (has_meaning(name, "value") or not is_monotonic):
            readings_by_name[name] = values
    return readings_by_name


def _select_value_column(readings_by_name: dict[str, Array]) -> str | None:
    """Return the only column of `readings_by_name`, or else the one with the plainest name for a value."""
    if len(readings_by_name) == 1:
        return next(iter(readings_by_name))
    for meaning in ("value", "average"):
        if names := [name for name in readings_by_name if has_meaning(name, meaning)]:
            return min(names, key=len)  # "value" rather than "raw value"
    return None


def _is_part_of_key(name: str, columns: ColumnsByName, instants: Array) -> bool:
    """Return whether the column `name` separates rows of one time that no entity column separates."""
    codes = factorize_column(columns[name])
    keys = [instants]
    for other_name, column in columns.items():
        if has_meaning(other_name, "entity") or has_alphabetic_values(column):
            other_codes = factorize_column(column)
            # A unit or a sensor's ID would separate the parameters too.
            is_related = is_determined_by(other_codes, [codes]) or is_determined_by(codes, [other_codes])
            if not is_related:
                keys.append(other_codes)
    return count_groups(keys) <= UNSHARED_TIME_RATIO * count_groups([*keys, codes])


def _has_distinct_scales(readings: Array, codes: Array) -> bool:
    """Return whether the median of `readings` differs widely between the rows of different `codes`."""
    medians = pd.Series(np.abs(readings)).groupby(codes).median()
    return bool(medians.max() > _MIN_SCALE_RATIO * medians.min() > 0)
