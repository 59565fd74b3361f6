"""Charts whose x axis is the steps of one window."""

import math

import numpy as np

from tailsmith.arrays import Array
from tailsmith.report.bands import NO_BAND_NOTE, compute_band, compute_real_band, plot_real_band
from tailsmith.report.canvas import create_axes, render_svg, set_numeric_ticks
from tailsmith.report.data import ReportData, sample_rows
from tailsmith.report.figures import Gallery, Panel
from tailsmith.report.palette import GENERATED_STYLE

_EXAMPLE_COUNT = 5
_MAX_PLOTTED_STEPS = 200
_COPY_NOTE = "Curves that reproduce real readings are not drawn."


def draw_example_windows(data: ReportData) -> Gallery:
    """Plot a few generated windows of `data` over the band of the matched real ones."""
    examples = sample_rows(data.generated_values, _EXAMPLE_COUNT)
    return draw_over_real_band(data, examples, ["-"] * len(examples))


def draw_mean_profiles(data: ReportData) -> Gallery:
    """Plot the bands of the matched real and the generated windows of `data`."""
    curves = np.stack(compute_band(data.generated_values))
    return draw_over_real_band(data, curves, [":", GENERATED_STYLE.linestyle, ":"])


def draw_over_real_band(data: ReportData, curves: Array, linestyles: list[str]) -> Gallery:
    """Plot generated `curves` over the band of the matched real windows, in one panel for each channel.

    Args:
        data: The report's windows.
        curves: Shape (curves, steps, channels). A channel that copies a real window's is not plotted.
        linestyles: The matplotlib line style of each curve.
    """
    channel_indices, channel_note = data.select_channels(data.schema.numeric_channels)
    steps, step_note = _select_steps(data.schema.window_length)
    band = compute_real_band(data.reference.real.values, data.matched_indices) if data.is_comparable else None
    visible_curves = data.hide_real_curves(curves)
    panels = []
    for index in channel_indices:
        axes = create_axes()
        plot_real_band(axes, band, steps, index)
        for curve, linestyle in zip(visible_curves, linestyles, strict=True):
            axes.plot(
                steps, curve[steps, index], color=GENERATED_STYLE.color, linestyle=linestyle, linewidth=1
            )
        set_numeric_ticks(axes.xaxis, integer=True)
        set_numeric_ticks(axes.yaxis)
        panels.append(Panel.from_channel(data.schema.channels[index], render_svg(axes)))
    copy_note = _COPY_NOTE if np.isnan(visible_curves[:, :, channel_indices]).any() else ""
    notes = [channel_note, step_note, "" if band else NO_BAND_NOTE, copy_note]
    return Gallery(panels=panels, note=" ".join(filter(None, notes)))


def _select_steps(window_length: int) -> tuple[Array, str]:
    """Return the step indices to plot, and a note for the reader if any are skipped."""
    stride = math.ceil(window_length / _MAX_PLOTTED_STEPS)
    note = f"One step in {stride} is plotted." if stride > 1 else ""
    return np.arange(0, window_length, stride), note
