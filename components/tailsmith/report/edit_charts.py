"""The charts and tables of one explained edit. Imports matplotlib."""

import numpy as np

from tailsmith.generators.explanation import ExplainedEdit, Traversal
from tailsmith.report.canvas import create_axes, render_svg, set_numeric_ticks, use_chart_style
from tailsmith.report.data import ReportData
from tailsmith.report.figures import ClusterRow, EditFigures, Gallery, Panel
from tailsmith.report.palette import GENERATED_STYLE
from tailsmith.report.window_charts import draw_over_real_band

_LISTED_NEIGHBOURS_PER_CLUSTER = 2


def draw_edit_figures(data: ReportData, edit: ExplainedEdit) -> EditFigures:
    """Return the report's section for `edit`. `data` determines which channels are shown."""
    explanation = edit.explanation
    with use_chart_style():
        comparison = _draw_edited_window(data, edit)
        traversal = _draw_traversal(data, explanation.traversal)
    clusters = [
        ClusterRow(
            rank=cluster.rank,
            centroid=cluster.centre,
            selected_count=len(cluster.neighbours),
            size=cluster.size,
            nearest_labels=cluster.neighbours[:_LISTED_NEIGHBOURS_PER_CLUSTER],
        )
        for cluster in explanation.clusters
    ]
    return EditFigures(
        window_id=edit.window_id,
        original_label=explanation.origin,
        changes=explanation.changes,
        clusters=clusters,
        total_cluster_count=explanation.all_clusters,
        trend_fraction=explanation.trend_share,
        rules_before=explanation.rules_before,
        rules_after=explanation.rules_after,
        importance=explanation.importance,
        comparison=comparison,
        traversal=traversal,
    )


def _draw_edited_window(data: ReportData, edit: ExplainedEdit) -> Gallery:
    """Plot the channels that `edit` changed over the real band. The others are the original's readings."""
    is_unchanged = (edit.edited_values == edit.original_values).all(axis=0)
    changed_values = np.where(is_unchanged, np.nan, edit.edited_values)
    return draw_over_real_band(data, changed_values[np.newaxis], [GENERATED_STYLE.linestyle])


def _draw_traversal(data: ReportData, traversal: Traversal) -> Gallery:
    """Plot each signal's mean against the values of the swept condition."""
    channel_indices, note = data.select_channels(data.schema.signal_channels)
    is_numeric = all(isinstance(value, float) for value in traversal.values)
    x = np.array(traversal.values, dtype=float) if is_numeric else np.arange(len(traversal.values))
    panels = []
    for index in channel_indices:
        channel = data.schema.channels[index]
        means = traversal.signals[channel.name].mean(axis=1)
        axes = create_axes() if is_numeric else create_axes(bottom_margin=0.6)
        axes.plot(x, means, color=GENERATED_STYLE.color, marker=GENERATED_STYLE.marker, markersize=4)
        if is_numeric:
            set_numeric_ticks(axes.xaxis)
        else:
            axes.set_xticks(x, [f"{value!s:.10}" for value in traversal.values], rotation=60, ha="right")
        set_numeric_ticks(axes.yaxis)
        panels.append(Panel.from_channel(channel, render_svg(axes)))
    return Gallery(panels=panels, condition_label=traversal.condition, note=note)
