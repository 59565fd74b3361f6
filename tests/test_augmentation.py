"""`tailsmith.augment`, its command and its sampler, with a generator that trains no network."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, pairwise_distances_argmin
from sklearn.preprocessing import FunctionTransformer

import tailsmith
from tailsmith.augmentation import GenerativeOversampler
from tailsmith.downstream import estimators, teacher
from tailsmith.generators import registry
from tailsmith.generators.plugin import GeneratorSpec
from tests.support.cli import run_in_process

WINDOW_LENGTH = 4
CONTRACT = {
    "time": "time",
    "window": WINDOW_LENGTH,
    "stride": WINDOW_LENGTH,
    "signals": ["level", "noise"],
    "conditions": ["load"],
}
SCENARIO = {"name": "overload", "windows": 60, "when": {"load": {"min": 1.5}}}
SPEC = GeneratorSpec("nearest", "tests.test_augmentation:NearestWindowGenerator", version=1)


class NearestWindowGenerator:
    """Adds noise to the signals of a training window that has about the requested conditions."""

    def __init__(self, schema, values):
        self.schema = schema
        self.values = values

    @classmethod
    def fit(cls, training, settings):
        return cls(training.schema, training.values)

    def sample(self, context, rng):
        conditions = self.schema.compute_conditions(self.values)
        conditions += rng.normal(0, 0.01, conditions.shape)
        values = self.values[pairwise_distances_argmin(context.conditions, conditions)]
        signals = self.schema.signal_channels
        values[:, :, signals] += rng.normal(0, 0.3, values[:, :, signals].shape)
        return values

    def get_state(self):
        return {}, {"values": self.values}

    @classmethod
    def from_state(cls, schema, config, arrays):
        return cls(schema, arrays["values"])


@pytest.fixture(autouse=True)
def _register_generator(monkeypatch):
    monkeypatch.setitem(registry._BUILTIN_SPEC_PATHS, "nearest", "tests.test_augmentation:SPEC")
    monkeypatch.setattr(estimators, "_TREE_COUNT", 4)
    monkeypatch.setattr(teacher, "_MAX_KERNEL_COMPONENTS", 20)
    monkeypatch.setitem(teacher._TREE_OPTIONS, "n_estimators", 3)
    registry._discover_entry_points.cache_clear()
    yield
    registry._discover_entry_points.cache_clear()


@pytest.fixture(scope="module")
def readings():
    """300 windows in which `level` follows the condition `load`."""
    rng = np.random.default_rng(0)
    load = rng.normal(size=300).repeat(WINDOW_LENGTH).round(2)
    columns = {
        "time": pd.date_range("2024-01-01", periods=len(load), freq="h"),
        "level": (load + rng.normal(size=len(load))).round(2),
        "noise": rng.normal(size=len(load)).round(2),
        "load": load,
    }
    return pd.DataFrame(columns)


@pytest.fixture
def input_files(readings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAILSMITH_STORE")
    readings.to_parquet("readings.parquet")
    Path("contract.yaml").write_text(json.dumps(CONTRACT | {"name": "data", "source": "readings.parquet"}))
    Path("scenario.yaml").write_text(json.dumps(SCENARIO))
    return "contract.yaml", "scenario.yaml", "--generator", "nearest"


def augment_readings(readings, scenario=SCENARIO, **arguments):
    return tailsmith.augment(readings, CONTRACT, scenario, generator="nearest", **arguments)


def test_augment_returns_labelled_weighted_windows_and_disjoint_real_test_set(readings):
    result = augment_readings(readings)
    train = result.train
    loads = train.frame.groupby("window_id").load.mean().to_numpy()
    assert set(train.origins) == {"real", "near_miss", "generated", "control"}
    is_real = train.origins == "real"
    is_synthetic = np.isin(train.origins, ["generated", "control"])
    assert np.array_equal(loads >= 1.5, np.where(is_real, train.labels, train.origins == "generated"))
    assert train.labels[train.origins == "near_miss"].all()
    assert set(train.labels[train.origins == "control"]) == {True, False}
    assert train.weights[train.labels].sum() == pytest.approx(train.weights[~train.labels].sum())
    assert train.weights.sum() == pytest.approx(is_real.sum())
    generated_fraction = train.weights[is_synthetic & train.labels].sum() / train.weights[train.labels].sum()
    assert generated_fraction == pytest.approx(result.choice.mix.generated)
    assert np.array_equal(train.values.reshape(-1, 2), train.frame[train.channels])
    assert np.array_equal(train.frame.sample_weight[::WINDOW_LENGTH], train.weights)
    assert np.array_equal(train.frame.is_synthetic, is_synthetic.repeat(WINDOW_LENGTH))

    test_frame = result.test.frame
    assert not test_frame.time.isin(train.frame.time).any()
    assert np.array_equal(test_frame.level, readings.set_index("time").level[test_frame.time])
    assert np.array_equal(test_frame.is_rare, test_frame.load >= 1.5)
    assert result.test.labels.any()


def test_held_out_readings_do_not_affect_training_set_or_choice(readings):
    original = augment_readings(readings)
    is_held_out = readings.time.isin(original.test.frame.time)
    changed = augment_readings(readings.assign(level=readings.level.where(~is_held_out, -readings.level)))
    assert changed.choice == original.choice
    assert np.array_equal(changed.train.values, original.train.values)


def test_augment_accepts_trained_model_and_empty_test_set(readings):
    model = tailsmith.fit(readings, CONTRACT, generator="nearest", holdout=0)
    result = tailsmith.augment(model, when=SCENARIO["when"], task="regress")
    assert result.choice.measure == "error on rare windows"
    assert result.test.values.shape == (0, WINDOW_LENGTH, 2)
    with pytest.raises(tailsmith.InputError, match="already trained"):
        tailsmith.augment(model, CONTRACT, SCENARIO)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"scenario": None}, "needs a rare class"),
        ({"scenario": SCENARIO | {"length": 12}}, "needs a rare class"),
        ({"task": "detct"}, "did you mean 'detect'"),
        ({"task": "forecast", "estimator": LogisticRegression()}, "needs a regressor"),
        ({"estimator": LogisticRegression}, "give an instance"),
        ({"target": "level"}, "needs a categorical condition"),
    ],
)
def test_augment_rejects_bad_input_before_training(readings, monkeypatch, arguments, expected_message):
    monkeypatch.setattr(SPEC.load_class(), "fit", None)
    with pytest.raises(tailsmith.InputError, match=expected_message):
        augment_readings(readings, **arguments)


def test_augment_command_writes_what_python_returns(readings, input_files):
    estimator_arguments = ("--estimator", "sklearn.linear_model:LogisticRegression")
    result = run_in_process("augment", *input_files, *estimator_arguments)
    assert result.exit_code == 0, result.failure_details
    expected = augment_readings(readings, estimator=LogisticRegression())
    assert expected.choice.sentence in result.stdout
    assert json.loads(Path("augmented/choice.json").read_text()) == expected.choice.model_dump()
    pd.testing.assert_frame_equal(pd.read_parquet("augmented/train.parquet"), expected.train.frame)
    pd.testing.assert_frame_equal(pd.read_parquet("augmented/test.parquet"), expected.test.frame)

    assert "--output-directory: augmented is not" in run_in_process("augment", *input_files).stderr
    assert "--estimator: cannot load" in run_in_process("augment", *input_files, "--estimator", "a:b").stderr


@pytest.mark.parametrize("scenario_keys", [{"controls": 30}, {"windows": 20, "length": 3 * WINDOW_LENGTH}])
def test_utility_command_retrains_for_each_event_count(input_files, scenario_keys):
    Path("scenario.yaml").write_text(json.dumps(SCENARIO | scenario_keys))
    estimator_arguments = ("--estimator", "sklearn.linear_model:RidgeClassifier")
    result = run_in_process(
        "utility", *input_files, *estimator_arguments, "--seeds", "2", "--events", "1", "999"
    )
    assert result.exit_code == 0, result.failure_details
    assert "RidgeClassifier detects the scenario's load" in result.stdout
    assert "An augmentation adds 60" in result.stdout
    assert ("30 controls" in result.stdout) == ("controls" in scenario_keys)
    event_rows = result.stdout.partition("gap of augment\n")[2].splitlines()
    assert [row.split()[0] == "1" for row in event_rows] == [True, False]


def simulate_labelled_windows(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["idle", "busy", "fault"], 200, p=[0.5, 0.45, 0.05])
    values = rng.normal(size=(200, WINDOW_LENGTH, 2)) + 1.5 * (labels == "fault")[:, None, None]
    return values.astype(np.float32), labels


def test_sampler_keeps_input_and_balances_least_frequent_class():
    values, labels = simulate_labelled_windows(0)
    sampler = GenerativeOversampler(windows=100, generator="nearest")
    resampled_values, resampled_labels = sampler.fit_resample(values, labels)
    assert resampled_values.dtype == np.float32
    assert np.array_equal(resampled_values[:200], values)
    assert np.array_equal(resampled_labels[:200], labels)
    is_fault = resampled_labels == "fault"
    assert is_fault.mean() == pytest.approx(0.5, abs=0.02)
    assert resampled_values[is_fault].mean() == pytest.approx(1.5, abs=0.3)
    assert len(np.unique(resampled_values[is_fault], axis=0)) > 50
    assert sampler.choice_.folds > 0


def test_sampler_runs_in_imbalanced_learn_pipeline():
    values, labels = simulate_labelled_windows(0)
    test_values, test_labels = simulate_labelled_windows(1)
    sampler = GenerativeOversampler(windows=100, generator="nearest")
    pipeline = clone(make_pipeline(sampler, FunctionTransformer(np.sort), LogisticRegression()))
    pipeline.fit(values[:, :, 0], labels == "fault")
    probabilities = pipeline.predict_proba(test_values[:, :, 0])[:, 1]
    assert average_precision_score(test_labels == "fault", probabilities) > 0.5
    assert pipeline[0].choice_.mix.generated > 0


@pytest.mark.parametrize(
    ("values", "labels", "expected_message"),
    [
        (np.zeros(40), np.arange(40) % 2, "X: give numbers of shape"),
        (np.zeros((4, 4)), np.arange(4) % 2, "X: has 4 windows"),
        (np.full((40, 4), np.nan), np.arange(40) % 2, "X: has NaN"),
        (np.zeros((40, 4)), np.arange(4), "y: has the shape"),
        (np.zeros((40, 4)), np.full(40, np.nan), "y: has missing values"),
        (np.zeros((40, 4)), np.ones(40), "y: has one class"),
    ],
)
def test_sampler_rejects_invalid_arrays(values, labels, expected_message):
    with pytest.raises(tailsmith.InputError, match=expected_message):
        GenerativeOversampler().fit_resample(values, labels)
