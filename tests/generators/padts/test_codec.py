"""The conversion between windows and the arrays that the diffusion models."""

import numpy as np
import pytest

from tailsmith.generators.padts.codec import DiffusionCodec
from tailsmith.generators.preprocessing.encoder import ChannelEncoder


@pytest.mark.parametrize("scaling", ["outline", "minmax"])
def test_decode_inverts_encode(air, scaling):
    codec = DiffusionCodec.fit(scaling, ChannelEncoder(air.schema), air.values)
    values = air.values[:300]
    signal_channels = air.schema.signal_channels
    errors = np.abs(codec.decode(codec.encode(values)) - values)[:, :, signal_channels]
    assert (errors / air.values.std(axis=(0, 1))[signal_channels]).mean() < 0.002


def test_minmax_encoding_is_within_unit_range(air):
    codec = DiffusionCodec.fit("minmax", ChannelEncoder(air.schema), air.values)
    assert np.abs(codec.encode(air.values[:300])).max() <= 1 + 1e-12
