"""Removing the drift of series that run toward a failure.

A rollout adds up its errors like a random walk, whereas real runs converge on a failure threshold.
Independent windows have no such error, so they show how the signals should be distributed at each remaining
life.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.windows import Schema

MIN_SERIES_COUNT = 64  # to estimate a mean to an eighth of a standard deviation
_MIN_GROUP_SIZE = 8  # fewer windows with one remaining life are not corrected


def find_life_condition(schema: Schema) -> int | None:
    """Return the index of the first falling ramp of `schema`, such as a remaining life, or None."""
    return next(
        (index for index in schema.ramp_conditions if (schema.get_channel(index).slope or 0) < 0), None
    )


def remove_drift(values: Array, is_generated: Array, independent_values: Array, schema: Schema) -> None:
    """Offset series in place, so that their window means are distributed as those of independent windows.

    Windows are grouped by remaining life. In each group, the mean and the standard deviation of every
    signal's log-transformed window mean are matched, by offsets that are interpolated along a series. Then
    the mean slope within a window is matched.

    Args:
        values: Shape (series, windows, steps, channels).
        is_generated: Which windows exist, shape (series, windows). They are the first ones of each series.
        independent_values: A window with the same conditions for each of those, (windows, steps, channels).
        schema: Has a falling ramp.
    """
    life_index = find_life_condition(schema)
    assert life_index is not None
    window_length = schema.window_length
    lives = schema.compute_conditions(independent_values)[:, life_index]
    groups = lives // (-(schema.get_channel(life_index).slope or 0) * window_length)
    # Conditions are already met, and an angle has no meaningful mean.
    condition_channels = {condition.channel for condition in schema.conditions}
    for index in set(schema.signal_channels) - condition_channels:
        channel = schema.channels[index]
        if channel.is_circular:
            continue
        series = values[..., index]
        transformed = channel.log_transform(series)
        expected = channel.log_transform(independent_values[..., index])
        offsets = np.zeros(is_generated.shape)
        offsets[is_generated] = _compute_offsets(
            transformed[is_generated].mean(axis=1), expected.mean(axis=1), groups
        )
        shifted = transformed + _interpolate_offsets(offsets, is_generated.sum(axis=1), window_length)
        shifted[is_generated] += _compute_missing_trends(shifted[is_generated], expected, groups)
        # A reading at its lower bound, such as no rain, stays there.
        values[..., index] = np.where(series <= channel.low, series, channel.inverse_log_transform(shifted))


def _compute_offsets(means: Array, expected_means: Array, groups: Array) -> Array:
    """Return what to add to `means` to give each of `groups` the first two moments of `expected_means`."""
    offsets = np.zeros(len(means))
    for group in np.unique(groups):
        is_member = groups == group
        actual = means[is_member]
        expected = expected_means[is_member]
        if len(actual) >= _MIN_GROUP_SIZE:
            scale = expected.std() / actual.std() if np.ptp(actual) else 1
            offsets[is_member] = expected.mean() + scale * (actual - actual.mean()) - actual
    return offsets


def _compute_missing_trends(windows: Array, expected_windows: Array, groups: Array) -> Array:
    """Return the lines that give each of `groups` of `windows`, (windows, steps), the mean expected slope."""
    centered_steps = np.arange(windows.shape[1]) - (windows.shape[1] - 1) / 2
    slope_errors = (expected_windows - windows) @ centered_steps / (centered_steps @ centered_steps)
    _, group_indices, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    mean_errors = np.bincount(group_indices, slope_errors) / sizes * (sizes >= _MIN_GROUP_SIZE)
    return np.outer(mean_errors[group_indices], centered_steps)


def _interpolate_offsets(offsets: Array, window_counts: Array, window_length: int) -> Array:
    """Return `offsets`, (series, windows), at each step: linear between the midpoints of adjacent windows."""
    positions = (np.arange(offsets.shape[1] * window_length) + 0.5) / window_length - 0.5
    step_offsets = [
        np.interp(positions, np.arange(count), series_offsets[:count])
        for series_offsets, count in zip(offsets, window_counts, strict=True)
    ]
    return np.reshape(step_offsets, (*offsets.shape, window_length))
