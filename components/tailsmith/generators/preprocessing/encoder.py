"""Conversion between a window's channels and the numeric *encoded channels* that generators model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.windows import Channel, Schema

# Just under one bin, in half-widths: a value with no whole bin beyond it is in the outermost bin.
_OUTERMOST_BIN_MARGIN = 1.999


class ChannelSource(NamedTuple):
    """Where an encoded channel comes from."""

    channel: int  # the index in `Schema.channels`
    level: int | None  # the categorical level that it indicates, or None for a numeric channel


@dataclass(frozen=True, eq=False)
class ChannelEncoder:
    """Maps the channels of `schema` to encoded channels and back.

    A numeric channel gives one encoded channel, and a categorical one a 0/1 indicator for each level but the
    first. Copies of other channels, ramps, and conditions that are constant within a window, give none.

    Attributes:
        schema: Defines the channels.
        order: A permutation of the encoded channels, which keeps each category's levels in order. If it is
            empty, they have the schema's order.
    """

    schema: Schema
    order: Sequence[int] = ()

    @cached_property
    def sources(self) -> list[ChannelSource]:
        """The source of each encoded channel."""
        condition_channels = {condition.channel for condition in self.schema.conditions}
        sources = []
        for index, channel in enumerate(self.schema.channels):
            is_constant_condition = index in condition_channels and channel.steady
            if channel.levels is None:
                is_modelled = not is_constant_condition or index in self.schema.signal_channels
                if is_modelled and not channel.copy_of and channel.slope is None:
                    sources.append(ChannelSource(index, None))
            elif not is_constant_condition:
                sources += [ChannelSource(index, level) for level in range(1, len(channel.levels))]
        return [sources[index] for index in self.order] or sources

    @property
    def channel_count(self) -> int:
        """The number of encoded channels."""
        return len(self.sources)

    @property
    def numeric_channels(self) -> list[int]:
        """The indices in `Schema.channels` of the numeric channels that are encoded."""
        return [index for index, level in self.sources if level is None]

    @cached_property
    def channels(self) -> list[Channel]:
        """The bounds, resolution and log transform of each encoded channel."""
        indicator = Channel(name="", dtype="bool", low=0, high=1, resolution=1)
        return [self.schema.channels[index] if level is None else indicator for index, level in self.sources]

    @cached_property
    def is_signal(self) -> Array:
        """Whether each encoded channel comes from a signal."""
        return np.array([source.channel in self.schema.signal_channels for source in self.sources])

    @cached_property
    def is_condition(self) -> Array:
        """Whether each encoded channel comes from the column of a condition."""
        condition_channels = [condition.channel for condition in self.schema.conditions]
        return np.isin([source.channel for source in self.sources], condition_channels)

    def encode(self, values: Array) -> Array:
        """Return `values` (windows, steps, channels) as (windows, steps, encoded channels).

        The result is in the source's units, quantized to each sensor's resolution.
        """
        encoded = []
        for index, level in self.sources:
            series = values[:, :, index]
            encoded.append(self.schema.channels[index].quantize(series) if level is None else series == level)
        return np.stack(encoded, axis=2, dtype=float)

    def decode(self, encoded: Array) -> Array:
        """Return `encoded` (windows, steps, encoded channels) as (windows, steps, channels).

        A category takes its highest-scoring level. Channels that are not encoded are 0.
        """
        values = np.zeros((*encoded.shape[:2], len(self.schema.channels)))
        for index in dict.fromkeys(source.channel for source in self.sources):
            columns = [column for column, source in enumerate(self.sources) if source.channel == index]
            series = encoded[:, :, columns]
            if self.schema.channels[index].levels is None:
                values[:, :, index] = series[:, :, 0]
            else:
                first_level_score = 1 - series.sum(axis=2, keepdims=True)
                values[:, :, index] = np.concatenate([first_level_score, series], axis=2).argmax(axis=2)
        return values

    def log_transform(self, encoded: Array) -> Array:
        """Return `encoded` (windows, steps, encoded channels) with its skewed channels log-transformed."""
        series = [channel.log_transform(encoded[:, :, index]) for index, channel in enumerate(self.channels)]
        return np.stack(series, axis=2)

    def inverse_log_transform(self, transformed: Array) -> Array:
        """Return the encoded channels, in the source's units, whose `log_transform` is `transformed`."""
        series = [
            channel.inverse_log_transform(transformed[:, :, index])
            for index, channel in enumerate(self.channels)
        ]
        return np.stack(series, axis=2)

    def compute_bin_extents(
        self, index: int, values: Array, default_half_width: float
    ) -> tuple[Array, Array]:
        """Return how far each value's quantization bin extends below and above it, after the log transform.

        Args:
            index: The encoded channel.
            values: Its quantized values, of any shape, in the source's units.
            default_half_width: Half the bin width of a channel that has no resolution.

        Returns:
            Two arrays shaped as `values`. The outermost bins extend to infinity.
        """
        channel = self.channels[index]
        if channel.states:
            states = np.array(channel.states)
            edges = np.r_[-np.inf, (states[1:] + states[:-1]) / 2, np.inf]
            state_indices = np.searchsorted(states, values)
            low = edges[state_indices]
            high = edges[state_indices + 1]
        else:
            half_width = channel.resolution / 2 if channel.resolution else default_half_width
            margin = _OUTERMOST_BIN_MARGIN * half_width
            low = np.where(values - margin < channel.low, -np.inf, values - half_width)
            high = np.where(values + margin > channel.high, np.inf, values + half_width)
        transformed = channel.log_transform(values)
        return transformed - channel.log_transform(low), channel.log_transform(high) - transformed


class SeriesDecomposition(NamedTuple):
    """Series as mean + std · normalized. A constant series has std 0, and is normalized to 0."""

    mean: Array  # (windows, channels)
    std: Array  # (windows, channels)
    normalized: Array  # (windows, steps, channels)


def decompose_series(series: Array) -> SeriesDecomposition:
    """Z-normalize each window and channel of `series`, shape (windows, steps, channels), over its steps."""
    is_constant = np.ptp(series, axis=1) == 0
    mean = np.where(is_constant, series[:, 0], series.mean(axis=1))
    std = np.where(is_constant, 0, series.std(axis=1))
    normalized = (series - mean[:, None]) / np.where(is_constant, 1, std)[:, None]
    return SeriesDecomposition(mean, std, normalized)


def compute_channel_stds(series: Array) -> Array:
    """Return each channel's standard deviation in `series` (windows, steps, channels); 1 if constant."""
    return np.where(np.ptp(series, axis=(0, 1)) > 0, series.std(axis=(0, 1)), 1)
