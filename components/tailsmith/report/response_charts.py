"""Response charts: each signal's window mean as a function of a requested condition."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from tailsmith.arrays import Array
from tailsmith.report.canvas import render_svg, set_numeric_ticks
from tailsmith.report.condition_axes import ConditionAxis, LevelAxis, NumericAxis
from tailsmith.report.data import MAX_PANELS_PER_GALLERY, ReportData
from tailsmith.report.figures import Gallery, Panel
from tailsmith.report.palette import ALL_REAL_STYLE, GENERATED_STYLE, MATCHED_REAL_STYLE, PlotStyle

_MAX_TOTAL_PANELS = 18  # over all conditions


@dataclass(frozen=True, eq=False)
class _BinnedWindows:
    """A set of windows, grouped into the bins of a condition's axis."""

    bin_indices: Array
    x: Array  # the mean position of each bin's windows
    window_means: list[Array]  # for each bin, shape (windows, channels)

    @classmethod
    def from_windows(cls, axis: ConditionAxis, condition_values: Array, window_means: Array) -> Self:
        """Group `window_means` by the bin of `condition_values` on `axis`, and drop small bins."""
        assignments = axis.assign_bins(condition_values)
        positions = axis.to_positions(condition_values)
        bin_indices, sizes = np.unique(assignments[assignments >= 0], return_counts=True)
        # If all bins are small, the largest ones are kept.
        bin_indices = bin_indices[sizes >= min(axis.min_bin_size, sizes.max(initial=0))]
        masks = [assignments == index for index in bin_indices]
        x = np.array([positions[mask].mean() for mask in masks])
        return cls(bin_indices, x, [window_means[mask] for mask in masks])

    def compute_bin_means(self, channel_index: int) -> Array:
        """Return each bin's mean of the channel at `channel_index`."""
        return np.array([means[:, channel_index].mean() for means in self.window_means])


def draw_responses(data: ReportData, condition_indices: list[int]) -> list[Gallery]:
    """Return a gallery for each of `condition_indices`, with a chart per response channel of `data`."""
    if not (data.reference.response_channels and condition_indices):
        return []
    max_panels = min(MAX_PANELS_PER_GALLERY, max(_MAX_TOTAL_PANELS // len(condition_indices), 1))
    return [_draw_condition_response(data, index, max_panels) for index in condition_indices]


def _draw_condition_response(data: ReportData, condition_index: int, max_panels: int) -> Gallery:
    """Return up to `max_panels` charts of a signal's window mean against the condition."""
    schema = data.schema
    condition = schema.conditions[condition_index]
    channel = schema.get_channel(condition_index)
    levels = schema.get_levels(condition_index)
    real_values = data.reference.real.conditions[:, condition_index]
    generated_values = schema.compute_condition(
        condition_index, data.generated_values[:, :, condition.channel]
    )
    axis: ConditionAxis
    if levels:
        axis = LevelAxis(levels, real_values, generated_values)
    else:
        axis = NumericAxis(channel, real_values, generated_values)

    all_real = _BinnedWindows.from_windows(axis, real_values, data.real_means)
    matched = _BinnedWindows.from_windows(
        axis, real_values[data.matched_indices], data.real_means[data.matched_indices]
    )
    generated = _BinnedWindows.from_windows(axis, generated_values, data.generated_means)
    # This can hold inside the real range too: several conditions may never have occurred in combination.
    assignments = axis.assign_bins(data.generated_conditions[:, condition_index])
    is_mostly_extrapolated = np.array(
        [
            2 * data.gate_result.is_extrapolated[assignments == index].sum() > (assignments == index).sum()
            for index in generated.bin_indices
        ],
        dtype=bool,
    )

    channel_indices, note = data.select_channels(data.reference.response_channels, max_panels)
    panels = []
    for index in channel_indices:
        axes = axis.create_axes()
        _plot_all_real(axes, all_real, index, is_continuous=not levels)
        _plot_markers(
            axes, MATCHED_REAL_STYLE, matched.x - axis.marker_offset, matched.compute_bin_means(index)
        )
        x = generated.x + axis.marker_offset
        y = generated.compute_bin_means(index)
        _plot_markers(axes, GENERATED_STYLE, x[~is_mostly_extrapolated], y[~is_mostly_extrapolated])
        _plot_markers(axes, GENERATED_STYLE, x[is_mostly_extrapolated], y[is_mostly_extrapolated], "none")
        set_numeric_ticks(axes.yaxis)
        panels.append(Panel.from_channel(schema.channels[index], render_svg(axes)))
    label = f"{condition.name} ({channel.unit})" if channel.unit else condition.name
    return Gallery(panels=panels, condition_label=label, note=f"{note} {axis.note}".strip())


def _plot_all_real(axes: Axes, bins: _BinnedWindows, channel_index: int, *, is_continuous: bool) -> None:
    """Plot each bin's mean and interquartile range, connected if the condition `is_continuous`."""
    style = ALL_REAL_STYLE
    quartiles = [np.quantile(means[:, channel_index], [0.25, 0.75]) for means in bins.window_means]
    low, high = np.reshape(quartiles, (-1, 2)).T
    if is_continuous:
        axes.fill_between(bins.x, low, high, color=style.color, alpha=0.22, linewidth=0)
    else:
        axes.vlines(bins.x, low, high, color=style.color, alpha=0.22, linewidth=9)
    line_format = style.marker + style.linestyle if is_continuous else style.marker
    axes.plot(bins.x, bins.compute_bin_means(channel_index), line_format, color=style.color, markersize=2.5)


def _plot_markers(axes: Axes, style: PlotStyle, x: Array, y: Array, fillstyle: str = "full") -> None:
    axes.plot(x, y, style.marker, color=style.color, fillstyle=fillstyle, markersize=5.5, clip_on=False)
