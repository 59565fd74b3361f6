"""Edge-preserving smoothing that keeps an original window's plateaus and jumps through an edit.

The change that the decoder produces is smooth in time. Added directly, it would tilt every plateau of a
piecewise constant signal.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, decompose_series
from tailsmith.windows import Channel

# Both are fractions of the original window's mean absolute difference between consecutive steps.
_EDGE_SCALE = 0.4  # a difference of this size reduces the smoothing weight across it to 1/e
_FINE_RESOLUTION = 0.1  # below this resolution, equal readings are rarely caused by rounding


def preserve_plateaus(
    values: Array, original_values: Array, residual_shift: Array, encoder: ChannelEncoder
) -> Array:
    """Concentrate each signal's change at the steps where the original signal changes.

    Args:
        values: Edited windows, shape (windows, steps, channels). Modified in place.
        original_values: The windows before the edit, same shape.
        residual_shift: The change in the standardized series that the target conditions cause at specific
            steps, shape (windows, steps, encoded channels). It stays at those steps.
        encoder: Relates encoded channels to channels.

    Returns:
        `values`.
    """
    encoded_index_by_channel = {
        channel_index: encoded_index
        for encoded_index, (channel_index, level) in enumerate(encoder.sources)
        if encoder.is_signal[encoded_index] and level is None
    }
    if not encoded_index_by_channel:
        return values
    schema = encoder.schema
    channel_indices = list(encoded_index_by_channel)
    encoded_indices = list(encoded_index_by_channel.values())
    original = schema.log_transform(original_values, channel_indices)
    edited = schema.log_transform(values, channel_indices)

    resolutions = np.stack(
        [_compute_resolution(schema.channels[i], original_values[:, 1:, i]) for i in channel_indices], axis=2
    )
    differences = np.abs(np.diff(original, axis=1))
    mean_difference = differences.mean(axis=1, keepdims=True)
    # Equal readings can hide a change as large as the resolution. A constant original has no edges to guide
    # the filter, so it gets infinite differences, which disable the smoothing.
    relative_differences = np.divide(
        np.maximum(differences, resolutions),
        mean_difference,
        out=np.full(differences.shape, np.inf),
        where=mean_difference > 0,
    )

    standardized_original = decompose_series(original).normalized
    edited_std = edited.std(axis=1, keepdims=True)
    expected = (standardized_original + residual_shift[:, :, encoded_indices]) * edited_std
    edited = expected + _smooth_recursively(edited - expected, np.exp(-relative_differences / _EDGE_SCALE))
    is_plateau = (differences == 0) & (resolutions < _FINE_RESOLUTION * mean_difference)
    edited = _smooth_recursively(edited, is_plateau)

    for column, channel_index in enumerate(channel_indices):
        values[:, :, channel_index] = schema.channels[channel_index].inverse_log_transform(
            edited[:, :, column]
        )
    return values


def _compute_resolution(channel: Channel, readings: Array) -> Array:
    """Return the typical distance from each reading to the sensor's next value, after any log transform."""
    states = channel.states or []
    resolution = np.median(np.diff(states)) if len(states) > 1 else channel.resolution or 0
    return np.asarray(channel.log_transform(readings + resolution) - channel.log_transform(readings))


def _smooth_recursively(series: Array, link_weights: Array) -> Array:
    """Return weighted means over time, computed by a forward and a backward recursive filter.

    `series` has shape (windows, steps, channels). `link_weights` has one step fewer and weights each pair of
    consecutive steps. The weight between any two steps is the product of the link weights between them.
    """
    values_and_ones = np.stack([series, np.ones(series.shape)])
    forward = values_and_ones.copy()
    backward = values_and_ones.copy()
    for step in range(1, series.shape[1]):
        forward[:, :, step] += link_weights[:, step - 1] * forward[:, :, step - 1]
        backward[:, :, -1 - step] += link_weights[:, -step] * backward[:, :, -step]
    # Both passes include the step itself.
    weighted_sums, total_weights = forward + backward - values_and_ones
    return np.asarray(weighted_sums / total_weights)
