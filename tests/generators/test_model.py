"""The default model's output against the simulator's known responses, and its stored format."""

import json

import numpy as np
import pytest
import torch

from tailsmith.demo.simulator import STATIONS, TEMPERATURE_COEFFICIENTS
from tailsmith.errors import InputError, StoreError
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.windows import Request
from tailsmith.windows.clock import NANOSECONDS_PER_DAY
from tailsmith.windows.condition_space import compute_year_phase

CALM_WEATHER = {"wind": 2.2, "rain": 0, "station": "harbour"}
# Indices in the simulated air quality source.
TEMPERATURE_CONDITION = 0
RAIN_CONDITION = 2
STATION_CONDITION = 3
TEMPERATURE_CHANNEL = 3
RAIN_CHANNEL = 5


@pytest.fixture
def compute_mean_log(air_model, generate_values):
    """`compute_mean_log(signal, **conditions)` is the mean logarithm of a signal in calm weather."""

    def compute(signal, **conditions):
        values = generate_values(air_model, when=CALM_WEATHER | conditions)
        return np.log(values[:, :, air_model.schema.channel_index_by_name[signal]]).mean()

    return compute


@pytest.mark.parametrize(
    ("low", "high", "is_extrapolation"), [(5, 25, False), (25, 38, True), (-14, 0, True)]
)
def test_ozone_follows_true_temperature_response(air_model, compute_mean_log, low, high, is_extrapolation):
    training_temperatures = air_model.condition_sampler.real.conditions[:, TEMPERATURE_CONDITION]
    assert is_extrapolation == (
        high > training_temperatures.max() + 4 or low < training_temperatures.min() - 4
    )
    slope = (compute_mean_log("o3", temperature=high) - compute_mean_log("o3", temperature=low)) / (
        high - low
    )
    assert slope == pytest.approx(TEMPERATURE_COEFFICIENTS["o3"], rel=0.35 if is_extrapolation else 0.15)


def test_stations_differ_by_true_traffic_effect(compute_mean_log):
    centre = compute_mean_log("no2", station="centre", temperature=15)
    hills = compute_mean_log("no2", station="hills", temperature=15)
    assert centre - hills == pytest.approx(STATIONS["centre"].traffic - STATIONS["hills"].traffic, rel=0.15)


def test_unconstrained_conditions_and_dates_match_hot_days_when_heat_is_requested(air, air_model):
    (batch,) = air_model.generate(
        Request(air.schema, 400, row_targets={TEMPERATURE_CONDITION: np.full(400, 28.0)})
    )
    wet_fraction = (air.schema.compute_conditions(batch.values)[:, RAIN_CONDITION] > 0).mean()
    assert wet_fraction < 0.75 * (air.conditions[:, RAIN_CONDITION] > 0).mean()
    assert np.abs(compute_year_phase(batch.start) - 0.55).max() < 0.2
    assert batch.start.min() > air.schema.clock.last
    assert (batch.start % NANOSECONDS_PER_DAY == 0).all()


def test_row_targets_are_met_in_order(air, air_model):
    targets = {
        TEMPERATURE_CONDITION: np.linspace(-3, 33, 50),
        RAIN_CONDITION: np.tile([0, 0.1, 7, 30, 60], 10),
        STATION_CONDITION: np.arange(50.0) % 4,
    }
    (batch,) = air_model.generate(Request(air.schema, 50, row_targets=targets))
    actual = air.schema.compute_conditions(batch.values)[:, list(targets)].T
    np.testing.assert_allclose(actual, list(targets.values()), atol=0.003)


def test_range_follows_real_distribution_when_draw_is_empirical(air, air_model, generate_values):
    values = generate_values(air_model, when={"temperature": {"min": 20, "max": 32}}, draw="empirical")
    real = air.training.conditions[:, TEMPERATURE_CONDITION]
    assert np.median(values[:, :, TEMPERATURE_CHANNEL].mean(axis=1)) == pytest.approx(
        np.median(real[real >= 20]), abs=0.4
    )


def test_range_is_covered_evenly_when_draw_is_uniform(air_model, generate_values):
    values = generate_values(air_model, when={"temperature": {"min": 20, "max": 32}}, draw="uniform")
    temperatures = values[:, :, TEMPERATURE_CHANNEL].mean(axis=1)
    np.testing.assert_allclose(np.quantile(temperatures, [0.25, 0.75]), [23, 29], atol=0.2)


def test_unbounded_range_stays_near_real_maximum_for_one_station(air, air_model, generate_values):
    values = generate_values(air_model, windows=1000, when={"rain": {"min": 60}, "station": "hills"})
    rain = values[:, :, RAIN_CHANNEL].sum(axis=1)
    assert rain.min() >= 60 - 1e-9
    assert np.quantile(rain, 0.99) < 2 * air.conditions[:, RAIN_CONDITION].max()


def test_every_listed_value_is_generated(air_model, generate_values):
    values = generate_values(air_model, when={"temperature": [10, 36]})
    assert set(values[:, :, TEMPERATURE_CHANNEL].mean(axis=1).round(2)) == {10, 36}


def test_edit_is_refused_when_generator_cannot_edit(air_model, edit_of):
    with pytest.raises(InputError, match="cascade cannot edit windows; use cts or padts"):
        next(air_model.generate(edit_of({"shift": {"temperature": 1}}, windows=20)))


def test_loading_fails_for_newer_format(air_model):
    files = air_model.to_files()
    metadata = json.loads(files["model.json"])
    assert metadata["format"] == 2
    with pytest.raises(StoreError, match="format 3; upgrade Tailsmith"):
        Model.from_files(files | {"model.json": json.dumps(metadata | {"format": 3}).encode()})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_model_trained_on_gpu_gives_similar_windows_on_cpu(air, generate_values, monkeypatch):
    monkeypatch.setenv("TAILSMITH_DEVICE", "cuda")
    model = Model.fit(air, Settings(effort="quick"))
    monkeypatch.setenv("TAILSMITH_DEVICE", "cpu")
    gpu_values = generate_values(model)
    cpu_values = generate_values(Model.from_files(model.to_files()))
    assert (np.abs(gpu_values - cpu_values).mean(axis=(0, 1)) <= 0.05 * air.values.std(axis=(0, 1))).all()
