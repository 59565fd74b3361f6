"""Encoding of channels."""

import numpy as np

from tailsmith.generators.preprocessing.encoder import ChannelEncoder, decompose_series


def test_encoding_and_decomposition_round_trip(air):
    encoder = ChannelEncoder(air.schema)
    mean, std, normalized = decompose_series(encoder.encode(air.values))
    restored = encoder.decode(mean[:, None] + std[:, None] * normalized)
    numeric = air.schema.numeric_channels
    np.testing.assert_allclose(restored[:, :, numeric], air.values[:, :, numeric], atol=1e-9)


def test_channel_order_permutes_encoded_channels_and_not_decoded_ones(air):
    default = ChannelEncoder(air.schema)
    order = np.roll(range(default.channel_count), 1).tolist()
    permuted = ChannelEncoder(air.schema, order)
    encoded = default.encode(air.values)
    np.testing.assert_array_equal(permuted.encode(air.values), encoded[:, :, order])
    np.testing.assert_array_equal(permuted.decode(encoded[:, :, order]), default.decode(encoded))


def test_log_transform_round_trips(air):
    encoder = ChannelEncoder(air.schema)
    encoded = encoder.encode(air.values)
    transformed = encoder.log_transform(encoded)
    assert not np.array_equal(transformed, encoded)
    np.testing.assert_allclose(encoder.inverse_log_transform(transformed), encoded, atol=1e-9)
