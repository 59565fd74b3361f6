"""The corrections of one channel. Each is fitted on pilot and real series, of shape (windows, steps).

A window keeps its rank among the generated ones in every corrected statistic, so it stays a new window.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from tailsmith.arrays import Array
from tailsmith.generators.calibration.quantile_map import QuantileMap
from tailsmith.generators.calibration.repeats import restore_repeats
from tailsmith.generators.calibration.tuning import CALIBRATION

type Correction = Callable[[Array], Array]


class RealSeries(NamedTuple):
    """One channel of real windows, shape (windows, steps).

    Attributes:
        values: Of the reference windows, which `blocks` gives the time block of.
        analogs: Of the windows among which similar ones are searched, with their `analog_blocks`.
    """

    values: Array
    blocks: Array
    analogs: Array
    analog_blocks: Array

    @property
    def block_count(self) -> int:
        """The number of distinct time blocks of the reference windows."""
        return len(np.unique(self.blocks))

    def exclude_blocks(self, blocks: Array) -> "RealSeries":
        """Return these series without the time blocks `blocks`."""
        is_kept = ~np.isin(self.blocks, blocks)
        is_analog_kept = ~np.isin(self.analog_blocks, blocks)
        return RealSeries(
            self.values[is_kept],
            self.blocks[is_kept],
            self.analogs[is_analog_kept],
            self.analog_blocks[is_analog_kept],
        )


def fit_range_correction(pilot: Array, real: RealSeries) -> Correction:
    """Return a linear map of each window's values that corrects its extremes. A smooth curve stays smooth."""
    return fit_value_correction(pilot, real, quantiles=(0, 1))


def fit_value_correction(
    pilot: Array, real: RealSeries, quantiles: tuple[float, ...] = CALIBRATION.order_statistics
) -> Correction:
    """Return a monotone map of each window's values that corrects its mean and its `quantiles`.

    An order statistic is corrected relative to the window's mean, unless it varies less on its own, as a
    saturation level does.
    """
    window_length = pilot.shape[1]
    ranks = np.unique(np.rint(np.array(quantiles) * (window_length - 1)).astype(int))
    pilot_mean = pilot.mean(axis=1, keepdims=True)
    real_mean = real.values.mean(axis=1, keepdims=True)
    pilot_knots = np.sort(pilot, axis=1)[:, ranks]
    real_knots = np.sort(real.values, axis=1)[:, ranks]
    is_relative = _compute_spread(real_knots - real_mean) < _compute_spread(real_knots)
    map_mean = QuantileMap.fit(pilot_mean, real_mean, real.block_count)
    map_knots = _fit_column_maps(
        pilot_knots - is_relative * pilot_mean, real_knots - is_relative * real_mean, real.block_count
    )

    def correct_values(series: Array) -> Array:
        mean = series.mean(axis=1, keepdims=True)
        knots = np.sort(series, axis=1)[:, ranks]
        targets = map_knots(knots - is_relative * mean) + is_relative * map_mean(mean)
        return _interpolate_rows(series, knots, restore_repeats(knots, np.sort(targets, axis=1)))

    return correct_values


def fit_spectrum_correction(pilot: Array, real: RealSeries) -> Correction:
    """Return a filter that corrects each window's amplitude in each frequency band, and keeps its phases."""
    window_length = pilot.shape[1]
    edges = np.rint(
        np.geomspace(1, window_length, 1 + int(CALIBRATION.bands_per_octave * np.log2(window_length)))
    )
    # A band has at least two cosine coefficients: the amplitude of a single one depends on the phase.
    edges = np.unique(np.r_[1, edges[edges > 2], window_length]).astype(int)

    def compute_amplitudes(coefficients: Array) -> Array:
        return np.asarray(np.sqrt(np.add.reduceat(coefficients**2, edges[:-1], axis=1)))

    real_amplitudes = compute_amplitudes(dct(real.values, norm="ortho"))
    offset = CALIBRATION.band_amplitude_offset * real_amplitudes.mean(axis=0) + 1e-300

    def describe_spectrum(coefficients: Array) -> Array:
        """Return the mean log amplitude, then each band's difference from it, which varies far less."""
        log_amplitudes = np.log(compute_amplitudes(coefficients) + offset)
        mean = log_amplitudes.mean(axis=1, keepdims=True)
        return np.hstack([mean, log_amplitudes - mean])

    pilot_spectra, real_spectra = (
        describe_spectrum(dct(series, norm="ortho")) for series in (pilot, real.values)
    )
    map_spectra = _fit_column_maps(pilot_spectra, real_spectra, real.block_count)

    def correct_spectrum(series: Array) -> Array:
        coefficients = dct(series, norm="ortho")
        spectra = describe_spectrum(coefficients)
        changes = map_spectra(spectra) - spectra
        log_gains = changes[:, :1] + changes[:, 1:]
        gains = np.exp(log_gains.clip(*np.log(CALIBRATION.band_gain_range)))
        coefficients[:, 1:] *= gains.repeat(np.diff(edges), axis=1)
        return restore_repeats(series, idct(coefficients, norm="ortho"))

    return correct_spectrum


def fit_shape_correction(pilot: Array, real: RealSeries) -> Correction:
    """Return a map that shrinks each value's deviation from the median of the most similar real windows.

    It shrinks deviations only as far as those of real windows from the windows of other time blocks. That
    restores a curve that all real windows share, such as clear-sky irradiance, and copies none of them.
    """
    _, block_sizes = np.unique(real.analog_blocks, return_counts=True)
    analog_count = min(CALIBRATION.analog_count, len(real.analogs) - block_sizes.max())
    centre = real.values.mean(axis=0)
    centred = real.analogs - centre

    def summarize_analogs(series: Array, is_excluded: Array | bool = False) -> tuple[Array, Array]:
        """Return the median of each window's analogs at each step, and their mean deviation from it."""
        distances = np.where(
            is_excluded, np.inf, (centred**2).sum(axis=1) - 2 * (series - centre) @ centred.T
        )
        analogs = real.analogs[np.argpartition(distances, analog_count - 1, axis=1)[:, :analog_count]]
        median = np.sort(analogs, axis=1)[:, analog_count // 2]
        return median, np.abs(analogs - median[:, None]).mean(axis=1)

    real_median, real_spread = summarize_analogs(real.values, real.blocks[:, None] == real.analog_blocks)
    offset = CALIBRATION.analog_scale_offset * real_spread.mean() + 1e-300
    pilot_median, pilot_spread = summarize_analogs(pilot)
    pilot_deviations = (pilot - pilot_median) / (pilot_spread + offset)
    real_deviations = (real.values - real_median) / (real_spread + offset)
    if np.abs(pilot_deviations).mean() <= CALIBRATION.min_deviation_ratio * np.abs(real_deviations).mean():
        return lambda series: series
    map_deviations = QuantileMap.fit(pilot_deviations, real_deviations)
    floor = real.analogs.min()

    def correct_shape(series: Array) -> Array:
        median, spread = summarize_analogs(series)
        deviations = series - median
        mapped = map_deviations(deviations / (spread + offset)) * (spread + offset)
        corrected = median + np.where(np.abs(mapped) < np.abs(deviations), mapped, deviations)
        # Values at the floor repeat because they are censored, so a run of them may change its length.
        corrected = np.where(series <= floor, corrected, restore_repeats(series, corrected))
        return np.where((median <= floor) & (mapped * (spread > 0) <= offset), floor, corrected)

    return correct_shape


def fit_record_correction(values: Array, blocks: Array) -> Correction:
    """Return a map that compresses what lies beyond the extremes of `values`, the series of all examples.

    A new record exceeds the last by about as much as the highest maxima of the time `blocks` differ. An
    excess e becomes s·log(1 + e / s) for that spread s, so bounded noise stays near its bound.
    """
    _, block_indices = np.unique(blocks, return_inverse=True)

    def fit_upper_tail(real: Array) -> Correction:
        block_maxima = np.full(block_indices.max() + 1, -np.inf)
        np.maximum.at(block_maxima, block_indices, real.max(axis=1))
        highest = np.sort(block_maxima)[-CALIBRATION.record_block_count :]
        record, spread = highest[-1], (highest[1:] - highest[0]).mean() + 1e-300
        return lambda x: np.minimum(x, record) + spread * np.log1p((x - record).clip(0) / spread)

    compress_upper, compress_lower = fit_upper_tail(values), fit_upper_tail(-values)
    return lambda series: -compress_lower(-compress_upper(series))


def _fit_column_maps(pilot: Array, real: Array, block_count: int) -> Correction:
    """Return a function that applies a `QuantileMap`, fitted on `pilot` and `real`, to each column."""
    maps = [QuantileMap.fit(*columns, block_count) for columns in zip(pilot.T, real.T, strict=True)]
    return lambda table: np.column_stack(
        [function(column) for function, column in zip(maps, table.T, strict=True)]
    )


def _compute_spread(table: Array) -> Array:
    """Return each column's mean absolute deviation from its median."""
    return np.asarray(np.abs(table - np.median(table, axis=0)).mean(axis=0))


def _interpolate_rows(series: Array, knots: Array, targets: Array) -> Array:
    """Return each row of `series` mapped linearly from its sorted `knots` to its `targets`.

    A value that equals a knot gets exactly that knot's target.
    """
    mapped = np.broadcast_to(targets[:, :1], series.shape)
    for upper in range(1, knots.shape[1]):
        low, high = knots[:, upper - 1, None], knots[:, upper, None]
        slope = (targets[:, upper, None] - targets[:, upper - 1, None]) / np.where(high > low, high - low, 1)
        mapped = np.where(series > low, targets[:, upper, None] - (high - series) * slope, mapped)
    return mapped
