from collections.abc import Callable

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from tailsmith.metrics import c_fid, discriminative_score, predictive_score
from tailsmith.metrics.learned import compute_frechet_distance
from tailsmith.metrics.ts2vec import compute_hierarchical_loss


def test_discriminative_score_reaches_the_best_possible_accuracy() -> None:
    # Half of the generated windows have the real distribution, so the best accuracy is 0.75.
    rng = np.random.default_rng(0)
    real = rng.random((1000, 2, 8))
    generated = rng.random((3000, 2, 8))
    assert discriminative_score(real, generated, updates=100, runs=1) < 0.07
    generated[::2] += 3
    assert discriminative_score(real, generated, updates=500, runs=1) == pytest.approx(0.25, abs=0.05)


def test_predictive_score_trains_on_generated_and_tests_on_real() -> None:
    rng = np.random.default_rng(0)
    real, unrelated = rng.random((2, 500, 3, 32))
    real[:, 1:, -1] = real[:, :-1, 0]
    assert predictive_score(real, real, updates=500) < 0.08
    unrelated[..., -1] = 0.25  # E|u − 1/4| = 5/16 for uniform u
    assert predictive_score(real, unrelated, updates=200) == pytest.approx(5 / 16, abs=0.02)


def test_frechet_distance_matches_scipy() -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4))
    y = rng.normal(1, 2, size=(70, 4))
    x_covariance = np.cov(x.T)
    y_covariance = np.cov(y.T)
    covariance_term = np.trace(x_covariance + y_covariance - 2 * sqrtm(x_covariance @ y_covariance).real)
    expected = np.sum((x.mean(0) - y.mean(0)) ** 2) + covariance_term
    assert compute_frechet_distance(x, y) == pytest.approx(expected)


def test_frechet_distance_is_exact_with_fewer_rows_than_features() -> None:
    x = np.random.default_rng(0).normal(size=(3, 10))
    assert compute_frechet_distance(x, x + 2) == pytest.approx(40)


def test_contrastive_loss_matches_known_value() -> None:
    # Two one-step windows with orthogonal vectors: the positive scores 1 and the two others 0.
    view = torch.eye(2)[:, None]
    assert float(compute_hierarchical_loss(view, view)) == pytest.approx(-np.log(np.e / (np.e + 2)) / 2)


def test_c_fid_increases_when_steps_are_shuffled() -> None:
    rng = np.random.default_rng(0)
    real, held_out = np.sin(0.4 * np.arange(12)[:, None] + rng.uniform(0, 7, (2, 300, 1, 2)))
    assert c_fid(real, rng.permuted(held_out, axis=1), updates=20) > 10 * c_fid(real, held_out, updates=20)


@pytest.mark.parametrize("metric", [discriminative_score, predictive_score, c_fid])
def test_metric_is_seeded_and_preserves_global_generator(metric: Callable[..., float]) -> None:
    real, generated = np.random.default_rng(0).normal(0, [[[[1]]], [[[9]]]], (2, 200, 3, 2))
    state = torch.get_rng_state()
    first, repeated, other = (metric(real, generated, updates=2, seed=seed) for seed in (1, 1, 2))
    assert first == repeated != other
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("metric", [discriminative_score, c_fid])
def test_metric_is_zero_for_identical_constant_windows(metric: Callable[..., float]) -> None:
    windows = np.full((10, 2, 1), 0.1)
    assert metric(windows, windows, updates=2) == pytest.approx(0, abs=1e-9)
