"""The noise schedule and the samplers, on distributions whose exact denoiser is known."""

import numpy as np
import pytest
import torch

from tailsmith.generators.padts.config import PadtsConfig
from tailsmith.generators.padts.diffusion import (
    compute_cosine_angles,
    integrate_probability_flow,
    sample_ancestral,
    sample_with_solver,
    select_solver_steps,
)

ANGLES = compute_cosine_angles(250)


def denoise_gaussian_mixture(x, t):
    """Return the exact E[x₀ | xₜ] for the mixture 0.3 N(−1, 0.2²) + 0.7 N(1, 0.2²)."""
    signal_scale = float(np.cos(ANGLES[t]))
    variance = signal_scale**2 * 0.04 + float(np.sin(ANGLES[t])) ** 2
    component_mean = torch.tanh(signal_scale * x / variance + np.log(0.7 / 0.3) / 2)
    return component_mean + signal_scale * 0.04 / variance * (x - signal_scale * component_mean)


def test_schedule_is_cosine_with_last_beta_clipped():
    alpha_bars = np.cos(ANGLES) ** 2
    expected_midpoint = np.cos(0.508 / 1.008 * np.pi / 2) ** 2 / np.cos(np.pi / 252) ** 2
    assert alpha_bars[124] == pytest.approx(expected_midpoint)
    assert 1 - alpha_bars[-1] / alpha_bars[-2] == pytest.approx(0.999)


@pytest.mark.parametrize(("sampler", "expected_call_count"), [("ancestral", 250), ("solver", 20)])
def test_sampler_reproduces_gaussian_mixture(sampler, expected_call_count):
    called_steps = []

    def predict_clean(x, t):
        called_steps.append(t)
        return denoise_gaussian_mixture(x, t)

    def draw_noise():
        return torch.randn(20_000)

    if sampler == "solver":
        x = sample_with_solver(predict_clean, draw_noise(), ANGLES, PadtsConfig().solver_steps)
    else:
        x = sample_ancestral(predict_clean, draw_noise(), ANGLES, draw_noise)
    assert len(called_steps) == expected_call_count
    assert (x > 0).float().mean() == pytest.approx(0.7, abs=0.012)
    assert x[x > 0].mean() == pytest.approx(1, abs=0.015)
    assert x[x > 0].std() == pytest.approx(0.2, abs=0.015)


def test_solver_reproduces_std_of_narrow_and_wide_gaussians():
    variance = torch.tensor([0.1, 1, 4, 16, 64])

    def predict_clean(x, t):
        signal_scale = float(np.cos(ANGLES[t]))
        noise_scale = float(np.sin(ANGLES[t]))
        return x * signal_scale * variance / (signal_scale**2 * variance + noise_scale**2)

    actual = sample_with_solver(predict_clean, torch.ones(5), ANGLES, PadtsConfig().solver_steps)
    torch.testing.assert_close(actual, variance.sqrt(), rtol=0.06, atol=0)


def test_inversion_maps_data_to_standard_normal():
    x = torch.where(torch.rand(20_000) < 0.7, 1, -1) + 0.2 * torch.randn(20_000)
    noise = integrate_probability_flow(
        denoise_gaussian_mixture, x, ANGLES, select_solver_steps(250, 40)[::-1]
    )
    assert [float(noise.mean()), float(noise.std())] == pytest.approx([0, 1], abs=0.03)
