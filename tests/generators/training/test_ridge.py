"""The torch ridge solvers, compared with scikit-learn and with solutions worked out by hand."""

import numpy as np
import torch
from sklearn.linear_model import Ridge

from tailsmith.generators.training.ridge import solve_ridge, solve_ridge_with_intercept


def test_each_feature_has_its_own_penalty():
    # With an orthogonal design, each coefficient is xy / (x² + λ).
    design = torch.tensor([[2.0, 0.0], [0.0, 3.0]])
    coefficients = solve_ridge(design, torch.tensor([[5.0], [8.0]]), torch.tensor([1.0, 3.0]))
    torch.testing.assert_close(coefficients, torch.tensor([[10 / 5], [24 / 12]]))


def test_slopes_and_intercept_match_scikit_learn():
    rng = np.random.default_rng(0)
    design = rng.normal(2, 1, size=(30, 4))
    targets = rng.normal(5, 1, size=(30, 2))
    expected = Ridge(alpha=2.5).fit(design, targets)
    weights = solve_ridge_with_intercept(torch.tensor(design).float(), torch.tensor(targets).float(), 2.5)
    np.testing.assert_allclose(weights, np.vstack([expected.coef_.T, expected.intercept_]), atol=1e-4)
