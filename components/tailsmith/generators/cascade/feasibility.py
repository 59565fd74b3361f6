"""Moving sampled summaries to statistics that a sensor's readings can have.

Readings between a and b with the mean μ have a variance of at most (μ − a)(b − μ). If a and b are adjacent
levels of the sensor, and μ lies between them, that is the least variance. In the plane of μ and the standard
deviation, both limits are semicircles over [a, b]. An on/off channel must lie exactly on one, which a sampled
summary never does. The decoder would then leave it constant, or diverge with every channel.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.summary import STATISTICS_PER_CHANNEL
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.windows import Channel

_CONSTANT_CHANNEL_STATISTICS = (0, 0, 1)  # blocks 2 to 4 of a summary


def project_summaries(summaries: Array, encoder: ChannelEncoder) -> Array:
    """Return `summaries` of `encoder`'s channels, with each mean and standard deviation made feasible.

    A channel becomes constant if its standard deviation is nearer to 0 than to that of one deviating reading.
    """
    projected = summaries.copy()
    channel_count = encoder.channel_count
    window_length = encoder.schema.window_length
    for index, channel in enumerate(encoder.channels):
        rows = np.flatnonzero(summaries[:, channel_count + index] > 0)
        points = summaries[rows, index] + 1j * summaries[rows, channel_count + index]
        points = _project_into_bounds(points, channel, window_length)
        is_constant = np.zeros(len(rows), dtype=bool)
        if channel.states or channel.resolution:
            nearest, adjacent = _find_enclosing_levels(points.real, channel)
            min_std = np.abs(adjacent - nearest) * (window_length - 1) ** 0.5 / window_length
            is_constant = points.imag < min_std / 2
            outside = _limit_radius(points, nearest, adjacent, np.maximum)
            points = np.where(is_constant, nearest, outside)
        projected[rows, index] = points.real
        projected[rows, channel_count + index] = points.imag
        other_statistics = slice(channel_count + index, STATISTICS_PER_CHANNEL * channel_count, channel_count)
        projected[rows[is_constant], other_statistics] = _CONSTANT_CHANNEL_STATISTICS
    return projected


def get_transformed_bounds(channel: Channel) -> Array:
    """Return the lowest and the highest possible reading of `channel`, log-transformed."""
    bounds = (channel.states[0], channel.states[-1]) if channel.states else (channel.low, channel.high)
    return channel.log_transform(np.array(bounds))


def _project_into_bounds(points: Array, channel: Channel, window_length: int) -> Array:
    """Return `points`, each mean + i·std, such that a window within the bounds of `channel` can have them."""
    low, high = get_transformed_bounds(channel)
    if np.isfinite(high - low):
        points = _limit_radius(points, low, high, np.minimum)
    # A single spike has the largest standard deviation for a mean's distance from a bound.
    margin = points.imag / max(window_length - 1, 1) ** 0.5
    return np.asarray(points.real.clip(low + margin, high - margin) + 1j * points.imag)


def _find_enclosing_levels(means: Array, channel: Channel) -> tuple[Array, Array]:
    """Return the level of `channel` nearest to each of `means`, and the next one on its other side.

    All are log-transformed.
    """
    values = channel.inverse_log_transform(means)
    nearest = channel.quantize(values)
    directions = np.where(values >= nearest, 1, -1)
    if channel.states:
        states = np.array(channel.states)
        adjacent = states.take(np.searchsorted(states, nearest) + directions, mode="clip")
    else:
        adjacent = nearest + directions * channel.resolution
    return channel.log_transform(nearest), channel.log_transform(adjacent)


def _limit_radius(points: Array, first_end: Array, second_end: Array, limit: np.ufunc) -> Array:
    """Return `points` moved radially outside or inside the semicircle between `first_end` and `second_end`.

    `limit` is `np.maximum` for the outside and `np.minimum` for the inside.
    """
    centre = (first_end + second_end) / 2
    radii = np.abs(points - centre)
    limited = limit(radii, np.abs(second_end - centre))
    return np.where(limited == radii, points, centre + (points - centre) * (limited / (radii + 1e-300)))
