"""Finding the most anomalous stretches of a source, so that a user can label or exclude them.

Each window is described by the mean, the extremes and the mean step of each channel. Its score is the
distance to its k-th nearest neighbor, which, unlike a tail probability, keeps growing beyond the usual range.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import median_abs_deviation

from tailsmith.arrays import Array
from tailsmith.ingest.runs import find_runs
from tailsmith.windows import Channel, Windows

_MAX_STRETCH_COUNT = 5
_MAX_REFERENCE_WINDOWS = 500  # among which neighbors are searched
_NEIGHBOR_FRACTION = 0.1  # of those; an anomaly that lasts for longer hides itself
_MIN_DEVIATIONS = 4  # robust standard deviations above the median score, from which a window is anomalous
_STEP_FLOOR = 0.05  # of a channel's mean step, which bounds the logarithm of a flat window's
_MAX_NAMED_CHANNELS = 3
_MIN_CHANNEL_SHARE = 0.3  # of the leading channel's squared deviation, for another to be named
# For each feature, the words for a value below and above that of the neighbors.
_DEVIATION_WORDS = (("low", "high"), ("low", "high"), ("low", "high"), ("flat", "erratic"))


@dataclass(frozen=True)
class AnomalousStretch:
    """Consecutive anomalous windows of one entity. The field names are keys in `inspect --json`."""

    entity: dict[str, str]  # by entity column
    first: str  # the times of its first and its last step
    last: str
    score: float  # of its most anomalous window, as a multiple of the median score
    channels: dict[str, str]  # those that deviate most in that window: high, low, erratic or flat


def find_anomalous_stretches(windows: Windows) -> list[AnomalousStretch]:
    """Return up to five stretches of `windows`, the most anomalous first."""
    from pyod.models.knn import KNN  # takes seconds to import

    windows = windows[~windows.is_overlapping]
    schema = windows.schema
    channels = [channel for channel in schema.channels if _is_scored(channel, windows)]
    if not channels:
        return []
    features = np.stack([_compute_features(channel, windows) for channel in channels], axis=1)
    points = features.reshape(len(features), -1)
    reference = points[np.random.default_rng(0).permutation(len(points))[:_MAX_REFERENCE_WINDOWS]]
    detector = KNN(n_neighbors=max(int(_NEIGHBOR_FRACTION * len(reference)), 2)).fit(reference)
    scores = detector.decision_function(points)
    scores /= np.median(scores) or scores.mean() or 1

    threshold = np.median(scores) + _MIN_DEVIATIONS * median_abs_deviation(scores, scale="normal")
    stretches = _merge_adjacent_windows(windows, scores > threshold)
    stretches.sort(key=lambda indices: -scores[indices].max())
    results = []
    for indices in stretches[:_MAX_STRETCH_COUNT]:
        peak = indices.start + int(scores[indices].argmax())
        (neighbors,) = detector.neigh_.kneighbors(points[[peak]], return_distance=False)
        deviations = (points[peak] - np.median(reference[neighbors], axis=0)).reshape(features.shape[1:])
        last_time = int(windows.start[indices.stop - 1]) + (schema.window_length - 1) * schema.clock.step
        results.append(
            AnomalousStretch(
                entity=_describe_entity(windows, peak),
                first=schema.clock.format_time(int(windows.start[indices.start])),
                last=schema.clock.format_time(last_time),
                score=round(float(scores[peak]), 1),
                channels=_describe_deviations(deviations, channels),
            )
        )
    return results


def _is_scored(channel: Channel, windows: Windows) -> bool:
    """Return whether `channel` of `windows` is a measurement on a linear scale.

    A condition that mostly rests, such as rain, is not: its extremes would fill the list.
    """
    if channel.levels is not None or channel.is_circular or channel.copy_of or channel.slope is not None:
        return False
    values = windows.values[..., windows.schema.channels.index(channel)]
    return channel.name in windows.schema.contract.signals or bool(np.median(np.ptp(values, axis=1)) > 0)


def _compute_features(channel: Channel, windows: Windows) -> Array:
    """Return the standardized mean, minimum, maximum and log mean step of `channel`, shape (windows, 4)."""
    values = channel.log_transform(windows.values[..., windows.schema.channels.index(channel)])
    steps = np.abs(np.diff(values)).mean(axis=1)
    log_steps = np.log(steps + (_STEP_FLOOR * steps.mean() or 1))
    features = np.column_stack([values.mean(axis=1), values.min(axis=1), values.max(axis=1), log_steps])
    scales = np.where(np.ptp(features.round(9), axis=0) > 0, features.std(axis=0), np.inf)
    return np.asarray((features - features.mean(axis=0)) / scales)


def _merge_adjacent_windows(windows: Windows, is_selected: Array) -> list[slice]:
    """Return the runs of the selected `windows` that follow one another within an entity."""
    schema = windows.schema
    max_distance = max(schema.window_length, schema.contract.stride or 0) * schema.clock.step
    stretches = []
    for start, end in zip(*find_runs(is_selected), strict=True):
        for index in range(start + 1, end):
            is_adjacent = 0 < windows.start[index] - windows.start[index - 1] <= max_distance
            if not is_adjacent or _describe_entity(windows, index) != _describe_entity(windows, index - 1):
                stretches.append(slice(start, index))
                start = index
        stretches.append(slice(start, end))
    return stretches


def _describe_entity(windows: Windows, index: int) -> dict[str, str]:
    """Return the value of each entity column in the window `index` of `windows`."""
    entity = {name: values[index] for name, values in windows.identifier_values.items()}
    for channel, value in zip(windows.schema.channels, windows.values[index, 0], strict=True):
        if channel.levels and channel.name in windows.schema.contract.entity:
            entity[channel.name] = channel.levels[int(value)]
    return {name: str(value) for name, value in entity.items()}


def _describe_deviations(deviations: Array, channels: list[Channel]) -> dict[str, str]:
    """Return a word for each of the `channels` with the largest `deviations`, shape (channels, features)."""
    totals = (deviations**2).sum(axis=1)
    words = {}
    for index in np.argsort(-totals)[:_MAX_NAMED_CHANNELS]:
        if totals[index] >= _MIN_CHANNEL_SHARE * totals.max():
            feature = np.abs(deviations[index]).argmax()
            words[channels[index].name] = _DEVIATION_WORDS[feature][int(deviations[index, feature] > 0)]
    return words
