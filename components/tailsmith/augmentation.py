"""The Python API of augmentation: from a frame to a training set, and a sampler for arrays of windows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.downstream.estimators import resample_indices
from tailsmith.downstream.pool import REAL
from tailsmith.downstream.task_selection import TaskConfig
from tailsmith.errors import InputError
from tailsmith.generators.model import Model
from tailsmith.generators.registry import DEFAULT_GENERATOR
from tailsmith.generators.settings import Effort, Settings
from tailsmith.ingest.runner import MIN_WINDOWS
from tailsmith.pipeline.augment import (
    DEFAULT_WINDOW_COUNT,
    AugmentedData,
    build_augmented_data,
    resolve_augmentation,
)
from tailsmith.pipeline.python_inputs import DocumentInput, parse_scenario
from tailsmith.synthesizer import Synthesizer, ingest_frame, parse_settings

_CLASS_COLUMN = "class"


def parse_augmentation_scenario(scenario: DocumentInput, keys: dict[str, Any]) -> Scenario:
    """Return `scenario` with the keys `keys` replaced. It needs neither `name` nor `windows`."""
    return parse_scenario(scenario, keys, DEFAULT_WINDOW_COUNT)[0]


def augment_frame(
    data: pd.DataFrame,
    contract: DocumentInput,
    contract_keys: dict[str, Any],
    scenario: Scenario,
    config: TaskConfig,
    settings: Settings,
) -> AugmentedData:
    """Train with `settings` on `data`, and return the training set of `scenario` for the task `config`.

    `contract` and `contract_keys` are as in `tailsmith.fit`. All input is validated before training.
    """
    windows, _ = ingest_frame(data, contract, contract_keys)
    request = resolve_augmentation(scenario, windows, config)
    return build_augmented_data(Model.fit(windows, settings), windows, windows.held_out, request, config)


def augment_with_synthesizer(
    synthesizer: Synthesizer, scenario: Scenario, config: TaskConfig
) -> AugmentedData:
    """Return the training set of `scenario` for the task `config`, from the trained `synthesizer`."""
    windows = synthesizer.windows
    request = resolve_augmentation(scenario, windows, config)
    return build_augmented_data(synthesizer.model, windows, windows.held_out, request, config)


class GenerativeOversampler(BaseEstimator):  # type: ignore[misc]
    """Oversamples the least frequent class of an array of windows, with imbalanced-learn's interface.

    Each `fit_resample` trains a generator, and chooses the amounts as `tailsmith.augment` does. A sampler
    cannot return weights, so windows are repeated or left out in proportion to theirs.

    Args:
        windows: How many windows of the class to generate, and how many controls.
        generator: The generator's name, as in `tailsmith.fit`.
        effort: How long to train.
        options: The generator's options.
        random_state: The seed, or a `RandomState` to draw one from.

    Attributes:
        choice_: The amounts that validation chose.
    """

    def __init__(
        self,
        *,
        windows: int = DEFAULT_WINDOW_COUNT,
        generator: str = DEFAULT_GENERATOR,
        effort: Effort = "standard",
        options: dict[str, object] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.windows = windows
        self.generator = generator
        self.effort = effort
        self.options = options
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        """Validate `X` and `y`. As with every sampler, only `fit_resample` does the work."""
        _validate_arrays(X, y)
        return self

    def fit_resample(self, X: Array, y: Array) -> tuple[Array, Array]:
        """Return `X` and `y`, followed by the added windows and their classes.

        Args:
            X: Windows in time order, shape (windows, steps, channels) or (windows, steps). Consecutive
                windows of the rare class count as one event.
            y: The class of each window, shape (windows,).
        """
        values, classes, class_indices = _validate_arrays(X, y)
        seed = int(check_random_state(self.random_state).randint(2**31))
        window_length = values.shape[1]
        frame = pd.DataFrame(values.reshape(len(values) * window_length, -1)).add_prefix("channel_")
        contract = {
            "signals": list(frame),
            "conditions": {_CLASS_COLUMN: {"kind": "category"}},
            "window": window_length,
            "stride": window_length,
            "holdout": 0,
        }
        frame[_CLASS_COLUMN] = class_indices.repeat(window_length)
        rare_class = np.bincount(class_indices).argmin()
        scenario = {"windows": self.windows, "seed": seed, "when": {_CLASS_COLUMN: rare_class}}
        result = augment_frame(
            frame,
            contract,
            {},
            parse_augmentation_scenario(scenario, {}),
            TaskConfig("detect"),
            parse_settings(self.generator, self.effort, self.options or {}),
        )
        self.choice_ = result.choice

        train = result.train
        is_real = train.origins == REAL
        is_ordinary = is_real & ~train.labels
        window_classes = train.frame[_CLASS_COLUMN].to_numpy()[::window_length]
        unit_weight = train.weights[is_ordinary].sum() / (class_indices != rare_class).sum()
        # `X` already holds each real window once.
        added_counts = np.where(is_ordinary, 0, np.maximum(train.weights / unit_weight - is_real, 0))
        added_counts[~train.labels & (window_classes == rare_class)] = 0  # They have no other class to take.
        indices = resample_indices(added_counts, np.random.default_rng(seed))
        added_values = train.values[indices].reshape(-1, *values.shape[1:]).astype(values.dtype)
        added_classes = np.where(train.labels, rare_class, window_classes)[indices]
        return np.concatenate([values, added_values]), classes[np.r_[class_indices, added_classes]]


def _validate_arrays(X: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return `X` as an array, the distinct classes of `y`, and the index among them of each of `y`."""
    values = np.asarray(X)
    labels = np.asarray(y)
    if values.ndim not in (2, 3) or values.dtype.kind not in "fiu":
        problem = (
            f"give numbers of shape (windows, steps, channels), not {values.dtype} of shape {values.shape}"
        )
        raise InputError(problem, "X")
    if len(values) < MIN_WINDOWS:
        raise InputError(f"has {len(values)} windows; training requires at least {MIN_WINDOWS}", "X")
    if not np.isfinite(values).all():
        raise InputError("has NaN or infinite values; impute them first", "X")
    if labels.shape != values.shape[:1]:
        raise InputError(
            f"has the shape {labels.shape}; give one class for each of {len(values):,} windows", "y"
        )
    if pd.isna(labels).any():
        raise InputError("has missing values; drop those windows", "y")
    classes, class_indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("has one class; oversampling requires at least two", "y")
    return values, classes, class_indices
