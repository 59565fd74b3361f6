"""The mixture distribution against its distribution function, which is built from SciPy's logistic one."""

import numpy as np
import pytest
import torch
from scipy import stats

from tailsmith.generators.cascade.mixture import (
    LOGISTIC_COUNT,
    POINT_MASS_COUNT,
    Region,
    StepMixture,
    compute_logistic_quantiles,
)

WEIGHTS = np.array([3, 2, 1, 2, 0.5, 1, 0.5])
LOCATIONS = np.array([-1.0, 0.5, 4])
SCALES = np.array([2, 0.3, 1])
TAIL_COEFFICIENTS = np.array([1e-13, 0.0173, 0.2])


def compute_component_cdfs(changes):
    z = (changes[:, None] - LOCATIONS) / SCALES
    return stats.logistic.cdf(z + TAIL_COEFFICIENTS * z**3)


def build_mixture(value_count):
    parameters = (np.log(WEIGHTS), LOCATIONS, np.log(SCALES))
    return StepMixture(
        *(torch.tensor(array)[None, :, None].expand(1, -1, value_count) for array in parameters),
        tail_coefficient=torch.tensor(TAIL_COEFFICIENTS)[None, :, None],
    )


def test_likelihood_equals_mixture_mass_in_each_bin():
    changes = np.arange(-60.0, 61)
    hits = np.zeros((1, POINT_MASS_COUNT, len(changes)))
    hits[0, [0, 1, 2, 3], [60, 60, 55, 70]] = 1
    log_likelihood = build_mixture(len(changes)).compute_log_likelihood(
        change=torch.tensor(changes)[None],
        bin_extents=torch.full((1, 2, len(changes)), 0.5),
        point_mass_hits=torch.tensor(hits),
        regions=torch.full((1, len(changes)), Region.INSIDE),
    )
    lower_cdf = compute_component_cdfs(changes - 0.5)
    upper_cdf = compute_component_cdfs(changes + 0.5)
    expected = np.hstack([upper_cdf - lower_cdf, hits[0].T]) @ WEIGHTS / WEIGHTS.sum()
    np.testing.assert_allclose(log_likelihood.exp()[0], expected, atol=1e-9)
    assert log_likelihood.exp().sum() == pytest.approx(1)


def test_samples_follow_component_weights_and_distributions():
    sample_count = 20_000
    uniform = torch.rand(2, sample_count, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    mixture = build_mixture(sample_count)
    (z_scores,) = compute_logistic_quantiles(mixture.tail_coefficient, uniform[None, 1:])
    components, changes = mixture.sample(uniform[0], z_scores)
    np.testing.assert_allclose(np.bincount(components) / sample_count, WEIGHTS / WEIGHTS.sum(), atol=0.01)
    for index in range(LOGISTIC_COUNT):
        samples = changes[components == index].numpy()
        assert stats.kstest(compute_component_cdfs(samples)[:, index], "uniform").pvalue > 0.01
    assert stats.kurtosis(changes[components == 0].numpy()) == pytest.approx(1.2, abs=0.4)  # logistic
    assert stats.kurtosis(changes[components == 1].numpy()) == pytest.approx(0, abs=0.25)  # Gaussian
