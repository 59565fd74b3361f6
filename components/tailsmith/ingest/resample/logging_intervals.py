"""Finding the intervals that a logger was set to, and converting amounts per interval to amounts per step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.runs import expand_runs, find_runs

_MAX_RELATIVE_JITTER = 0.1  # between two intervals that count as equal
_MIN_PERIOD_INTERVALS = 8  # this many equal intervals in a row are a setting, and not rows lost by chance
_MIN_REGULAR_FRACTION = 0.25  # of the intervals, that must lie in periods for the rows to count as regular
_MIN_TIME_FRACTION = 1 / 3  # of the time, from which a coarser interval is preferred to the most frequent
_MAX_EXPONENT_ERROR = 0.15  # readings are proportional to interval ** k: k is 1 for amounts, and 0 for rates
_LARGE_CHANGE_QUANTILE = 0.99  # a larger change between readings is a discontinuity


@dataclass(frozen=True, eq=False)
class LoggingPeriods:
    """The runs of equal intervals between rows. Arrays have the shape (periods,).

    Interval `i` lies between the rows `i` and `i + 1`.
    """

    starts: Array
    ends: Array  # exclusive
    intervals: Array  # each period's mean; periods within the jitter of one another have the same value

    @classmethod
    def from_intervals(cls, intervals: Array) -> Self:
        """Find the periods in `intervals`, which are in row order. Irregular rows have none."""
        is_equal = intervals[1:] == intervals[:-1]
        unequal = np.flatnonzero(~is_equal)
        is_equal[unequal] = (
            np.abs(intervals[unequal + 1] - intervals[unequal]) < _MAX_RELATIVE_JITTER * intervals[unequal]
        )
        starts, ends = find_runs(is_equal)
        ends = ends + 1
        is_period = (ends - starts >= _MIN_PERIOD_INTERVALS) & (intervals[starts] > 0)
        is_period &= (ends - starts)[is_period].sum() >= _MIN_REGULAR_FRACTION * len(intervals)
        starts = starts[is_period]
        ends = ends[is_period]
        if not len(starts):
            return cls(starts, ends, np.zeros(0))

        lengths = ends - starts
        edges = np.column_stack([starts, ends - 1]).ravel()  # `reduceat` accepts no index beyond the last
        durations = np.add.reduceat(intervals, edges, dtype=float)[::2] + intervals[ends - 1]
        order = np.argsort(durations / lengths)
        sorted_means = (durations / lengths)[order]
        settings = np.empty(len(order), dtype=np.int64)
        settings[order] = np.r_[
            0, np.cumsum(np.diff(sorted_means) > _MAX_RELATIVE_JITTER * sorted_means[:-1])
        ]
        return cls(
            starts, ends, (np.bincount(settings, durations) / np.bincount(settings, lengths))[settings]
        )

    @property
    def is_mixed(self) -> bool:
        """Whether the periods have more than one interval."""
        return bool((self.intervals != self.intervals[:1]).any())

    def changes_within_entity(self, entity_ids: Array) -> bool:
        """Return whether some entity has more than one interval. `entity_ids` has the shape (rows,)."""
        is_same_entity = np.diff(entity_ids[self.starts]) == 0
        return bool((is_same_entity & (np.diff(self.intervals) != 0)).any())

    def find_dominant_intervals(self) -> Array:
        """Return the indices of the intervals of the coarsest setting that covers much of the time."""
        lengths = self.ends - self.starts
        settings, setting_indices = np.unique(self.intervals, return_inverse=True)
        durations = np.bincount(setting_indices, lengths) * settings
        coarsest = settings[durations >= _MIN_TIME_FRACTION * durations.sum()].max(initial=0)
        is_selected = self.intervals == coarsest
        period_indices, offsets = expand_runs(lengths[is_selected])
        return np.asarray(self.starts[is_selected][period_indices] + offsets)

    def is_amount(self, readings: Array, *, default: bool) -> bool:
        """Return whether `readings`, shape (rows,), are proportional to their logging interval.

        The two settings with the most rows are compared. The result is `default` if the readings are neither
        proportional to the interval nor independent of it.
        """
        if not self.is_mixed or np.fmin.reduce(readings) < 0:
            return default
        settings, setting_indices = np.unique(self.intervals, return_inverse=True)
        period_indices, offsets = expand_runs(self.ends - self.starts - 1)
        values = readings[self.starts[period_indices] + offsets + 1]
        row_settings = setting_indices[period_indices]
        row_counts = np.bincount(row_settings, ~np.isnan(values))
        compared = np.argsort(row_counts)[-2:]
        sums = np.bincount(row_settings, np.nan_to_num(values))[compared]
        if not sums.all():
            return default
        exponent = (np.diff(np.log(sums / row_counts[compared])) / np.diff(np.log(settings[compared]))).item()
        if min(abs(exponent), abs(exponent - 1)) > _MAX_EXPONENT_ERROR:
            return default
        return bool(round(exponent)) and not self._is_continuous(readings)

    def _is_continuous(self, readings: Array) -> bool:
        """Return whether `readings` keep their level at most changes of setting, where an amount would not.

        Their means then differ between the settings for another reason, such as the season.
        """
        is_change = (self.ends[:-1] == self.starts[1:]) & (self.intervals[:-1] != self.intervals[1:])
        earlier = np.flatnonzero(is_change)
        changes = np.abs(readings[2:] - readings[:-2])
        if not len(earlier) or np.isnan(changes).all():
            return False
        max_change = np.nanquantile(changes, _LARGE_CHANGE_QUANTILE)
        # The row at the change may cover either interval, so its neighbors are compared.
        before, after = readings[self.ends[earlier] - 1], readings[self.ends[earlier] + 1]
        expected_amounts = before * self.intervals[earlier + 1] / self.intervals[earlier]
        is_rate = (np.abs(after - before) <= max_change) & (np.abs(after - expected_amounts) > max_change)
        return bool(2 * is_rate.sum() > len(earlier))

    def scale_to_step(self, amounts: Array, entity_ids: Array, step: int) -> Array:
        """Return `amounts`, shape (rows,), each multiplied by `step` over the interval that it covers.

        A row at a change of setting may cover either interval, depending on whether times mark the start or
        the end. It takes the one that puts it nearer to its neighbors, but never that of another entity in
        `entity_ids`, shape (rows,).
        """
        factors = _snap_ratios(step / self.intervals)
        rows = np.arange(len(amounts))
        # A period's inner rows have its interval on both sides. Other rows lie between two periods.
        earlier = np.maximum(np.searchsorted(self.starts, rows) - 1, 0)
        later = np.minimum(np.searchsorted(self.ends, rows, side="right"), len(factors) - 1)
        period_entity_ids = entity_ids[self.starts]
        earlier = np.where(period_entity_ids[earlier] == entity_ids, earlier, later)
        later = np.where(period_entity_ids[later] == entity_ids, later, earlier)
        scaled = amounts * factors[earlier]
        changing = np.flatnonzero(factors[earlier] != factors[later])
        expected = scaled[self.ends[earlier[changing]] - 1] + scaled[self.starts[later[changing]] + 1]
        alternatives = amounts[changing] * factors[later[changing]]
        is_nearer = np.abs(2 * alternatives - expected) < np.abs(2 * scaled[changing] - expected)
        scaled[changing[is_nearer]] = alternatives[is_nearer]
        return np.asarray(scaled)


def _snap_ratios(ratios: Array) -> Array:
    """Return `ratios` without the error from jitter: to the nearest twelfth, or its reciprocal below 1."""
    is_small = ratios < 1
    snapped = np.round(np.where(is_small, 1 / ratios, ratios) * 12) / 12  # twelfths hold halves to quarters
    return np.asarray(np.where(is_small, 1 / snapped, snapped))
