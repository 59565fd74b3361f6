"""The CTS paper's controllability scores: whether a model of real windows detects the requested label."""

from dataclasses import dataclass

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.ecod import DEFAULT_CONTAMINATION, Ecod
from tailsmith.metrics.inputs import (
    UndefinedMetric,
    compute_channel_bounds,
    scale_to_unit_range,
    validate_windows,
)
from tailsmith.metrics.rocket import DEFAULT_KERNEL_COUNT, Rocket

_RIDGE_PENALTIES = np.logspace(-3, 3, 10)  # Cross-validation selects one.


@dataclass(frozen=True, eq=False)
class Labelled:
    """Windows with one label each.

    Attributes:
        windows: The signals, shape (windows, steps, channels).
        labels: The real condition of each window, or the one that it was generated for; shape (windows,).
    """

    windows: Array
    labels: Array

    def __post_init__(self) -> None:
        if np.shape(self.labels) != (len(self.windows),):
            raise InputError(
                f"expected the shape ({len(self.windows)},), not {np.shape(self.labels)}", "labels"
            )


@dataclass(frozen=True, eq=False)
class Trial:
    """The data for a controllability score.

    Attributes:
        train: Real windows to fit the model on.
        validation: Held-out real windows, which give the reference score.
        generated: The windows to score.
    """

    train: Labelled
    validation: Labelled
    generated: Labelled


@dataclass(frozen=True)
class Scores:
    """One metric's value on the generated windows and on the real validation windows."""

    generated: float
    validation: float


def rocket_scores(trial: Trial, *, kernels: int = DEFAULT_KERNEL_COUNT, seed: int = 0) -> dict[str, Scores]:
    """Return the `accuracy` and `weighted_f1` of a ridge classifier on MiniRocket features.

    Weighted F1 is Σₖ (nₖ / n) F1ₖ over the classes k, where nₖ of the n windows have the label k.

    Args:
        trial: Windows labelled with classes.
        kernels: The number of MiniRocket features, rounded down to a multiple of 84.
        seed: The seed of MiniRocket.
    """
    trial = _validate_trial(trial)
    classes = np.unique(trial.train.labels)
    if len(classes) < 2:
        raise UndefinedMetric("the training windows need at least 2 classes")
    unseen_classes = set(np.unique(trial.generated.labels).tolist()) - set(classes.tolist())
    if unseen_classes:
        raise UndefinedMetric(f"no training window has the generated windows' class {min(unseen_classes)!r}")
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.metrics import accuracy_score, f1_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    bounds = compute_channel_bounds(trial.train.windows)
    rocket = Rocket.fit(scale_to_unit_range(trial.train.windows, bounds), kernels=kernels, seed=seed)
    classifier = make_pipeline(StandardScaler(), RidgeClassifierCV(_RIDGE_PENALTIES))

    def extract_features(split: Labelled) -> Array:
        return rocket.transform(scale_to_unit_range(split.windows, bounds)).astype(np.float64)

    def score_split(split: Labelled) -> dict[str, float]:
        expected = _encode_labels(split.labels, classes)
        predicted = classifier.predict(extract_features(split))
        return {
            "accuracy": float(accuracy_score(expected, predicted)),
            "weighted_f1": float(f1_score(expected, predicted, average="weighted")),
        }

    classifier.fit(extract_features(trial.train), _encode_labels(trial.train.labels, classes))
    return _pair_scores(score_split(trial.generated), score_split(trial.validation))


def ecod_scores(trial: Trial, *, contamination: float = DEFAULT_CONTAMINATION) -> dict[str, Scores]:
    """Return the `accuracy` and ROC `auc` of ECOD at separating extreme windows from normal ones.

    ECOD is fitted on the normal training windows, with every step of every channel as a feature. Accuracy is
    balanced, (TPR + TNR) / 2, so that it does not depend on how many windows were generated. If only extreme
    windows were generated, the normal validation windows are their negative class.

    Args:
        trial: Windows labelled True (extreme) or False (normal).
        contamination: The fraction of the normal training windows that exceed ECOD's threshold.
    """
    trial = _validate_trial(trial)
    _validate_binary_labels(trial)
    from sklearn.metrics import balanced_accuracy_score, roc_auc_score

    ecod = Ecod.fit(_flatten_windows(trial.train, label=False), contamination)

    def score_split(split: Labelled) -> dict[str, float]:
        normal_rows = _flatten_windows(trial.validation if split.labels.all() else split, label=False)
        extreme_rows = _flatten_windows(split, label=True)
        rows = np.vstack([normal_rows, extreme_rows])
        is_extreme = np.repeat([False, True], [len(normal_rows), len(extreme_rows)])
        return {
            "accuracy": float(balanced_accuracy_score(is_extreme, ecod.is_outlier(rows))),
            "auc": float(roc_auc_score(is_extreme, ecod.score(rows))),
        }

    return _pair_scores(score_split(trial.generated), score_split(trial.validation))


def _pair_scores(generated: dict[str, float], validation: dict[str, float]) -> dict[str, Scores]:
    return {name: Scores(generated[name], validation[name]) for name in generated}


def _encode_labels(labels: Array, classes: Array) -> Array:
    """Return each label's index in `classes`, or -1. scikit-learn rejects class labels such as 0.5."""
    matches = labels[:, None] == classes
    return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)


def _flatten_windows(split: Labelled, *, label: bool) -> Array:
    """Return the windows of `split` that have `label`, shape (windows, steps × channels)."""
    return split.windows.reshape(len(split.windows), -1).compress(split.labels == label, axis=0)


def _validate_trial(trial: Trial) -> Trial:
    """Return `trial` with finite float64 windows of one shape, and with no missing label."""
    window_shape = np.shape(trial.train.windows)[1:]

    def validate_split(split: Labelled, name: str) -> Labelled:
        labels = np.asarray(split.labels)
        if any(label is None or label != label for label in labels.tolist()):  # Only NaN differs from itself.
            raise UndefinedMetric(f"some of the {name} have no label")
        return Labelled(validate_windows(split.windows, name, window_shape=window_shape), labels)

    return Trial(
        validate_split(trial.train, "training windows"),
        validate_split(trial.validation, "validation windows"),
        validate_split(trial.generated, "generated windows"),
    )


def _validate_binary_labels(trial: Trial) -> None:
    """Raise an error unless the labels are booleans and each split has the classes that ECOD needs."""
    splits = (trial.train, trial.validation, trial.generated)
    if not all(np.isin(split.labels, (0, 1)).all() for split in splits):
        raise InputError("ECOD's labels must be True (extreme) or False (normal)")
    if trial.train.labels.all():
        raise UndefinedMetric("none of the training windows is normal")
    if trial.validation.labels.all() or not trial.validation.labels.any():
        raise UndefinedMetric("the validation windows must include both normal and extreme ones")
    if not trial.generated.labels.any():
        raise UndefinedMetric("none of the generated windows is labelled extreme")
