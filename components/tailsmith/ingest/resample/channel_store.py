"""The grid's channels in the spill file, with each one's readings apart from its fills."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailsmith.arrays import Array
from tailsmith.ingest.resample.interpolation import Fills
from tailsmith.ingest.spill import SpillFile


class ChannelStore:
    """Columns by slot. Fills can be replaced without writing the readings again."""

    def __init__(self, spill: SpillFile) -> None:
        self._spill = spill

    def write_channel(self, name: str, readings: Array, fills: Fills) -> None:
        """Store the channel `name`, whose `readings`, shape (slots,), are NaN in all gaps."""
        self._spill.replace_column(name, readings)
        self._spill.replace_column((name, "fill slots"), fills.slots.astype(np.int32))
        self.replace_fill_values(name, fills.values)

    def replace_fill_values(self, name: str, values: Array) -> None:
        """Store `values`, shape (fills,), as the fills of the channel `name`."""
        self._spill.replace_column((name, "fill values"), values)

    def read_fills(self, name: str) -> Fills:
        """Return the fills of the channel `name`."""
        return Fills(*(self._spill.read_column((name, part)) for part in ("fill slots", "fill values")))

    def read_readings(self, name: str, buffer_name: str) -> Array:
        """Return the channel `name` without its fills, valid until the next call with `buffer_name`."""
        return self._spill.read_into_shared_buffer(name, slice(None), buffer_name)

    def read_filled(self, name: str, buffer_name: str) -> Array:
        """Return the channel `name` with its fills, valid until the next call with `buffer_name`."""
        series = self.read_readings(name, buffer_name)
        fills = self.read_fills(name)
        series[fills.slots] = fills.values
        return series

    def read_prefix(self, name: str, slot_count: int) -> Array:
        """Return the first `slot_count` slots of the channel `name`, without its fills."""
        return self._spill.read_range(name, 0, slot_count)

    def iter_window_chunks(
        self, name: str, start_slots: Array, window_length: int, chunk_size: int
    ) -> Iterator[tuple[slice, Array]]:
        """Yield the windows of the channel `name` that begin at the ascending `start_slots`, with fills.

        Each item is a slice of `start_slots` and its windows, shape (windows, `window_length`). A chunk has
        about `chunk_size` values, and at least one window.
        """
        fills = self.read_fills(name)
        start = 0
        while start < len(start_slots):
            first_slot = int(start_slots[start])
            # Limit both the slots that are read and the values that overlapping windows expand to.
            stop = int(np.searchsorted(start_slots, first_slot + chunk_size))
            stop = min(stop, start + 1 + chunk_size // window_length)
            offsets = start_slots[start:stop] - first_slot
            series = self._spill.read_range(name, first_slot, int(offsets[-1]) + window_length)
            bounds = np.array([first_slot, first_slot + len(series)], fills.slots.dtype)  # avoids a cast
            inside = slice(*np.searchsorted(fills.slots, bounds))
            series[fills.slots[inside] - first_slot] = fills.values[inside]
            yield slice(start, stop), sliding_window_view(series, window_length)[offsets]
            start = stop
