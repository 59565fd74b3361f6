"""The example plugin, installed with pip and used through the Python API."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tailsmith

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "generator_plugin"
# y = 2 · heat plus an AR(1) process with coefficient 0.8.
USER_SCRIPT = """
import json
import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tailsmith

rng = np.random.default_rng(0)
heat = rng.normal(20, 5, 600).repeat(8)
data = pd.DataFrame({"heat": heat, "y": 2 * heat + lfilter([1], [1, -0.8], rng.normal(size=len(heat)))})
contract = {"window": 8, "signals": "y", "conditions": "heat"}
model = tailsmith.fit(data, contract, generator="var", options={"ridge_penalty": 0.1})
scenario = {"windows": 300, "when": {"heat": 28}}
rows = model.generate(**scenario)
model.save(sys.argv[1])
windows = rows["y"].to_numpy().reshape(-1, 8)
noiseless = model.model.with_sampling_options({"noise_scale": "0"})
repeated_context = noiseless.condition_sampler.real[np.zeros(5, int)]
result = {
    "mean": windows.mean(),
    "autocorrelation": np.corrcoef(windows[:, :-1].ravel(), windows[:, 1:].ravel())[0, 1],
    "is_equal_after_loading": tailsmith.load_model(sys.argv[1]).generate(**scenario).equals(rows),
    "series_row_count": len(model.generate(length=24, windows=2)),
    "noiseless_std": noiseless.generator.sample(repeated_context, rng).std(axis=0).max(),
    "has_imported_prefect": "prefect" in sys.modules,
}
print(json.dumps(result))
"""


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("plugin") / "model"


@pytest.fixture(scope="module")
def script_result(tmp_path_factory, model_directory):
    """The output of `USER_SCRIPT` in a process that has the plugin. It saves a model to `model_directory`."""
    site_directory = tmp_path_factory.mktemp("site")
    pip_options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site_directory]
    subprocess.run([sys.executable, "-m", "pip", "install", *pip_options, EXAMPLE_DIRECTORY], check=True)
    python_path = os.pathsep.join(filter(None, [str(site_directory), os.environ.get("PYTHONPATH")]))
    process = subprocess.run(
        [sys.executable, "-c", USER_SCRIPT, model_directory],
        env=os.environ | {"PYTHONPATH": python_path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_plugin_learns_response_and_autocorrelation(script_result):
    assert script_result["mean"] == pytest.approx(56, abs=0.5)
    assert script_result["autocorrelation"] == pytest.approx(0.8, abs=0.06)


def test_plugin_model_generates_identical_rows_after_loading(script_result):
    assert script_result["is_equal_after_loading"]


def test_plugin_generates_series_without_continuation_capability(script_result):
    assert script_result["series_row_count"] == 48


def test_plugin_sampling_option_applies_without_retraining(script_result):
    assert script_result["noiseless_std"] == pytest.approx(0, abs=1e-9)


def test_python_api_does_not_import_prefect(script_result):
    assert not script_result["has_imported_prefect"]


@pytest.mark.usefixtures("script_result")
def test_loading_names_generator_when_plugin_is_not_installed(model_directory):
    with pytest.raises(tailsmith.StoreError, match="generator 'var', which is not installed"):
        tailsmith.load_model(model_directory)
