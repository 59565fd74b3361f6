"""Enforcing conditions, bounds and resolutions on windows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tailsmith.generators.sampling.postprocess import enforce_constraints

# Indices in the simulated air quality source.
MEAN_TEMPERATURE = 0
TOTAL_RAIN = 2
RAIN_CHANNEL = 5
NONNEGATIVE_CHANNELS = [0, 1, 2, 4, 5]


@given(seed=st.integers(0, 2**32), temperature=st.floats(-20, 45), rain_tenths=st.integers(0, 2000))
def test_enforce_constraints_meets_any_mean_and_sum_at_sensor_resolution(air, seed, temperature, rain_tenths):
    rng = np.random.default_rng(seed)
    values = air.values[rng.choice(np.flatnonzero(air.conditions[:, TOTAL_RAIN] > 1), 5)]
    is_dry = values[:, :, RAIN_CHANNEL] == 0
    values[:, :, :RAIN_CHANNEL] += rng.normal(0, 30, (5, 24, 5))
    targets = np.tile([temperature, 2, rain_tenths / 10, 1], (5, 1))
    constrained = [MEAN_TEMPERATURE, TOTAL_RAIN]

    assert enforce_constraints(values, targets, constrained, air.schema).all()

    actual = air.schema.compute_conditions(values)
    np.testing.assert_allclose(actual[:, constrained], targets[:, constrained], atol=0.0501 / 24)
    np.testing.assert_array_equal(values, values.round(1))
    assert values[:, :, NONNEGATIVE_CHANNELS].min() >= 0
    assert not values[:, :, RAIN_CHANNEL][is_dry].any()


def test_continuation_keeps_held_readings_equal_and_its_start_in_place(air):
    channel_index = air.schema.conditions[MEAN_TEMPERATURE].channel
    values = air.values[:5].copy()
    values[:, :, channel_index] = np.repeat([10.0, 11.0, 13.0, 12.0, 9.0, 8.0], 4)
    targets = air.schema.compute_conditions(values)
    targets[:, MEAN_TEMPERATURE] += 3

    enforce_constraints(values, targets, [MEAN_TEMPERATURE], air.schema, is_continuation=True)

    temperature = values[:, :, channel_index]
    np.testing.assert_allclose(temperature.mean(axis=1), targets[:, MEAN_TEMPERATURE], atol=0.01)
    assert np.ptp(temperature.reshape(5, 6, 4), axis=2).max() < 0.11  # the resolution is 0.1
    assert (temperature[:, 0] == 10).all()
