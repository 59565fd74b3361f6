from dataclasses import astuple

import numpy as np
import pytest

from tailsmith.arrays import Array
from tailsmith.metrics import Labelled, Trial, UndefinedMetric, ecod_scores, evaluate, rocket_scores


def make_sine_windows(is_fast: list[bool], seed: int) -> Array:
    rng = np.random.default_rng(seed)
    phase = np.where(is_fast, 2.0, 0.3)[:, None] * np.arange(16) + rng.uniform(0, 7, (len(is_fast), 1))
    return 1000 + 50 * np.sin(phase)[..., None]


@pytest.mark.parametrize("class_names", [("slow", "fast"), (0.5, 1.5)])
def test_rocket_scores_match_known_values(class_names: tuple[object, object]) -> None:
    train, validation = (
        Labelled(make_sine_windows([False, True] * 20, seed), np.array(class_names * 20)) for seed in (0, 1)
    )
    # Two of the six windows labelled slow are fast: F1 is 0.8 for slow and 2/3 for fast.
    generated = Labelled(
        make_sine_windows([False] * 4 + [True] * 4, 2), np.repeat(np.array(class_names), [6, 2])
    )
    scores = rocket_scores(Trial(train, validation, generated), kernels=84)
    assert astuple(scores["accuracy"]) == (0.75, 1)
    assert astuple(scores["weighted_f1"]) == pytest.approx((0.75 * 0.8 + 0.25 * 2 / 3, 1))


def make_scalar_windows(values: list[float], labels: list[float]) -> Labelled:
    return Labelled(np.reshape(values, (-1, 1, 1)), np.array(labels))


TRAIN = make_scalar_windows([*range(100), *[500] * 50], [0] * 100 + [1] * 50)
VALIDATION = make_scalar_windows([40, 70, 200, 300], [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("generated", "accuracy", "auc"),
    [
        (make_scalar_windows([200, 65], [1, 1]), 0.75, 0.75),
        (make_scalar_windows([80, 200, 50, 60], [0, 1, 1, 1]), 2 / 3, 1 / 3),
    ],
)
def test_ecod_scores_match_known_values(generated: Labelled, accuracy: float, auc: float) -> None:
    trial = Trial(TRAIN, VALIDATION, generated)
    results = evaluate(TRAIN.windows, generated.windows, only=["ecod_accuracy", "ecod_auc"], extremes=trial)
    assert [result.value for result in results] == pytest.approx([accuracy, auc])
    assert [result.validation for result in results] == [1, 1]


@pytest.mark.parametrize(
    ("trial", "reason"),
    [
        (Trial(make_scalar_windows([1, 2], [0, 0]), VALIDATION, VALIDATION), "at least 2 classes"),
        (Trial(TRAIN, VALIDATION, make_scalar_windows([1], [7])), "class 7"),
        (Trial(TRAIN, VALIDATION, make_scalar_windows([1], [np.nan])), "no label"),
        (Trial(TRAIN, make_scalar_windows([], []), VALIDATION), "validation windows are empty"),
    ],
)
def test_rocket_scores_are_undefined_for_unusable_trial(trial: Trial, reason: str) -> None:
    with pytest.raises(UndefinedMetric, match=reason):
        rocket_scores(trial)


def test_rocket_accuracy_is_chance_for_identical_windows() -> None:
    pair = make_scalar_windows([1, 1], [0, 1])
    assert astuple(rocket_scores(Trial(pair, pair, pair))["accuracy"]) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("trial", "reason"),
    [
        (Trial(make_scalar_windows([1], [1]), VALIDATION, VALIDATION), "training windows is normal"),
        (Trial(TRAIN, make_scalar_windows([1], [0]), VALIDATION), "both normal and extreme"),
        (Trial(TRAIN, VALIDATION, make_scalar_windows([1], [0])), "labelled extreme"),
    ],
)
def test_ecod_scores_are_undefined_for_missing_class(trial: Trial, reason: str) -> None:
    with pytest.raises(UndefinedMetric, match=reason):
        ecod_scores(trial)
