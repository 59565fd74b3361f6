"""The `novelty` check detects a minority of copies, and copied segments."""

import numpy as np

from tailsmith.gate import Reference
from tests.support.corruptions import GateTrial, copy_training_windows, splice_training_windows
from tests.support.deterministic_sources import build_process_trial
from tests.support.gate import get_check, ingest_arrays, list_failed_parts


def test_only_novelty_fails_when_tenth_of_windows_are_copies(trial):
    values = trial.sample_real()
    copy_count = len(values) // 10
    values[:copy_count] = copy_training_windows(trial)[:copy_count]
    assert trial.validate(values).named("failed") == ["novelty"]


def test_only_segments_reveal_spliced_copies(make_trial):
    trial = make_trial({"wind": {"min": 2.3}})
    check = get_check(trial.validate(splice_training_windows(trial), "novelty"), "novelty")
    assert "copied segments" in list_failed_parts(check)
    assert "near-copies (raw values)" not in list_failed_parts(check)


def test_window_at_the_level_of_a_single_training_window_is_a_near_copy_only_with_its_shape():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 24, 2))
    values[0] += 20
    windows = ingest_arrays(values)
    trial = GateTrial.from_conditions(Reference(windows), windows, {})
    candidates = rng.normal(size=(100, 24, 2))

    def list_novelty_failures():
        return list_failed_parts(*trial.validate(candidates, "novelty").checks)

    candidates[:15] += 20
    assert "near-copies (raw values)" not in list_novelty_failures()
    candidates[:15] = values[0] + rng.normal(size=(15, 24, 2))
    assert "near-copies (raw values)" in list_novelty_failures()


def test_oscillations_pass_at_random_phases_and_fail_as_copies():
    rng = np.random.default_rng(0)

    def record_oscillations(starts):
        times = starts[:, None, None] + np.arange(24)[:, None]
        return np.sin(2 * np.pi * times / [17.3, 41.7]) + 0.01 * rng.normal(size=(len(starts), 24, 2))

    windows = ingest_arrays(record_oscillations(24 * np.arange(500)))
    trial = GateTrial.from_conditions(Reference(windows), windows, {})
    new_values = record_oscillations(rng.uniform(0, 1e6, 500))
    assert trial.validate(new_values, "novelty", "diversity").named("passed") == ["novelty", "diversity"]
    assert trial.validate(copy_training_windows(trial), "novelty").named("failed") == ["novelty"]


def test_novelty_fails_for_copies_from_nearly_deterministic_source():
    trial = build_process_trial("noisy_trend", seed=0)
    assert "novelty" in trial.validate(copy_training_windows(trial), "novelty").named("failed")
