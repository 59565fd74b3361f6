"""Adjustments of noise and jumps, and the compression of new records."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tailsmith.generators.calibration.adjustments import JUMPS, NOISE, fit_amplitude_correction
from tailsmith.generators.calibration.corrections import fit_record_correction
from tailsmith.generators.calibration.series import join_corrections
from tailsmith.windows import Channel

CHANNEL = Channel(name="level", dtype="double")
ADJUSTMENTS = {"jumps": JUMPS, "noise": NOISE}
SHAPE = (400, 24)
FOLDS = np.arange(SHAPE[0]) % 2


def simulate_walks(seed, momentum=0.0, degrees_of_freedom=100):
    changes = np.random.default_rng(seed).standard_t(degrees_of_freedom, SHAPE)
    return lfilter([1], [1, -momentum], changes).cumsum(axis=1)


def compute_statistic(name, series):
    changes = np.diff(series, axis=1)
    return np.log(ADJUSTMENTS[name].measure(changes) / np.abs(changes).mean(axis=1)).mean()


@pytest.mark.parametrize(
    ("name", "defect"),
    [("noise", {"momentum": 0.2}), ("noise", {"momentum": -0.2}), ("jumps", {"degrees_of_freedom": 5})],
)
def test_adjustment_removes_bias_from_new_windows_and_keeps_mean_and_std(name, defect):
    real, generated = simulate_walks(0), simulate_walks(2, **defect)
    adjusted = ADJUSTMENTS[name].fit(CHANNEL, simulate_walks(1, **defect), FOLDS, real, FOLDS)(generated)
    assert abs(compute_statistic(name, generated) - compute_statistic(name, real)) > 0.08
    assert compute_statistic(name, adjusted) == pytest.approx(compute_statistic(name, real), abs=0.03)
    np.testing.assert_allclose(adjusted.mean(axis=1), generated.mean(axis=1))
    np.testing.assert_allclose(adjusted.std(axis=1), generated.std(axis=1))


@pytest.mark.parametrize("name", ADJUSTMENTS)
def test_unbiased_pilot_is_not_adjusted(name):
    assert ADJUSTMENTS[name].fit(CHANNEL, simulate_walks(1), FOLDS, simulate_walks(0), FOLDS) is None


def test_new_records_stay_near_bound_of_bounded_noise_and_exceed_heavy_tail():
    rng = np.random.default_rng(0)
    blocks = np.arange(SHAPE[0]) // 5
    bounded = rng.uniform(200, 255, SHAPE)
    compressed = fit_record_correction(bounded, blocks)(np.array([[150.0, 230.0, 309.0]]))
    np.testing.assert_allclose(compressed, [[200, 230, 255]], atol=1)
    heavy = rng.lognormal(size=SHAPE)
    assert fit_record_correction(heavy, blocks)(np.array([[1.3 * heavy.max()]])) > 1.15 * heavy.max()


def test_joining_corrections_of_different_levels_keeps_amplitude_of_slow_channel():
    original = (0.1 * simulate_walks(0).ravel()[:240]).reshape(10, 24)
    levels = np.random.default_rng(1).normal(0, 5, (10, 1))
    joined = join_corrections(original, original + levels, np.arange(10) > 0, CHANNEL)
    assert joined.std(axis=1).mean() == pytest.approx(original.std(axis=1).mean(), rel=0.1)


def test_amplitude_correction_survives_coarse_rounding_and_skips_variable_amplitudes():
    channel = Channel(name="x", dtype="double", resolution=1)
    rng = np.random.default_rng(0)
    real = channel.quantize(3 * rng.normal(size=(2000, 24)))
    pilot, new = channel.quantize(2.85 * rng.normal(size=(2, 2000, 24)))
    corrected = fit_amplitude_correction(channel, pilot, real)(new)
    assert corrected.std(axis=1).mean() == pytest.approx(real.std(axis=1).mean(), rel=0.015)
    assert fit_amplitude_correction(channel, pilot * rng.lognormal(0, 2, (2000, 1)), real) is None
