"""Two scores of generated windows that are independent of the gate: detection AUC and segment novelty.

Windows have the shape (windows, steps, channels). An event is an unbroken run of real windows that meet a
scenario. Its windows resemble each other, so neither score compares an event with itself.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, PredefinedSplit, cross_val_predict

from tailsmith.arrays import Array
from tailsmith.metrics.detection import compute_window_features

NO_EVENT = -1  # the event id of a real window that does not meet the scenario
FOLD_COUNT = 5
TREE_COUNT = 150
MIN_SAMPLES_PER_LEAF = 2
MIN_SEGMENT_LENGTH = 4
MAX_SEGMENT_LENGTH = 12
# The search is exhaustive, so each median is estimated from a sample of this many segments.
MAX_QUERY_SEGMENTS = 2000
_QUERIES_PER_CHUNK = 100  # bounds the size of the distance matrix


def assign_event_ids(positions: Array, is_selected: Array, max_gap: int) -> Array:
    """Return each window's event id, or `NO_EVENT` if it is not selected; shape (windows,).

    Args:
        positions: Each window's first step, on one axis that all entities share.
        is_selected: Whether each window meets the scenario.
        max_gap: The largest difference in position between consecutive windows of an event.
    """
    distinct_positions, inverse_indices = np.unique(positions[is_selected], return_inverse=True)
    starts_event = np.diff(distinct_positions, prepend=distinct_positions[:1]) > max_gap
    event_ids = np.full(len(positions), NO_EVENT)
    event_ids[is_selected] = np.cumsum(starts_event)[inverse_indices]
    return event_ids


def compute_detection_aucs(
    real: Array, event_ids: Array, is_held_out: Array, generated: Array, seed: int = 0
) -> tuple[float, float]:
    """Return the cross-validated ROC AUC of extra trees that separate real windows from generated ones.

    The second result counts only held-out real windows, which the generator has not seen; NaN without any.

    0.5 means indistinguishable. Each event lies in one fold, and the out-of-fold predictions are pooled.
    With fewer than `FOLD_COUNT` events there is a fold for each.

    Args:
        real: Real windows. Those with `NO_EVENT` are ignored.
        event_ids: The event of each real window, shape (windows,).
        is_held_out: Whether each real window is held out from the generator's training.
        generated: The generated windows.
        seed: The seed of the trees, and of the generated windows' folds.

    Raises:
        ValueError: There are fewer than two events.
    """
    fold_count = min(FOLD_COUNT, _count_events(event_ids))
    is_in_event = event_ids != NO_EVENT
    real = real[is_in_event]
    real_folds = np.empty(len(real), dtype=int)
    for fold, (_, indices) in enumerate(GroupKFold(fold_count).split(real, groups=event_ids[is_in_event])):
        real_folds[indices] = fold
    generated_folds = np.random.default_rng(seed).permutation(len(generated)) % fold_count

    features = compute_window_features(np.concatenate([real, generated]))
    is_generated = np.repeat([0, 1], [len(real), len(generated)])
    classifier = ExtraTreesClassifier(
        TREE_COUNT, min_samples_leaf=MIN_SAMPLES_PER_LEAF, class_weight="balanced", random_state=seed
    )
    folds = PredefinedSplit(np.concatenate([real_folds, generated_folds]))
    probabilities = cross_val_predict(classifier, features, is_generated, cv=folds, method="predict_proba")
    auc = float(roc_auc_score(is_generated, probabilities[:, 1]))
    if not is_held_out[is_in_event].any():
        return auc, float("nan")
    is_scored = np.r_[is_held_out[is_in_event], np.ones(len(generated), dtype=bool)]
    return auc, float(roc_auc_score(is_generated[is_scored], probabilities[is_scored, 1]))


def compute_segment_novelty(real: Array, event_ids: Array, generated: Array, seed: int = 0) -> float:
    """Return median d(generated segment) / median d(segment of an event); NaN if the divisor is 0.

    d is the Euclidean distance to the nearest real segment, excluding a real segment's own event. Segments
    are a quarter of a window long and start at every offset. Each channel has the segment's mean removed,
    and is divided by its standard deviation in `real`. Spliced copies score near 0, and new data about 1.

    Args:
        real: All real windows, including those with `NO_EVENT`, because a copy can come from any.
        event_ids: The event of each real window, shape (windows,).
        generated: The generated windows.
        seed: The seed that samples the segments of each median.

    Raises:
        ValueError: There are fewer than two events.
    """
    _count_events(event_ids)
    window_length = real.shape[1]
    segment_length = min(max(window_length // 4, MIN_SEGMENT_LENGTH), MAX_SEGMENT_LENGTH, window_length)
    channel_std = real.std(axis=(0, 1))
    channel_scale = np.where(channel_std > 0, channel_std, 1)
    real_segments = _extract_segments(real / channel_scale, segment_length)
    generated_segments = _extract_segments(generated / channel_scale, segment_length)
    segment_event_ids = np.repeat(event_ids, window_length - segment_length + 1)

    rng = np.random.default_rng(seed)
    generated_queries = rng.permutation(len(generated_segments))[:MAX_QUERY_SEGMENTS]
    real_queries = rng.permutation(np.flatnonzero(segment_event_ids != NO_EVENT))[:MAX_QUERY_SEGMENTS]
    generated_distances = _compute_nearest_distances(generated_segments[generated_queries], real_segments)
    real_distances = _compute_nearest_distances(
        real_segments[real_queries], real_segments, (segment_event_ids[real_queries], segment_event_ids)
    )
    real_median = np.median(real_distances)
    return float(np.median(generated_distances) / real_median) if real_median > 0 else float("nan")


def _count_events(event_ids: Array) -> int:
    """Return the number of events in `event_ids`, and raise ValueError if it is less than two."""
    event_count = len(np.unique(event_ids[event_ids != NO_EVENT]))
    if event_count < 2:
        raise ValueError(f"`event_ids` has {event_count} distinct events; the score requires at least 2")
    return event_count


def _extract_segments(windows: Array, segment_length: int) -> Array:
    """Return the centered segments of `windows`, shape (windows × offsets, channels × `segment_length`)."""
    segments = sliding_window_view(windows, segment_length, axis=1)  # (windows, offsets, channels, steps)
    centered = segments - segments.mean(axis=3, keepdims=True)
    return np.reshape(centered, (-1, windows.shape[2] * segment_length))


def _compute_nearest_distances(
    queries: Array, candidates: Array, groups: tuple[Array, Array] | None = None
) -> Array:
    """Return the distance from each row of `queries` to the nearest row of `candidates`.

    `groups` holds a group for each query and for each candidate. A query ignores candidates of its group.
    """
    squared_norms = (candidates**2).sum(axis=1)
    nearest_indices = np.empty(len(queries), dtype=int)
    for start in range(0, len(queries), _QUERIES_PER_CHUNK):
        chunk = slice(start, start + _QUERIES_PER_CHUNK)
        # |q − c|² without the term |q|², which does not affect the nearest candidate.
        scores = squared_norms - 2 * queries[chunk] @ candidates.T
        if groups is not None:
            query_groups, candidate_groups = groups
            scores[query_groups[chunk, None] == candidate_groups] = np.inf
        nearest_indices[chunk] = scores.argmin(axis=1)
    return np.asarray(np.linalg.norm(queries - candidates[nearest_indices], axis=1))
