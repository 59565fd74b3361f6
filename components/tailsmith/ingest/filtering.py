"""Evaluating a contract's `where`, `train_until` and `quality_flags` on one batch."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import CsvDialect, Level
from tailsmith.contracts.filters import Filter
from tailsmith.contracts.source_format import QualityFlag
from tailsmith.ingest.columns.numeric import ColumnError, canonicalize_value, convert_to_floats
from tailsmith.ingest.columns.text import is_string_type, normalize_text
from tailsmith.ingest.elapsed_times import parse_elapsed_operand
from tailsmith.ingest.parsed_times import ParsedTimes
from tailsmith.ingest.timestamps import parse_times
from tailsmith.windows.clock import NANOSECONDS_PER_DAY

_ORDERING_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class LevelMatcher:
    """Finds the cells that equal one of a contract's values, batch by batch.

    A number matches its other spellings, such as "0.50" for 0.5, unless the column also has the value's own
    spelling. Then "1.1" and "1.10" are different labels.
    """

    def __init__(self, values: Sequence[Level]) -> None:
        self._spellings = {str(value).strip() for value in values}
        self._canonical_values = set(map(canonicalize_value, values))
        self._exact_fractions: set[object] = set()  # the fractions that occurred in the contract's spelling
        self._variant_by_fraction: dict[object, str] = {}  # the fractions that matched another spelling

    def match_cells(self, column: pa.Array, *, matches_empty: bool = False) -> Array:
        """Return the mask of the cells of `column` that match, and of the empty ones if `matches_empty`."""
        if column.null_count == len(column):
            return np.full(len(column), matches_empty)
        encoded = column.dictionary_encode()
        levels = encoded.dictionary.to_pylist()
        if is_string_type(column.type):
            levels = list(map(normalize_text, levels))
            self._record_exact_fractions(self._spellings.intersection(levels))
        level_matches = [
            matches_empty if level == "" or level != level else self._match_level(level) for level in levels
        ]
        # Null cells get the index -1, which selects the last entry.
        return np.asarray(np.array([*level_matches, matches_empty])[encoded.indices.fill_null(-1).to_numpy()])

    def _record_exact_fractions(self, spellings: set[str]) -> None:
        for spelling in spellings:
            value = canonicalize_value(spelling)
            if value in self._variant_by_fraction:
                variant = self._variant_by_fraction[value]
                raise ColumnError(
                    f"has both {variant!r} and {spelling!r}; list both as quoted text, or rename one"
                )
            if _is_fraction(value):
                self._exact_fractions.add(value)

    def _match_level(self, level: object) -> bool:
        value = canonicalize_value(level)
        if value not in self._canonical_values:
            return False
        if not isinstance(level, str) or level in self._spellings or not _is_fraction(value):
            return True
        if value in self._exact_fractions:
            return False
        self._variant_by_fraction[value] = level
        return True


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()


def find_invalid_flags(column: pa.Array, flag: QualityFlag, matcher: LevelMatcher) -> Array:
    """Return the mask of the cells of `column` that are invalid under `flag`, whose list `matcher` has."""
    if flag.invalid:
        return matcher.match_cells(column)
    return ~matcher.match_cells(column, matches_empty=True)


def evaluate_column_filter(
    column: pa.Array, row_filter: Filter, matcher: LevelMatcher, dialect: CsvDialect
) -> Array:
    """Return the mask of the cells of `column` that pass `row_filter`, whose values `matcher` has.

    Numbers are parsed in `dialect`. An empty cell is neither equal to, less than nor greater than any number.
    """
    if pa.types.is_temporal(column.type):
        return evaluate_time_filter(parse_times([column], None, dialect), row_filter)
    operands = [canonicalize_value(value) for value in row_filter.values]
    if is_string_type(column.type) and row_filter.comparison not in _ORDERING_OPERATORS:
        is_equal = matcher.match_cells(column, matches_empty="" in operands)
        return np.asarray(is_equal if row_filter.comparison == "==" else ~is_equal)
    for operand in operands:
        if isinstance(operand, str):
            raise ColumnError(f"is compared as a number, but {operand!r} is not a number; correct the filter")
    values, _ = convert_to_floats(column, dialect)
    return _compare_values(np.where(np.isinf(values), np.nan, values), row_filter.comparison, operands)


def evaluate_time_filter(times: ParsedTimes, row_filter: Filter) -> Array:
    """Return the mask of the `times` that pass `row_filter`, compared in the source's local time.

    A date without a time stands for the whole day.
    """
    if not times.is_valid.any():
        return times.is_valid
    if times.kind == "time":
        raise ColumnError("has no dates to compare with; select the rows by another column, under 'where'")
    texts = [str(value).strip() for value in row_filter.values]
    if times.kind == "step":
        if not all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in texts):
            raise ColumnError(f"is a step number, but {texts[0]!r} is not an integer; give an integer")
        values = times.instants
        operands = [int(text) for text in texts]
    elif times.kind == "elapsed":
        values = times.instants
        operands = [parse_elapsed_operand(text, times) for text in texts]
    else:
        has_only_dates = all(len(text) == len("2024-01-31") for text in texts)
        unit_nanoseconds = NANOSECONDS_PER_DAY if has_only_dates else 1000
        operands = [_parse_epoch_microseconds(text) * 1000 // unit_nanoseconds for text in texts]
        values = times.to_local_time() // unit_nanoseconds
    return np.asarray(times.is_valid & _compare_values(values, row_filter.comparison, operands))


def _parse_epoch_microseconds(text: str) -> int:
    """Return the naive ISO 8601 date or time `text` as microseconds since 1970."""
    with suppress(ValueError):
        parsed = datetime.fromisoformat(text)
        if "-" in text and parsed.tzinfo is None:
            return int(np.datetime64(parsed, "us").astype(np.int64))
    raise ColumnError(
        f"cannot be compared with {text!r}; write 2024-01-31 or 2024-01-31 13:00, without a time zone"
    )


def _compare_values(values: Array, comparison: str, operands: list[Any]) -> Array:
    """Return `values <comparison> operands`. "==" and "!=" test membership; the others use one operand."""
    if comparison in _ORDERING_OPERATORS:
        return np.asarray(_ORDERING_OPERATORS[comparison](values, operands[0]))
    return np.isin(values, np.array(operands), invert=comparison == "!=")
