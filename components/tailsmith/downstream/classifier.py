"""Downstream classification from the signals: of the whole scenario, or of a categorical condition."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from tailsmith.arrays import Array
from tailsmith.downstream.estimators import (
    VALIDATION_EFFORT,
    build_boosted_trees,
    build_logistic_regression,
    fit_estimator,
)
from tailsmith.downstream.result import AVERAGE_PRECISION
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import Estimator, Examples, Measure, TaskKind
from tailsmith.errors import InputError
from tailsmith.windows import Schema, Windows

_MAX_TARGET_LEVELS = 20


@dataclass(frozen=True, eq=False)
class Detector:
    """A `DownstreamTask` in which rare windows have the class 1, and all others 0.

    Attributes:
        scaler: Computes the features.
        input_channels: The channels that the model sees.
        subject: What is detected, for the user.
    """

    kind: ClassVar[TaskKind] = "classifier"
    scaler: ChannelScaler
    input_channels: list[int]
    subject: str

    @property
    def target_count(self) -> int:
        """The number of classes besides 0."""
        return 1

    def describe_task(self, model_name: str | None) -> str:
        """Return the task of the model `model_name` in a sentence."""
        return f"{model_name or 'Gradient boosting'} detects {self.subject} from the signals."

    def compute_labels(self, values: Array, is_rare: Array) -> Array:
        """Return `is_rare` as classes; `values` is unused."""
        return is_rare.astype(np.int64)

    def build_examples(self, values: Array, is_rare: Array) -> Examples:
        """Return summary features of the input channels of `values`, with their classes."""
        features = self.scaler.compute_features(values, self.input_channels)
        return Examples(features, self.compute_labels(values, is_rare), np.ones(len(values)))

    def build_estimator(self) -> Estimator:
        """Return gradient-boosted trees."""
        return build_boosted_trees(is_classifier=True)

    def build_validation_estimators(self) -> list[Estimator]:
        """Return a linear model and trees, because the two respond differently to added windows."""
        return [
            build_logistic_regression(),
            build_boosted_trees(is_classifier=True, effort=VALIDATION_EFFORT),
        ]

    def fit_and_evaluate(
        self, estimator: Estimator, training: Examples, held_out: Examples, seed: int
    ) -> Array:
        """Fit `estimator`; return `held_out`'s probabilities, shape (windows, classes), with class 0 last."""
        probabilities = np.zeros((len(held_out.features), self.target_count + 1))
        classes = np.unique(training.targets)
        if len(classes) == 1:  # which most estimators refuse to fit
            probabilities[:, classes] = 1
        else:
            model = fit_estimator(estimator, training, seed)
            probabilities[:, classes] = _predict_probabilities(model, held_out.features)
        return np.roll(probabilities, -1, axis=1)

    def build_measures(self, targets: Array, is_rare: Array) -> list[Measure]:
        """Return average precision, F1, recall and precision for held-out `targets` and `is_rare`."""
        # Class 0 is scored too; otherwise always predicting the target would be perfect.
        is_scored = is_rare | (targets == 0)
        is_positive = is_rare & (targets > 0)
        one_hot_labels = targets[is_scored, None] == np.arange(1, self.target_count + 1)
        score_functions = {
            AVERAGE_PRECISION: partial(compute_average_precision, one_hot_labels),
            "F1": partial(compute_f_score, one_hot_labels, 0.5),
            "recall": partial(compute_f_score, one_hot_labels, 1.0),
            "precision": partial(compute_f_score, one_hot_labels, 0.0),
        }
        return [
            Measure(name, True, is_scored, is_positive, function)
            for name, function in score_functions.items()
        ]


@dataclass(frozen=True, eq=False)
class Classifier(Detector):
    """A `DownstreamTask` in which class i + 1 is `target_levels[i]` of a condition, and 0 any other level."""

    schema: Schema
    condition_index: int
    target_levels: Array

    @classmethod
    def from_condition(
        cls, condition_index: int, training: Windows, scaler: ChannelScaler, levels: Array
    ) -> Self:
        """Return the task for the `levels` of the condition `condition_index`.

        Args:
            condition_index: The condition to predict.
            training: The real training windows.
            scaler: The scaler fitted on them.
            levels: The levels that occur in both the real rare windows and the generated ones.
        """
        schema = training.schema
        condition = schema.conditions[condition_index]
        training_levels = np.unique(training.conditions[:, condition_index])
        input_channels = scaler.exclude_duplicates(schema.signal_channels, [condition.channel])
        if not len(levels):
            problem = "no real rare window to score on has a level that was generated"
        elif len(levels) > _MAX_TARGET_LEVELS:
            problem = f"{len(levels)} levels are requested, and the limit is {_MAX_TARGET_LEVELS}"
        elif len(training_levels) < 2:
            problem = "the training windows all have one level"
        elif not np.isin(levels, training_levels).all():
            problem = "a requested level has no real training window"
        elif not input_channels:
            problem = "every signal is a copy of its column"
        else:
            level_names = ", ".join(str(schema.get_levels(condition_index)[int(level)]) for level in levels)
            subject = f"{condition.name} = {level_names}"
            return cls(scaler, input_channels, subject, schema, condition_index, levels)
        raise InputError(f"cannot classify {condition.name}: {problem}; choose another target", "target")

    @property
    def target_count(self) -> int:
        return len(self.target_levels)

    def compute_labels(self, values: Array, is_rare: Array) -> Array:
        """Return the class of each window of `values`; `is_rare` is unused."""
        channel_index = self.schema.conditions[self.condition_index].channel
        levels = self.schema.compute_condition(self.condition_index, values[:, :, channel_index])
        matches = levels[:, None] == self.target_levels
        return np.where(matches.any(axis=1), matches.argmax(axis=1) + 1, 0)


def _predict_probabilities(model: Estimator, features: Array) -> Array:
    """Return the probabilities of `model`'s classes, or else the softmax of its decision function."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(features))
    scores = model.decision_function(features)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    # Scaling keeps large scores from rounding to equal probabilities.
    return np.asarray(softmax(scores / max(np.abs(scores).max(), 1), axis=1))


# scikit-learn has both scores, but for one set of weights at a time, and the jackknife has hundreds of sets.
def compute_f_score(
    one_hot_labels: Array, recall_weight: float, probabilities: Array, weights: Array
) -> Array:
    """Return the macro-averaged F-score, TP / (α (TP + FN) + (1 − α) (TP + FP)), for each set of weights.

    Args:
        one_hot_labels: Shape (windows, target classes); all False for a window of any other level.
        recall_weight: α: 0 gives precision, 0.5 gives F1 and 1 gives recall.
        probabilities: Shape (windows, classes). The most probable class is the prediction.
        weights: Shape (weight sets, windows).
    """
    is_predicted = probabilities.argmax(axis=1)[:, None] == np.arange(one_hot_labels.shape[1])
    true_positives = weights @ (one_hot_labels & is_predicted)
    denominators = weights @ (recall_weight * one_hot_labels + (1 - recall_weight) * is_predicted)
    return _compute_macro_average(true_positives, denominators)


def compute_average_precision(one_hot_labels: Array, probabilities: Array, weights: Array) -> Array:
    """Return the macro-averaged Σₙ (Rₙ − Rₙ₋₁) Pₙ over thresholds n, with recall R and precision P.

    `one_hot_labels`, `probabilities`, `weights` and the result are as for `compute_f_score`.
    """
    precision_sums = []
    for class_index in range(one_hot_labels.shape[1]):
        order = np.argsort(-probabilities[:, class_index])
        # Tied probabilities pass a threshold together, so only the last of each tie is used.
        thresholds = np.flatnonzero(np.diff(probabilities[order, class_index], append=-1))
        positive_weights = weights * one_hot_labels[:, class_index]
        true_positives = np.cumsum(positive_weights[:, order], axis=1)[:, thresholds]
        predicted_positives = np.cumsum(weights[:, order], axis=1)[:, thresholds]
        new_positives = np.diff(true_positives, prepend=0)
        precision_sums.append(
            (new_positives * true_positives / np.maximum(predicted_positives, 1)).sum(axis=1)
        )
    return _compute_macro_average(np.column_stack(precision_sums), weights @ one_hot_labels)


def _compute_macro_average(numerators: Array, denominators: Array) -> Array:
    """Return the mean ratio over classes, with 0 / 0 = 0. Both arguments are (weight sets, classes)."""
    return np.asarray((numerators / np.where(denominators > 0, denominators, 1)).mean(axis=1))
