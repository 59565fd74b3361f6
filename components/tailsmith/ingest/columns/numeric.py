"""Parsing a column as numbers, whichever type it is stored in."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.arrays import Array
from tailsmith.contracts import CsvDialect, Level
from tailsmith.contracts.columns import Signal
from tailsmith.ingest.columns.separators import ThousandsSeparatorDetector
from tailsmith.ingest.columns.text import is_string_type, normalize_text
from tailsmith.windows.angles import COMPASS_BEARINGS, FULL_CIRCLE_DEGREES
from tailsmith.windows.tables import widen_to_float64

# What programs write for a missing number, in lower case. In a category column these may be real levels.
NULL_TOKENS = {
    *("na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"),
    *("inf", "-inf", "+inf", "infinity", "-infinity"),
}
_BOOLEAN_VALUES = {"true": 1, "false": 0}
_INT64_PATTERN = r"^-?(\d{1,18}|[1-8]\d{18})$"


class ColumnError(Exception):
    """A column is invalid. The message completes a sentence that starts with the column's name."""


@dataclass
class CellCounts:
    """The unusable cells of one column. The field names are stored in the ingest statistics."""

    missing: int = 0
    coded_missing: int = 0  # the missing cells that contained a sentinel value or a null token
    flagged: int = 0  # the missing cells whose quality flag marked them invalid
    out_of_bounds: int = 0


def parse_numbers(text: pa.Array, dialect: CsvDialect) -> pa.Array:
    """Return `text` as numbers, with null for each cell that is not a number in `dialect`.

    The type is int64 if every number is written as an integer, and float64 otherwise.
    """
    text = pc.utf8_trim_whitespace(text)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():  # full-width digits, no-break spaces
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    decimal_separator = re.escape(dialect.decimal)
    integer_part = rf"(\d+|\d{{1,3}}([{dialect.thousands}]\d{{3}})+)" if dialect.thousands else r"\d+"
    mantissa = rf"({integer_part}({decimal_separator}\d*)?|{decimal_separator}\d+)"
    is_number = pc.match_substring_regex(text, rf"^[+-]?{mantissa}([eE][+-]?\d{{1,3}})?$")
    text = pc.utf8_ltrim(pc.if_else(is_number, text, None), "+")
    if dialect.thousands:
        text = pc.replace_substring(text, dialect.thousands, "")
    if pc.all(pc.match_substring_regex(text, _INT64_PATTERN), min_count=0).as_py():
        return text.cast(pa.int64())
    return pc.replace_substring(text, ",", ".").cast(pa.float64())


def cast_to_inferred_type(text: pa.Array | pa.ChunkedArray, dialect: CsvDialect) -> pa.Array:
    """Return `text` as numbers in `dialect` or as booleans if every cell is one, and otherwise as strings.

    Blank cells become null.
    """
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.equal(text, ""), None, text)
    numbers = parse_numbers(text, dialect)
    if numbers.null_count == text.null_count:
        return numbers
    is_boolean = pc.is_in(pc.utf8_lower(text.drop_null()), pa.array(list(_BOOLEAN_VALUES)))
    if pc.all(is_boolean).as_py():
        return text.cast(pa.bool_())
    return text


def canonicalize_value(value: object) -> object:
    """Return `value` in a form for comparison, in which -200, -200.0 and "-200" are equal.

    A contract and a source may write the same value in different types.
    """
    if not isinstance(value, str):
        return value
    text = normalize_text(value)
    if re.fullmatch(r"[+-]?[0-9]{1,30}", text):
        return int(text)
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?", text):
        return float(text)
    return _BOOLEAN_VALUES.get(text.lower(), text)


def convert_to_floats(
    column: pa.Array,
    dialect: CsvDialect,
    sentinel_values: Collection[object] = (),
    *,
    allow_compass_points: bool = False,
) -> tuple[Array, pa.DataType]:
    """Convert a column of numbers, booleans or strings to float64.

    Args:
        column: The cells, shape (rows,).
        dialect: The decimal and thousands separators of strings.
        sentinel_values: Canonical values that mean "no reading". Only the non-numeric ones apply here.
        allow_compass_points: Whether strings such as "NNW" are converted to degrees.

    Returns:
        The values, shape (rows,), and the type to publish them in. An empty cell is NaN. A null token or a
        non-numeric sentinel is infinity, so that the caller can count it separately.

    Raises:
        ColumnError: A cell is none of these.
    """
    dtype = column.type
    if pa.types.is_floating(dtype):
        return widen_to_float64(column.to_numpy(zero_copy_only=False)), dtype
    if pa.types.is_integer(dtype) or pa.types.is_boolean(dtype) or pa.types.is_null(dtype):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True), dtype
    if not is_string_type(dtype):
        raise ColumnError(f"has the non-numeric type {dtype}; remove it from the contract")
    return _convert_strings_to_floats(column, dialect, sentinel_values, allow_compass_points)


def _convert_strings_to_floats(
    column: pa.Array, dialect: CsvDialect, sentinel_values: Collection[object], allow_compass_points: bool
) -> tuple[Array, pa.DataType]:
    """Implement `convert_to_floats` for strings, parsing each distinct string once."""
    encoded = column.dictionary_encode()
    numbers = parse_numbers(encoded.dictionary, dialect)
    # Null cells get the index -1, which selects the appended NaN.
    values = np.append(numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.nan)
    dtypes = {numbers.type} if numbers.null_count < len(numbers) else set()
    for index in np.flatnonzero(np.isnan(values[:-1])):
        token = normalize_text(encoded.dictionary[index].as_py())
        if canonicalize_value(token) in sentinel_values or token.lower() in NULL_TOKENS:
            values[index] = np.inf
        elif token.lower() in _BOOLEAN_VALUES:
            values[index] = _BOOLEAN_VALUES[token.lower()]
            dtypes.add(pa.bool_())
        elif allow_compass_points and token.upper() in COMPASS_BEARINGS:
            values[index] = COMPASS_BEARINGS[token.upper()]
            dtypes.add(column.type)
        elif token:
            raise ColumnError(f"holds {token!r:.60}, which is not a number; {_suggest_fix(token)}")
    return values[encoded.indices.fill_null(-1).to_numpy()], find_common_type(dtypes)


def _suggest_fix(token: str) -> str:
    """Return advice for a non-numeric `token` in a numeric column."""
    if token.upper() in COMPASS_BEARINGS:
        return "if it is a compass point, add 'circular: true'"
    if re.fullmatch(r"[+-]?\d[\d.,' \xa0\u202f]*([eE][+-]?\d+)?", token):
        return "set 'decimal' and 'thousands' under 'csv', or correct it"
    if re.search(r"\d", token):
        return "write it as a plain number, or list it under 'missing' if it marks a missing reading"
    return "list it under 'missing', or make the column a condition with 'kind: category'"


def find_common_type(dtypes: Collection[pa.DataType]) -> pa.DataType:
    """Return the narrowest type that all `dtypes` promote to, or float64 if there is none."""
    try:
        schemas = [pa.schema({"column": dtype}) for dtype in (pa.null(), *sorted(dtypes, key=str))]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.float64()


class NumericParser:
    """Parses one numeric column batch by batch, and counts its unusable cells.

    Attributes:
        spec: The column's entry in the contract, with default bounds if it is circular.
        dtypes: The types of the batches that had readings.
        reading_count: The readings so far, including those out of bounds.
    """

    def __init__(
        self, spec: Signal, dialect: CsvDialect, sentinel_values: list[Level], default: Level | None = None
    ) -> None:
        if spec.circular:  # excludes values such as 999, which stands for "variable wind"
            default_bounds = {"min": -FULL_CIRCLE_DEGREES / 2, "max": FULL_CIRCLE_DEGREES}
            spec = Signal(**default_bounds | spec.model_dump(exclude_none=True))
        self.spec = spec
        self.dtypes: set[pa.DataType] = set()
        self.reading_count = 0
        self.cell_counts = CellCounts()
        self.separator_detector = ThousandsSeparatorDetector(
            dialect.decimal, is_decimal_confirmed=bool(dialect.thousands)
        )
        self._dialect = dialect
        self._default = default
        self._sentinel_values = set(map(canonicalize_value, sentinel_values))

    @property
    def has_readings(self) -> bool:
        return self.reading_count > 0

    def parse_batch(self, column: pa.Array) -> Array:
        """Return `column` as float64, with NaN where a cell is empty, a sentinel or out of bounds."""
        values, dtype = convert_to_floats(
            column, self._dialect, self._sentinel_values, allow_compass_points=bool(self.spec.circular)
        )
        is_sentinel = np.isinf(values)
        for sentinel in self._sentinel_values:
            if isinstance(sentinel, int | float):
                is_sentinel |= values == sentinel
        sentinel_count = int(np.count_nonzero(is_sentinel))
        if sentinel_count:
            values[is_sentinel] = np.nan
        if is_string_type(column.type):
            self.separator_detector.update(column, values)
        if self._default is not None:
            values[np.isnan(values) & ~is_sentinel] = self._default
            dtype = find_common_type({dtype, pa.scalar(self._default).type})

        missing_count = int(np.count_nonzero(np.isnan(values)))
        if missing_count < len(values):  # writers give an empty column an arbitrary type
            self.dtypes.add(dtype)
        self.reading_count += len(values) - missing_count
        self.cell_counts.missing += missing_count
        self.cell_counts.coded_missing += sentinel_count
        self._mask_out_of_bounds(values)
        return values

    def _mask_out_of_bounds(self, values: Array) -> None:
        """Set the `values` outside the contract's bounds to NaN in place, and count them."""
        for bound, compare in ((self.spec.min, np.less), (self.spec.max, np.greater)):
            if bound is None:
                continue
            is_outside = compare(values, bound)
            if is_outside.any():
                values[is_outside] = np.nan
                self.cell_counts.out_of_bounds += int(is_outside.sum())
