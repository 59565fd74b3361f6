"""The whole gate passes unseen real windows, and the intended check detects each corruption."""

import pytest

from tests.support import corruptions
from tests.support.deterministic_sources import build_process_trial

EXPECTED_CHECK_BY_CORRUPTION = {
    corruptions.copy_training_windows: "novelty",
    corruptions.copy_with_noise: "novelty",
    corruptions.splice_training_windows: "novelty",
    corruptions.shuffle_channels: "fdds",
    corruptions.shuffle_steps: "dynamics",
    corruptions.shift_phase: "dynamics",
    corruptions.reverse_time: "dynamics",
    corruptions.mislabel_conditions: "controllability",
    corruptions.repeat_windows: "diversity",
    corruptions.smooth_signals: "dynamics",
    corruptions.add_noise: "dynamics",
    corruptions.change_unit: "dynamics",
    corruptions.double_one_signal: "dynamics",
    corruptions.change_unit_in_tenth: "dynamics",
    corruptions.insert_nan: "contract",
    corruptions.hold_readings: "dynamics",
    corruptions.damp_signals: "dynamics",
}


@pytest.mark.parametrize(
    "when", [{"temperature": {"min": 22}}, {"rain": {"min": 5}}, {"station": "hills"}, {}], ids=str
)
def test_gate_passes_unseen_real_windows(make_trial, when):
    trial = make_trial(when)
    verdict = trial.validate(trial.sample_real())
    assert verdict.passed, verdict.named("failed")
    assert {"novelty", "diversity", "dynamics"} <= set(verdict.named("passed"))


@pytest.mark.parametrize("process_name", ["periodic", "oscillation", "trend"])
def test_gate_passes_second_recording_of_deterministic_process(process_name):
    trial = build_process_trial(process_name, seed=0)
    verdict = trial.validate(trial.sample_real())
    assert verdict.passed, verdict


@pytest.mark.parametrize("corrupt", corruptions.CORRUPTIONS, ids=lambda corrupt: corrupt.__name__)
def test_expected_check_fails_for_each_corruption(make_trial, corrupt):
    trial = make_trial({"wind": {"min": 2.3}})
    check_name = EXPECTED_CHECK_BY_CORRUPTION[corrupt]
    (check,) = trial.validate(corrupt(trial), check_name).checks
    assert check.value > check.limit
