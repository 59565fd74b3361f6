"""Builds reports from given windows with the pipeline's steps, without training a model."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pyarrow as pa

from tailsmith.contracts import Contract, Scenario
from tailsmith.demo.simulator import simulate_air_quality
from tailsmith.gate import GateResult, Reference, run_gate
from tailsmith.ingest import ingest_table
from tailsmith.report import draw_figures, render_report
from tailsmith.report.figures import Figures
from tailsmith.store import Manifest
from tailsmith.windows import Windows
from tailsmith.windows.resolve import resolve_independent_windows
from tailsmith.windows.tables import WindowBatch, batch_to_table
from tests.support.html_page import HtmlPage

HOT_TEMPERATURE = 20


@cache
def get_air_frame():
    return simulate_air_quality(days=200)


def ingest_frame(frame, **contract_fields):
    defaults = {"name": "air", "source": "", "time": "timestamp", "entity": ["station"], "window": 24}
    return ingest_table(pa.Table.from_pandas(frame), Contract.model_validate(defaults | contract_fields))


@dataclass(frozen=True, eq=False)
class ValidatedRun:
    """Candidate windows that went through the gate, with the figures of their report."""

    windows: Windows
    scenario: Scenario
    gate_result: GateResult
    figures_json: bytes

    @classmethod
    def from_values(
        cls, windows, values, *, corrupt=lambda frame: frame, explained_edit=None, **scenario_fields
    ):
        """Validate `values` against the real `windows`. `corrupt` modifies their rows beforehand."""
        if "rows" not in scenario_fields:
            scenario_fields["windows"] = len(values)
        scenario = Scenario.model_validate({"name": "hot"} | scenario_fields)
        schema = windows.schema
        reference = Reference(windows)
        request = resolve_independent_windows(scenario, schema, reference.real.conditions)
        start = np.full(len(values), windows.start[0])
        batch = WindowBatch(np.arange(len(values)), values, start, schema.compute_conditions(values))
        gate_result = run_gate(reference, request, [corrupt(batch_to_table(batch, schema).to_pandas())])
        figures_json = draw_figures(reference, request, gate_result, explained_edit)
        return cls(windows, scenario, gate_result, figures_json)

    @property
    def figures(self):
        return Figures.model_validate_json(self.figures_json)

    def build_manifest(self, **overrides):
        verdict = self.gate_result.verdict
        fields = {
            "status": "passed" if verdict.passed else "rejected",
            "dataset": "air/hot",
            "version": None,
            "created": datetime(2026, 5, 4, tzinfo=UTC),
            "windows": len(self.gate_result.window_ids),
            "files": {},
            "checks": verdict.checks,
            "evidence": verdict.evidence,
            "source": "sources/air/0",
            "source_fingerprint": "f" * 64,
            "windows_digest": self.windows.digest,
            "contract": self.windows.schema.contract.model_dump(mode="json", exclude_none=True),
            "scenario": self.scenario.model_dump(mode="json", exclude_none=True),
            "conditions": list(self.scenario.when),
            "seed": 0,
            "model_key": None,
            "generator": None,
            "request_hash": "0" * 64,
            "libraries": {"numpy": np.__version__},
            "held_out": [("2021-01-05", "2021-01-06")],
            "ingest": self.windows.ingest_statistics,
        }
        return Manifest(**fields | overrides)

    def render_html(self, **manifest_overrides):
        return render_report(self.build_manifest(**manifest_overrides), self.figures_json).decode()

    def render_page(self, **manifest_overrides):
        return HtmlPage(self.render_html(**manifest_overrides))
