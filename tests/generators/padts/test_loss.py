"""The population loss, against the MMD computed as a direct sum."""

import numpy as np
import pytest
import torch

from tailsmith.generators.padts.loss import PopulationLoss
from tailsmith.metrics import correlations

KERNEL_VARIANCES = (0.01, 0.05, 0.1, 0.2, 0.5, 0.7, 1.0)


def make_batches(channel_count=4):
    """Return a batch with correlated channels and a batch with independent ones."""
    base, independent = torch.randn(2, 40, 12, channel_count)
    return base + base[:, :, :1], independent


def compute_mean_kernel(x, y):
    return sum(np.exp(-((x[:, None] - y) ** 2) / (2 * variance)).mean() for variance in KERNEL_VARIANCES)


def test_loss_matches_direct_mmd():
    real, predicted = make_batches()
    real_correlations = correlations(real.numpy())
    predicted_correlations = correlations(predicted.numpy())
    expected = (
        compute_mean_kernel(real_correlations, real_correlations)
        + compute_mean_kernel(predicted_correlations, predicted_correlations)
        - 2 * compute_mean_kernel(real_correlations, predicted_correlations)
    )
    assert PopulationLoss(4, 512)(real, predicted) == pytest.approx(expected, rel=1e-3)


def test_loss_is_zero_for_reordered_batch():
    real, _ = make_batches()
    assert PopulationLoss(4, 512)(real, real.flip(0)) == pytest.approx(0, abs=1e-9)


def test_loss_is_unbiased_with_sampled_pairs():
    real, predicted = make_batches(12)
    estimates = torch.stack([PopulationLoss(12, 10)(real, predicted) for _ in range(100)])
    assert estimates.std() > 0
    assert estimates.mean() == pytest.approx(float(PopulationLoss(12, 512)(real, predicted)), rel=0.05)


def test_gradient_is_finite_and_reduces_loss_with_constant_channels():
    real, predicted = make_batches()
    real[:, :, 2] = 1
    predicted[:, :, 2] = 1
    predicted[:5, :, 3] = 1
    predicted.requires_grad_()
    population_loss = PopulationLoss(4, 512)
    initial_loss = population_loss(real, predicted)
    (gradient,) = torch.autograd.grad(initial_loss, predicted)
    assert gradient.isfinite().all()
    assert population_loss(real, predicted - 0.1 * gradient / gradient.abs().max()) < initial_loss


def test_loss_is_zero_for_single_channel():
    assert PopulationLoss(1, 512)(*make_batches(1)) == 0
