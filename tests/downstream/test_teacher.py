"""The teacher's soft labels."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.machine_source import (
    LEVEL_CHANNEL,
    build_detection_pool,
    build_fault_data,
    build_high_load_data,
    select_fault_values,
    simulate_machine,
)

pytestmark = pytest.mark.usefixtures("short_training_schedule")


def compute_rare_fractions(pool):
    rows = pool.labelling.rows
    return np.bincount(rows.indices, rows.weights * rows.is_rare) / np.bincount(rows.indices, rows.weights)


def test_teacher_grades_windows_by_what_their_signals_show(machine_windows):
    data = build_high_load_data(machine_windows)
    values = data.generated.values.copy()
    values[:5, :, data.real.schema.channel_index_by_name["kw"]] -= 4  # `load` is high, but `kw` is not
    pool = build_detection_pool(replace(data, generated=replace(data.generated, values=values)), "kw")
    real_fractions, generated_fractions = np.split(compute_rare_fractions(pool), [len(data.real)])
    assert (real_fractions[data.is_rare] == 1).all()
    assert np.abs(real_fractions - data.closeness**2).mean() < 0.05
    assert generated_fractions[:5].max() < 0.1 < 0.7 < generated_fractions[5:].mean()


def test_teacher_adds_no_near_miss_when_events_are_far_from_ordinary_windows():
    windows = simulate_machine(fault_effect=8)
    pool = build_detection_pool(build_fault_data(windows, select_fault_values(windows.training)))
    assert compute_rare_fractions(pool)[~pool.is_rare].sum() < 1
    assert compute_rare_fractions(pool)[pool.is_rare].min() > 0.9


def test_teacher_ignores_excluded_windows(machine_windows):
    data = build_fault_data(machine_windows, select_fault_values(simulate_machine(seed=1)))
    pool = build_detection_pool(data)
    is_included = np.arange(len(pool.values)) >= len(data.real) // 2
    relabelled_pool = build_detection_pool(
        replace(data, is_rare=data.is_rare & is_included[: len(data.real)])
    )
    rows = pool.label_windows(is_included).rows
    assert is_included[rows.indices].all()
    assert np.array_equal(rows.weights, relabelled_pool.label_windows(is_included).rows.weights)


def test_constant_signals_leave_labels_unchanged(machine_windows):
    values = machine_windows.values.copy()
    values[:, :, LEVEL_CHANNEL] = 1
    windows = replace(machine_windows, values=values)
    pool = build_detection_pool(build_fault_data(windows, select_fault_values(windows)))
    assert np.array_equal(compute_rare_fractions(pool), pool.is_rare)
