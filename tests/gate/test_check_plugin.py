"""The example in examples/check_plugin, installed with pip and used through the public API."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import tailsmith
from tests.support.gate import get_check

PLUGIN_DIRECTORY = Path(__file__).parents[2] / "examples" / "check_plugin"


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A directory into which pip has installed the example."""
    directory = tmp_path_factory.mktemp("site")
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", directory]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, PLUGIN_DIRECTORY], check=True)
    return directory


def test_plugin_passes_real_data_and_rejects_stuck_signal(site_directory, air_table, monkeypatch):
    monkeypatch.syspath_prepend(site_directory)
    frame = air_table.to_pandas()
    frame = frame.loc[frame["station"] == "hills", ["timestamp", "no2", "o3"]].dropna()
    frame = frame[frame.groupby(frame["timestamp"].dt.date)["o3"].transform("size") == 24]
    is_training = frame["timestamp"].dt.isocalendar().week % 3 > 0

    # The model only supplies the real windows to compare with, so one training update is enough.
    options = {"width": 16, "updates": 1}
    contract = {"time": "timestamp", "window": 24, "signals": ["no2", "o3"]}
    model = tailsmith.fit(frame[is_training], contract, generator="padts", effort="quick", options=options)

    unseen = frame[~is_training].reset_index(drop=True)
    verdict = model.validate(unseen)
    assert verdict.passed
    assert "flatline" in verdict.named("passed")

    # o3 is stuck for four hours of every seventh day, which the built-in checks do not detect.
    is_stuck = (unseen.index // 24 % 7 == 0) & (unseen.index % 24).isin([2, 3, 4])
    verdict = model.validate(unseen.assign(o3=unseen["o3"].mask(is_stuck).ffill()))
    assert verdict.named("failed") == ["flatline"]
    detail = get_check(verdict, "flatline").detail
    assert re.match(r"o3: 1\d\.\d% of the windows repeat one value for 4 steps", detail)
