"""The augmentations that need no generator: class weights, oversampling, SMOTE, and jitter with scaling."""

import numpy as np
from imblearn.over_sampling import SMOTE

from tailsmith.arrays import Array
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import Examples

_SMOTE_NEIGHBOUR_COUNT = 5  # imbalanced-learn's default
# The standard deviations for the most strongly augmented copies.
_MAX_SCALING_STD = 0.2
_MAX_JITTER_STD = 0.1


def balance_classes(examples: Examples, labels: Array) -> Examples:
    """Return `examples` with the same total weight, divided equally among the classes in `labels`."""
    _, class_indices = np.unique(labels, return_inverse=True)
    class_weights = np.bincount(class_indices, examples.weights)
    return examples._replace(weights=examples.weights * class_weights.mean() / class_weights[class_indices])


def oversample_windows(pools: dict[int, Array], labels: Array, rng: np.random.Generator) -> Array:
    """Return one window index from `pools[label]` for each of `labels`, shape (windows,).

    The members of a pool are used equally often, in an order drawn from `rng`.
    """
    indices = np.empty(len(labels), dtype=np.int64)
    for label, pool in pools.items():
        has_label = labels == label
        indices[has_label] = np.resize(rng.permutation(pool), has_label.sum())
    return indices


def interpolate_examples(examples: Examples, count: int, rng: np.random.Generator) -> Examples:
    """Return `count` examples that SMOTE, seeded by `rng`, interpolates between neighbours in `examples`.

    `examples` have one class, or else numeric targets, which are interpolated with the features.
    """
    copies = examples.select_rows(np.zeros(count, dtype=np.int64))
    example_count, feature_count = examples.features.shape
    if example_count == 1:
        return copies
    has_numeric_targets = examples.targets.ndim > 1
    points = np.hstack([examples.features, examples.targets]) if has_numeric_targets else examples.features
    sampler = SMOTE(
        sampling_strategy={1: example_count + count},
        k_neighbors=min(_SMOTE_NEIGHBOUR_COUNT, example_count - 1),
        random_state=int(rng.integers(2**31)),
    )
    # SMOTE requires a second class, and never reads its rows.
    resampled, _ = sampler.fit_resample(np.vstack([points[:1], points]), np.r_[0, [1] * example_count])
    features, targets = np.split(resampled[-count:], [feature_count], axis=1)
    return Examples(features, targets if has_numeric_targets else copies.targets, copies.weights)


def jitter_and_scale_windows(
    values: Array, scaler: ChannelScaler, channel_indices: list[int], rng: np.random.Generator
) -> Array:
    """Return a copy of `values`, shape (windows, steps, channels), with random scaling and Gaussian noise.

    Each of `channel_indices` is standardized by `scaler` to z, and becomes z · (1 + a ε₁) + b · std(z) · ε₂,
    where std is over the window's steps, ε₁ is drawn per channel and ε₂ per value. `rng` draws a and b
    uniformly per window, so that copies range from weak to strong. The result keeps each sensor's bounds and
    resolution; otherwise a classifier would learn that noise means rare.
    """
    standardized = scaler.transform(values, channel_indices)
    scaling_strength, jitter_strength = rng.random((2, len(values), 1, 1))
    factors = 1 + _MAX_SCALING_STD * scaling_strength * rng.normal(
        size=(len(values), 1, len(channel_indices))
    )
    noise_std = _MAX_JITTER_STD * jitter_strength * standardized.std(axis=1, keepdims=True)
    perturbed = standardized * factors + noise_std * rng.normal(size=standardized.shape)
    augmented = values.copy()
    for position, channel_index in enumerate(channel_indices):
        augmented[:, :, channel_index] = scaler.inverse_transform(perturbed[:, :, position], channel_index)
    return augmented
