"""Draws the charts that compare generated and real windows. Imports matplotlib and scikit-learn."""

from tailsmith.report.canvas import use_chart_style
from tailsmith.report.data import ReportData
from tailsmith.report.distribution_charts import (
    draw_condition_distributions,
    draw_correlation_distributions,
    draw_value_distributions,
)
from tailsmith.report.embedding_chart import draw_embedding
from tailsmith.report.figures import Charts
from tailsmith.report.response_charts import draw_responses
from tailsmith.report.series_charts import draw_autocorrelations, draw_long_series
from tailsmith.report.window_charts import draw_example_windows, draw_mean_profiles
from tailsmith.windows import Request


def draw_charts(data: ReportData, request: Request) -> Charts:
    """Return all comparison charts of `data`. `request` determines which conditions are emphasized."""
    linked_windows = data.gate_result.linked_windows
    with use_chart_style():
        return Charts(
            condition_distributions=draw_condition_distributions(data, request.requested_conditions),
            long_series=draw_long_series(data, linked_windows) if linked_windows else None,
            autocorrelations=draw_autocorrelations(data, linked_windows) if linked_windows else None,
            example_windows=draw_example_windows(data),
            value_distributions=draw_value_distributions(data),
            correlation_distributions=draw_correlation_distributions(data),
            mean_profiles=draw_mean_profiles(data),
            responses=draw_responses(data, request.requested_conditions),
            embedding=draw_embedding(data),
        )
