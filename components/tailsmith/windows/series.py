"""The mapping between continuous series and the windows that they are generated from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tailsmith.arrays import Array


@dataclass(frozen=True, eq=False)
class SeriesLayout:
    """How consecutive windows are joined into series, and how series are split into windows again.

    A layout has one or more starts, such as one for each continued entity. Series `i` uses the start
    `i % starts`, and its window `j` has the id `i * windows_per_series + j`. Windows keep the alignment of
    the source's windows, so the first and the last of a series may be published only in part.

    Attributes:
        length: The number of steps in a series, or in the longest whole run.
        window_length: The number of steps in a window.
        offsets: How many steps of the first window precede the series, shape (starts,).
        start: The first window's start time, shape (starts,), or None if the generator chooses it.
        history: For continued series, shape (starts, 2 × window_length, channels): the real window before
            the first window, then the first window's `offsets` real steps, padded with the last of them.
        clock_shifts: By how many steps daylight saving time has moved the local clock forward since the
            series began, shape (starts, length). None if no series crosses a transition.
        lengths: For whole runs, the number of steps in each, shape (starts,). In arrays, a run is padded to
            `length` with its last step.
        onset_conditions: The indices of the conditions that change once in a series, between two windows.
    """

    length: int
    window_length: int
    offsets: Array
    start: Array | None = None
    history: Array | None = None
    clock_shifts: Array | None = None
    lengths: Array | None = None
    onset_conditions: tuple[int, ...] = ()

    @property
    def hashed_values(self) -> list[Any]:
        """The field values for `Request.digest`. The last two are omitted if unused, as in stored hashes."""
        values = [self.length, self.window_length, self.offsets, self.start, self.history, self.clock_shifts]
        if self.lengths is not None or self.onset_conditions:
            values += [self.lengths, self.onset_conditions]
        return values

    @property
    def series_lengths(self) -> Array:
        """The number of steps in the series of each start, shape (starts,)."""
        return np.full(len(self.offsets), self.length) if self.lengths is None else self.lengths

    @cached_property
    def windows_per_series(self) -> int:
        """The number of windows that are generated for each series, including partly published ones."""
        return int(self._concatenated_indices.max()) // self.window_length + 1

    @cached_property
    def _concatenated_indices(self) -> Array:
        """For each step of a series, its index in the concatenated windows. Shape (starts, length)."""
        clock_shifts = 0 if self.clock_shifts is None else self.clock_shifts
        steps = np.minimum(np.arange(self.length), self.series_lengths[:, None] - 1)
        return np.asarray(self.offsets[:, None] + steps + clock_shifts)

    @cached_property
    def _series_steps(self) -> Array:
        """For each step of each window, its step in the series, or -1 if it is not published.

        This inverts `_concatenated_indices`. Shape (starts, windows_per_series, window_length).
        """
        start_count = len(self.offsets)
        series_steps = np.full((start_count, self.windows_per_series * self.window_length), -1)
        # Assigned in reverse, so that a step repeated by a clock shift maps to its first occurrence.
        rows = np.arange(start_count)[:, None]
        series_steps[rows, self._concatenated_indices[:, ::-1]] = np.arange(self.length)[::-1]
        return series_steps.reshape(start_count, self.windows_per_series, self.window_length)

    def get_start_indices(self, series_ids: Array) -> Array:
        """Return, for each of `series_ids`, its index into `offsets`, `start` and `history`."""
        return np.asarray(series_ids % len(self.offsets))

    def count_windows(self, series_ids: Array) -> Array:
        """Return how many windows to generate for each of `series_ids`. Only whole runs differ in that."""
        if self.lengths is None:
            return np.full(len(series_ids), self.windows_per_series)
        return np.asarray(
            (self.offsets + self.lengths)[self.get_start_indices(series_ids)] // self.window_length
        )

    def get_first_steps(self, window_ids: Array) -> Array:
        """Return the step of its series at which each of the completely published `window_ids` starts."""
        series_ids, window_indices = np.divmod(window_ids, self.windows_per_series)
        return np.asarray(self._series_steps[self.get_start_indices(series_ids), window_indices, 0])

    def get_window_ids(self, series_ids: Array) -> Array:
        """Return the ids of all windows of `series_ids`, in order, shape (series × windows_per_series,)."""
        first_ids = series_ids[:, None] * self.windows_per_series
        return np.asarray((first_ids + np.arange(self.windows_per_series)).ravel())

    def join_windows(self, series_ids: Array, windows: Array) -> Array:
        """Return the series `series_ids`, shape (series, length, channels), made of `windows`.

        `windows` has the shape (series, windows_per_series, window_length, channels).
        """
        concatenated = windows.reshape(len(windows), -1, windows.shape[3])
        indices = self._concatenated_indices[self.get_start_indices(series_ids)]
        return np.asarray(concatenated[np.arange(len(windows))[:, None], indices])

    def split_series(self, series_ids: Array, values: Array) -> tuple[Array, Array]:
        """Return the completely published windows in `values`, (series, length, channels), of `series_ids`.

        Returns:
            Their ids, and their values, shape (windows, window_length, channels).
        """
        series_steps = self._series_steps[self.get_start_indices(series_ids)].reshape(-1, self.window_length)
        complete_indices = np.flatnonzero((series_steps >= 0).all(axis=1))
        series_indices = complete_indices[:, None] // self.windows_per_series
        window_ids = self.get_window_ids(series_ids)[complete_indices]
        return window_ids, values[series_indices, series_steps[complete_indices]]
