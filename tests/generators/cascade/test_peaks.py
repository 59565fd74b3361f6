"""Finding the level around which a channel's readings concentrate."""

import numpy as np
import pytest

from tailsmith.generators.cascade.peaks import find_peaks

NOISE = np.random.default_rng(0).normal(size=(2, 5000))


def find_peak(values, is_point_mass=False):
    (location,), (width,) = find_peaks(values[:, None], np.broadcast_to(is_point_mass, values.shape)[:, None])
    return location, width


def test_noisy_saturation_level_is_a_peak():
    location, width = find_peak(np.minimum(NOISE[0], 0.8) + 0.005 * NOISE[1])
    assert location == pytest.approx(0.8, abs=0.005)
    assert width < 0.01


@pytest.mark.parametrize("values", [NOISE[0], NOISE[0].round(), np.zeros(5000), NOISE[0, :1]])
def test_spread_discrete_and_constant_values_have_no_peak(values):
    assert find_peak(values) == (0, 1)


def test_point_mass_does_not_hide_a_peak():
    values = np.clip(NOISE[0] + 0.005 * NOISE[1], -0.2, 0.8 + 0.005 * NOISE[1])
    location, _ = find_peak(values, is_point_mass=values == -0.2)
    assert location == pytest.approx(0.8, abs=0.005)
