"""Nearest-neighbour distances of short segments, which reveal windows spliced from pieces of real ones."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import NOVELTY
from tailsmith.gate.features import WindowFeatures, reduce_dimension
from tailsmith.gate.matching import Match
from tailsmith.gate.neighbors import Distances, NeighborIndex, TrainingDistances
from tailsmith.gate.subsampling import scale_sample_budget, subsample_indices, subsample_weights


def get_segment_length(window_length: int) -> int:
    """Return the number of steps in a segment of a window of `window_length` steps."""
    return int(np.clip(window_length // NOVELTY.segments_per_window, *NOVELTY.segment_length_range))


def compute_segment_distances(comparison: Comparison) -> tuple[Comparison, TrainingDistances]:
    """Return `comparison` on a subsample of its windows, and the distances of random segments of those.

    Each array of the distances has the shape (windows of the subsample, segments per window). Segments are
    compared with the training segments at every offset.
    """
    index = _build_segment_index(comparison)
    sample = _subsample_comparison(comparison)
    real_positions = sample.reference.real.position[sample.match.indices]
    rng = np.random.default_rng(0)
    distances: list[Distances] = []
    for features, positions in [(sample.real, real_positions), (sample.candidate, sample.original_positions)]:
        segments = _extract_segments(features, index.length)
        queries_per_window = min(max(NOVELTY.segment_queries // len(features), 1), segments.shape[1])
        offsets = rng.random(segments.shape[:2]).argsort(axis=1)[:, :queries_per_window]
        queries = _convert_to_vectors(segments[np.arange(len(features))[:, None], offsets])
        flat_distances = index.compute_distances(queries, (positions[:, None] + offsets).ravel())
        distances.append(Distances(*(array.reshape(offsets.shape) for array in flat_distances)))
    return sample, TrainingDistances(distances[0], distances[1], index.rounding)


def _subsample_comparison(comparison: Comparison) -> Comparison:
    """Return `comparison` with at most about `NOVELTY.segment_queries` windows on each side."""
    match = comparison.match
    weights = subsample_weights(match.weights, NOVELTY.segment_queries)
    weights, indices = weights[weights > 0], match.indices[weights > 0]
    candidates = subsample_indices(np.arange(len(comparison.candidate)), NOVELTY.segment_queries)
    return replace(
        comparison,
        match=Match(indices, weights, np.zeros(len(indices)), float(1 / (weights**2).sum())),
        candidate=comparison.reference.compute_features(comparison.candidate.values[candidates]),
        edit_positions=comparison.original_positions[candidates],
    )


def _build_segment_index(comparison: Comparison) -> NeighborIndex:
    """Return the segments of the training windows. If there are too many, matched windows come first."""
    reference = comparison.reference
    real = reference.real
    window_length = reference.schema.window_length
    length = get_segment_length(window_length)
    offsets = np.arange(window_length - length + 1)
    priorities = np.random.default_rng(0).random(len(real))
    priorities[comparison.match.indices] += 1 + (comparison.match.weights > 0)
    indices = np.argsort(-priorities)
    max_count = scale_sample_budget(NOVELTY.max_training_segments, reference.schema) // len(offsets)
    indices = indices[~real.held_out[indices]][: max(max_count, NOVELTY.min_segment_windows)]
    segments = _extract_segments(reference.compute_features(real.values[indices]), length)
    positions = real.position[indices, None] + offsets
    return NeighborIndex.from_vectors(_convert_to_vectors(segments), positions.ravel(), length)


def _extract_segments(features: WindowFeatures, length: int) -> Array:
    """Return a view of every segment of the signals, shape (windows, offsets, signals, `length`)."""
    signals = features.centered[:, :, : features.signal_count].astype(np.float32, order="C")
    return sliding_window_view(signals, length, axis=1)


def _convert_to_vectors(segments: Array) -> Array:
    """Return `segments`, shape (windows, offsets, signals, steps), without their means, one in each row."""
    centered = segments - segments.mean(axis=3, keepdims=True)
    return reduce_dimension(centered.reshape(-1, np.prod(centered.shape[2:])), NOVELTY.max_segment_size)
