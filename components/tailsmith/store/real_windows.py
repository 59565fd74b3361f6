"""Writes and reads a version's real windows as Parquet files, which need no Tailsmith to read."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts.contract import WEIGHT_COLUMN
from tailsmith.errors import CorruptBundleError
from tailsmith.store import paths
from tailsmith.store.manifest import RealFiles
from tailsmith.store.parquet import decode_parquet, encode_parquet
from tailsmith.store.store import Store, compute_sha256
from tailsmith.store.versions import Version
from tailsmith.windows import Schema, Windows
from tailsmith.windows.tables import WindowBatch, batch_to_table

Split = Literal["training", "held_out"]
_SPLITS: tuple[Split, ...] = ("training", "held_out")
_MAX_VALUES_PER_FILE = 4_000_000


def build_real_table(batch: WindowBatch, schema: Schema) -> pa.Table:
    """Return the real windows in `batch` as rows of `schema`, without identifiers, which are unknown."""
    table = batch_to_table(batch, schema, real=True)
    return table.drop_columns([identifier.name for identifier in schema.identifiers])


def save_real_windows(store: Store, source_directory: str, windows: Windows, held_out: Array) -> RealFiles:
    """Write the real windows as Parquet, unless an intact copy exists, and return the files' checksums.

    All versions of one ingested source share one copy, except those that hold out fewer windows than it does.

    Args:
        store: The store to write to.
        source_directory: The directory of the ingested windows.
        windows: The windows in `source_directory`.
        held_out: Whether the version holds out each window, shape (windows,).
    """
    directory = paths.get_real_directory(source_directory)
    if not np.array_equal(held_out, windows.held_out):
        directory += f"-{compute_sha256(held_out.tobytes())[:8]}"
    if not store.has_intact_bundle(directory):
        files = {
            f"{split}-{part_index:05}.parquet": encode_parquet(table)
            for split in _SPLITS
            for part_index, table in enumerate(_iterate_split_tables(windows, held_out, split))
        }
        # Identical bytes repair a corrupt bundle in place. Different bytes go to a new directory, because
        # older versions still need the files that remain.
        while not _can_write_bundle(store, directory, files):
            directory += "-again"
        store.write_bundle(directory, files)
    stored_files = store.list_bundle_files(directory)
    checksums_by_split = {
        split: {file.path: file.checksum for name, file in stored_files.items() if name.startswith(split)}
        for split in _SPLITS
    }
    return RealFiles(training=checksums_by_split["training"], held_out=checksums_by_split["held_out"])


def _can_write_bundle(store: Store, directory: str, files: dict[str, bytes]) -> bool:
    """Return False if `directory` holds a corrupt bundle that writing `files` would not repair."""
    if not store.has_bundle(directory) or store.has_intact_bundle(directory):
        return True
    try:
        stored_files = store.list_bundle_files(directory)
    except CorruptBundleError:
        return False
    recorded_checksums = {name: file.checksum for name, file in stored_files.items()}
    return recorded_checksums == {name: compute_sha256(content) for name, content in files.items()}


def read_real_tables(version: Version, split: Split) -> list[pa.Table]:
    """Return the real windows of `version` that belong to `split`, as one table for each file."""
    store = version.store
    real_files = version.manifest.real
    if real_files is None:  # early releases stored only the ingested windows
        windows = Windows.from_files(store.read_bundle(version.manifest.source))
        return list(_iterate_split_tables(windows, windows.held_out, split))
    checksums = real_files.held_out if split == "held_out" else real_files.training
    return [decode_parquet(store.read(path, checksum)) for path, checksum in checksums.items()]


def _iterate_split_tables(windows: Windows, held_out: Array, split: Split) -> Iterator[pa.Table]:
    is_in_split = held_out == (split == "held_out")
    return iterate_real_tables(windows, np.flatnonzero(is_in_split & ~windows.is_overlapping))


def iterate_real_tables(windows: Windows, indices: Array) -> Iterator[pa.Table]:
    """Yield the `windows` at `indices` as tables, each small enough for one file.

    The window at index i gets the id -1 - i, so that no id collides with a generated window's.
    """
    windows_per_file = max(1, _MAX_VALUES_PER_FILE // windows.values[0].size)
    for offset in range(0, len(indices), windows_per_file):
        file_indices = indices[offset : offset + windows_per_file]
        batch = WindowBatch(
            -1 - file_indices,
            windows.values[file_indices],
            windows.start[file_indices],
            windows.conditions[file_indices],
        )
        table = build_real_table(batch, windows.schema)
        if windows.weight is not None:
            # Without weights, the rare windows of a subsampled source would look common.
            row_weights = windows.weight[file_indices].repeat(windows.schema.window_length)
            table = table.append_column(WEIGHT_COLUMN, pa.array(row_weights))
        yield table
