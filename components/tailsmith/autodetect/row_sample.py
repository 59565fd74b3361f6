"""Reads a bounded sample of a source's rows to infer a contract from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.arrays import Array
from tailsmith.autodetect.sentinels import COMMON_SENTINELS
from tailsmith.ingest.batches import BatchReader
from tailsmith.ingest.columns.text import is_string_type

type ColumnsByName = dict[str, pa.Array]

_MAX_CELLS = 20_000_000
_MAX_ROWS = 1_000_000
_MAX_TRACKED_VALUES = 30  # Once a column has more distinct values, only its extremes are tracked.
_SENTINEL_STRINGS = pa.array(
    [f"{sentinel:.10g}{suffix}" for sentinel in COMMON_SENTINELS for suffix in ("", ".0", ",0", ".00")]
)


def read_row_sample(reader: BatchReader) -> ColumnsByName:
    """Return a sample of every column of `reader`, or an empty dict if it has no rows.

    A small source is returned whole. From a large one the sample has the first rows of every batch, so that
    rows stay consecutive, and every row that shows a new level or extreme value.
    """
    max_rows = min(_MAX_ROWS, _MAX_CELLS // max(len(reader.column_names), 1))
    fraction = 1.0
    tracker = _NewValueTracker()
    samples: list[_BatchSample] = []
    for batch in reader.read_batches(reader.column_names):
        if len(batch.table):
            sample = _BatchSample(batch.table, tracker.mark_new_values(batch.table))
            samples.append(sample.truncate(fraction))
        ordinary_row_count = sum((~sample.has_new_value).sum() for sample in samples)
        if ordinary_row_count > max(max_rows, 2 * len(samples)):
            samples = [sample.truncate(0.5) for sample in samples]
            fraction /= 2
    if not samples:
        return {}
    tables = [sample.table for sample in samples]
    return {name: _concatenate_column(name, tables) for name in reader.column_names}


class _BatchSample(NamedTuple):
    """The sampled rows of one batch."""

    table: pa.Table
    has_new_value: Array  # Shape (rows,). These rows are never dropped.

    def truncate(self, fraction: float) -> "_BatchSample":
        """Keep the rows with new values, and the first `fraction` of the others."""
        is_ordinary = ~self.has_new_value
        is_kept = self.has_new_value | (np.cumsum(is_ordinary) <= np.ceil(fraction * is_ordinary.sum()))
        return _BatchSample(self.table.filter(is_kept), self.has_new_value[is_kept])


@dataclass
class _NewValueTracker:
    """Finds the rows that a sample must not miss, such as the only one with a fault or a sentinel."""

    seen_values: dict[str, set[Any]] = field(default_factory=dict)

    def mark_new_values(self, table: pa.Table) -> Array:
        """Return a mask of the rows of `table` in which a tracked value occurs for the first time."""
        has_new_value = np.zeros(len(table), dtype=bool)
        for name, column in zip(table.column_names, table.columns, strict=True):
            seen = self.seen_values.setdefault(name, set())
            values = _list_tracked_values(column, include_levels=len(seen) <= _MAX_TRACKED_VALUES)
            for value in set(values) - seen - {None}:
                row_index = max(pc.index(column, value).as_py(), 0)  # The index of NaN is -1.
                has_new_value[row_index] = True
            seen.update(values)
        return has_new_value


def _list_tracked_values(column: pa.ChunkedArray, *, include_levels: bool) -> list[Any]:
    """Return the extremes or sentinels of `column`, and its first distinct values if `include_levels`."""
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    is_string = is_string_type(column.type)
    values = []
    if include_levels and (is_numeric or is_string or column.type == pa.bool_()):
        values += column.unique()[: 2 * _MAX_TRACKED_VALUES].to_pylist()
    if is_numeric:
        values += pc.min_max(column).as_py().values()
    elif is_string:  # As strings, sentinels do not sort to either end.
        values += column.filter(pc.is_in(column, _SENTINEL_STRINGS)).unique().to_pylist()
    return values


def _concatenate_column(name: str, tables: list[pa.Table]) -> pa.Array:
    """Concatenate the column `name` of `tables`. Incompatible types become strings, or failing that nulls."""
    parts = [
        pa.table({name: table[name] if name in table.column_names else pa.nulls(len(table))})
        for table in tables
    ]
    for dtype in (None, pa.large_string()):
        try:
            cast_parts = [part.cast(pa.schema({name: dtype})) if dtype else part for part in parts]
            return pa.concat_tables(cast_parts, promote_options="permissive")[name].combine_chunks()
        except pa.ArrowException:
            continue
    return pa.nulls(sum(map(len, tables)))
