"""A source as a stream of record batches, independent of its storage format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from tailsmith.ingest.columns.names import find_column_indices, normalize_column_names
from tailsmith.windows.tables import widen_to_float64

# Together these bound the memory of one batch, for wide and for narrow tables.
_MAX_BATCH_CELLS = 4_000_000
_MAX_BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class RecordBatch:
    """Consecutive rows of one file, with those of the requested columns that the file has."""

    table: pa.Table
    path: str = ""  # empty for an in-memory table
    is_untyped: bool = False  # every column is a string, as in CSV
    malformed_lines: Sequence[str] = ()  # CSV lines with too few or too many fields
    stored_dtypes: Mapping[str, pa.DataType] = field(default_factory=dict)  # before `decode_column`
    remark_counts: Mapping[str, int] = field(default_factory=dict)  # shown as "<count> <remark>"


@dataclass(frozen=True)
class BatchReader:
    """A source's column names, and a function that streams the requested columns from the first row."""

    column_names: list[str]
    read_batches: Callable[[list[str]], Iterator[RecordBatch]]
    row_count: int | None = None  # None unless the metadata of every file states it
    remark_counts: Mapping[str, int] = field(default_factory=dict)  # shown as "<count> <remark>"

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """Return a reader of the in-memory `table`."""
        column_names = normalize_column_names(table.column_names)

        def read_batches(requested_names: list[str]) -> Iterator[RecordBatch]:
            indices = find_column_indices(requested_names, column_names)
            selected = pa.table({name: decode_column(table.column(index)) for name, index in indices.items()})
            batch_size = compute_batch_size(len(indices))
            offsets = range(0, len(table), batch_size)
            return (RecordBatch(selected.slice(offset, batch_size)) for offset in offsets)

        return cls(column_names, read_batches, len(table))


def compute_batch_size(column_count: int) -> int:
    """Return the number of rows in a batch of `column_count` columns."""
    return min(_MAX_BATCH_CELLS // max(column_count, 1), _MAX_BATCH_ROWS) + 1


def decode_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `column` without its storage encoding.

    Dictionaries are expanded, decimals and float16 become the floats that they print as, and bytes become
    strings.
    """
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(column.type):
        values = widen_to_float64(column.to_numpy())
        return pa.chunked_array([pa.array(values, pa.float32(), from_pandas=True)])
    is_binary = column.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(column.type)
    if is_binary or column.type == pa.string_view():
        with suppress(pa.ArrowInvalid):  # invalid UTF-8 is rejected later, if the contract uses the column
            return column.cast(pa.large_string())
    return column
