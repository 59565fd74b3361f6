"""Infers how rows form series: the entity columns."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.autodetect.time_columns import TimeAxis
from tailsmith.ingest.columns.text import is_string_type

# The duplicate fraction is the fraction of rows that repeat another row's key: its time and entity.
_TARGET_DUPLICATE_FRACTION = 0.02  # No further entity column is added at or below this.
_MAX_DUPLICATE_FRACTION = 0.3  # Entity columns that leave this much are discarded.
_MAX_ENTITY_COLUMNS = 3
_MIN_ROWS_PER_ENTITY = 4
_MIN_NON_NULL_FRACTION = 0.9
_MAX_EXPORT_OVERLAP = 0.05  # Daily exports of hourly rows may each repeat one row in 25.
# Above this ratio of distinct times to rows, times are not shared between parameters or between files.
UNSHARED_TIME_RATIO = 0.7


def factorize_column(column: pa.Array) -> Array:
    """Return an integer code for each cell of `column`: from 1 in order of appearance, and 0 for null."""
    return np.asarray(column.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64) + 1)


def compute_group_ids(keys: list[Array], row_count: int) -> Array:
    """Return an ID from 0 for each of `row_count` rows. Rows share an ID if they agree in all of `keys`."""
    group_ids = np.zeros(row_count, dtype=np.int64)
    for key in keys:
        codes, distinct = pd.factorize(key)
        group_ids = pd.factorize(group_ids * len(distinct) + codes)[0]
    return group_ids


def count_groups(keys: list[Array]) -> int:
    """Return the number of distinct combinations of `keys`, which have one entry for each row."""
    return int(compute_group_ids(keys, len(keys[0])).max(initial=0)) + 1


def is_determined_by(codes: Array, keys: list[Array]) -> bool:
    """Return whether rows that agree in all of `keys` also agree in `codes`."""
    return count_groups([*keys, codes]) == count_groups(keys)


def compute_intervals(instants: Array, series_ids: Array, order: Array) -> Array:
    """Return the differences of `instants` between rows adjacent in `order` with equal `series_ids`."""
    return np.asarray(np.diff(instants[order])[np.diff(series_ids[order]) == 0])


def infer_entity_columns(
    columns: ColumnsByName, time_axis: TimeAxis | None, parameter_keys: list[Array]
) -> list[str]:
    """Return the names of the columns that identify a series.

    In order of preference, these are the columns without which times repeat; a column that is named like an
    entity; or a column whose changes match the order of the times.

    Args:
        columns: The sampled columns that have no role yet.
        time_axis: The time of each row, if there is one.
        parameter_keys: In long format, one array with each row's parameter code; otherwise empty.
    """
    candidates = _find_candidates(columns, time_axis, parameter_keys)
    text_names = {name for name in candidates if has_alphabetic_values(columns[name])}
    if not time_axis or time_axis.is_time_of_day:
        return _select_by_name(candidates, text_names)

    instants = time_axis.valid_instants
    if len(instants):
        keys = [instants, *(codes[time_axis.times.is_valid] for codes in parameter_keys)]
        if names := _select_by_duplicates(compute_group_ids(keys, len(instants)), candidates, text_names):
            return names
    return _select_by_name(candidates, text_names) or _select_by_time_order(instants, candidates, text_names)


def is_one_series_per_file(
    file_names: pa.Array, time_axis: TimeAxis | None, parameter_keys: list[Array]
) -> bool:
    """Return whether each file is a separate series: most times occur in several files, or there is no time.

    `file_names` has each row's file. `time_axis` and `parameter_keys` are as for `infer_entity_columns`.
    """
    file_codes = factorize_column(file_names)
    if not time_axis:
        return bool(file_codes.max() > 1)
    if time_axis.is_time_of_day:
        return False
    return _compute_unshared_fraction(file_codes, time_axis, parameter_keys) < UNSHARED_TIME_RATIO


def have_overlapping_files(
    file_names: pa.Array, time_axis: TimeAxis | None, parameter_keys: list[Array]
) -> bool:
    """Return whether more times recur between files than in consecutive exports of one series.

    The arguments are as for `is_one_series_per_file`.
    """
    if not time_axis or time_axis.is_time_of_day:
        return False
    unshared_fraction = _compute_unshared_fraction(factorize_column(file_names), time_axis, parameter_keys)
    return unshared_fraction < 1 - _MAX_EXPORT_OVERLAP


def is_label_of_overlap(
    columns: ColumnsByName, names: list[str], file_names: pa.Array, time_axis: TimeAxis
) -> bool:
    """Return whether the entity columns `names` are only fault labels on which overlapping files disagree.

    Such labels change within a file, in which no time repeats. `file_names` has each row's file.
    """
    if not names or not all(has_meaning(name, "fault", "change point") for name in names):
        return False
    file_codes = factorize_column(file_names)
    has_unique_times = count_groups([time_axis.times.instants, file_codes]) == len(file_codes)
    return has_unique_times and not is_determined_by(factorize_column(columns[names[0]]), [file_codes])


def _compute_unshared_fraction(file_codes: Array, time_axis: TimeAxis, parameter_keys: list[Array]) -> float:
    """Return the number of distinct times, divided by the sum of that number over the files `file_codes`."""
    is_valid = time_axis.times.is_valid
    time_keys = [key[is_valid] for key in (time_axis.times.instants, *parameter_keys)]
    return count_groups(time_keys) / count_groups([*time_keys, file_codes[is_valid]])


def _find_candidates(
    columns: ColumnsByName, time_axis: TimeAxis | None, parameter_keys: list[Array]
) -> dict[str, Array]:
    """Return the codes of each column that could be an entity, for the rows that have a valid time."""
    candidates = {}
    for name, column in columns.items():
        has_key_type = is_string_type(column.type) or pa.types.is_integer(column.type)
        if not (has_key_type or _is_entity_id(name, column)) or has_meaning(name, "quality"):
            continue
        codes = factorize_column(column.filter(time_axis.times.is_valid) if time_axis else column)
        has_repeated_levels = 1 < codes.max(initial=0) <= len(codes) / _MIN_ROWS_PER_ENTITY
        if not has_repeated_levels or (codes > 0).mean() <= _MIN_NON_NULL_FRACTION:
            continue
        if time_axis and parameter_keys:
            parameter_codes = parameter_keys[0][time_axis.times.is_valid]
            # A parameter's code or sensor ID would make series that lack all other parameters.
            is_per_parameter = parameter_codes.max() > 1 and is_determined_by(parameter_codes, [codes])
            # The parameters at one time repeat a second spelling of that time.
            step_count = count_groups([time_axis.valid_instants, codes])
            if is_per_parameter or step_count < _MIN_ROWS_PER_ENTITY * codes.max():
                continue
        candidates[name] = codes
    return candidates


def _is_entity_id(name: str, column: pa.Array) -> bool:
    """Return whether `column` is named like an entity and has no fractional values."""
    if not has_meaning(name, "entity"):
        return False
    # Integer IDs become floats when some are missing.
    return not (pa.types.is_floating(column.type) and np.nansum(column.to_numpy(zero_copy_only=False) % 1))


def has_alphabetic_values(column: pa.Array) -> bool:
    """Return whether the first values of `column` are strings that each contain a letter."""
    if not is_string_type(column.type):
        return False
    return all(any(map(str.isalpha, text)) for text in column[:5].drop_null().to_pylist())


def _compute_duplicate_fraction(group_ids: Array) -> float:
    return float(1 - (group_ids.max() + 1) / len(group_ids))


def _compute_change_fraction(codes: Array) -> float:
    """Return the fraction of rows whose code differs from the previous row's."""
    return float((np.diff(codes) != 0).mean())


def _select_by_duplicates(group_ids: Array, candidates: dict[str, Array], text_names: set[str]) -> list[str]:
    """Greedily add candidates to the key `group_ids` until it is nearly unique, and return their names."""
    selected: list[str] = []
    duplicate_fraction = _compute_duplicate_fraction(group_ids)
    while duplicate_fraction > _TARGET_DUPLICATE_FRACTION and len(selected) < _MAX_ENTITY_COLUMNS:
        # Readings also make the key unique, but they have more levels than there are rows at one time.
        max_level_count = 2 * np.bincount(group_ids).max()
        extended_ids = {
            name: compute_group_ids([group_ids, codes], len(group_ids))
            for name, codes in candidates.items()
            if name in text_names or has_meaning(name, "entity") or codes.max() <= max_level_count
        }
        fractions = {name: _compute_duplicate_fraction(ids) for name, ids in extended_ids.items()}
        improving = [
            name
            for name in fractions
            if fractions[name] < duplicate_fraction - _TARGET_DUPLICATE_FRACTION / 2
        ]
        if not improving:
            break
        preferred = [name for name in improving if has_meaning(name, "entity")] or improving
        best_name = min(preferred, key=lambda name: (round(fractions[name], 2), candidates[name].max()))
        selected.append(best_name)
        group_ids = extended_ids[best_name]
        duplicate_fraction = fractions[best_name]
    return selected if duplicate_fraction < _MAX_DUPLICATE_FRACTION else []


def _select_by_name(candidates: dict[str, Array], text_names: set[str]) -> list[str]:
    """Return the first candidate that is named like an entity, unless it varies like a numeric reading."""
    for name, codes in candidates.items():
        if has_meaning(name, "entity") and (
            _compute_change_fraction(codes) < 0.25 or name in text_names or "id" in name.lower()
        ):
            return [name]
    return []


def _select_by_time_order(instants: Array, candidates: dict[str, Array], text_names: set[str]) -> list[str]:
    """Return the first candidate that changes exactly where time restarts, or that interleaves series."""
    is_restart = np.diff(instants) < 0
    for name, codes in candidates.items():
        if np.array_equal(np.diff(codes) != 0, is_restart):
            return [name]
        is_interleaved = name in text_names and _compute_change_fraction(codes) > 0.5
        if is_interleaved and _has_regular_intervals(instants, codes):
            return [name]
    return []


def _has_regular_intervals(instants: Array, codes: Array) -> bool:
    """Return whether the rows of each code are evenly spaced, as for devices that report moments apart."""
    intervals = compute_intervals(instants, codes, np.lexsort((instants, codes)))
    low, high = np.quantile(np.r_[intervals, 0], [0.15, 0.85])  # The 0 keeps the array from being empty.
    return bool(high < 1.4 * low)
