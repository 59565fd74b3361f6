"""Computes the tables and charts of a report from the gate's result."""

from tailsmith.gate import GateResult, Reference
from tailsmith.generators.explanation import ExplainedEdit
from tailsmith.report.data import ReportData
from tailsmith.report.figures import Figures
from tailsmith.report.tables import build_condition_rows, build_group_rows, build_signal_rows
from tailsmith.windows import Request


def draw_figures(
    reference: Reference,
    request: Request,
    gate_result: GateResult,
    explained_edit: ExplainedEdit | None = None,
    control_result: GateResult | None = None,
) -> bytes:
    """Return all parts of a report that need the windows, as JSON for `render_report`.

    Args:
        reference: The real windows.
        request: The request that the generated windows serve.
        gate_result: The gate's result, with its sample of generated windows.
        explained_edit: An edit to show with its explanation.
        control_result: The gate's result for `request.controls`.
    """
    # Imported here because the plotting libraries load slowly, and most commands draw nothing.
    from tailsmith.report.charts import draw_charts
    from tailsmith.report.edit_charts import draw_edit_figures

    data = ReportData(reference, gate_result, is_edit=request.edit is not None)
    signal_channels, signals_note = data.select_channels(reference.schema.signal_channels)
    figures = Figures(
        conditions=build_condition_rows(data, request),
        groups=build_group_rows(data, request),
        signals=build_signal_rows(data, signal_channels),
        signals_note=signals_note,
        matched_window_count=len(gate_result.matched_indices),
        charts=draw_charts(data, request) if data.is_comparable else None,
        edit=draw_edit_figures(data, explained_edit) if explained_edit else None,
    )
    if request.controls and control_result:
        control_data = ReportData(reference, control_result)
        figures.controls = build_condition_rows(control_data, request.controls)
        figures.controls += build_signal_rows(control_data, signal_channels)
    return figures.model_dump_json().encode()
