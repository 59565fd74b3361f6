"""A channel's quantization and log transform."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailsmith.windows import Channel


@given(st.floats(-1e4, 1e4), st.sampled_from([0.01, 0.1, 0.25, 5.0]))
def test_quantize_returns_nearest_multiple_within_bounds(value, resolution):
    channel = Channel(name="x", dtype="double", low=-7.3, high=99.9, resolution=resolution)
    multiples = np.round(np.arange(-1000, 10_000) * resolution, 2)
    allowed = multiples[(multiples >= channel.low) & (multiples <= channel.high)]
    (quantized,) = channel.quantize(np.array([value]))
    assert quantized in allowed
    assert abs(quantized - value) == pytest.approx(np.abs(allowed - value).min())


@given(st.floats(-1e6, 1e6))
def test_log_transform_round_trips_for_either_sign(value):
    channel = Channel(name="x", dtype="double", log_offset=0.3)
    assert channel.inverse_log_transform(channel.log_transform(np.array(value))) == pytest.approx(value)
