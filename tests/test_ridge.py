"""The NumPy ridge solvers, compared with scikit-learn and with solutions worked out by hand."""

import numpy as np
from sklearn.linear_model import Ridge

from tailsmith.ridge import compute_ridge_projection, solve_normal_equations, solve_ridge


def test_scalar_penalty_matches_scikit_learn():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(30, 4))
    targets = rng.normal(size=(30, 2))
    expected = Ridge(alpha=2.5, fit_intercept=False, solver="svd").fit(design, targets).coef_.T
    np.testing.assert_allclose(solve_ridge(design, targets, 2.5), expected)
    np.testing.assert_allclose(compute_ridge_projection(design, 2.5) @ targets, expected)


def test_matrix_penalty_is_added_to_gram_matrix():
    # The equations are 3a + b = 5 and a + 4b = 9.
    penalty = np.array([[1.0, 1.0], [1.0, 2.0]])
    np.testing.assert_allclose(solve_normal_equations(2 * np.eye(2), np.array([5.0, 9.0]), penalty), [1, 2])
