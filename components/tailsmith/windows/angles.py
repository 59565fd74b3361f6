"""Arithmetic on angles in degrees, and the 16 compass points."""

import numpy as np

from tailsmith.arrays import Array

FULL_CIRCLE_DEGREES = 360.0
COMPASS_POINTS = (
    *("N", "NNE", "NE", "ENE"),
    *("E", "ESE", "SE", "SSE"),
    *("S", "SSW", "SW", "WSW"),
    *("W", "WNW", "NW", "NNW"),
)
DEGREES_PER_COMPASS_POINT = FULL_CIRCLE_DEGREES / len(COMPASS_POINTS)
COMPASS_BEARINGS = {name: index * DEGREES_PER_COMPASS_POINT for index, name in enumerate(COMPASS_POINTS)}
_DECIMALS = 9  # adding or subtracting 360 leaves rounding error beyond these


def wrap_angles(degrees: Array, min_angle: float) -> Array:
    """Return the angles `degrees` reduced to the interval [min_angle, min_angle + 360)."""
    from_min_angle = np.round(degrees - min_angle, _DECIMALS) % FULL_CIRCLE_DEGREES
    return np.asarray(np.round(from_min_angle + min_angle, _DECIMALS))


def align_angles(degrees: Array, reference: Array) -> Array:
    """Return `degrees` plus the multiple of 360 that brings each within 180 of `reference`."""
    revolutions = np.rint((degrees - reference) / FULL_CIRCLE_DEGREES)
    return np.asarray(degrees - FULL_CIRCLE_DEGREES * revolutions)


def unwrap_angles(degrees: Array, min_angle: float) -> Array:
    """Return `degrees`, shape (windows, steps), without jumps at the wrap-around: 359, 1 becomes 359, 361.

    Each window is aligned to its circular mean, arg(Σ exp(iθ)), so that its arithmetic mean is a mean
    direction too. It is then shifted by whole revolutions to put that mean in [min_angle, min_angle + 360).
    """
    wrapped = wrap_angles(degrees, min_angle)
    resultants = np.exp(1j * np.radians(wrapped)).sum(axis=1, keepdims=True)
    aligned = align_angles(wrapped, np.angle(resultants, deg=True))
    revolutions = np.round(aligned.mean(axis=1, keepdims=True) - min_angle, _DECIMALS) // FULL_CIRCLE_DEGREES
    return np.asarray(np.round(aligned - FULL_CIRCLE_DEGREES * revolutions, _DECIMALS))
