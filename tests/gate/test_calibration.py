"""Limits depend on the real data and the sample size, and not on the candidates' values."""

import numpy as np
import pytest

from tailsmith.gate.calibration import Comparison
from tailsmith.gate.matching import Match
from tests.support.corruptions import GateTrial, add_noise
from tests.support.gate import get_check


def test_limits_are_equal_for_real_and_corrupted_candidates(make_trial):
    def compute_limits(sample_candidates):
        trial = make_trial({"temperature": {"min": 22}})
        return {check.name: check.limit for check in trial.validate(sample_candidates(trial)).checks}

    assert compute_limits(GateTrial.sample_real) == compute_limits(add_noise)


def test_limit_is_wider_for_smaller_sample(trial):
    large_sample = get_check(trial.validate(trial.sample_real()[:800], "vds"), "vds")
    small_sample = get_check(trial.validate(trial.sample_real()[:40], "vds"), "vds")
    assert small_sample.limit > 3 * large_sample.limit


def test_binomial_margin_is_three_standard_errors_for_a_common_flag(trial):
    match = Match(np.arange(400), np.full(400, 1 / 400), trend_weights=np.zeros(400), effective_size=400)
    candidate = trial.reference.compute_features(trial.sample_real()[:400])
    comparison = Comparison(trial.reference, match, candidate, max_blocks=np.inf)
    assert comparison.compute_binomial_margin(0.5) == pytest.approx(3.02 * np.sqrt(0.25 * 2 / 400), rel=0.02)
    assert comparison.compute_binomial_margin(1) == 0


def test_null_of_cycle_that_cancels_within_blocks_is_that_of_independent_windows(trial):
    reference = trial.reference
    blocks = reference.real.block
    indices = np.concatenate([np.flatnonzero(blocks == block)[:2] for block in np.unique(blocks)])
    count = len(indices)
    match = Match(indices, np.full(count, 1 / count), trend_weights=np.zeros(count), effective_size=count)
    comparison = Comparison(reference, match, reference.compute_features(trial.sample_real()[:40]))
    alternating = np.resize([-1.0, 1.0], count)
    null = comparison.compute_difference(alternating, alternating[:40]).null
    assert null.std() == pytest.approx(np.sqrt(1 / 40 + 1 / count), rel=0.1)
