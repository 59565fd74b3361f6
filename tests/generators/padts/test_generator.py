"""Sampling and editing with `padts`, trained briefly on the simulated source."""

import numpy as np
import pytest

from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings

TINY_OPTIONS = {"updates": "3", "width": "8", "batch": "8", "diffusion_steps": "10"}


@pytest.fixture(scope="module")
def model(air):
    return Model.fit(air, Settings("padts", options={"updates": "150", "width": "32", "solver_steps": "8"}))


def fit_tiny_model(windows, options):
    return Model.fit(windows[np.arange(300)], Settings("padts", options=TINY_OPTIONS | options))


@pytest.fixture(scope="module")
def unablated_weights(air):
    return fit_tiny_model(air, {}).to_files()["model.safetensors"]


def test_guidance_scales_response_to_condition(model, air, generate_values):
    ozone = air.schema.channel_index_by_name["o3"]

    def compute_median_ozone(values):
        return np.median(values[:, :, ozone].mean(axis=1))

    baseline = compute_median_ozone(air.values)
    real_effect = compute_median_ozone(air.values[air.conditions[:, 0] > 28]) - baseline

    def compute_relative_effect(guidance):
        values = generate_values(
            model.with_sampling_options({"guidance": guidance}), when={"temperature": {"min": 28}}
        )
        return (compute_median_ozone(values) - baseline) / real_effect

    conditional_effect = compute_relative_effect("1")
    assert conditional_effect == pytest.approx(1, abs=0.2)
    assert abs(compute_relative_effect("0")) < 0.3
    assert compute_relative_effect("1.5") > conditional_effect + 0.1


def test_edit_raises_response_and_preserves_window_shape(model, air, edit_of):
    def double_centre(series):
        """Subtract the mean daily profile and each window's mean."""
        return (series - series.mean(axis=0) - series.mean(axis=1, keepdims=True)).ravel()

    ozone = air.schema.channel_index_by_name["o3"]
    request = edit_of({"shift": {"temperature": 5}}, windows=60)
    (batch,) = model.generate(request)
    original = np.log1p(request.edit.original_values[:, :, ozone])
    edited = np.log1p(batch.values[:, :, ozone])
    assert (edited.mean(axis=1) > original.mean(axis=1)).mean() > 0.9
    assert np.corrcoef(double_centre(original), double_centre(edited))[0, 1] > 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"time_channel": "0"},
        {"feature_channel": "0"},
        {"population": "0"},
        {"same_step": "0"},
        {"alpha": "1"},
        {"recipe": "paper"},
    ],
    ids=str,
)
def test_ablation_changes_weights_and_round_trips(air, generate_values, unablated_weights, options):
    ablated = fit_tiny_model(air, options)
    files = ablated.to_files()
    assert files["model.safetensors"] != unablated_weights
    values = generate_values(Model.from_files(files), windows=5)
    np.testing.assert_array_equal(values, generate_values(ablated, windows=5))
    assert np.isfinite(values).all()
