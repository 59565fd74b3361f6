"""Detection of point masses."""

import numpy as np

from tailsmith.generators.cascade.point_masses import PointMasses


def test_fit_finds_floor_and_duplicate_but_no_chance_mode():
    rng = np.random.default_rng(0)
    continuous, other = rng.normal(20, 3, (2, 400, 24)).round(1)
    floored = np.maximum(other, 17)
    partial_duplicate = np.where(rng.random(continuous.shape) < 0.2, continuous, continuous + other)
    point_masses = PointMasses.fit(np.stack([continuous, floored, partial_duplicate], axis=2))
    np.testing.assert_array_equal(point_masses.mode, [np.nan, 17, np.nan])
    np.testing.assert_array_equal(point_masses.floor, [-np.inf, 17, -np.inf])
    np.testing.assert_array_equal(point_masses.duplicate_of, [-1, -1, 0])
