"""The flow's solver against closed-form results."""

import numpy as np
import pytest
import torch

from tailsmith.generators.cascade.flow import ResidualFlow


class ConstantVelocity(torch.nn.Module):
    """A network that ignores its inputs."""

    def __init__(self, velocity):
        super().__init__()
        self.velocity = velocity

    def forward(self, x, *other_inputs):
        return torch.full_like(x, self.velocity)


def test_flow_samples_fitted_gaussian_in_two_steps_when_network_is_zero():
    generator = torch.Generator().manual_seed(0)
    regressor, shared_noise = torch.randn(2, 3000, 1, generator=generator)
    targets = 5 + 2 * regressor + shared_noise + 0.5 * torch.randn(3000, 3, generator=generator)
    flow = ResidualFlow(ConstantVelocity(0), size=3, regressor_count=1)
    flow.fit_gaussian(targets, regressor, ridge_penalty=0)
    samples = flow.sample(torch.randn(4000, 3, generator=generator), 2, torch.ones(4000, 1), None)
    np.testing.assert_allclose(samples.mean(0), 7, atol=0.1)
    np.testing.assert_allclose(samples.T.cov(), 1 + 0.25 * np.eye(3), atol=0.12)


def test_flow_matches_closed_form_integral_for_constant_velocity():
    # With λ = 1, x(1) = x(0) + c ∫ dt / √((1 − t)² + t²) = x(0) + c √2 asinh(1).
    flow = ResidualFlow(ConstantVelocity(0.5), size=1, regressor_count=1)
    sample = flow.sample(torch.zeros(1, 1), 16, torch.zeros(1, 1), None)
    assert sample.item() == pytest.approx(0.5 * np.sqrt(2) * np.arcsinh(1), rel=2e-3)


def test_inversion_returns_noise_of_sample():
    generator = torch.Generator().manual_seed(0)
    regressors = torch.randn(500, 1, generator=generator)
    flow = ResidualFlow(ConstantVelocity(0.5), size=2, regressor_count=1)
    flow.fit_gaussian(regressors + torch.randn(500, 2, generator=generator).cumsum(1), regressors, 0)
    noise = torch.randn(500, 2, generator=generator)
    targets = flow.sample(noise, 8, regressors, None)
    np.testing.assert_allclose(flow.invert(targets, 16, regressors, None), noise, atol=0.02)
