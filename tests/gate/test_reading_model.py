"""The parts that use `ReadingModel` detect broken nonlinear relations, which window features miss."""

import numpy as np
import pytest

from tailsmith.gate.reading_model import ReadingModel
from tests.support.corruptions import GateTrial, shift_phase, split_off_fold
from tests.support.gate import ingest_arrays, list_failed_parts
from tests.support.series_trials import SeriesTrial, shuffle_windows


@pytest.fixture(scope="module")
def chaotic_split():
    """A fold of three noisy logistic maps, which have no autocorrelation, yet are predictable."""
    rng = np.random.default_rng(0)
    rows = np.empty((400 * 12, 3))
    rows[0] = rng.random(3)
    for step in range(1, len(rows)):
        rows[step] = 3.999 * rows[step - 1] * (1 - rows[step - 1])
    rows += 0.01 * rng.standard_normal(rows.shape)
    return split_off_fold(ingest_arrays(rows.reshape(400, 12, 3)), seed=0)


def simulate_power_curve():
    """Return a speed, a saturating function of it, an independent signal and a rare flag: (300, 12, 4)."""
    rng = np.random.default_rng(0)
    speed, independent = rng.standard_normal((2, 300, 12))
    return np.stack([speed, np.tanh(speed), independent, speed > 3], axis=2)


def test_only_varying_function_of_other_channels_is_dependent():
    limits = ReadingModel.from_windows(simulate_power_curve()).residual_limits
    assert np.isfinite(limits[1:]).tolist() == [True, False, False]


def test_channel_that_is_constant_within_windows_is_not_dependent():
    levels = np.random.default_rng(0).standard_normal((10, 1, 4))
    assert np.isinf(ReadingModel.from_windows(np.repeat(levels, 60, axis=1)).residual_limits).all()


def test_dependent_columns_part_names_column_with_one_wrong_reading_in_some_windows():
    trial = GateTrial.from_conditions(*split_off_fold(ingest_arrays(simulate_power_curve()), seed=0), {})
    values = trial.sample_real()
    assert trial.validate(values, "dynamics").passed
    values[::2, :, 1] += 0.3 * np.eye(12)[np.arange(len(values[::2])) % 12]
    (check,) = trial.validate(values, "dynamics").checks
    (part,) = check.list_failed_parts()
    assert part.name == "dependent columns"
    assert part.findings[0].columns == ("x1",)


def test_only_break_part_fails_for_rotated_uncorrelated_windows(chaotic_split):
    trial = GateTrial.from_conditions(*chaotic_split, {})
    assert trial.validate(trial.sample_real(), "dynamics").passed
    failed_parts = list_failed_parts(*trial.validate(shift_phase(trial)[:40], "dynamics").checks)
    assert failed_parts == ["break at a fixed step"]


def test_boundary_break_part_fails_for_unrelated_uncorrelated_windows(chaotic_split):
    trial = SeriesTrial.from_series(*chaotic_split, {}, window_count=3, seed=0)
    assert trial.validate(trial.sample_real(), "seams").passed
    assert "boundary break" in list_failed_parts(*trial.validate(shuffle_windows(trial), "seams").checks)
