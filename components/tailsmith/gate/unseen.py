"""Selects the real windows that show how near to the training data a new window may be."""

from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import NOVELTY
from tailsmith.gate.features import WindowFeatures
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.windows import Windows


class UnseenWindows(NamedTuple):
    """One real window for each of `Comparison.real`, and its first step on the axis of `Windows.position`."""

    features: WindowFeatures
    positions: Array


def select_unseen_windows(comparison: Comparison) -> UnseenWindows:
    """Return the matched real windows of `comparison`, cut at random offsets if the source is an oscillation.

    Consecutive windows of an oscillation have evenly spaced phases, so no two of them are much nearer than
    the others. New windows have any phase, and some are near a training window or one another by chance.
    """
    reference = comparison.reference
    indices = comparison.match.indices
    aligned = UnseenWindows(comparison.real, reference.real.position[indices])
    probes = subsample_indices(np.arange(len(indices)), NOVELTY.oscillation_probe_windows)

    def compute_median_distance(windows: UnseenWindows) -> float:
        vectors = windows.features.vectors["shape"][probes]
        distances = reference.neighbor_indexes["shape"].compute_distances(vectors, windows.positions[probes])
        return float(np.median(distances.nearest))

    aligned_distance = compute_median_distance(aligned)
    median_norm = np.median(np.linalg.norm(aligned.features.vectors["shape"], axis=1))
    if aligned_distance >= NOVELTY.max_oscillation_distance * median_norm:
        return aligned
    values, positions = _shift_windows(reference.real, indices)
    shifted = UnseenWindows(reference.compute_features(values), positions)
    # If windows follow a clock, such as days do, those at other offsets are unlike any training window.
    has_any_phase = compute_median_distance(shifted) <= NOVELTY.max_shifted_distance_ratio * aligned_distance
    return shifted if has_any_phase else aligned


def _shift_windows(real: Windows, indices: Array) -> tuple[Array, Array]:
    """Return the values and positions of the windows `indices` of `real`, each started randomly earlier.

    A window without a predecessor keeps its start.
    """
    window_length = real.schema.window_length
    previous_indices = real.previous_indices[indices]
    shifts = np.random.default_rng(0).integers(window_length, size=len(indices)) * (previous_indices >= 0)
    pairs = np.concatenate([real.values[previous_indices], real.values[indices]], axis=1)
    steps = window_length - shifts[:, None] + np.arange(window_length)
    return pairs[np.arange(len(indices))[:, None], steps], real.position[indices] - shifts
