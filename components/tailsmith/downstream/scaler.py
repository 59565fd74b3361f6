"""Standardizes the inputs of the downstream models, with statistics from the training windows only."""

from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.subsampling import scale_sample_budget, subsample_indices
from tailsmith.ingest.profiling.numeric import estimate_log_offset
from tailsmith.metrics.detection import compute_window_features
from tailsmith.windows import Channel, Windows

_MAX_FIT_WINDOWS = 4000  # Fewer are used when windows are large.
_DUPLICATE_CORRELATION = 0.9999  # Channels with a higher absolute correlation measure the same quantity.
# Correlations are features only within groups of this many channels; a wide source has too many pairs.
_CHANNEL_GROUP_SIZE = 16


@dataclass(frozen=True, eq=False)
class ChannelScaler:
    """Z-scores each channel, after a log transform if it is skewed.

    Attributes:
        channels: The schema's channels, with log offsets estimated from the training windows.
        mean: Of the log-transformed values, shape (channels,).
        std: Of the log-transformed values, and 1 for a constant channel; shape (channels,).
        is_duplicate: Shape (channels, channels). Entry (i, j) is whether channel i is redundant given j.
    """

    channels: list[Channel]
    mean: Array
    std: Array
    is_duplicate: Array

    @classmethod
    def fit(cls, training: Windows, *, allow_log: bool = True) -> Self:
        """Return the scaler for the windows `training`. Without `allow_log`, it only z-scores."""
        schema = training.schema
        indices = subsample_indices(np.arange(len(training)), scale_sample_budget(_MAX_FIT_WINDOWS, schema))
        rows = training.values[indices].reshape(-1, len(schema.channels))
        # The schema's log offsets were estimated on the whole source, including the held-out windows.
        channels = [
            channel.model_copy(
                update={
                    "log_offset": estimate_log_offset(column) if allow_log and not channel.levels else None
                }
            )
            for channel, column in zip(schema.channels, rows.T, strict=True)
        ]
        transformed = np.column_stack(
            [channel.log_transform(column) for channel, column in zip(channels, rows.T, strict=True)]
        )
        std = np.where(np.ptp(rows, axis=0) > 0, transformed.std(axis=0), 1.0)
        return cls(channels, transformed.mean(axis=0), std, _find_duplicate_channels(training))

    @property
    def measured_channels(self) -> list[int]:
        """The numeric channels without ramps such as remaining life, which are labels."""
        return [
            index
            for index, channel in enumerate(self.channels)
            if channel.levels is None and channel.slope is None
        ]

    def transform(self, values: Array, channel_indices: list[int]) -> Array:
        """Return the z-scores of `channel_indices` of `values`, shape (windows, steps, selected channels)."""
        transformed = np.stack(
            [self.channels[index].log_transform(values[:, :, index]) for index in channel_indices], axis=-1
        )
        return np.asarray((transformed - self.mean[channel_indices]) / self.std[channel_indices])

    def compute_features(self, values: Array, channel_indices: list[int]) -> Array:
        """Return summary features of the z-scores of `channel_indices` of `values`: (windows, features)."""
        group_features = [
            compute_window_features(self.transform(values, list(group)))
            for group in batched(channel_indices, _CHANNEL_GROUP_SIZE)
        ]
        return np.hstack(group_features).astype(np.float32)

    def pool_steps(self, values: Array, channel_indices: list[int], max_point_count: int) -> Array:
        """Average-pool the z-scores of `channel_indices` of `values` to at most `max_point_count` steps.

        The result has shape (windows, points × channels).
        """
        point_count = min(values.shape[1], max_point_count)
        segments = np.array_split(self.transform(values, channel_indices), point_count, axis=1)
        return np.hstack([segment.mean(axis=1) for segment in segments]).astype(np.float32)

    def inverse_transform(self, z_scores: Array, channel_index: int) -> Array:
        """Return `z_scores` in the unit of `channel_index`, at its sensor's bounds and resolution."""
        channel = self.channels[channel_index]
        transformed: Array = z_scores * self.std[channel_index] + self.mean[channel_index]
        return channel.quantize(channel.inverse_log_transform(transformed))

    def exclude_duplicates(self, candidates: list[int], excluded: list[int]) -> list[int]:
        """Return the channels in `candidates` that are neither in `excluded` nor duplicates of those."""
        return [index for index in candidates if not self.is_duplicate[index, excluded].any()]


def _find_duplicate_channels(training: Windows) -> Array:
    """Return a boolean matrix whose entry (i, j) is whether channel i is redundant given channel j.

    It is if the two are almost perfectly correlated, or if j is categorical and its level determines i.
    All training windows are used, because a sample might lack the rare level.
    """
    channels = training.schema.channels
    rows = training.values.reshape(-1, len(channels))
    is_varying = np.ptp(rows, axis=0) > 0
    is_duplicate = np.eye(len(channels), dtype=bool)
    correlations = np.corrcoef(rows[:, is_varying].T)
    is_duplicate[np.ix_(is_varying, is_varying)] = np.abs(correlations) > _DUPLICATE_CORRELATION
    for index, channel in enumerate(channels):
        if channel.levels:
            _, first_rows, levels = np.unique(rows[:, index], return_index=True, return_inverse=True)
            is_constant_per_level = (rows == rows[first_rows][levels]).all(axis=0)
            is_duplicate[:, index] |= is_varying & is_constant_per_level
    return is_duplicate
