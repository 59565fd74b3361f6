"""Squared maximum mean discrepancy (MMD²) between one-dimensional samples, without an n × n kernel matrix.

Each sample is assigned to a regular grid by linear binning. With h the difference of the two histograms and K
the kernel between grid points, MMD² = hᵀKh. Samples whose range is too wide for the grid, such as a channel
in the wrong unit, use a slower method whose cost does not depend on the range.
"""

from functools import cache

import numpy as np

from tailsmith.arrays import Array
from tailsmith.metrics.inputs import validate_values

KERNEL_VARIANCES = (0.01, 0.05, 0.1, 0.2, 0.5, 0.7, 1.0, 1.5, 2.0)
# The binning error is largest for two point masses midway between grid points: step² Σ(1/a) / 2 = 4e-6.
_GRID_STEP = 1 / 4096
_MAX_GRID_RANGE = 120.0
_QUADRATURE_RADIUS = 8  # In quadrature steps; a value's Gaussian is negligible beyond it.


def evaluate_kernel(distance: Array, variances: tuple[float, ...] = KERNEL_VARIANCES) -> Array:
    """Return PaD-TS's kernel Σₐ exp(−d² / 2a) for each d in `distance`, summed over the `variances` a."""
    return np.asarray(sum(np.exp(-(distance**2) / (2 * variance)) for variance in variances))


def compute_linear_bins(values: Array, low: float, step: float, point_count: int) -> tuple[Array, Array]:
    """Return the index of the grid point to the left of each of `values`, and the weight of the next point.

    The grid has `point_count` points, `step` apart, starting at `low`. Values outside it are clipped.
    """
    positions = np.clip((values - low) / step, 0, point_count - 1)
    left_indices = np.minimum(positions.astype(np.intp), point_count - 2)
    return left_indices, positions - left_indices


def compute_squared_mmd(x: Array, y: Array) -> float:
    """Return the biased estimate mean k(x, x′) + mean k(y, y′) − 2 mean k(x, y), to within 1e-5.

    `x` and `y` are samples of any shape, and k is `evaluate_kernel`.
    """
    x = validate_values(x, "first values").ravel()
    y = validate_values(y, "second values").ravel()
    low = min(x.min(), y.min())
    high = max(x.max(), y.max())
    if high <= low + _MAX_GRID_RANGE:
        return max(_compute_mmd_on_grid(x, y, low, high), 0.0)
    return max(_compute_mmd_by_quadrature(x, y), 0.0)


def _compute_mmd_on_grid(x: Array, y: Array, low: float, high: float) -> float:
    """Return hᵀKh by Parseval's theorem, zero-padded so that the circular convolution does not wrap."""
    point_count = int((high - low) / _GRID_STEP) + 2

    def compute_histogram(values: Array) -> Array:
        left_indices, right_weights = compute_linear_bins(values, low, _GRID_STEP, point_count)
        left_mass = np.bincount(left_indices, 1 - right_weights, point_count)
        right_mass = np.bincount(left_indices + 1, right_weights, point_count)
        return (left_mass + right_mass) / len(values)

    fft_size = 1 << (2 * point_count).bit_length()
    power_spectrum = np.abs(np.fft.rfft(compute_histogram(x) - compute_histogram(y), fft_size)) ** 2
    return float(np.sum(power_spectrum * _compute_kernel_spectrum(fft_size)))


@cache
def _compute_kernel_spectrum(fft_size: int) -> Array:
    """Return the weight in hᵀKh of each frequency of a real FFT."""
    indices = np.arange(fft_size)
    circular_distances = np.minimum(indices, fft_size - indices) * _GRID_STEP
    weights = np.fft.rfft(evaluate_kernel(circular_distances)).real / fft_size
    weights[1:-1] *= 2  # These also represent their negative frequencies.
    return weights


def _compute_mmd_by_quadrature(x: Array, y: Array) -> float:
    """Return Σₐ ∫ (Σᵢ wᵢ exp(−(t − vᵢ)² / a))² dt / √(πa / 2), with w = 1/n for `x` and −1/m for `y`.

    This equals MMD², because a Gaussian is the convolution of two narrower ones. A sum over t in steps of
    √a / 2 gives the integral to 1e-8.
    """
    values, value_indices = np.unique(np.concatenate([x, y]), return_inverse=True)
    weights = np.bincount(value_indices, np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)]))
    gaps = np.diff(values, prepend=values[0])
    total = 0.0
    for variance in KERNEL_VARIANCES:
        step = np.sqrt(variance) / 2
        # Values more than two radii apart do not interact, so capping the gaps bounds the memory.
        positions = _QUADRATURE_RADIUS + np.cumsum(np.minimum(gaps, 2 * _QUADRATURE_RADIUS * step) / step)
        nearest_points = np.rint(positions).astype(np.intp)
        smoothed = np.zeros(nearest_points[-1] + _QUADRATURE_RADIUS + 1)
        for offset in range(-_QUADRATURE_RADIUS, _QUADRATURE_RADIUS + 1):
            points = nearest_points + offset
            np.add.at(smoothed, points, weights * np.exp(-((points - positions) ** 2) / 4))
        total += float(smoothed @ smoothed) / np.sqrt(2 * np.pi)
    return float(total)
