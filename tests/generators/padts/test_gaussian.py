"""The Gaussian baseline, against the posterior computed from the full covariance matrix."""

import pytest
import torch

from tailsmith.generators.padts.gaussian import GaussianBaseline


def test_posterior_matches_full_covariance_formula():
    conditioning = torch.randn(50_000, 1)
    residuals = torch.randn(50_000, 3, 2).cumsum(1) @ torch.tensor([[1, 0.8], [0, 0.3]])
    gaussian = GaussianBaseline(3, 2, 1)
    gaussian.fit(residuals + 2 * conditioning[:, :, None], conditioning, torch.ones(1))
    signal_scale = torch.tensor(0.6)
    noise_scale = torch.tensor(0.8)
    noisy = torch.randn(5, 3, 2)
    prior_mean = gaussian.predict_mean(torch.ones(5, 1))
    posterior = gaussian.compute_posterior(noisy, signal_scale, noise_scale, prior_mean)

    covariance = residuals.flatten(1).T.cov()
    noisy_covariance = signal_scale**2 * covariance + noise_scale**2 * torch.eye(6)
    gain = signal_scale * covariance @ noisy_covariance.inverse()
    expected_mean = 2 + (noisy.flatten(1) - 2 * signal_scale) @ gain
    expected_total_variance = float((covariance - signal_scale * gain @ covariance).trace())
    torch.testing.assert_close(posterior.mean.flatten(1), expected_mean, atol=0.04, rtol=0)
    assert posterior.std.square().sum() == pytest.approx(expected_total_variance, rel=0.01)
