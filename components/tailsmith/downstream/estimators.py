"""The default downstream models, and fitting any scikit-learn estimator with a seed and sample weights."""

import math
import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, TransformerMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from tailsmith.arrays import Array
from tailsmith.downstream.task import Estimator, Examples

_TREE_COUNT = 100
_TREE_LEARNING_RATE = 0.1
_FEATURE_FRACTION_PER_SPLIT = 0.3
_HISTOGRAM_BIN_COUNT = 63
_MAX_LOGISTIC_ITERATIONS = 300

_HIDDEN_UNITS = 128
_MAX_BATCH_SIZE = 256
_UPDATES_BY_LEARNING_RATE = {2e-3: 850, 2e-4: 280}  # The second phase reduces the first one's gradient noise.
_WEIGHT_DECAY_PER_OUTPUT = 0.14  # Per output, because scikit-learn sums the outputs' losses.

# Validation fits many models, so each gets this fraction of the trees or of the updates.
VALIDATION_EFFORT = 0.25


def fit_estimator(estimator: Estimator, training: Examples, seed: int) -> Estimator:
    """Return a clone of `estimator`, with every `random_state` set to `seed`, fitted on `training`.

    The weights go to the last step of a pipeline. An estimator that takes none gets resampled examples.
    """
    model = clone(estimator)
    model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
    weight_parameter = _find_weight_parameter(model)
    arguments = {}
    if (training.weights != 1).any():
        if weight_parameter:
            arguments[weight_parameter] = training.weights
        else:
            expected_counts = training.weights / training.weights.mean()
            training = training.select_rows(resample_indices(expected_counts, np.random.default_rng(seed)))
    # scikit-learn expects a single output as a vector.
    targets = training.targets[:, 0] if training.targets.shape[1:] == (1,) else training.targets
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(training.features, targets, **arguments)


def resample_indices(expected_counts: Array, rng: np.random.Generator) -> Array:
    """Return sorted indices in which i occurs `expected_counts[i]` times, rounded up or down by `rng`."""
    cumulative_counts = np.floor(np.cumsum(expected_counts) + rng.random()).astype(np.int64)
    return np.repeat(np.arange(len(expected_counts)), np.diff(cumulative_counts, prepend=0))


def build_boosted_trees(*, is_classifier: bool, effort: float = 1) -> Estimator:
    """Return histogram gradient boosting with `effort` times the usual number of trees."""
    model_type = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
    trees = model_type(
        learning_rate=_TREE_LEARNING_RATE / math.sqrt(effort),
        max_iter=math.ceil(_TREE_COUNT * effort),
        max_features=_FEATURE_FRACTION_PER_SPLIT,
        max_bins=_HISTOGRAM_BIN_COUNT,
        early_stopping=False,
    )
    return make_pipeline(QuantileBinner(), trees)


def build_logistic_regression() -> Estimator:
    """Return a logistic regression on standardized features."""
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=_MAX_LOGISTIC_ITERATIONS))


class QuantileBinner(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each feature by the index of its quantile bin.

    Given sample weights, scikit-learn's boosting sorts a feature once for every bin, which takes longer than
    growing the trees. It skips that for features that are already binned.
    """

    def fit(self, features: Array, targets: Array | None = None) -> Self:
        """Find the bin edges of `features`, shape (examples, features). `targets` is unused."""
        probabilities = np.arange(1, _HISTOGRAM_BIN_COUNT) / _HISTOGRAM_BIN_COUNT
        self.edges_ = np.quantile(features, probabilities, axis=0, method="midpoint").T
        return self

    def transform(self, features: Array) -> Array:
        """Return the bin index of each of `features`, in the same shape."""
        return np.column_stack(list(map(np.searchsorted, self.edges_, features.T)))


class FixedUpdateMLP(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A multilayer perceptron that gets about the same number of updates whatever the training set's size.

    Args:
        effort: The factor on the number of updates.
        random_state: The seed of the initial weights and of the batches.
    """

    def __init__(self, effort: float = 1, random_state: int | None = None) -> None:
        self.effort = effort
        self.random_state = random_state

    def fit(self, features: Array, targets: Array, sample_weight: Array | None = None) -> Self:
        """Fit on `features` and `targets`. Only the ratios within `sample_weight` matter."""
        if sample_weight is not None:
            sample_weight = (sample_weight / sample_weight.mean()).astype(features.dtype)
        batch_count = math.ceil(len(features) / _MAX_BATCH_SIZE)
        self.network_ = MLPRegressor(
            hidden_layer_sizes=(_HIDDEN_UNITS,),
            alpha=_WEIGHT_DECAY_PER_OUTPUT * np.size(targets[0]),
            # Batches are equal in size, because a small last batch would get a far stronger weight decay.
            batch_size=math.ceil(len(features) / batch_count),
            n_iter_no_change=max(_UPDATES_BY_LEARNING_RATE.values()),
            warm_start=True,
            random_state=self.random_state,
        )
        with warnings.catch_warnings():
            # On Ctrl-C, scikit-learn only warns and returns a partly trained network.
            warnings.filterwarnings("error", "Training interrupted", UserWarning)
            try:
                for learning_rate, update_count in _UPDATES_BY_LEARNING_RATE.items():
                    epoch_count = max(round(self.effort * update_count / batch_count), 1)
                    self.network_.set_params(learning_rate_init=learning_rate, max_iter=epoch_count)
                    self.network_.fit(features, targets, sample_weight)
            except UserWarning:
                raise KeyboardInterrupt from None
        return self

    def predict(self, features: Array) -> Array:
        """Return the network's outputs for `features`."""
        return np.asarray(self.network_.predict(features))


def _find_weight_parameter(estimator: Estimator) -> str | None:
    """Return the name under which `estimator.fit` takes sample weights, or None if it takes none."""
    if isinstance(estimator, Pipeline):
        step_name, last_step = estimator.steps[-1]
        parameter = _find_weight_parameter(last_step)
        return parameter and f"{step_name}__{parameter}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
