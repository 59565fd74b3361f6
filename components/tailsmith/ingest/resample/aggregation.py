"""Scattering rows into the grid's slots, and aggregating the rows that share a slot."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from tailsmith.arrays import Array

type Aggregation = Literal["mean", "max", "sum", "circular_mean"]

_MIN_ROWS_PER_COPY = 500  # from this mean length, copying runs of rows is faster than indexing each row


@dataclass(frozen=True, eq=False)
class SlotAssignment:
    """The slot of each sorted row. Rows that share a slot form a group."""

    slots: Array  # shape (rows,), ascending
    grouped_rows: Array  # the indices of the rows in all groups
    group_starts: Array  # each group's first index in `grouped_rows`
    distinct_time_counts: Array  # shape (groups,)

    @classmethod
    def from_slots(cls, slots: Array, instants: Array) -> Self:
        """Find the groups among rows with these `slots` and `instants`, both of shape (rows,)."""
        equals_next = slots[1:] == slots[:-1]
        grouped_rows = np.flatnonzero(np.r_[equals_next, False] | np.r_[False, equals_next])
        group_starts = np.flatnonzero(np.diff(slots[grouped_rows], prepend=-1))
        is_new_time = np.r_[True, np.diff(instants[grouped_rows]) != 0][: len(grouped_rows)]
        is_new_time[group_starts] = True
        distinct_time_counts = np.add.reduceat(is_new_time, group_starts, dtype=np.int32)
        return cls(slots, grouped_rows, group_starts, distinct_time_counts)

    @property
    def merged_row_count(self) -> int:
        """The number of rows that aggregation removes."""
        return len(self.grouped_rows) - len(self.group_starts)

    @cached_property
    def _run_bounds(self) -> Array:
        """The first row of each run of rows with consecutive slots, and then the number of rows."""
        return np.flatnonzero(np.r_[True, np.diff(self.slots) != 1, True])

    def scatter_readings(self, readings: Array, aggregation: Aggregation, output: Array) -> Array:
        """Write `readings`, shape (rows,), to their slots in `output`, and return it.

        Each group is reduced with `aggregation`. Slots without a reading are NaN.
        """
        if len(self._run_bounds) * _MIN_ROWS_PER_COPY > len(readings):
            output.fill(np.nan)
            output[self.slots] = readings
        else:
            end_slot = 0
            for start, end in pairwise(self._run_bounds.tolist()):
                start_slot = int(self.slots[start])
                output[end_slot:start_slot] = np.nan
                end_slot = start_slot + end - start
                output[start_slot:end_slot] = readings[start:end]
            output[end_slot:] = np.nan
        if self.merged_row_count:
            group_slots = self.slots[self.grouped_rows[self.group_starts]]
            output[group_slots] = self._aggregate_groups(readings[self.grouped_rows], aggregation)
        return output

    def _aggregate_groups(self, values: Array, aggregation: Aggregation) -> Array:
        """Reduce the `values` of `grouped_rows` to one per group, ignoring NaN."""
        maxima = np.fmax.reduceat(values, self.group_starts)
        if aggregation == "max":
            return np.asarray(maxima)
        if aggregation == "circular_mean":
            resultants = np.add.reduceat(np.nan_to_num(np.exp(1j * np.radians(values))), self.group_starts)
            means = np.angle(resultants, deg=True)
        else:
            counts = np.add.reduceat(~np.isnan(values), self.group_starts, dtype=np.int32)
            means = np.add.reduceat(np.nan_to_num(values), self.group_starts) / np.maximum(counts, 1)
        # A group of equal readings keeps their exact value, and a group without readings stays NaN.
        minima = np.fmin.reduceat(values, self.group_starts)
        means = np.where(minima < maxima, means, maxima)
        # Scaling the mean by the distinct times counts a duplicated row only once in a sum.
        return np.asarray(means * self.distinct_time_counts if aggregation == "sum" else means)
