"""A stored report plots no single real window; the examples page does, outside the store."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.axes import Axes

from tailsmith.gate import Reference
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.generators.explanation import ExplainedEdit
from tailsmith.report.bands import compute_real_band
from tailsmith.report.data import ReportData
from tailsmith.report.edit_charts import _draw_edited_window
from tailsmith.report.series_charts import draw_long_series
from tailsmith.report.window_charts import draw_example_windows, draw_mean_profiles
from tailsmith_flows.cli.parser import main
from tests.test_release_fixture import ARCHIVE


@pytest.fixture
def plotted_curves(monkeypatch):
    """The y values of every line and of both edges of every band, as they reach matplotlib."""
    curves = []
    monkeypatch.setattr(Axes, "plot", lambda _, x, y, **style: curves.append(y))
    monkeypatch.setattr(Axes, "fill_between", lambda _, x, low, high, **style: curves.extend([low, high]))
    return curves


def count_real_curves(curves, windows):
    """Return how many varying window-length pieces of `curves` equal a channel of a real window."""
    window_length = windows.schema.window_length
    real_curves = windows.values.transpose(0, 2, 1).reshape(-1, window_length)
    pieces = np.concatenate(curves).reshape(-1, window_length)
    return sum(np.isclose(real_curves, piece).all(axis=1).any() for piece in pieces if np.ptp(piece) > 0)


@pytest.mark.parametrize("matched_count", [1, 3, 40])
def test_charts_plot_no_real_window_even_if_generated_windows_copy_them(
    hot_run, plotted_curves, matched_count
):
    windows = hot_run.windows
    gate_result = replace(
        hot_run.gate_result,
        matched_indices=hot_run.gate_result.matched_indices[:matched_count],
        matched_weights=np.full(matched_count, 1 / matched_count),
    )
    data = ReportData(Reference(windows), gate_result)
    real = data.reference.real
    edited_values = real.values[0].copy()
    edited_values[:, 0] += 0.123
    galleries = [
        draw_example_windows(data),
        draw_mean_profiles(data),
        draw_long_series(data, LinkedWindows(real.values, real.previous_indices)),
        _draw_edited_window(data, ExplainedEdit(0, real.values[0], edited_values, explanation=None)),
    ]
    assert all(gallery.panels for gallery in galleries)
    assert ("No real data is drawn" in galleries[0].note) == (matched_count < 10)
    assert count_real_curves(plotted_curves, windows) == 0
    assert any(np.array_equal(curve, edited_values[:, 0]) for curve in plotted_curves)


def test_shifted_condition_channel_of_edit_is_hidden(hot_run):
    data = ReportData(Reference(hot_run.windows), hot_run.gate_result, is_edit=True)
    is_hidden = np.isnan(data.hide_real_curves(hot_run.windows.values[:1] + 4)).all(axis=(0, 1))
    assert is_hidden.tolist() == [False, False, True, True]  # no2, o3, temperature, station


def test_real_band_averages_windows_when_they_never_cross_and_one_has_most_weight():
    values = 2.0 ** np.arange(10).reshape(10, 1, 1) * np.ones((1, 4, 1))
    band = compute_real_band(values, np.r_[np.zeros(500, dtype=int), np.arange(10)])
    assert [curve[0, 0] for curve in band] == [1.5, pytest.approx(102.3), 384]


@pytest.mark.parametrize(
    ("ref", "real_label"),
    [("air/mild", "nearest real"), ("air/week", "nearest real"), ("air/warmer", "original")],
)
def test_examples_page_is_written_outside_store(tmp_path, capsys, monkeypatch, ref, real_label):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    store_directory = tmp_path / "store"
    stored_files = set(store_directory.rglob("*"))
    assert main(["report", ref, "--examples", "--json", "--store", str(store_directory)]) == 0
    page = Path(json.loads(capsys.readouterr().out)["path"]).read_text()
    assert "contains real readings" in page
    assert real_label in page
    assert set(store_directory.rglob("*")) == stored_files
