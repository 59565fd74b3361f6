"""The `dynamics` check detects a few bad windows among good ones, and known defects in a small sample."""

import numpy as np
import pytest

from tests.support import corruptions
from tests.support.corruptions import GateTrial, split_off_fold
from tests.support.gate import get_check, ingest_arrays, list_failed_parts


def test_out_of_range_part_fails_for_one_extreme_reading(trial):
    values = trial.sample_real()
    values[0, 5, 0] = 1e9
    assert list_failed_parts(*trial.validate(values).checks) == ["out-of-range values"]


def test_outlier_part_fails_when_signal_is_far_too_small_in_some_windows(trial):
    values = trial.sample_real()
    values[::12, :, 1] /= 1000
    assert "outlier windows" in list_failed_parts(*trial.validate(values, "dynamics").checks)


def test_out_of_range_part_covers_channel_of_open_ended_condition(make_trial):
    trial = make_trial({"wind": {"min": 2.3}})
    values = trial.sample_real()
    values[0, 5, trial.schema.channel_index_by_name["wind"]] = 1e4
    assert "out-of-range values" in list_failed_parts(*trial.validate(values, "dynamics").checks)


def test_jump_part_names_the_step_at_which_windows_are_joined(trial):
    values = trial.sample_real()
    values[:, 10:, trial.schema.signal_channels] = values[::-1, 10:, trial.schema.signal_channels]
    failed_parts = get_check(trial.validate(values, "dynamics"), "dynamics").list_failed_parts()
    (part,) = (part for part in failed_parts if part.name == "jump at a fixed step")
    assert "into step 10" in part.detail


@pytest.mark.parametrize(
    ("corrupt", "part_name"),
    [
        (corruptions.add_noise, "added noise"),
        (corruptions.shuffle_steps, "shuffled steps"),
        (corruptions.shuffle_channels, "independent columns"),
        (corruptions.reverse_time, "reversed time"),
    ],
)
def test_defect_part_scores_small_corrupted_sample_near_one(make_trial, corrupt, part_name):
    trial = make_trial({"temperature": {"min": 26}})
    (check,) = trial.validate(corrupt(trial)[:30], "dynamics").checks
    (part,) = (part for part in check.list_failed_parts() if part.name == part_name)
    assert part.value == pytest.approx(1, abs=0.3)


def test_dynamics_passes_real_windows_whose_rare_condition_adds_noise_and_a_jump():
    rng = np.random.default_rng(0)
    is_fault = np.repeat(np.arange(100) % 7 == 3, 7)
    values = rng.normal(size=(len(is_fault), 24, 2)).cumsum(axis=1)
    values[is_fault] += rng.normal(size=values[is_fault].shape) + 10 * (np.arange(24) >= 12)[:, None]
    windows = ingest_arrays(values, fault=is_fault.astype(int))
    trial = GateTrial.from_conditions(*split_off_fold(windows, seed=0), {"fault": 1})
    assert trial.validate(trial.sample_real(), "dynamics").named("passed") == ["dynamics"]


def test_saturation_part_names_signal_that_stays_at_its_bound_in_two_windows(trial):
    values = trial.sample_real()[:20]
    values[:2, :, trial.schema.channel_index_by_name["no2"]] = 0
    (check,) = trial.validate(values, "dynamics").checks
    (part,) = (part for part in check.list_failed_parts() if part.name == "saturated windows")
    assert [finding.columns for finding in part.findings] == [("no2",)]


def test_relative_amplitude_fails_when_one_of_coupled_signals_is_doubled():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 24, 3)) * rng.lognormal(sigma=1.5, size=(400, 1, 1))
    trial = GateTrial.from_conditions(*split_off_fold(ingest_arrays(values), seed=0), {})
    failed_parts = list_failed_parts(*trial.validate(trial.sample_real()[:25] * [2, 1, 1], "dynamics").checks)
    assert "relative amplitude" in failed_parts
    assert "amplitude" not in failed_parts


def test_findings_name_the_scaled_column_with_its_real_and_generated_mean(trial):
    values = trial.sample_real()
    index = trial.schema.channel_index_by_name["o3"]
    real_mean = values[:, :, index].mean()
    values[:, :, index] *= 2
    verdict = trial.validate(values)
    assert verdict.list_failed_columns()[0] == "o3"
    (finding,) = (
        item for _, item in get_check(verdict, "dynamics").list_findings() if item.statistic == "mean"
    )
    assert finding.generated == pytest.approx(2 * real_mean)
    assert finding.real == pytest.approx(real_mean, rel=0.15)
