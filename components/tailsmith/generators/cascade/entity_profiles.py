"""Restoring the differences between the entities' average curves, such as the stations' daily cycles.

The decoder gets each entity's curve from a regression, and follows only part of it. So the regression's
entity terms are amplified until decoded windows differ between entities as real ones do.
"""

from collections.abc import Callable

import numpy as np
import torch

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import ENTITY_PROFILES
from tailsmith.generators.preprocessing.encoder import decompose_series


def amplify_entity_profiles(
    profile_weights: torch.Tensor,
    entity_rows: Array,
    entity_ids: Array,
    series: Array,
    decode: Callable[[Array], Array],
    rng: np.random.Generator,
) -> None:
    """Scale the entity terms of `profile_weights` in place, by the least gain that restores their effect.

    Args:
        profile_weights: The weights of the regression of the curve, with a row for each feature.
        entity_rows: The rows that belong to each entity feature, along the first axis.
        entity_ids: The entity of each training window, numbered from 0.
        series: The training windows' signals after the log transform, shape (windows, steps, signals).
        decode: Returns such windows, decoded for the training windows with the given indices.
        rng: Chooses those windows, and splits the real ones in half.
    """
    entity_count = entity_ids.max() + 1
    if entity_count < 2:
        return

    # Whitening weights a difference by how well it identifies the entity.
    curves = _compute_curves(series)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(curves.T)))
    whitening = directions / np.sqrt(variances.clip(0) + ENTITY_PROFILES.variance_offset)

    def compute_effects(windows: Array, indices: Array) -> Array:
        """Return each entity's mean whitened curve minus the overall one, weighted by √(its share)."""
        whitened = _compute_curves(windows) @ whitening
        membership = entity_ids[indices] == np.arange(entity_count)[:, None]
        counts = np.maximum(membership.sum(axis=1, keepdims=True), 1)
        return np.asarray(membership @ (whitened - whitened.mean(axis=0)) / np.sqrt(counts * len(indices)))

    halves = np.array_split(rng.permutation(len(series)), 2)
    first, second = (compute_effects(series[half], half) for half in halves)
    if (first * second).sum() <= ENTITY_PROFILES.min_reliability * np.linalg.norm(first) * np.linalg.norm(
        second
    ):
        return
    real_effects = (first + second) / 2

    indices = np.resize(rng.permutation(len(series)), ENTITY_PROFILES.window_count)
    rows = torch.as_tensor(entity_rows, device=profile_weights.device)
    original = profile_weights[rows]
    for gain in ENTITY_PROFILES.gains:
        profile_weights[rows] = original.mean(0).lerp(original, gain)
        strength = (compute_effects(decode(indices), indices) * real_effects).sum()
        if strength >= ENTITY_PROFILES.min_restored_fraction * (real_effects**2).sum():
            return


def _compute_curves(windows: Array) -> Array:
    """Return the segment means of the z-normalized `windows`, shape (windows, segments × signals)."""
    _, step_count, signal_count = windows.shape
    segment_count = np.clip(ENTITY_PROFILES.max_curve_size // signal_count, 2, step_count)
    segments = np.array_split(decompose_series(windows).normalized, segment_count, axis=1)
    return np.hstack([segment.mean(axis=1) for segment in segments])
