"""The tables and charts that are computed from the windows."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tailsmith.generators.explanation import (
    ConditionChange,
    ExplainedEdit,
    Explanation,
    SelectedCluster,
    Traversal,
)
from tests.support.reports import HOT_TEMPERATURE, ValidatedRun, get_air_frame, ingest_frame

HATCH_TAG = "<pattern"


def parse_cell(cell):
    return float(cell.text.replace(",", ""))


def test_signal_table_shows_mean_of_each_window_set(hot_run):
    real_means = hot_run.windows[~hot_run.windows.is_overlapping].values[:, :, 1].mean(axis=1)
    gate_result = hot_run.gate_result
    matched_mean = (real_means[gate_result.matched_indices] * gate_result.matched_weights).sum()
    ozone = {row.name: row for row in hot_run.figures.signals}["o3"]
    assert parse_cell(ozone.generated) == pytest.approx(gate_result.sample_values[:, :, 1].mean(), rel=1e-3)
    assert parse_cell(ozone.matched_real) == pytest.approx(matched_mean, rel=1e-3)
    assert parse_cell(ozone.all_real) == pytest.approx(real_means.mean(), rel=1e-3)
    assert parse_cell(ozone.matched_real) > 1.3 * parse_cell(ozone.all_real)


def test_condition_table_shows_open_ended_range_and_unconstrained_condition(hot_run):
    text = hot_run.render_page()["request"]
    assert f"temperaturewindow mean at least {HOT_TEMPERATURE} " in text
    assert "station any 4 levels" in text


def test_response_chart_has_no_hatching_inside_real_range(hot_run):
    (response,) = hot_run.figures.charts.responses
    assert [panel.name for panel in response.panels] == ["no2", "o3"]
    assert not any(HATCH_TAG in panel.svg for panel in response.panels)


def test_response_chart_is_hatched_for_single_window_beyond_real_range(air_windows):
    hottest_index = air_windows.conditions[:, 0].argmax()
    values = air_windows.values[[hottest_index]]
    values[:, :, air_windows.schema.channel_index_by_name["temperature"]] += 4
    when = {"temperature": {"min": air_windows.conditions[hottest_index, 0] + 3}}
    run = ValidatedRun.from_values(air_windows, values, when=when)
    page = run.render_page()
    assert all(HATCH_TAG in panel.svg for panel in run.figures.charts.responses[0].panels)
    assert "No real window meets the request" in page["evidence"]
    assert "1 window of 24 steps" in page["verdict"]


def test_report_renders_without_complete_windows(air_windows):
    run = ValidatedRun.from_values(
        air_windows,
        air_windows.values[:5],
        corrupt=lambda frame: frame.drop(columns="o3"),
        when={"station": "hills"},
    )
    page = run.render_page()
    assert "no complete windows" in page["verdict"]
    assert "column is missing: o3" in page["verdict"]
    assert "station hills – –" in page["request"]
    assert "There are no charts" in page["charts"]


@pytest.mark.parametrize("factor", [1e6, 1e300])
def test_report_renders_signal_with_wrong_scale(air_windows, factor):
    run = ValidatedRun.from_values(
        air_windows, air_windows.values[:40], corrupt=lambda frame: frame.assign(o3=frame.o3 * factor)
    )
    ozone = run.figures.signals[0]  # a failing column comes first
    assert ozone.name == "o3"
    assert parse_cell(ozone.generated) > 1e5 * parse_cell(ozone.all_real)
    assert "Rejected" in run.render_page()["verdict"]
    assert all("nan" not in panel.svg for panel in run.figures.charts.value_distributions.panels)


def test_report_explains_missing_charts_for_single_constant_channel():
    windows = ingest_frame(get_air_frame().assign(o3=5.0), signals=["o3"])
    page = ValidatedRun.from_values(windows, windows.values[:40]).render_page()
    assert "No condition was requested" in page["request"]
    assert "there are no correlations" in page["correlations"]
    assert "nothing to embed" in page["embedding"]


def test_channel_subset_starts_with_failed_channel_for_wide_data():
    names = [f"s{index}" for index in range(200)]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 200)), columns=names)
    windows = ingest_frame(frame, signals=names, time=None, entity=[], window=4, stride=4)
    run = ValidatedRun.from_values(
        windows, windows.values[:40], corrupt=lambda frame: frame.assign(s173=frame.s173 + 9)
    )
    shown_names = [panel.name for panel in run.figures.charts.value_distributions.panels]
    assert len(shown_names) == 12
    assert shown_names[0] == "s173"
    assert "dynamics, window mean: mean = " in run.render_page()["verdict"]
    assert "Showing 12 of 200 columns" in run.render_page()["values"]
    assert len(run.render_html()) < 1_500_000


def test_rows_scenario_gets_response_charts_for_ordinal_and_skewed_conditions(tmp_path):
    order = ["suburb", "hills", "harbour", "centre"]
    conditions = {"rain": {"summary": "sum", "min": 0}, "station": {"kind": "ordinal", "order": order}}
    windows = ingest_frame(get_air_frame(), signals=["o3"], conditions=conditions)
    wet = windows[(windows.conditions[:, 0] > 1) & (windows.conditions[:, 1] < 2)]
    rows = {"rain": wet.conditions[:, 0], "station": [order[int(code)] for code in wet.conditions[:, 1]]}
    pd.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
    run = ValidatedRun.from_values(windows, wet.values, rows=str(tmp_path / "rows.parquet"))
    rain_response, station_response = run.figures.charts.responses
    assert "per row: suburb, hills" in run.render_page()["request"]
    assert "logarithmic" in rain_response.note
    assert sorted(order, key=station_response.panels[0].svg.index) == order


@pytest.mark.parametrize("swept_values", [[10.0, 25.0], ["hills", "centre"]], ids=["numbers", "levels"])
def test_edit_section_shows_explanation(air_windows, swept_values):
    explanation = Explanation(
        origin="hills, 2021-05-10",
        changes=[ConditionChange("temperature", 10.0, 25.0, "interpolated between 20 and 30")],
        clusters=[SelectedCluster({"temperature": 11.0}, rank=1, size=9, neighbours=["a", "b", "c"])],
        all_clusters=50,
        trend_share=0.75,
        rules_before=["temperature ≤ 15"],
        rules_after=["temperature > 15"],
        importance={"temperature": 1.0},
        traversal=Traversal("swept", swept_values, dict.fromkeys(["no2", "o3"], np.ones((2, 24)))),
    )
    explained_edit = ExplainedEdit(7, air_windows.values[0], air_windows.values[1], explanation)
    run = ValidatedRun.from_values(air_windows, air_windows.values[:5], explained_edit=explained_edit)
    text = run.render_page()["edit"]
    assert "Window 7 is an edit of hills, 2021-05-10" in text
    assert "temperature changes from 10.0 to 25.0, interpolated between 20 and 30" in text
    assert "contributes 75%" in text
    assert "Aftertemperature > 15" in text
    assert "3 of 9" in text
    assert "other values of swept" in text


def test_import_loads_no_plotting_library():
    code = "import sys, tailsmith.report; sys.exit(bool({'matplotlib', 'sklearn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
