"""Encoding a category or entity column as integer codes that are consistent across batches."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import CsvDialect, Level
from tailsmith.ingest.columns.numeric import (
    CellCounts,
    ColumnError,
    canonicalize_value,
    cast_to_inferred_type,
    find_common_type,
    parse_numbers,
)
from tailsmith.ingest.columns.text import is_string_type, normalize_text

MISSING_CODE = -1
_SENTINEL_CODE = -2  # used only while a batch is counted
# Text that would change if it were parsed as a number: "007", "+1", 19 digits or more, "1e5", "3.10".
_NUMERIC_LOOKING_NAME_PATTERN = r"-?0\d|\+|\d{19}|[\d.]+[eE]|-?\d+\.\d*[1-9]0+$"


class CategoryParser:
    """Dictionary-encodes one column batch by batch, numbering its levels in order of first appearance.

    Attributes:
        code_by_level: Every level so far. Strings are normalized.
        dtypes: The types of the batches that were not entirely null.
    """

    def __init__(
        self,
        sentinel_values: Sequence[Level] = (),
        max_levels: int | None = None,
        default: Level | None = None,
    ) -> None:
        self.code_by_level: dict[Any, int] = {}
        self.dtypes: set[pa.DataType] = set()
        self.cell_counts = CellCounts()
        self._sentinel_values = sentinel_values
        self._max_levels = max_levels
        self._default = default

    @property
    def has_readings(self) -> bool:
        return bool(self.code_by_level)

    def parse_batch(self, column: pa.Array) -> Array:
        """Return the int32 codes of `column`.

        A sentinel gets `MISSING_CODE`. So do null and blank text, unless there is a default level.
        """
        codes = self._encode_cells(column)
        if self._default is not None and (codes == MISSING_CODE).any():
            codes[codes == MISSING_CODE] = self.code_by_level.setdefault(
                self._default, len(self.code_by_level)
            )
        self.cell_counts.missing += int(np.count_nonzero(codes < 0))
        self.cell_counts.coded_missing += int(np.count_nonzero(codes == _SENTINEL_CODE))
        return np.asarray(np.maximum(codes, MISSING_CODE))

    def _encode_cells(self, column: pa.Array) -> Array:
        """Return the codes of `column`, with `MISSING_CODE` for blanks and `_SENTINEL_CODE` for sentinels."""
        if column.null_count == len(column):
            return np.full(len(column), MISSING_CODE, dtype=np.int32)
        self.dtypes.add(column.type)
        encoded = column.dictionary_encode()
        distinct_count = len(encoded.dictionary)
        # Fail before the Python loop, allowing for sentinels and two forms of blank, which are not levels.
        self._check_level_count(distinct_count - len(self._sentinel_values) - 2, distinct_count)
        sentinels = set(map(canonicalize_value, self._sentinel_values))
        dictionary_codes = [self._assign_code(level, sentinels) for level in encoded.dictionary.to_pylist()]
        self._check_level_count(len(self.code_by_level), len(self.code_by_level))

        # Null cells get the index -1, which selects the last entry.
        lookup = np.array([*dictionary_codes, MISSING_CODE], dtype=np.int32)
        return np.asarray(lookup[encoded.indices.fill_null(-1).to_numpy()])

    def _check_level_count(self, min_level_count: int, reported_count: int) -> None:
        if self._max_levels and min_level_count > self._max_levels:
            raise ColumnError(
                f"has {reported_count:,} levels or more, and the limit is {self._max_levels}; "
                "is it a category?"
            )

    def _assign_code(self, level: Any, sentinels: set[object]) -> int:
        """Return the code of `level`, which gets the next free one if it is new."""
        if isinstance(level, str):
            level = normalize_text(level)
        if level == "" or (isinstance(level, float) and not np.isfinite(level)):
            return MISSING_CODE
        if sentinels and canonicalize_value(level) in sentinels:
            return _SENTINEL_CODE
        return self.code_by_level.setdefault(level, len(self.code_by_level))

    def decode(self, codes: Array, dialect: CsvDialect, *, is_untyped: bool) -> tuple[list[Any], pa.DataType]:
        """Return the level of each of `codes`, and the one type that they all have.

        Strings are parsed as numbers in `dialect` if the source `is_untyped`, as CSV is, or if other files
        store the column as numbers. A name such as "007" or "3.10" keeps the whole column a string.
        """
        all_levels = list(self.code_by_level)
        levels = [all_levels[code] for code in codes]
        dtype = find_common_type(self.dtypes)
        has_strings = any(isinstance(level, str) for level in levels)
        if not has_strings and not is_string_type(dtype) and not pa.types.is_null(dtype):
            return (levels, dtype) if self._default is None else _cast_levels(levels, dtype)
        texts = [str(level) for level in levels]
        if self.dtypes and all(map(is_string_type, self.dtypes)) and not is_untyped:
            return texts, dtype
        column = _infer_label_type(pa.array(texts, pa.large_string()), dialect)
        return column.to_pylist(), column.type


def _cast_levels(levels: list[Any], dtype: pa.DataType) -> tuple[list[Any], pa.DataType]:
    """Return `levels` in `dtype`, and `dtype`. A default level may have another type, such as 0 for false."""
    return [pa.scalar(level).cast(dtype, safe=False).as_py() for level in levels], dtype


def _infer_label_type(texts: pa.Array, dialect: CsvDialect) -> pa.Array:
    """Return the distinct `texts` as numbers or booleans in `dialect`, unless that would change a label."""
    if any(re.match(_NUMERIC_LOOKING_NAME_PATTERN, text) for text in texts.to_pylist()):
        return texts
    return texts if has_colliding_fractions(texts, dialect) else cast_to_inferred_type(texts, dialect)


def has_colliding_fractions(texts: pa.Array, dialect: CsvDialect) -> bool:
    """Return whether two different `texts` are the same fractional number, such as "3.1" and "3.10".

    Whole numbers do not count: a writer turns "1" into "1.0" when a column has an empty cell.
    """
    numbers = parse_numbers(texts.unique(), dialect).drop_null().to_numpy()
    fractions = numbers[np.modf(numbers)[0] != 0]
    return len(np.unique(fractions)) < len(fractions)


def find_level_indices(values: Sequence[Any], levels: Sequence[Level]) -> list[int]:
    """Return the index in `levels` of each of `values`, or -1. A number also matches its string form."""
    index_by_level = {level: index for index, level in enumerate(levels)}
    index_by_canonical = {canonicalize_value(level): index for level, index in index_by_level.items()}

    def find_index(value: Any) -> int:
        for spelling in (value, str(value)):  # 3.1 is the level "3.1", even if "3.10" is a level too
            if spelling in index_by_level:
                return index_by_level[spelling]
        return index_by_canonical.get(canonicalize_value(value), -1)

    return [find_index(value) for value in values]
