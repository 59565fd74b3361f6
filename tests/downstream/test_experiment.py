"""Experiments on a small simulated machine."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVR

from tailsmith import InputError
from tailsmith.contracts import Scenario
from tailsmith.downstream import forecaster
from tailsmith.downstream.arms import Arms
from tailsmith.downstream.baselines import jitter_and_scale_windows
from tailsmith.downstream.classifier import Classifier
from tailsmith.downstream.experiment import ExperimentConfig, measure_event_curve, run_experiment
from tailsmith.downstream.pool import WindowPool
from tailsmith.downstream.regressor import Regressor
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.split import find_rare_windows
from tailsmith.downstream.training_data import GeneratedWindows
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.windows.condition_space import ConditionSpace
from tests.support.machine_source import (
    FAULT_CONDITION,
    LEVEL_CHANNEL,
    LOAD_CONDITION,
    WINDOW_LENGTH,
    build_high_load_data,
    has_fault,
    select_fault_values,
    simulate_machine,
    wrap_generated,
)

pytestmark = pytest.mark.usefixtures("short_training_schedule")


def run_scenario(windows, generated, when=None, **options):
    config = ExperimentConfig(**{"seeds": 2} | options)
    return run_experiment(windows, windows.held_out, wrap_generated(windows, generated, when), config)


def test_correct_examples_help_when_real_ones_are_few(machine_windows):
    is_rare = has_fault(machine_windows)
    rare_training_indices = np.flatnonzero(is_rare & ~machine_windows.held_out)
    values = machine_windows.values.copy()
    values[rare_training_indices, :, LEVEL_CHANNEL] -= (
        6  # The two that are kept differ from the held-out ones.
    )
    kept_indices = np.setdiff1d(np.arange(len(machine_windows)), rare_training_indices[2:])
    windows = replace(machine_windows, values=values)[kept_indices]

    result = run_scenario(windows, select_fault_values(simulate_machine(seed=1)))
    assert (result.kind, result.verdict, result.rare_training) == ("classifier", "helps", 2)
    assert result.rare_held_out == (is_rare & machine_windows.held_out).sum()


def test_mislabelled_examples_hurt_unless_augment_relabels_them(machine_windows):
    generated = select_fault_values(simulate_machine(fault_effect=-3, seed=1))
    windows = simulate_machine(fault_effect=1)
    result = run_scenario(windows, generated, estimator=LogisticRegression())
    assert result.verdict == "hurts"
    assert result.measures[0].augment_verdict == "unclear"


def test_classifier_inputs_exclude_label_column_and_its_copy():
    generated = select_fault_values(simulate_machine(fault_effect=0, seed=1))
    average_precision = run_scenario(simulate_machine(fault_effect=0), generated).measures[0]
    assert max(estimate.value for estimate in average_precision.arms.values()) < 0.5


def test_scaler_treats_one_code_per_level_as_duplicate(machine_windows):
    schema = machine_windows.schema
    fault_channel = schema.channel_index_by_name["fault"]
    values = machine_windows.values.copy()
    values[:50, :, fault_channel] = 2
    values[:50, :, schema.channel_index_by_name["alarm"]] = -7
    scaler = ChannelScaler.fit(replace(machine_windows, values=values))
    remaining = scaler.exclude_duplicates(schema.signal_channels, [fault_channel])
    assert [schema.channels[index].name for index in remaining] == ["level", "kw"]


def test_forecaster_features_exclude_future_of_signals_and_their_copies(machine_windows):
    schema = machine_windows.schema
    task = forecaster.Forecaster(schema, ChannelScaler.fit(machine_windows.training), schema.signal_channels)
    shifted_values = machine_windows.values.copy()
    shifted_values[:, WINDOW_LENGTH // 2 :] += 1
    original = task.build_examples(machine_windows.values, has_fault(machine_windows))
    shifted = task.build_examples(shifted_values, has_fault(machine_windows))
    assert np.array_equal(original.features, shifted.features)
    assert (original.targets != shifted.targets).all()


def test_held_out_windows_affect_neither_training_nor_scaling(machine_windows):
    when = {"load": {"min": 0.4}}
    simulation = simulate_machine(seed=1)
    generated = simulation.values[simulation.conditions[:, LOAD_CONDITION] >= 0.4]
    values = machine_windows.values.copy()
    is_common = machine_windows.conditions[:, LOAD_CONDITION] < 0.39
    values[machine_windows.held_out & is_common, :, LEVEL_CHANNEL] *= 1000

    original = run_scenario(machine_windows, generated, when)
    corrupted = run_scenario(replace(machine_windows, values=values), generated, when)
    assert original.kind == "forecaster"
    assert original.measures[0] == corrupted.measures[0]
    assert corrupted.measures[1].arms["real"].value > 5 * original.measures[1].arms["real"].value


def test_arms_share_seeds_and_class_counts(machine_windows, monkeypatch):
    seeds = []
    class_counts = []

    def record_training(self, estimator, training, held_out, seed):
        seeds.append(seed)
        class_counts.append(np.bincount(training.targets, minlength=3).tolist())
        return np.ones((len(held_out.features), 3))

    monkeypatch.setattr(Classifier, "fit_and_evaluate", record_training)
    result = run_scenario(machine_windows, simulate_machine(seed=1).values, {"fault": [0, 1]}, added=50)
    assert result.added == 50
    assert seeds == [0] * 7 + [1] * 7
    for real_counts, _, *augmented_counts, _ in (class_counts[:7], class_counts[7:]):
        assert sum(real_counts) == len(machine_windows.training)
        assert augmented_counts == [augmented_counts[0]] * 4
        assert sum(augmented_counts[0]) == len(machine_windows.training) + 50


def test_baselines_use_nearest_windows_without_rare_training_window(machine_windows):
    is_rare = machine_windows.conditions[:, LOAD_CONDITION] >= 0.8
    windows = replace(machine_windows, held_out=is_rare)
    result = run_scenario(windows, windows.values[is_rare], {"load": {"min": 0.8}}, target="level")
    assert (result.rare_training, result.added) == (0, is_rare.sum())
    assert "steps of level" in result.task


@pytest.mark.parametrize(
    ("options", "expected_task"),
    [
        ({"task": "regress", "estimator": Ridge()}, "Ridge estimates load from"),
        ({"target": "level", "estimator": LinearSVR(tol=0.1)}, "LinearSVR forecasts"),
        ({"task": "detect"}, "detects the scenario's load"),
    ],
)
def test_tasks_on_numeric_condition_cannot_read_it_from_a_copy(machine_windows, options, expected_task):
    generated = build_high_load_data(machine_windows).generated.values
    result = run_scenario(machine_windows, generated, {"load": {"min": 0.8}}, **options)
    assert expected_task in result.task
    primary = result.measures[0]
    assert len(primary.arms) == 8
    for estimate in primary.arms.values():
        assert estimate.value < 0.5 if primary.higher_is_better else estimate.value > 0.2


def test_baseline_arms_add_interpolations_near_misses_and_weights(machine_windows):
    data = build_high_load_data(machine_windows)
    scaler = ChannelScaler.fit(data.real)
    task = Regressor(
        scaler, [LEVEL_CHANNEL], ConditionSpace.fit(data.real.schema, data.real.conditions), LOAD_CONDITION
    )
    arms = Arms(task, scaler, data, 20, 20)
    real = arms.build_examples("real", 0)
    rare_targets = real.targets[data.is_rare]

    weights = arms.build_examples("class_weights", 0).weights
    assert weights[data.is_rare].sum() == pytest.approx(len(weights) / 2)
    smote_targets = arms.build_examples("smote", 0).targets[len(data.real) :]
    assert rare_targets.min() <= smote_targets.min() < smote_targets.max() <= rare_targets.max()
    assert np.isin(smote_targets, rare_targets).mean() < 0.5
    near_miss_targets = arms.build_examples("near_misses", 0).targets[len(data.real) :]
    assert np.quantile(real.targets, 0.9) < near_miss_targets.min() < rare_targets.min()


def test_forecaster_weights_near_misses_by_distance_from_request(machine_windows):
    data = build_high_load_data(machine_windows)
    task = forecaster.Forecaster(data.real.schema, ChannelScaler.fit(data.real), [LEVEL_CHANNEL])
    rows = WindowPool(data, task).labelling.rows
    near_misses = rows.select_rows(rows.origins == "near_miss")
    loads = data.real.conditions[near_misses.indices, LOAD_CONDITION]
    assert 0 < loads.min() < loads.max() < 0.8
    assert (np.diff(near_misses.weights[np.argsort(loads)]) >= 0).all()
    assert near_misses.weights.max() > 10 * near_misses.weights.min()


def test_event_curve_hides_other_events_from_generator(machine_windows):
    generated = wrap_generated(machine_windows, select_fault_values(simulate_machine(seed=1)))
    event_counts = []

    def train_and_generate(subset):
        event_counts.append(subset.training.count_events(has_fault(subset.training)))
        assert subset.held_out.sum() == machine_windows.held_out.sum()
        return generated

    config = ExperimentConfig(estimator=LogisticRegression(), seeds=2, events=[3, 1, 999])
    points = measure_event_curve(
        machine_windows, machine_windows.held_out, generated, config, train_and_generate
    )
    assert [point.events for point in points] == event_counts == [1, 3]


def test_series_stage_that_is_common_supplies_controls(machine_windows):
    scenario = {
        "name": "onset",
        "windows": 2,
        "length": 4 * WINDOW_LENGTH,
        "when": {"fault": {"path": [0, 0, 0, 1]}},
    }
    request = resolve_scenario(Scenario.from_dict(scenario), machine_windows)
    ordinary = machine_windows.values[~has_fault(machine_windows)][:3]
    faulty = select_fault_values(machine_windows)[:1]
    series = np.concatenate([ordinary, faulty]).reshape(1, 4 * WINDOW_LENGTH, -1)
    generated = GeneratedWindows.from_series(request, np.array([1]), series, machine_windows)
    assert np.array_equal(generated.values, faulty)
    assert np.array_equal(generated.controls, ordinary)
    assert np.array_equal(find_rare_windows(machine_windows, generated.request), has_fault(machine_windows))


def test_jitter_changes_values_but_keeps_resolution_and_labels(machine_windows):
    schema = machine_windows.schema
    values = select_fault_values(machine_windows)
    scaler = ChannelScaler.fit(machine_windows.training)
    copies = jitter_and_scale_windows(values, scaler, schema.numeric_channels, np.random.default_rng(0))
    levels = copies[:, :, LEVEL_CHANNEL]
    assert 0.02 < np.abs(levels - values[:, :, LEVEL_CHANNEL]).mean() < 0.5
    assert np.array_equal(levels, levels.round(1))
    assert np.array_equal(schema.compute_conditions(copies)[:, FAULT_CONDITION], np.ones(len(values)))


@pytest.mark.parametrize(
    ("contract_overrides", "expected_message"),
    [({"holdout": 0}, "set 'holdout' above 0"), ({"signals": ["alarm"]}, "every signal is a copy")],
)
def test_experiment_rejects_unsuitable_contract(contract_overrides, expected_message):
    windows = simulate_machine(**contract_overrides)
    with pytest.raises(InputError, match=expected_message):
        run_scenario(windows, select_fault_values(windows))


@pytest.mark.parametrize(
    ("held_out_level", "expected_message"),
    [(0, "no held-out real window meets the scenario"), (1, "held-out windows all have one class")],
)
def test_experiment_rejects_single_held_out_level(machine_windows, held_out_level, expected_message):
    is_kept = ~machine_windows.held_out | (machine_windows.conditions[:, FAULT_CONDITION] == held_out_level)
    with pytest.raises(InputError, match=expected_message):
        run_scenario(machine_windows[is_kept], select_fault_values(machine_windows))


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("target", "falt", "did you mean 'fault'"),
        ("added", 999, "only {generated_count} generated"),
        ("added", 0, "positive integer"),
        ("events", [0], "positive integers"),
        ("estimator", "trees", "classifier or regressor"),
        ("seeds", 1, "from 2 to 100"),
    ],
)
def test_experiment_error_names_invalid_option(machine_windows, name, value, expected_message):
    generated = select_fault_values(machine_windows)
    with pytest.raises(InputError, match=expected_message.format(generated_count=len(generated))) as caught:
        run_scenario(machine_windows, generated, **{name: value})
    assert caught.value.field == name
