"""Runs of equal readings in series of shape (windows, steps): keeping them, and correcting their number."""

from collections.abc import Callable

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.calibration.quantile_map import QuantileMap
from tailsmith.generators.cascade.point_masses import find_dominant_value
from tailsmith.windows import Channel

_SMALL_CHANGE_QUANTILE = 0.1  # of real changes; stands in for the resolution of a channel that has none
_SPLIT_ROUNDS = 4  # a moved reading ends up to two repeats, so each round aims at half the excess


def restore_repeats(original: Array, corrected: Array) -> Array:
    """Return `corrected` with each run of equal values in a row of `original` set to its middle value."""
    is_repeat = np.diff(original, axis=1) == 0
    rows = is_repeat.any(axis=1)
    restored = corrected.copy()
    restored[rows] = _merge_runs(corrected[rows], is_repeat[rows])
    return restored


def find_sensor_limits(real: Array) -> list[float]:
    """Return those of the minimum and the maximum of `real` that occur more than once."""
    return [value for value in (real.min(), real.max()) if (real == value).sum() > 1]


def find_resting_level(real: Array) -> float:
    """Return the dominant value of `real`, such as a speed of 0, if it lies between the extremes; or NaN."""
    level = find_dominant_value(*np.unique(real, return_counts=True))
    return level if real.min() < level < real.max() else np.nan


def fit_repeat_correction(pilot: Array, real: Array, channel: Channel) -> Callable[[Array], Array]:
    """Return a function that gives `channel`'s series as many repeated readings as `real` has.

    All series are quantized, and in the source's units. Rounding a corrected series again adds repeats, which
    this removes by moving readings by one unit of resolution. Missing repeats replace the smallest changes.
    """
    map_counts = QuantileMap.fit(_count_repeats(pilot), _count_repeats(real))
    real_changes = np.abs(np.diff(real, axis=1))
    smallest_change = (
        np.quantile(real_changes[real_changes > 0], _SMALL_CHANGE_QUANTILE) if real_changes.any() else 0
    )
    unit = channel.resolution or smallest_change
    limits = find_sensor_limits(real)  # a sensor at its limit does not flicker

    def correct_repeats(series: Array) -> Array:
        series = series.copy()
        counts = _count_repeats(series)
        target_counts = np.rint(map_counts(counts))
        rows = np.flatnonzero(counts < target_counts)
        changes = np.abs(np.diff(series[rows], axis=1))
        series[rows] = _merge_runs(series[rows], _rank_rows(changes) < target_counts[rows, None])
        rng = np.random.default_rng(0)
        rows = np.flatnonzero(counts > target_counts)
        for _ in range(_SPLIT_ROUNDS):
            subset = series[rows]
            is_movable = (np.diff(subset, axis=1) == 0) & ~np.isin(subset[:, 1:], limits)
            excess = (_count_repeats(subset) - target_counts[rows])[:, None]
            is_moved = is_movable & (_rank_rows(rng.random(is_movable.shape) - is_movable) < excess / 2)
            noise = rng.standard_normal(is_moved.shape)
            subset[:, 1:] += is_moved * (np.sign(noise) if channel.resolution else noise) * unit
            series[rows] = channel.quantize(subset)
            rows = rows[is_moved.any(axis=1)]
        return series

    return correct_repeats


def _count_repeats(series: Array) -> Array:
    return np.asarray((np.diff(series, axis=1) == 0).sum(axis=1))


def _rank_rows(table: Array) -> Array:
    return np.asarray(table.argsort(axis=1, kind="stable").argsort(axis=1))


def _merge_runs(series: Array, is_repeat: Array) -> Array:
    """Return `series` with each run that `is_repeat` (windows, steps − 1) marks set to its middle value."""
    steps = np.arange(series.shape[1])
    first = np.maximum.accumulate(np.where(np.pad(is_repeat, ((0, 0), (1, 0))), 0, steps), axis=1)
    ends = np.where(np.pad(is_repeat, ((0, 0), (0, 1))), steps[-1], steps)
    last = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    return np.take_along_axis(series, (first + last) // 2, axis=1)
