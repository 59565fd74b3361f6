"""Piecewise-linear interpolation with linear extrapolation, which underlies the quantile transforms."""

from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array


class Slope(NamedTuple):
    """The slope `rise` / `run`. A `run` of 0 means no extrapolation."""

    rise: float | Array
    run: float | Array


def interpolate_with_tails(x: Array, knot_x: Array, knot_y: Array, lower: Slope, upper: Slope) -> Array:
    """Return interp(x) + min(x − x₀, 0) · `lower` + max(x − xₙ, 0) · `upper`.

    interp is linear between the knots (`knot_x`, `knot_y`) and constant outside them. `knot_x` is sorted, and
    x₀ and xₙ are its first and last values.
    """
    return add_linear_tails(np.interp(x, knot_x, knot_y), x, knot_x, lower, upper)


def add_linear_tails(y: Array, x: Array, knot_x: Array, lower: Slope, upper: Slope) -> Array:
    """Return `y` plus the tails of `interpolate_with_tails`. Every argument may have a column axis last."""
    for excess, slope in ((np.minimum(x - knot_x[0], 0), lower), (np.maximum(x - knot_x[-1], 0), upper)):
        y = y + np.divide(excess * slope.rise, slope.run, out=np.zeros(y.shape), where=slope.run != 0)
    return y
