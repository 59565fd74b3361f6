"""The training and test split for classifiers that separate real windows from generated ones."""

import numpy as np

from tailsmith.arrays import Array


def split_balanced_sets(
    real: Array,
    generated: Array,
    training_fraction: float,
    rng: np.random.Generator,
    *,
    max_count: int | None = None,
) -> tuple[Array, Array]:
    """Return training and test windows, each of shape (2, windows, steps, channels) with the real set first.

    `real` and `generated` are shuffled with `rng` and truncated to one size, at most `max_count`, so that
    chance accuracy is 0.5. `training_fraction` of each is for training.
    """
    window_count = min(len(real), len(generated), max_count or len(real))
    sets = np.stack([windows[rng.permutation(len(windows))[:window_count]] for windows in (real, generated)])
    training_count = round(training_fraction * window_count)
    return sets[:, :training_count], sets[:, training_count:]
