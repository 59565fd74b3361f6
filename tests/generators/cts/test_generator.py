"""Editing and sampling with `cts`, on simulated data whose true response is known."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist

from tailsmith.contracts import Contract
from tailsmith.demo.simulator import TEMPERATURE_COEFFICIENTS
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_table
from tests.support.models import shorten_cts_training

MILD_DAYS = {"temperature": {"min": 14, "max": 20}}
# Channel indices of the simulated source.
NO2 = 0
O3 = 2
TEMPERATURE = 3
WIND = 4
RAIN = 5
LOG_OZONE_GAIN_AT_5_DEGREES = 5 * TEMPERATURE_COEFFICIENTS["o3"]


def generate_all_batches(model, request):
    return np.concatenate([batch.values for batch in model.generate(request)])


def test_temperature_shift_raises_ozone_and_preserves_other_channels(air_cts, edit_of):
    request = edit_of({"from": MILD_DAYS, "shift": {"temperature": 5}}, windows=200)
    original = request.edit.original_values
    edited = generate_all_batches(air_cts, request)
    np.testing.assert_allclose((edited - original)[:, :, TEMPERATURE].mean(axis=1), 5, atol=0.01)
    np.testing.assert_allclose(edited[:, :, WIND:], original[:, :, WIND:], atol=1e-9)
    log_gain = np.log(edited[:, :, O3].mean() / original[:, :, O3].mean())
    assert log_gain == pytest.approx(LOG_OZONE_GAIN_AT_5_DEGREES, rel=0.25)
    series_pairs = zip(original[:, :, NO2], edited[:, :, NO2], strict=True)
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in series_pairs]) > 0.9


def test_ozone_keeps_rising_beyond_training_range(air, air_cts, edit_of):
    def compute_mean_ozone(temperature):
        request = edit_of({"from": MILD_DAYS, "set": {"temperature": temperature}}, windows=100)
        return generate_all_batches(air_cts, request)[:, :, O3].mean()

    max_temperature = float(air.conditions[:, 0].max())
    log_gain = np.log(compute_mean_ozone(max_temperature + 5) / compute_mean_ozone(max_temperature))
    assert 0.3 < log_gain / LOG_OZONE_GAIN_AT_5_DEGREES < 1.5


def test_edit_is_identity_for_unchanged_conditions(air, air_cts, rng):
    held_out = air[air.held_out][np.arange(50)]
    edited = air_cts.generator.edit(held_out.values, WindowContext(held_out.conditions, held_out.start), rng)
    np.testing.assert_allclose(edited[:, :, :RAIN], held_out.values[:, :, :RAIN], atol=0.06)


def test_edit_adds_rain_episode_to_dry_day(air_cts, edit_of):
    request = edit_of({"from": {"rain": 0}, "set": {"rain": 10}}, windows=50)
    rain = generate_all_batches(air_cts, request)[:, :, RAIN]
    np.testing.assert_allclose(rain.sum(axis=1), 10)
    assert 1 < (rain > 0).sum(axis=1).mean() < 16


@pytest.mark.parametrize("options", [{"recipe": "paper"}, {"vae": "timevqvae", "mapping": "linear"}], ids=str)
def test_variant_round_trips_and_responds_to_condition(air, edit_of, options, monkeypatch):
    if "recipe" not in options:  # in the paper's recipe, the response passes through the autoencoder
        shorten_cts_training(monkeypatch, step_count=80)
    model = Model.fit(air[np.arange(0, len(air), 4)], Settings("cts", "quick", options=options))
    cool_request = edit_of({"from": MILD_DAYS, "set": {"temperature": 5}}, windows=40)
    hot_request = edit_of({"from": MILD_DAYS, "set": {"temperature": 26}}, windows=40)
    hot = generate_all_batches(Model.from_files(model.to_files()), hot_request)
    np.testing.assert_array_equal(hot, generate_all_batches(model, hot_request))
    assert hot[:, :, O3].mean() > 1.3 * generate_all_batches(model, cool_request)[:, :, O3].mean()
    assert (generate_all_batches(model, replace(hot_request, seed=1)) != hot).any()


def test_sample_matches_moments_for_two_step_windows_without_conditions(generate_values, rng, monkeypatch):
    shorten_cts_training(monkeypatch, step_count=60)
    table = pa.table({"x": rng.normal(10, 2, 600)})
    contract = Contract.from_dict({"name": "x", "source": "", "window": 2, "signals": ["x"]})
    values = generate_values(Model.fit(ingest_table(table, contract), Settings("cts", "quick")))
    assert (values.mean(), values.std()) == pytest.approx((10, 2), abs=0.4)


def test_lower_likeness_increases_distance_from_training_windows(air, air_cts, generate_values):
    def compute_median_distance(likeness):
        values = generate_values(air_cts.with_sampling_options({"likeness": likeness}), windows=100)
        return np.median(cdist(values[:, :, O3], air.training.values[:, :, O3]).min(axis=1))

    assert compute_median_distance("0.1") > 1.1 * compute_median_distance("1")


@pytest.fixture(scope="module")
def machine_windows():
    """Load adds a spike to `flow` at step 5. `stairs` is piecewise constant. Two switches are mostly off."""
    rng = np.random.default_rng(0)
    window_count = 600
    window_length = 16
    shape = (window_count, window_length)
    load = rng.uniform(0, 1, (window_count, 1))
    jumps = rng.normal(size=shape) * (rng.random(shape) < 0.3)
    is_on = (rng.random((window_count, 1)) < 0.3) & (rng.random(shape) < 0.5)
    signals = {
        "flow": rng.normal(size=shape) + 2 * load * (np.arange(window_length) == 5),
        "stairs": jumps.cumsum(axis=1) + 3 * load,
        "burner": 1.0 * is_on,
        "fan": 5.0 * is_on,
    }
    columns = signals | {"load": load.repeat(window_length, axis=1)}
    contract = {
        "name": "x",
        "source": "",
        "window": window_length,
        "stride": window_length,
        "signals": list(signals),
        "conditions": ["load"],
    }
    table = pa.table({name: column.ravel() for name, column in columns.items()})
    return ingest_table(table, Contract.from_dict(contract))


@pytest.fixture(scope="module")
def machine_model(machine_windows):
    return Model.fit(machine_windows, Settings("cts", "quick"))


def test_edit_adds_single_step_effect_and_preserves_plateaus(machine_windows, machine_model, rng):
    low_load = machine_windows[machine_windows.conditions[:, 0] < 0.3]
    context = WindowContext(low_load.conditions + 0.7, low_load.start)
    edited = machine_model.generator.edit(low_load.values, context, rng)
    mean_change = (edited - low_load.values).mean(axis=0)
    assert mean_change[5, 0] - mean_change[[4, 6], 0].mean() == pytest.approx(1.4, abs=0.45)
    assert mean_change[:, 1].mean() == pytest.approx(2.1, abs=0.6)
    stairs = low_load.values[:, :, 1]
    is_plateau = (np.diff(stairs) == 0) & (np.ptp(stairs, axis=1) > 0)[:, None]
    np.testing.assert_allclose(np.diff(edited[:, :, 1])[is_plateau], 0, atol=1e-9)


def test_sample_matches_real_fraction_of_idle_windows(machine_windows, machine_model, generate_values):
    is_real_active = np.ptp(machine_windows.training.values[:, :, 2:4], axis=1) > 0
    is_active = np.ptp(generate_values(machine_model, windows=2000)[:, :, 2:4], axis=1) > 0
    assert is_active.all(axis=1).mean() == pytest.approx(is_real_active.all(axis=1).mean(), abs=0.06)
    assert (is_active[:, 0] == is_active[:, 1]).mean() > 0.97
