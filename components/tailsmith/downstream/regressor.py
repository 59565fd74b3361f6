"""Downstream regression of a numeric condition from the signals, and what it shares with forecasting."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from tailsmith.arrays import Array
from tailsmith.downstream.estimators import VALIDATION_EFFORT, build_boosted_trees, fit_estimator
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import Estimator, Examples, Measure, TaskKind
from tailsmith.windows.condition_space import ConditionSpace


class NumericTask:
    """The part of a `DownstreamTask` that all tasks with numeric targets share."""

    def compute_labels(self, values: Array, is_rare: Array) -> Array:
        """Return class 0 for each window of `values`, whatever `is_rare`: numeric targets have no classes."""
        return np.zeros(len(values), dtype=np.int64)

    def fit_and_evaluate(
        self, estimator: Estimator, training: Examples, held_out: Examples, seed: int
    ) -> Array:
        """Fit `estimator` on `training` with `seed`; return the mean absolute error of each of `held_out`."""
        if training.targets.shape[1] > 1 and not get_tags(estimator).target_tags.multi_output:
            estimator = MultiOutputRegressor(estimator)
        predictions = fit_estimator(estimator, training, seed).predict(held_out.features)
        return np.asarray(np.abs(predictions.reshape(held_out.targets.shape) - held_out.targets).mean(axis=1))

    def build_measures(self, targets: Array, is_rare: Array) -> list[Measure]:
        """Return the held-out error where `is_rare` is set, and elsewhere; `targets` is unused."""
        masks = {"error on rare windows": is_rare, "error on the others": ~is_rare}
        return [
            Measure(name, False, mask, mask, _compute_mean_error)
            for name, mask in masks.items()
            if mask.any()
        ]


@dataclass(frozen=True, eq=False)
class Regressor(NumericTask):
    """A `DownstreamTask` that estimates the condition `condition_index`, standardized by `space`."""

    kind: ClassVar[TaskKind] = "regressor"
    scaler: ChannelScaler
    input_channels: list[int]
    space: ConditionSpace
    condition_index: int

    def describe_task(self, model_name: str | None) -> str:
        """Return the task of the model `model_name` in a sentence."""
        condition_name = self.space.schema.conditions[self.condition_index].name
        return (
            f"{model_name or 'Gradient boosting'} estimates {condition_name} from the signals. "
            "Errors are mean absolute errors, in standard deviations."
        )

    def build_examples(self, values: Array, is_rare: Array) -> Examples:
        """Return summary features of the input channels of `values`, and the condition; not `is_rare`."""
        conditions = self.space.schema.compute_conditions(values)
        targets = self.space.standardize(self.condition_index, conditions[:, [self.condition_index]])
        features = self.scaler.compute_features(values, self.input_channels)
        return Examples(features, targets, np.ones(len(values)))

    def build_estimator(self) -> Estimator:
        """Return gradient-boosted trees."""
        return build_boosted_trees(is_classifier=False)

    def build_validation_estimators(self) -> list[Estimator]:
        """Return the default model with fewer trees."""
        return [build_boosted_trees(is_classifier=False, effort=VALIDATION_EFFORT)]


def _compute_mean_error(errors: Array, weights: Array) -> Array:
    """Return the weighted mean of `errors` for each row of `weights`, shape (weight sets, windows)."""
    return np.asarray(weights @ errors / weights.sum(axis=1))
