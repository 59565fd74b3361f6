"""The t-SNE chart, in which each window's signals are one point."""

import numpy as np
from sklearn.manifold import TSNE

from tailsmith.report.canvas import create_axes, render_svg
from tailsmith.report.data import ReportData, sample_rows
from tailsmith.report.figures import Gallery, Panel
from tailsmith.report.palette import ALL_REAL_STYLE, GENERATED_STYLE, MATCHED_REAL_STYLE

_MAX_WINDOWS_PER_SET = 130


def draw_embedding(data: ReportData) -> Gallery:
    """Plot a t-SNE embedding of samples of the real, matched real and generated windows of `data`."""
    reference = data.reference
    real_indices = sample_rows(reference.real.population_indices, _MAX_WINDOWS_PER_SET)
    windows_by_style = {
        ALL_REAL_STYLE: reference.real.values[real_indices],
        MATCHED_REAL_STYLE: data.sample_matched_values(_MAX_WINDOWS_PER_SET),
        GENERATED_STYLE: sample_rows(data.generated_values, _MAX_WINDOWS_PER_SET),
    }
    # Condition channels are excluded: they would put generated windows near real ones whatever the signals.
    channel_indices = reference.response_channels or data.schema.signal_channels
    columns = [data.schema.numeric_channels.index(index) for index in channel_indices]
    features = reference.compute_features(np.concatenate(list(windows_by_style.values())))
    series = features.standardized[:, :, columns]
    vectors = series.reshape(len(series), -1)
    if not np.ptp(vectors, axis=0).any():
        return Gallery(note="All windows are identical, so there is nothing to embed.")

    # Fewer iterations and a coarser Barnes-Hut angle than the defaults, because this is the slowest chart.
    tsne = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=400, angle=0.8, random_state=0)
    set_sizes = [len(windows) for windows in windows_by_style.values()]
    coordinates_by_set = np.split(tsne.fit_transform(vectors), np.cumsum(set_sizes)[:-1])

    axes = create_axes(width=7, height=3.8, left_margin=0.18, bottom_margin=0.1)
    for style, coordinates in zip(windows_by_style, coordinates_by_set, strict=True):
        is_background = style is ALL_REAL_STYLE
        axes.plot(
            *coordinates.T,
            style.marker,
            color=style.color,
            markersize=3 if is_background else 5,
            markeredgewidth=0,
            alpha=0.6 if is_background else 0.8,
        )
    axes.set_axis_off()
    counts = ", ".join(f"{len(windows)} {style.label}" for style, windows in windows_by_style.items())
    return Gallery(panels=[Panel(name=f"Random sample of windows: {counts}", svg=render_svg(axes))])
