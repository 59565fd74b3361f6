"""Keeping columns in a temporary file, so that memory use does not grow with the number of columns."""

import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import TailsmithError


class _Chunk(NamedTuple):
    """A contiguous part of one column in the file."""

    byte_offset: int
    length: int  # in values


class SpillFile:
    """One-dimensional arrays, stored by key in one binary file.

    Allocating memory and disk pages costs more than the work done on them, so both are reused.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size_bytes = 0
        self._chunks: dict[Hashable, list[_Chunk]] = {}
        self._dtypes: dict[Hashable, np.dtype] = {}
        self._buffers: dict[str, Array] = {}

    def get_buffer(self, name: str, length: int, dtype: np.dtype | type = float) -> Array:
        """Return an uninitialized array of `length` and `dtype`, valid until the next call with `name`."""
        size_bytes = length * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < size_bytes:
            self._buffers[name] = np.empty(size_bytes, dtype=np.uint8)
        return self._buffers[name][:size_bytes].view(dtype)

    def append_values(self, key: Hashable, values: Array) -> None:
        """Append `values` to the column `key`, in the type of its first values."""
        dtype = self._dtypes.setdefault(key, values.dtype)
        values = np.ascontiguousarray(values, dtype)
        self._chunks.setdefault(key, []).append(_Chunk(self._size_bytes, len(values)))
        self._write_at(self._size_bytes, values)
        self._size_bytes += values.nbytes

    def replace_column(self, key: Hashable, values: Array) -> None:
        """Replace the column `key` with `values`, overwriting its chunks before the file is extended."""
        reusable_chunks = self._chunks.get(key, []) if self._dtypes.get(key) == values.dtype else []
        self._chunks[key] = []
        self._dtypes[key] = values.dtype
        for byte_offset, length in reusable_chunks:
            chunk_values = values[:length]
            self._write_at(byte_offset, chunk_values)
            self._chunks[key].append(_Chunk(byte_offset, len(chunk_values)))
            values = values[length:]
        self.append_values(key, values)

    def read_column(self, key: Hashable) -> Array:
        """Return the column `key` in a new array."""
        return self.read_range(key, 0, self._count_values(key))

    def read_range(self, key: Hashable, start: int, length: int) -> Array:
        """Return `length` values of the column `key`, from the index `start`, in a new array."""
        return self._read_into(np.empty(length, self._dtypes[key]), key, start)

    def read_into_shared_buffer(
        self, key: Hashable, indices: Array | slice, buffer_name: str = "read"
    ) -> Array:
        """Return the values of the column `key` at `indices`. The next call may overwrite the result."""
        buffer = self.get_buffer(buffer_name, self._count_values(key), self._dtypes[key])
        values = self._read_into(buffer, key, 0)
        if isinstance(indices, slice):
            return values[indices]
        # With the default mode, "raise", numpy would copy through another temporary array.
        return values.take(indices, out=self.get_buffer("ordered", len(indices), values.dtype), mode="clip")

    def _count_values(self, key: Hashable) -> int:
        return sum(chunk.length for chunk in self._chunks[key])

    def _write_at(self, byte_offset: int, values: Array) -> None:
        try:
            self._file.seek(byte_offset)
            self._file.write(values.data)
        except OSError as error:
            raise TailsmithError(
                f"cannot write the source's columns to {tempfile.gettempdir()} ({error.strerror}); "
                "free some space there, or set TMPDIR to another directory"
            ) from None

    def _read_into(self, output: Array, key: Hashable, start: int) -> Array:
        """Fill `output` from the column `key`, beginning at the index `start`, and return it."""
        filled_count = 0
        skip_count = start
        for byte_offset, length in self._chunks[key]:
            read_count = min(length - skip_count, len(output) - filled_count)
            if read_count > 0:
                self._file.seek(byte_offset + skip_count * output.itemsize)
                target = output[filled_count : filled_count + read_count]
                self._file.readinto(target.data)  # type: ignore[attr-defined]
                filled_count += read_count
            skip_count = max(skip_count - length, 0)
        return output


@contextmanager
def open_spill_file() -> Iterator[SpillFile]:
    """Yield an empty spill file. It is unlinked, so nothing remains even if the process is killed."""
    with tempfile.TemporaryFile(prefix="tailsmith-") as file:
        yield SpillFile(file)
