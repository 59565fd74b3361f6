"""Summary statistics and their transform."""

import numpy as np

from tailsmith.generators.cascade.summary import SummaryExtractor
from tailsmith.generators.cascade.summary_transform import SummaryTransform


def test_transform_removes_collinearity_and_round_trips():
    rng = np.random.default_rng(0)
    sensor = rng.normal(size=(500, 1)) * 10 + rng.normal(size=(500, 12))
    rain = rng.exponential(size=(500, 12)) * (rng.random((500, 1)) < 0.3)
    series = np.stack([sensor, sensor + 0.01 * rng.normal(size=(500, 12)), rain], axis=2)
    summaries = SummaryExtractor.fit(series, np.ones(3, dtype=bool), 3).compute_summaries(series)
    transform = SummaryTransform.fit(summaries, is_condition=np.zeros(3, dtype=bool))

    transformed = transform.transform(summaries)
    restored = transform.inverse_transform(transformed)

    assert transformed[:, 0].std() > 9
    assert transformed[:, 1].std() < 0.01
    np.testing.assert_allclose(restored, summaries, atol=1e-9)
    rain_std = restored[:, 5]
    np.testing.assert_array_equal(rain_std == 0, ~rain.any(axis=1))
