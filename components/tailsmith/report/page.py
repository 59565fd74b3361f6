"""Renders a run's report as one HTML file that needs neither scripts nor a network."""

import json

from tailsmith.advice import list_advice
from tailsmith.ingest.summary.counters import COLUMN_COUNTER_LABELS, ROW_COUNTER_LABELS, WINDOW_COUNTER_LABELS
from tailsmith.report.check_rows import GAUGE_MAXIMUM, CheckRow
from tailsmith.report.figures import Figures
from tailsmith.report.palette import ALL_REAL_STYLE, GENERATED_STYLE, MATCHED_REAL_STYLE
from tailsmith.report.scenario_text import describe_requested_conditions
from tailsmith.report.templating import render_template
from tailsmith.store import Manifest


def render_report(manifest: Manifest, figures: bytes) -> bytes:
    """Return the UTF-8 HTML report for `manifest`. `figures` is the JSON that `draw_figures` returns."""
    documents = {"Scenario": manifest.scenario, "Contract": manifest.contract}
    return render_template(
        "report.html",
        manifest=manifest,
        figures=Figures.model_validate_json(figures),
        requested_conditions=describe_requested_conditions(manifest.scenario),
        checks=[CheckRow.from_check(check) for check in manifest.checks],
        advice=list_advice(manifest),
        gauge_maximum=GAUGE_MAXIMUM,
        styles={"generated": GENERATED_STYLE, "matched_real": MATCHED_REAL_STYLE, "all_real": ALL_REAL_STYLE},
        row_counter_labels=ROW_COUNTER_LABELS,
        window_counter_labels=WINDOW_COUNTER_LABELS,
        column_counter_labels=COLUMN_COUNTER_LABELS,
        documents={
            title: json.dumps(document, indent=2, ensure_ascii=False) for title, document in documents.items()
        },
    )
