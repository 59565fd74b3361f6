"""The quantile transform of the summary scaler."""

import numpy as np

from tailsmith.generators.preprocessing.quantile_transform import QuantileTransform


def test_transform_reduces_skew_and_is_invertible_outside_training_range():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.exponential(size=5000), rng.random(5000) < 0.001, np.ones(5000)])
    transform = QuantileTransform.fit(values)
    scores = transform(values)[:, 0]
    assert abs(scores.mean() - np.median(scores)) < 0.4 * (values[:, 0].mean() - np.median(values[:, 0]))
    with_outliers = np.vstack([values, [[-5, 2, 0], [50, -1, 3]]])
    np.testing.assert_allclose(transform.inverse(transform(with_outliers)), with_outliers, atol=1e-9)


def test_value_at_detection_limit_is_unchanged_by_small_shift():
    transform = QuantileTransform.fit(np.maximum(np.random.default_rng(0).normal(size=(5000, 1)), 0))
    shifted = transform.inverse(transform(np.array([[0.0], [1.0]])) + 0.3).ravel()
    assert shifted[0] == 0
    assert shifted[1] > 1.2
