"""Each correction on series with one known defect."""

import numpy as np
import pytest

from tailsmith.generators.calibration.corrections import (
    RealSeries,
    fit_range_correction,
    fit_shape_correction,
    fit_spectrum_correction,
    fit_value_correction,
)
from tailsmith.generators.calibration.quantile_map import QuantileMap
from tailsmith.generators.calibration.repeats import fit_repeat_correction, restore_repeats
from tailsmith.generators.calibration.scoring import FeatureScorer
from tailsmith.generators.calibration.series import join_corrections
from tailsmith.windows import Channel

STEPS = np.arange(48)
BELL = np.maximum(np.sin((STEPS - 10) * np.pi / 28), 0) * (STEPS < 39)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_real_series(values):
    blocks = np.arange(len(values)) // 2
    return RealSeries(values, blocks, values, blocks)


def simulate_oscillation(rng, count, amplitude):
    phases = rng.uniform(0, 2 * np.pi, (count, 1))
    return (
        amplitude * np.sin(STEPS * 2 * np.pi / 5 + phases) + rng.normal(size=(count, 48)).cumsum(axis=1) / 4
    )


def compute_repeat_fraction(series):
    return (np.diff(series, axis=1) == 0).mean()


def test_quantile_map_gives_real_distribution_and_keeps_order(rng):
    generated = np.sort(rng.normal(5, 3, 2000))
    real = rng.exponential(1, 400)
    mapped = QuantileMap.fit(generated, real, block_count=40)(generated)
    assert (np.diff(mapped) >= 0).all()
    probabilities = [0.1, 0.5, 0.9]
    np.testing.assert_allclose(np.quantile(mapped, probabilities), np.quantile(real, probabilities), rtol=0.1)


def test_quantile_map_is_identity_when_difference_is_within_chance(rng):
    generated = rng.normal(size=500)
    mapped = QuantileMap.fit(generated, rng.normal(0.1, 1, 200), block_count=6)(generated)
    np.testing.assert_array_equal(mapped, generated)


def test_value_correction_restores_ceiling_and_keeps_zeros(rng):
    real = BELL * rng.uniform(990, 1010, (40, 1))
    pilot, generated = BELL * rng.uniform(600, 1400, (2, 300, 1))
    corrected = fit_value_correction(pilot, build_real_series(real))(generated)
    np.testing.assert_allclose(corrected.max(axis=1), 1000, atol=15)
    np.testing.assert_array_equal(corrected[:, BELL == 0], 0)


def test_spectrum_correction_restores_damped_oscillation(rng):
    real = simulate_oscillation(rng, 40, amplitude=2)
    correct = fit_spectrum_correction(simulate_oscillation(rng, 300, amplitude=1), build_real_series(real))
    corrected = correct(simulate_oscillation(rng, 300, amplitude=1))
    assert np.diff(corrected).std() == pytest.approx(np.diff(real).std(), rel=0.1)


def test_shape_correction_restores_shared_curve_without_copying(rng):
    real = BELL * (rng.uniform(980, 1020, (40, 1)) + rng.normal(0, 5, (40, 48)))
    pilot, generated = BELL * (1000 + rng.normal(0, 100, (2, 300, 48)))
    corrected = fit_shape_correction(pilot, build_real_series(real))(generated)
    assert np.abs(corrected - 1000 * BELL).mean() < 0.2 * np.abs(generated - 1000 * BELL).mean()
    nearest_distances = np.linalg.norm(corrected[:, None] - real, axis=2).min(axis=1)
    real_distances = np.sort(np.linalg.norm(real[:, None] - real, axis=2), axis=1)[:, 1]
    assert nearest_distances.min() > 0.5 * np.median(real_distances)


def test_shape_correction_is_identity_when_generated_windows_vary_like_real_ones(rng):
    pilot, real = rng.normal(size=(2, 200, 48))
    np.testing.assert_array_equal(fit_shape_correction(pilot, build_real_series(real))(pilot), pilot)


@pytest.mark.parametrize("generated_noise", [0.4, 3.0])
def test_repeat_correction_gives_real_fraction_of_repeats(rng, generated_noise):
    channel = Channel(name="x", dtype="double", resolution=1)
    real = np.rint(rng.normal(0, 1, (60, 48)).cumsum(axis=1))
    generated = np.rint(rng.normal(0, generated_noise, (300, 48)).cumsum(axis=1))
    corrected = fit_repeat_correction(generated, real, channel)(generated)
    assert abs(compute_repeat_fraction(generated) - compute_repeat_fraction(real)) > 0.2
    assert compute_repeat_fraction(corrected) == pytest.approx(compute_repeat_fraction(real), abs=0.05)
    np.testing.assert_array_equal(corrected, np.rint(corrected))


def test_held_readings_stay_held():
    restored = restore_repeats(np.array([[1, 1, 1, 2, 3, 3]]), np.array([[10, 11, 12, 20, 30, 31]]))
    assert restored.tolist() == [[11, 11, 11, 20, 30, 30]]


def test_score_equals_its_definition(rng):
    real, generated = rng.normal(size=(7, 3)), rng.normal(1, 2, (50, 3))
    scorer = FeatureScorer(real, generated)
    draws = np.arcsinh((generated - scorer.centre) / scorer.scale)
    pair_distance = np.abs(draws[:, None] - draws).sum(axis=(0, 1)) / (50 * 49)
    expected = (np.abs(draws[:, None] - scorer.real).mean(axis=0) - pair_distance / 2).mean(axis=1).sum()
    assert scorer.compute_score(generated, np.ones(7, bool)) == pytest.approx(expected)


def test_range_correction_restores_amplitude_and_adds_no_kink(rng):
    def simulate_sines(amplitudes):
        return amplitudes[:, None] * np.sin(STEPS / 3 + rng.uniform(0, 2 * np.pi, (len(amplitudes), 1)))

    generated = simulate_sines(rng.uniform(0.5, 1.3, 200))
    corrected = fit_range_correction(generated, build_real_series(simulate_sines(np.ones(100))))(generated)
    np.testing.assert_allclose(np.ptp(corrected, axis=1), 2, rtol=0.03)
    correlations = [np.corrcoef(*pair)[0, 1] for pair in zip(generated, corrected, strict=True)]
    np.testing.assert_allclose(correlations, 1)


def test_joined_corrections_keep_change_across_boundaries_within_a_series(rng):
    original = rng.normal(size=6 * 48).cumsum().reshape(6, 48)
    corrected = original + rng.normal(0, 5, (6, 1))
    is_linked = np.array([False, True, True, False, True, True])
    joined = join_corrections(original, corrected, is_linked, Channel(name="level", dtype="float64"))
    changes, expected = ((windows[1:, 0] - windows[:-1, -1])[is_linked[1:]] for windows in (joined, original))
    np.testing.assert_allclose(changes, expected)
    np.testing.assert_allclose(
        joined.reshape(2, -1).mean(axis=1), corrected.reshape(2, -1).mean(axis=1), atol=0.2
    )
