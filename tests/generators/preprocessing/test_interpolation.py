"""Piecewise-linear interpolation with linear tails."""

import numpy as np

from tailsmith.generators.preprocessing.interpolation import Slope, interpolate_with_tails

KNOT_X = np.array([0.0, 1.0, 3.0])
KNOT_Y = np.array([10.0, 12.0, 13.0])


def test_each_tail_has_its_own_slope():
    y = interpolate_with_tails(np.array([-2, 0, 0.5, 2, 3, 7]), KNOT_X, KNOT_Y, Slope(3, 2), Slope(1, 4))
    assert y.tolist() == [7, 10, 11, 12.5, 13, 14]


def test_tail_with_zero_run_is_constant():
    y = interpolate_with_tails(np.array([-2.0, 7.0]), KNOT_X, KNOT_Y, Slope(3, 0), Slope(1, 4))
    assert y.tolist() == [10, 14]
