"""The HTML report of a run, and the store's index page."""

from tailsmith.report.draw import draw_figures
from tailsmith.report.index import write_index
from tailsmith.report.page import render_report

__all__ = ["draw_figures", "render_report", "write_index"]
