"""Quantile mapping against known distributions."""

import numpy as np
import pytest
from scipy import stats

from tailsmith.generators.cascade.quantile_mapping import (
    NORMAL_QUANTILES,
    compute_normal_scores,
    compute_quantile_table,
    map_quantiles,
)


def test_mapping_matches_distribution_and_extrapolates_beyond_sample():
    sample = np.random.default_rng(0).normal(10, 2, (500, 1))
    scores = np.array([[-1.0], [0], [1], [6]])
    mapped = map_quantiles(scores, NORMAL_QUANTILES, compute_quantile_table(sample))[:, 0]
    np.testing.assert_allclose(mapped[:3], [8, 10, 12], atol=0.3)
    assert mapped[3] > sample.max() + 2


def test_tied_values_get_normal_scores_and_map_back_exactly():
    rng = np.random.default_rng(0)
    rain = np.maximum(rng.normal(-1, 1, (4000, 1)), 0)
    scores = compute_normal_scores(rain, rng)
    restored = map_quantiles(scores, NORMAL_QUANTILES, compute_quantile_table(rain))
    assert stats.kstest(scores[:, 0], "norm").statistic < 0.001
    assert (restored == 0).mean() == pytest.approx((rain == 0).mean(), abs=0.01)
