"""The report as Chromium renders it, opened from a file with no network."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support.reports import HOT_TEMPERATURE, ValidatedRun, get_air_frame, ingest_frame

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Names that contain HTML, matplotlib math text and CJK characters.
SIGNALS = {"no2": "<script>document.title='ran'</script>", "o3": "_$x$ 臭氧"}
CONDITION = '"><img src=x>'
LEVELS = {"centre": "</text><b>", "harbour": "$\\frac$", "hills": "_山", "suburb": "a & b"}

# The report allows no script, so an enclosing page measures it.
MEASURING_PAGE = """<!doctype html><meta charset="utf-8"><output></output>
<iframe width="1200" height="900" srcdoc="REPORT" onload="
  const page = this.contentDocument;
  const selectAll = selector => [...page.querySelectorAll(selector)];
  const getVisibleTexts = selector =>
    selectAll(selector).filter(node => node.getBoundingClientRect().width).map(node => node.textContent);
  document.querySelector('output').textContent = JSON.stringify({
    title: page.title,
    injected_element_count: selectAll('script, img, svg b').length,
    request_count: this.contentWindow.performance.getEntriesByType('resource').length,
    overflow_pixels: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    chart_heights: selectAll('figure svg').map(node => node.getBBox().height),
    captions: getVisibleTexts('figcaption'),
    headings: getVisibleTexts('h2'),
    labels: getVisibleTexts('svg text'),
  })"></iframe>"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def measurements(tmp_path_factory):
    frame = get_air_frame().rename(columns=SIGNALS | {"temperature": CONDITION}).replace({"station": LEVELS})
    windows = ingest_frame(
        frame,
        signals={name: {"unit": "µg/m³"} for name in SIGNALS.values()},
        conditions={CONDITION: {"summary": "mean"}, "station": {"kind": "category"}},
    )
    when = {CONDITION: {"min": HOT_TEMPERATURE}, "station": list(LEVELS.values())}
    hot_values = windows.values[windows.conditions[:, 0] >= HOT_TEMPERATURE][:60]
    report = ValidatedRun.from_values(windows, hot_values, when=when).render_html()
    directory = tmp_path_factory.mktemp("browser")
    (directory / "page.html").write_text(
        MEASURING_PAGE.replace("REPORT", html.escape(report)), encoding="utf-8"
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={directory / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [CHROMIUM, *flags, "--dump-dom", (directory / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=60).stdout
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", dom, re.DOTALL)[1]))


def test_all_charts_render_offline_without_overflow(measurements):
    # Two conditions; examples, histograms and profiles of three columns; three correlations; two responses
    # of two signals; the embedding.
    assert len(measurements["chart_heights"]) == 2 + 3 * 3 + 3 + 2 * 2 + 1
    assert min(measurements["chart_heights"]) > 50
    assert measurements["request_count"] == 0
    assert measurements["overflow_pixels"] == 0


def test_names_with_markup_render_as_text(measurements):
    assert measurements["injected_element_count"] == 0
    assert measurements["title"].startswith("air/hot")
    assert {f"{name} µg/m³" for name in SIGNALS.values()} <= set(measurements["captions"])
    assert f"Response to {CONDITION}" in measurements["headings"]
    assert set(LEVELS.values()) <= set(measurements["labels"])
