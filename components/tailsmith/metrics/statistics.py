"""Differences in summary statistics: densities (MDD), autocorrelation (ACD), skewness (SD) and kurtosis (KD).

`real` and `generated` have shape (windows, steps, channels), and lower is better. A constant channel has an
autocorrelation, skewness and excess kurtosis of 0.
"""

from collections.abc import Iterable

import numpy as np

from tailsmith.arrays import Array
from tailsmith.metrics.inputs import scale_pair, standardize_values, validate_pair

_BIN_COUNT = 50
_MAX_LAG = 64
_ZERO_RANGE = 1e-12


def mdd(real: Array, generated: Array) -> float:
    """Return the marginal distribution difference: the mean of |p − q| over bins, steps and channels.

    p and q are the histogram densities of `real` and `generated`, on 50 bins over each step's real range.
    """
    real, generated = scale_pair(real, generated)
    differences = [
        _compute_density_difference(real[:, step, channel], generated[:, step, channel])
        for step, channel in np.ndindex(real.shape[1:])
    ]
    return float(np.mean(differences))


def acd(real: Array, generated: Array) -> float:
    """Return the autocorrelation difference: the mean over channels of ‖ρ(`real`) − ρ(`generated`)‖₂.

    ρ is `compute_autocorrelation` at lags 1 to 64, or as many as a window allows.
    """
    real, generated = validate_pair(real, generated, min_steps=2)
    lags = range(1, min(_MAX_LAG + 1, real.shape[1]))
    differences = compute_autocorrelation(real, lags) - compute_autocorrelation(generated, lags)
    return float(np.linalg.norm(differences, axis=0).mean())


def sd(real: Array, generated: Array) -> float:
    """Return the skewness difference: the mean over channels of |E z³(`real`) − E z³(`generated`)|."""
    return _compute_moment_difference(real, generated, order=3, gaussian_moment=0)


def kd(real: Array, generated: Array) -> float:
    """Return the kurtosis difference: the mean over channels of |E z⁴(`real`) − E z⁴(`generated`)|."""
    return _compute_moment_difference(real, generated, order=4, gaussian_moment=3)


def compute_autocorrelation(windows: Array, lags: Iterable[int]) -> Array:
    """Return the mean of zₜ zₜ₊ₖ for each k in `lags`, which must be positive; shape (lags, channels).

    z is `windows` standardized by each channel's mean and variance over all windows.
    """
    z = standardize_values(windows, (0, 1))
    return np.array([np.einsum("wtc,wtc->c", z[:, lag:], z[:, :-lag]) / z[:, lag:, 0].size for lag in lags])


def _compute_density_difference(real_values: Array, generated_values: Array) -> float:
    """Return the mean absolute difference of two histogram densities, on the range of `real_values`."""
    low = real_values.min()
    span = np.ptp(real_values)
    if span <= _ZERO_RANGE:  # A constant gets a range of 1, and lies at the center of a bin.
        low = low - 0.5 - 0.5 / _BIN_COUNT
        span = 1.0

    def compute_bin_fractions(values: Array) -> Array:
        counts, _ = np.histogram((values - low) / span, _BIN_COUNT, (0, 1))
        return np.asarray(counts / len(values))

    differences = np.abs(compute_bin_fractions(real_values) - compute_bin_fractions(generated_values))
    return float(differences.mean() * _BIN_COUNT / span)


def _compute_moment_difference(real: Array, generated: Array, *, order: int, gaussian_moment: float) -> float:
    """Return the mean absolute difference of the channels' standardized moments of `order`."""

    def compute_excess_moments(windows: Array) -> Array:
        z = standardize_values(windows, (0, 1))
        return np.where(z.any(axis=(0, 1)), (z**order).mean(axis=(0, 1)) - gaussian_moment, 0.0)

    real, generated = validate_pair(real, generated)
    return float(np.abs(compute_excess_moments(real) - compute_excess_moments(generated)).mean())
