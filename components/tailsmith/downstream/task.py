"""The interface of the downstream tasks: classification, regression and forecasting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from tailsmith.arrays import Array

type Estimator = Any  # An object with scikit-learn's estimator interface.
TaskKind = Literal["classifier", "regressor", "forecaster"]


class Examples(NamedTuple):
    """Supervised examples, one per window."""

    features: Array  # Shape (windows, features).
    targets: Array  # Shape (windows,) for a classifier, and otherwise (windows, outputs).
    weights: Array  # The sample weights, shape (windows,).

    def select_rows(self, selection: Array) -> "Examples":
        """Return the examples in `selection`, an array of indices or a boolean mask."""
        return Examples(*(array[selection] for array in self))


def concatenate_examples(parts: Sequence[Examples]) -> Examples:
    """Return the examples of all `parts`, in order."""
    return Examples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Measure:
    """A score of a model on the held-out windows.

    Attributes:
        name: The name in the result.
        higher_is_better: True for a score from 0 to 1; False for an error, which has no upper bound.
        is_scored: The held-out windows that it is computed on, shape (held-out windows,).
        is_limiting: Those among them whose number of time blocks limits the precision; same shape.
        compute_scores: Maps the model's outputs for the scored windows, and sets of sample weights of shape
            (weight sets, scored windows), to one score per weight set.
    """

    name: str
    higher_is_better: bool
    is_scored: Array
    is_limiting: Array
    compute_scores: Callable[[Array, Array], Array]

    def compute_score(self, outputs: Array, weights: Array) -> float:
        """Return the score of the model's `outputs` for all held-out windows, which have `weights`."""
        return float(self.compute_scores(outputs[self.is_scored], weights[None, self.is_scored])[0])


class DownstreamTask(Protocol):
    """A supervised task on windows.

    `values` has shape (windows, steps, channels), and `is_rare` has shape (windows,).
    """

    @property
    def kind(self) -> TaskKind: ...

    def describe_task(self, model_name: str | None) -> str:
        """Return what the model `model_name` predicts, in a sentence. None stands for the default model."""

    def compute_labels(self, values: Array, is_rare: Array) -> Array:
        """Return the class of each window of `values`. Every baseline adds the same mix of classes."""

    def build_examples(self, values: Array, is_rare: Array) -> Examples:
        """Return the examples for the windows `values`, with weights of 1."""

    def build_estimator(self) -> Estimator:
        """Return the default model, unfitted."""

    def build_validation_estimators(self) -> list[Estimator]:
        """Return fast models whose mean score stands for that of an unknown model."""

    def fit_and_evaluate(
        self, estimator: Estimator, training: Examples, held_out: Examples, seed: int
    ) -> Array:
        """Fit a clone of `estimator` with `seed` on `training`; return its output for each of `held_out`."""

    def build_measures(self, targets: Array, is_rare: Array) -> list[Measure]:
        """Return the measures for held-out examples with `targets` and `is_rare`, the primary one first."""
