"""Interpolation and extrapolation of the condition mapping (Lemmas 4.1 and 4.2)."""

import numpy as np
import pytest

from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.mapping import ConditionMapping


def test_mapping_is_linear_where_tree_is_constant():
    points = np.array([[0.0], [1], [2], [4]])
    config = CtsConfig.from_mapping({"recipe": "paper"})
    mapping = ConditionMapping.fit(points, points**2, np.array([0]), points, config)
    targets = np.array([[2.5], [6], [-1]])
    assert mapping.predict(targets).ravel().tolist() == [4, 16, 0]
    # The line through (2, 4) and (4, 16) for the first two, and through (0, 0) and (1, 1) for the last.
    np.testing.assert_allclose(mapping.interpolate(targets, np.ones((3, 1), bool)).ravel(), [7, 28, -1])


@pytest.mark.parametrize("regressor_type", ["tree", "forest", "linear"])
def test_mapping_extrapolates_several_conditions_within_a_level(regressor_type):
    grid = np.array(list(np.ndindex(3, 3, 2)) * 10, dtype=float)
    latents = (grid @ [2, -3, 10])[:, None]
    config = CtsConfig.from_mapping({"recipe": "paper", "mapping": regressor_type})
    mapping = ConditionMapping.fit(grid, latents, np.array([0, 0, 2]), grid, config)
    targets = np.array([[4, 0.5, 0], [-1, 3, 1]])
    actual = mapping.interpolate(targets, np.ones((2, 3), bool))
    np.testing.assert_allclose(actual.ravel(), [6.5, -1], atol=0.01)
