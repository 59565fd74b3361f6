"""The choice of a training mix by cross-validation."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from tailsmith.downstream.validation import choose_mix, select_candidate
from tests.support.machine_source import (
    LEVEL_CHANNEL,
    build_detection_pool,
    build_fault_data,
    has_fault,
    select_fault_values,
    simulate_machine,
)

pytestmark = pytest.mark.usefixtures("short_training_schedule")


def build_few_shot_pool(windows, fault_count):
    dropped_indices = np.flatnonzero(has_fault(windows) & ~windows.held_out)[fault_count:]
    windows = windows[np.setdiff1d(np.arange(len(windows)), dropped_indices)]
    return build_detection_pool(build_fault_data(windows, select_fault_values(windows.training)))


def test_validation_rejects_teacher_that_misses_fault_in_narrow_range():
    windows = simulate_machine(fault_effect=0)
    rng = np.random.default_rng(0)
    offsets = rng.choice([-1, 1], len(windows)) * rng.uniform(2, 40, len(windows)) * ~has_fault(windows)
    values = windows.values.copy()
    values[:, :, LEVEL_CHANNEL] += offsets[:, None]
    pool = build_few_shot_pool(replace(windows, values=values), 10)
    assert pool.labelling.list_mixes()["full"].has_teacher

    mix = choose_mix(pool, DecisionTreeClassifier(max_depth=3)).mix
    rows = pool.apply_mix(mix)
    assert not mix.has_teacher
    assert np.array_equal(rows.is_rare, pool.is_rare[rows.indices])
    assert "generated" in rows.origins


def test_validation_keeps_teacher_that_improves_on_few_events():
    pool = build_few_shot_pool(simulate_machine(fault_effect=1.5), 5)
    choice = choose_mix(pool, DecisionTreeClassifier(max_depth=3))
    assert choice.mix.has_teacher
    assert "with soft labels" in choice.sentence


@pytest.mark.parametrize(
    ("none_scores", "expected_name"), [([0.9, 0.2, 0.9], "full"), ([0.6, 0.61, 0.62], "none")]
)
def test_candidate_replaces_default_only_if_consistently_better(none_scores, expected_name):
    scores = {"full": np.full(3, 0.5), "none": np.array(none_scores)}
    assert select_candidate(scores, higher_is_better=True) == expected_name
    assert select_candidate(scores, higher_is_better=False) == "full"
