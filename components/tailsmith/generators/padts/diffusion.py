"""The cosine noise schedule, the ancestral sampler and the probability flow ODE solver.

A diffusion step t is parameterized by an angle θₜ: xₜ = cos θₜ·x₀ + sin θₜ·ε, so cos² θₜ is the paper's ᾱₜ.
In all functions, `angles` holds θₜ for every step, and `predict_clean` maps (xₜ, t) to an estimate of x₀.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from torch import Tensor

from tailsmith.arrays import Array

type CleanPredictor = Callable[[Tensor, int], Tensor]

_SCHEDULE_OFFSET = 0.008  # Nichol and Dhariwal's s
_MIN_ALPHA = 0.001  # αₜ = 1 − βₜ, so βₜ is at most 0.999
# Solver steps are a weighted mean of uniform spacing and sin² spacing.
_UNIFORM_SPACING_WEIGHT = 0.2
_SINE_SPACING_WEIGHT = 0.8


def compute_cosine_angles(step_count: int) -> Array:
    """Return θₜ for `step_count` steps of the cosine schedule (Nichol and Dhariwal 2021).

    ᾱₜ ∝ cos²((t / T + s) / (1 + s) · π / 2), with each βₜ clipped.
    """
    times = np.arange(step_count + 1) / step_count
    unclipped = np.cos((times + _SCHEDULE_OFFSET) / (1 + _SCHEDULE_OFFSET) * np.pi / 2) ** 2
    alphas = np.maximum(unclipped[1:] / unclipped[:-1], _MIN_ALPHA)
    return np.asarray(np.arccos(np.cumprod(alphas) ** 0.5))


def sample_ancestral(
    predict_clean: CleanPredictor, x: Tensor, angles: Array, draw_noise: Callable[[], Tensor]
) -> Tensor:
    """Return x₀, starting from the noise `x`, with the DDPM sampler of equations 5 and 6.

    Each step is drawn from q(xₜ₋₁ | xₜ, x₀), which is Gaussian with mean (√ᾱₜ₋₁ βₜ x₀ + √αₜ (1 − ᾱₜ₋₁) xₜ) /
    (1 − ᾱₜ) and variance βₜ (1 − ᾱₜ₋₁) / (1 − ᾱₜ). `predict_clean` is called once for each of `angles`, and
    `draw_noise` must return standard normal noise shaped like `x`.
    """
    alpha_bars = np.cos(angles) ** 2
    for t in range(len(angles) - 1, 0, -1):
        alpha_bar = float(alpha_bars[t])
        previous_alpha_bar = float(alpha_bars[t - 1])
        beta = 1 - alpha_bar / previous_alpha_bar
        clean_weight = previous_alpha_bar**0.5 * beta
        noisy_weight = (1 - beta) ** 0.5 * (1 - previous_alpha_bar)
        mean = (clean_weight * predict_clean(x, t) + noisy_weight * x) / (1 - alpha_bar)
        variance = beta * (1 - previous_alpha_bar) / (1 - alpha_bar)
        x = mean + variance**0.5 * draw_noise()
    return predict_clean(x, 0)


def select_solver_steps(step_count: int, max_calls: int) -> list[int]:
    """Return at most `max_calls` diffusion steps, descending from `step_count` − 1 to 0.

    They are denser at both ends: the directions of highest variance are determined at the start of sampling,
    and the finest detail at the end.
    """
    uniform = np.linspace(0, 1, max_calls)
    fractions = _UNIFORM_SPACING_WEIGHT * uniform + _SINE_SPACING_WEIGHT * np.sin(uniform * np.pi / 2) ** 2
    return [int(t) for t in np.unique(np.rint((step_count - 1) * fractions))[::-1]]


def integrate_probability_flow(
    predict_clean: CleanPredictor, x: Tensor, angles: Array, steps: list[int]
) -> Tensor:
    """Return `x` integrated along dx/dθ = (x cos θ − x₀) / sin θ, from `steps[0]` to `steps[-1]`.

    `steps` indexes `angles`, and may be ascending (data to noise) or descending. The method is third-order
    Adams–Bashforth with variable step size: it integrates the parabola through the last three derivatives,
    and so calls `predict_clean` once per step.
    """
    derivatives: list[Tensor] = []
    for index, (t, next_t) in enumerate(pairwise(steps)):
        derivative = (x * math.cos(angles[t]) - predict_clean(x, t)) / math.sin(angles[t])
        derivatives = [*derivatives[-2:], derivative]
        recent_steps = steps[index + 1 - len(derivatives) : index + 1]
        weights = _compute_quadrature_weights(angles[recent_steps] - angles[t], angles[next_t] - angles[t])
        for weight, recent_derivative in zip(weights, derivatives, strict=True):
            x = x + float(weight) * recent_derivative
    return x


def sample_with_solver(predict_clean: CleanPredictor, x: Tensor, angles: Array, max_calls: int) -> Tensor:
    """Return x₀, integrated from the noise `x` over `angles` in at most `max_calls` of `predict_clean`."""
    steps = select_solver_steps(len(angles), max_calls)
    return predict_clean(integrate_probability_flow(predict_clean, x, angles, steps), 0)


def _compute_quadrature_weights(nodes: Array, upper_limit: float) -> Array:
    """Return the weights that integrate the polynomial interpolant at `nodes` from 0 to `upper_limit`."""
    powers = np.arange(len(nodes))
    monomial_integrals = upper_limit ** (powers + 1) / (powers + 1)
    return np.linalg.solve(nodes ** powers[:, None], monomial_integrals)
