"""A classifier two-sample test with gradient-boosted trees, far stricter than the discriminative score."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.dependence import correlations
from tailsmith.metrics.inputs import validate_pair
from tailsmith.metrics.splits import split_balanced_sets

# A leaf needs 20 windows. With too few for a split, the trees predict at chance, which is a perfect score.
_MIN_WINDOWS = 50
_MAX_WINDOWS = 4000
_TRAINING_FRACTION = 0.7
_FOURIER_FEATURE_COUNT = 6


def detection_score(
    real: Array, generated: Array, *, resolution: Array | float | None = None, seed: int = 0
) -> float:
    """Return |accuracy − 0.5| of trees that classify windows as real or generated; 0 is best.

    Up to 4,000 windows of each set are split 70/30 into training and test windows.

    Args:
        real: Shape (windows, steps, channels).
        generated: Shape (windows, steps, channels).
        resolution: The sensor resolution, for all channels or for each; 0 for none. Both sets are rounded to
            it, or the trees would only learn which set is rounded.
        seed: The seed of the split and the trees.
    """
    real, generated = validate_pair(real, generated, min_windows=_MIN_WINDOWS, min_steps=2)
    resolutions = np.asarray(0.0 if resolution is None else resolution, dtype=np.float64)
    has_valid_shape = resolutions.shape in {(), real.shape[2:]}
    if not has_valid_shape or not np.all(np.isfinite(resolutions) & (resolutions >= 0)):
        raise InputError(f"must be one number ≥ 0, or one for each of {real.shape[2]} channels", "resolution")
    from sklearn.ensemble import HistGradientBoostingClassifier

    rng = np.random.default_rng(seed)
    training, test = split_balanced_sets(real, generated, _TRAINING_FRACTION, rng, max_count=_MAX_WINDOWS)
    classifier = HistGradientBoostingClassifier(random_state=seed)
    classifier.fit(*_build_examples(training, resolutions))
    accuracy = float(classifier.score(*_build_examples(test, resolutions)))
    return abs(accuracy - 0.5)


def _build_examples(sets: Array, resolutions: Array) -> tuple[Array, Array]:
    """Return the features and labels of `sets`, shape (2, windows, steps, channels), after rounding."""
    windows = np.concatenate(sets)
    has_resolution = resolutions > 0
    rounded = np.round(windows / np.where(has_resolution, resolutions, 1)) * resolutions
    features = compute_window_features(np.where(has_resolution, rounded, windows))
    return features, np.repeat([0, 1], sets.shape[1])


def compute_window_features(windows: Array) -> Array:
    """Return summary features of `windows`, shape (windows, features).

    In order: each channel's mean, standard deviation, minimum and maximum; its mean and maximum absolute
    difference and zero-change fraction; its first six Fourier magnitudes; and the channel correlations.
    """
    statistics = [statistic(windows, axis=1) for statistic in (np.mean, np.std, np.min, np.max)]
    differences = np.abs(np.diff(windows, axis=1))
    dynamics = [differences.mean(axis=1), differences.max(axis=1), (differences == 0).mean(axis=1)]
    # Frequency 0 would repeat the mean.
    magnitudes = np.abs(np.fft.rfft(windows, axis=1)[:, 1 : _FOURIER_FEATURE_COUNT + 1])
    return np.hstack([*statistics, *dynamics, magnitudes.reshape(len(windows), -1), correlations(windows)])
