"""Histograms of conditions, of values, and of within-window correlations between channels."""

from itertools import combinations

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.metrics import correlations
from tailsmith.report.canvas import create_axes, render_svg, set_numeric_ticks
from tailsmith.report.data import MAX_PANELS_PER_GALLERY, ReportData
from tailsmith.report.figures import Gallery, Panel
from tailsmith.report.formatting import truncate_label
from tailsmith.report.palette import GENERATED_STYLE, MATCHED_REAL_STYLE

_BIN_COUNT = 32
_RANGE_QUANTILES = [0.005, 0.995]  # outliers would otherwise compress the histogram
_CORRELATION_BIN_COUNT = 21  # odd, so that the correlation 0 of a constant channel is in the middle of a bin
_MAX_CHANNEL_PAIRS = 6
_MAX_LEVELS = 12
_MAX_LABEL_LENGTH = 16


def draw_condition_distributions(data: ReportData, requested_conditions: list[int]) -> Gallery:
    """Plot the distribution of each condition of `data`, starting with the `requested_conditions`."""
    schema = data.schema
    order = sorted(range(len(schema.conditions)), key=lambda index: index not in requested_conditions)
    panels = []
    for index in order[:MAX_PANELS_PER_GALLERY]:
        condition = schema.conditions[index]
        real = data.reference.real.conditions[data.matched_indices, index]
        generated = data.generated_conditions[:, index]
        if levels := schema.get_levels(index):
            svg = _draw_level_bars(real, generated, levels)
        else:
            svg = _draw_histograms(real, generated, _compute_bin_edges(real, generated, None))
        role = "requested" if index in requested_conditions else "unconstrained"
        unit = schema.get_channel(index).unit
        panels.append(Panel(name=f"{condition.name} ({role})", unit=unit, svg=svg))
    note = f"Showing {len(panels)} of {len(order):,} conditions." if len(panels) < len(order) else ""
    return Gallery(panels=panels, note=note)


def draw_value_distributions(data: ReportData) -> Gallery:
    """Plot the histogram of each numeric channel of `data`, pooled over windows and steps."""
    channel_indices, note = data.select_channels(data.schema.numeric_channels)
    panels = []
    for index in channel_indices:
        channel = data.schema.channels[index]
        real = data.matched_values[:, :, index].ravel()
        generated = data.generated_values[:, :, index].ravel()
        edges = _compute_bin_edges(real, generated, channel.resolution)
        panels.append(Panel.from_channel(channel, _draw_histograms(real, generated, edges)))
    return Gallery(panels=panels, note=note)


def draw_correlation_distributions(data: ReportData) -> Gallery:
    """Plot histograms of within-window correlations for the channel pairs of `data` that differ most."""
    channel_indices, channel_note = data.select_channels(data.schema.numeric_channels)
    if len(channel_indices) < 2:
        return Gallery(note="There is only one numeric column, so there are no correlations.")
    name_pairs = list(combinations((data.schema.channels[index].name for index in channel_indices), 2))
    real = correlations(data.matched_values[:, :, channel_indices])
    generated = correlations(data.generated_values[:, :, channel_indices])

    # The mean difference of ten quantiles approximates the Wasserstein distance.
    quantiles = np.linspace(0.05, 0.95, 10)
    quantile_differences = np.quantile(real, quantiles, axis=0) - np.quantile(generated, quantiles, axis=0)
    distances = np.abs(quantile_differences).mean(axis=0)
    edges = np.linspace(-1, 1, _CORRELATION_BIN_COUNT + 1)
    panels = []
    for pair_index in np.argsort(-distances, kind="stable")[:_MAX_CHANNEL_PAIRS]:
        svg = _draw_histograms(real[:, pair_index], generated[:, pair_index], edges)
        panels.append(Panel(name=" with ".join(name_pairs[pair_index]), svg=svg))

    if len(panels) == len(name_pairs):
        return Gallery(panels=panels)
    scope = f", among the {len(channel_indices)} columns above" if channel_note else ""
    note = f"Showing the {len(panels)} of {len(name_pairs)} pairs that differ most{scope}."
    return Gallery(panels=panels, note=note)


def _draw_level_bars(real_codes: Array, generated_codes: Array, levels: list[Level]) -> str:
    """Return an SVG bar chart of the percentages of the most frequent `levels`."""
    real_percentages = _compute_level_percentages(real_codes, len(levels))
    generated_percentages = _compute_level_percentages(generated_codes, len(levels))
    shown_codes = np.sort(np.argsort(-real_percentages - generated_percentages, kind="stable")[:_MAX_LEVELS])
    axes = create_axes(left_margin=1.1, height=max(1.45, 0.4 + 0.15 * len(shown_codes)))
    y = -np.arange(len(shown_codes))
    axes.hlines(y + 0.2, 0, real_percentages[shown_codes], color=MATCHED_REAL_STYLE.color, linewidth=3.5)
    axes.hlines(y - 0.2, 0, generated_percentages[shown_codes], color=GENERATED_STYLE.color, linewidth=3.5)
    axes.set_yticks(y, [truncate_label(levels[code], _MAX_LABEL_LENGTH) for code in shown_codes])
    axes.set(xlim=(0, None), ylim=(y[-1] - 0.7, 0.7))
    axes.grid(visible=False, axis="y")
    set_numeric_ticks(axes.xaxis)
    return render_svg(axes)


def _compute_level_percentages(codes: Array, level_count: int) -> Array:
    return 100 * np.bincount(codes.astype(int), minlength=level_count) / len(codes)


def _compute_bin_edges(real: Array, generated: Array, resolution: float | None) -> Array:
    """Return evenly spaced edges that cover the central quantiles of both `real` and `generated`."""
    bounds = np.concatenate([np.quantile(values, _RANGE_QUANTILES) for values in (real, generated)])
    low = bounds.min()
    high = bounds.max()
    is_constant = high - low <= 1e-9 * abs(high)
    if is_constant:
        half_width = max(abs(low) / 100, 1)
        return np.asarray(low + np.linspace(-1, 1, _BIN_COUNT) * half_width)
    bin_width = (high - low) / _BIN_COUNT
    if resolution:
        # Each bin must cover the same number of sensor values, or the histogram shows aliasing.
        bin_width = np.ceil(bin_width / resolution) * resolution
        low -= resolution / 2
    edge_count = max((high - low) // bin_width + 2, _BIN_COUNT // 3)
    return np.asarray(low + bin_width * np.arange(edge_count))


def _draw_histograms(real: Array, generated: Array, edges: Array) -> str:
    """Return an SVG with the normalized histograms of `real` and `generated`."""

    def compute_heights(values: Array) -> Array:
        fractions = np.histogram(values, edges)[0] / len(values)
        return np.asarray(np.r_[0, np.repeat(fractions, 2), 0])

    # Drawn as lines, because matplotlib computes the extent of a patch slowly, one segment at a time.
    x = np.repeat(edges, 2)
    real_heights = compute_heights(real)
    axes = create_axes(left_margin=0.2, height=1.45)
    axes.fill_between(x, real_heights, color=MATCHED_REAL_STYLE.color, alpha=0.2, linewidth=0)
    axes.plot(x, real_heights, color=MATCHED_REAL_STYLE.color, linewidth=0.9)
    style = GENERATED_STYLE
    axes.plot(x, compute_heights(generated), color=style.color, linestyle=style.linestyle, linewidth=1.3)
    axes.set_ylim(bottom=0)
    axes.set_yticks([])
    set_numeric_ticks(axes.xaxis)
    return render_svg(axes)
