"""Joining independently sampled windows to the values before them."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.interface import Generator, History, WindowContext
from tailsmith.windows import Schema
from tailsmith.windows.angles import align_angles

_CANDIDATE_COUNT = 6


def sample_blended_continuation(
    generator: Generator, schema: Schema, history: History, context: WindowContext, rng: np.random.Generator
) -> Array:
    """Return windows that continue `history`, from a `generator` that has no continuation of its own.

    Several windows of `schema` are sampled with `rng` for each row of `context`. The one whose first values
    and means are nearest to the previous window's last values and means is blended into it.
    """
    rows = np.arange(len(context))
    candidates = generator.sample(context[rows.repeat(_CANDIDATE_COUNT)], rng)
    transformed = schema.log_transform(candidates, schema.numeric_channels)
    transformed = transformed.reshape(len(rows), _CANDIDATE_COUNT, schema.window_length, -1)
    previous = schema.log_transform(history.values, schema.numeric_channels)[:, None]
    channel_std = transformed.std(axis=(0, 1, 2)) + 1e-9
    boundary_gaps = (transformed[:, :, 0] - previous[:, :, -1]) / channel_std
    mean_gaps = (transformed.mean(axis=2) - previous.mean(axis=2)) / channel_std
    distances = (boundary_gaps**2).sum(axis=2) + (mean_gaps**2).sum(axis=2)
    values = candidates[rows * _CANDIDATE_COUNT + np.argmin(distances, axis=1)]
    # Anchoring step 1, not step 0, makes the change at the boundary as large as the window's first one.
    blend_windows(values, np.ones_like(rows), history.values[:, -1], schema)
    return np.asarray(values)


def blend_windows(values: Array, anchor_steps: Array, anchor_values: Array, schema: Schema) -> None:
    """Offset windows in place so that each passes through given values at one step.

    The offset applies after the log transform, and fades linearly to zero over one window length. A series
    whose median is at its lower bound, such as rain, is not changed.

    Args:
        values: The windows, shape (windows, steps, channels).
        anchor_steps: The step to match in each window.
        anchor_values: The values to take there, shape (windows, channels).
        schema: The windows' schema.
    """
    steps_after_anchor = np.arange(schema.window_length) - anchor_steps[:, None]
    fade = np.minimum(1 - steps_after_anchor / schema.window_length, 1)
    for index in schema.numeric_channels:
        channel = schema.channels[index]
        series = values[:, :, index]
        current = series[np.arange(len(series)), anchor_steps]
        target = anchor_values[:, index]
        if channel.is_circular:
            target = align_angles(target, current)
        offset = channel.log_transform(target) - channel.log_transform(current)
        blended = channel.inverse_log_transform(channel.log_transform(series) + offset[:, None] * fade)
        is_at_lower_bound = np.median(channel.quantize(series), axis=1, keepdims=True) <= channel.low
        values[:, :, index] = np.where(is_at_lower_bound, series, blended)
