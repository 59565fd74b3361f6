"""Casting a time column to the strings or the numbers that its parser takes."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.arrays import Array
from tailsmith.contracts import CsvDialect
from tailsmith.ingest.columns.numeric import NULL_TOKENS, ColumnError, parse_numbers
from tailsmith.ingest.columns.text import is_string_type


def list_non_null_values(column: pa.Array, mask: Array) -> list[str]:
    """Return the cells of `column` under `mask` as strings, except blank cells and null tokens."""
    values = cast_to_strings(column.filter(mask)).drop_null().to_pylist()
    return [value for value in values if value.lower() not in NULL_TOKENS and value != "NaT"]


def cast_to_strings(column: pa.Array) -> pa.Array:
    """Return `column` as trimmed strings, with null for blank cells."""
    if pa.types.is_timestamp(column.type):  # the date, when another column has the time of day
        column = column.cast(pa.date32(), safe=False)
    if pa.types.is_time(column.type):
        with suppress(pa.ArrowInvalid):  # fractional seconds are kept if there are any
            column = column.cast(pa.time32("s"))
    try:
        text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    except pa.ArrowException:
        raise _make_type_error(column.type) from None
    return pc.if_else(pc.equal(text, ""), None, text)


def cast_to_numbers(column: pa.Array, dialect: CsvDialect) -> pa.Array:
    """Return `column` as integers or floats, with null for strings that are not numbers in `dialect`."""
    if is_string_type(column.type):
        encoded = column.dictionary_encode()
        return parse_numbers(encoded.dictionary, dialect).take(encoded.indices)
    if pa.types.is_null(column.type):
        return column.cast(pa.int64())
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise _make_type_error(column.type)
    return column


def _make_type_error(dtype: pa.DataType) -> ColumnError:
    return ColumnError(f"has the type {dtype}, which cannot hold times; name another column")


def cast_to_floats(numbers: pa.Array) -> Array:
    """Return `numbers` as float64, with NaN for null."""
    return np.asarray(numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
