"""Validation and scaling of the windows that the metrics take."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError, TailsmithError

type Bounds = tuple[Array, Array]
"""The low and the high value of each channel, both of shape (channels,)."""

_RELATIVE_TOLERANCE = 1e-12


class UndefinedMetric(TailsmithError):
    """A metric has no value on this data. The message gives the reason."""


def validate_values(values: Array, name: str) -> Array:
    """Return `values` as float64. Raise `UndefinedMetric`, calling them `name`, if empty or not finite."""
    values = np.asarray(values, dtype=np.float64)
    if values.size == 0:
        raise UndefinedMetric(f"the {name} are empty")
    invalid_count = values.size - np.count_nonzero(np.isfinite(values))
    if invalid_count:
        raise UndefinedMetric(
            f"the {name} contain NaN or infinity ({invalid_count:,} of {values.size:,} values)"
        )
    return values


def validate_windows(
    windows: Array, name: str = "windows", *, window_shape: tuple[int, ...] | None = None
) -> Array:
    """Return `windows` as finite float64 of shape (windows, steps, channels).

    Errors call them `name`. If `window_shape` is given, their (steps, channels) must equal it.
    """
    shape = np.shape(windows)
    if len(shape) != 3:
        raise InputError(f"the {name} must have the shape (windows, steps, channels), not {shape}")
    if window_shape is not None and shape[1:] != window_shape:
        raise InputError(f"the {name} have (steps, channels) = {shape[1:]}; expected {window_shape}")
    return validate_values(windows, name)


def validate_pair(
    real: Array, generated: Array, *, min_windows: int = 1, min_steps: int = 1
) -> tuple[Array, Array]:
    """Return `real` and `generated` as validated windows of one shape.

    Raise `UndefinedMetric` if either has fewer than `min_windows` windows or `min_steps` steps.
    """
    real = validate_windows(real, "real windows")
    generated = validate_windows(generated, "generated windows", window_shape=real.shape[1:])
    if min(len(real), len(generated)) < min_windows:
        raise UndefinedMetric(
            f"needs at least {min_windows} windows in each set; "
            f"got {len(real)} real and {len(generated)} generated"
        )
    if real.shape[1] < min_steps:
        raise UndefinedMetric(f"needs windows of at least {min_steps} steps; got {real.shape[1]}")
    return real, generated


def is_constant_range(low: Array, high: Array) -> Array:
    """Return whether `high` − `low` is only rounding error. The test is relative, so it holds in any unit."""
    return np.asarray(high - low <= _RELATIVE_TOLERANCE * np.maximum(np.abs(low), np.abs(high)))


def compute_channel_bounds(windows: Array) -> Bounds:
    """Return the minimum and the maximum of each channel of `windows`."""
    return windows.min(axis=(0, 1)), windows.max(axis=(0, 1))


def scale_to_unit_range(values: Array, bounds: Bounds) -> Array:
    """Min-max scale `values`, shape (..., channels), so that `bounds` map to [0, 1], without clipping.

    A channel whose bounds are equal is only shifted.
    """
    low, high = (validate_values(bound, "bounds") for bound in bounds)
    has_valid_shapes = {low.shape, high.shape} <= {(), values.shape[-1:]}
    if not has_valid_shapes or np.any(high < low):
        raise InputError(
            f"must be (low, high) with low ≤ high for each of {values.shape[-1]} channels", "bounds"
        )
    scaled: Array = values - low
    scaled /= np.where(is_constant_range(low, high), 1.0, high - low)
    return scaled


def scale_pair(
    real: Array, generated: Array, *, bounds: Bounds | None = None, min_windows: int = 1, min_steps: int = 1
) -> tuple[Array, Array]:
    """Return `real` and `generated` min-max scaled by `bounds`, by default the range of each real channel.

    They are first checked by `validate_pair`, with `min_windows` and `min_steps`.
    """
    real, generated = validate_pair(real, generated, min_windows=min_windows, min_steps=min_steps)
    if bounds is None:
        bounds = compute_channel_bounds(real)
    return scale_to_unit_range(real, bounds), scale_to_unit_range(generated, bounds)


def standardize_values(values: Array, axis: int | tuple[int, ...]) -> Array:
    """Return the z-scores of `values` along `axis`, and zeros where the values are constant."""
    low = values.min(axis, keepdims=True)
    high = values.max(axis, keepdims=True)
    is_constant = is_constant_range(low, high)
    # Dividing by the range first keeps the squares from overflowing or underflowing.
    centered = (values - low) / np.where(is_constant, np.inf, high - low)
    centered -= centered.mean(axis, keepdims=True)
    return np.asarray(centered / np.where(is_constant, 1.0, centered.std(axis, keepdims=True)))
