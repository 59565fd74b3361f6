"""Charts of series that are longer than one window."""

import math

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.sequences import MAX_WINDOW_LAG, LinkedWindows
from tailsmith.metrics.statistics import compute_autocorrelation
from tailsmith.report.bands import NO_BAND_NOTE, compute_real_band, plot_real_band
from tailsmith.report.canvas import create_axes, render_svg, set_numeric_ticks
from tailsmith.report.data import ReportData, sample_rows
from tailsmith.report.figures import Gallery, Panel
from tailsmith.report.palette import GENERATED_STYLE, MATCHED_REAL_STYLE

_MAX_PLOTTED_WINDOWS = 7
_MAX_PLOTTED_STEPS = 400
_MAX_PLOTTED_LAGS = 72
_MAX_SEGMENTS = 500
_MAX_CATEGORY_CHANNELS = 6
_MAX_LABELLED_LEVELS = 6
_STYLES = (MATCHED_REAL_STYLE, GENERATED_STYLE)  # in the order of `_extract_segments`


def draw_long_series(data: ReportData, generated: LinkedWindows) -> Gallery:
    """Plot the start of a `generated` series over the band of real segments of `data`."""
    segments = _extract_segments(data, generated, _MAX_PLOTTED_WINDOWS)
    if segments is None:
        return Gallery()
    schema = data.schema
    numeric_indices, note = data.select_channels(schema.numeric_channels)
    category_indices = [
        index for index, channel in enumerate(schema.channels) if channel.levels and not channel.steady
    ]
    real_segments, generated_segments = segments
    # A segment repeats in proportion to its weight, so equal segments get the same index.
    distinct_segments, segment_indices = np.unique(real_segments, axis=0, return_inverse=True)
    band = compute_real_band(distinct_segments, segment_indices)
    segment_length, channel_count = generated_segments[0].shape
    example_windows = generated_segments[0].reshape(-1, schema.window_length, channel_count)
    example = data.hide_real_curves(example_windows).reshape(segment_length, channel_count)
    steps = np.arange(0, segment_length, math.ceil(segment_length / _MAX_PLOTTED_STEPS))
    panels = []
    for index in [*category_indices[:_MAX_CATEGORY_CHANNELS], *numeric_indices]:
        channel = schema.channels[index]
        axes = create_axes()
        for boundary in range(schema.window_length, segment_length, schema.window_length):
            axes.axvline(boundary - 0.5, color="#d0d7de", linewidth=0.6)
        if not channel.levels:
            plot_real_band(axes, band, steps, index)
        axes.plot(steps, example[steps, index], color=GENERATED_STYLE.color, linewidth=0.9)
        set_numeric_ticks(axes.xaxis, integer=True)
        if channel.levels and len(channel.levels) <= _MAX_LABELLED_LEVELS:
            axes.set_yticks(range(len(channel.levels)), [f"{level!s:.7}" for level in channel.levels])
        else:
            set_numeric_ticks(axes.yaxis)
        panels.append(Panel.from_channel(channel, render_svg(axes)))
    return Gallery(panels=panels, note=note if band else f"{note} {NO_BAND_NOTE}".strip())


def draw_autocorrelations(data: ReportData, generated: LinkedWindows) -> Gallery:
    """Plot the autocorrelation of the `generated` series and of real segments of `data`, by lag in steps."""
    segments = _extract_segments(data, generated, MAX_WINDOW_LAG + 1)
    if segments is None:
        return Gallery()
    schema = data.schema
    channel_indices, note = data.select_channels(schema.numeric_channels)
    max_lag = segments[0].shape[1] - schema.window_length
    lags = np.unique(np.linspace(1, max_lag, _MAX_PLOTTED_LAGS).astype(int))
    curves = [
        compute_autocorrelation(schema.log_transform(values, channel_indices), lags) for values in segments
    ]
    panels = []
    for column, index in enumerate(channel_indices):
        axes = create_axes()
        for style, curve in zip(_STYLES, curves, strict=True):
            axes.plot(lags, curve[:, column], color=style.color, linestyle=style.linestyle)
        set_numeric_ticks(axes.xaxis, integer=True)
        set_numeric_ticks(axes.yaxis)
        panels.append(Panel(name=schema.channels[index].name, svg=render_svg(axes)))
    return Gallery(panels=panels, note=note)


def _extract_segments(
    data: ReportData, generated: LinkedWindows, max_window_count: int
) -> tuple[Array, Array] | None:
    """Return real and generated segments of consecutive windows, each (segments, steps, channels).

    They have the greatest length that both sets provide, up to `max_window_count` windows. Real segments end
    in a matched window. Returns None if either set has no two consecutive windows.
    """
    real = LinkedWindows(data.reference.real.values, data.reference.real.previous_indices)
    real_end_indices = sample_rows(data.matched_indices, _MAX_SEGMENTS)
    generated_end_indices = np.arange(len(generated.values))
    for window_count in range(max_window_count, 1, -1):
        real_segments = real.extract_segments(real_end_indices, window_count)
        generated_segments = generated.extract_segments(generated_end_indices, window_count)[:_MAX_SEGMENTS]
        if len(real_segments) and len(generated_segments):
            return real_segments, generated_segments
    return None
