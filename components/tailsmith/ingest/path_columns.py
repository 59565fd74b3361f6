"""Adding the contract's `path_columns`, which take their values from the path of each row's file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from tailsmith.ingest.batches import BatchReader, RecordBatch
from tailsmith.ingest.source import SOURCE_FILE_COLUMN


def extract_path_values(paths: pa.Array, pattern: str) -> pa.Array:
    """Return the text that the group of `pattern` captures in each of `paths`, or null without a match."""
    encoded = paths.dictionary_encode()
    matches = (re.search(pattern, str(path)) for path in encoded.dictionary.to_pylist())
    return pa.array([match and match[1] for match in matches], pa.string()).take(encoded.indices)


def add_path_columns(reader: BatchReader, patterns: Mapping[str, str]) -> BatchReader:
    """Return `reader`, which has `SOURCE_FILE_COLUMN`, with a column for each of `patterns` by name.

    A file that stores the column keeps its own values, and one whose path does not match lacks the column.
    """

    def read_batches(requested_names: list[str]) -> Iterator[RecordBatch]:
        for batch in reader.read_batches(list(dict.fromkeys([*requested_names, SOURCE_FILE_COLUMN]))):
            table = batch.table
            for name, pattern in patterns.items():
                if name not in table.column_names and SOURCE_FILE_COLUMN in table.column_names:
                    values = extract_path_values(table[SOURCE_FILE_COLUMN].combine_chunks(), pattern)
                    if values.null_count < len(values):
                        table = table.append_column(name, values)
            yield replace(batch, table=table)

    column_names = list(dict.fromkeys([*reader.column_names, *patterns]))
    return replace(reader, column_names=column_names, read_batches=read_batches)
