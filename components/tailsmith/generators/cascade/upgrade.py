"""Loading the decoder weights of a cascade before version 10, which had no peaks and only logistic tails."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.mixture import LOGISTIC_COUNT

_LOGISTIC_LOG_TAIL_COEFFICIENT = -30


def upgrade_decoder_weights(weights: dict[str, Array]) -> dict[str, Array]:
    """Return `weights` with today's keys and shapes, and the same output: new inputs get weight 0."""
    if "conditioner.peak_width" in weights:
        return weights
    channel_count = len(weights["conditioner.channel_std"])

    def append_channel_input(matrix: Array) -> Array:
        """Return `matrix`, whose last axis is channels × features, with one more feature for each channel."""
        by_channel = matrix.reshape(*matrix.shape[:-1], channel_count, -1)
        return np.insert(by_channel, by_channel.shape[-1], 0, axis=-1).reshape(*matrix.shape[:-1], -1)

    history_feature_count = weights["network.input_projection.weight"].shape[1] // channel_count
    channel_weight = weights["network.channel_weight"]
    phases = [0, 1, 2, 2]  # step 2 shared the autoregression of the later steps
    return weights | {
        "linear_weights": weights["linear_weights"][phases],
        "residual_scale": weights["residual_scale"][:, phases],
        "conditioner.peak_location": np.zeros((channel_count, 1, 1)),
        "conditioner.peak_width": np.ones((channel_count, 1, 1)),
        "network.log_tail_coefficient": np.full(
            (channel_count, LOGISTIC_COUNT, 1), _LOGISTIC_LOG_TAIL_COEFFICIENT
        ),
        "network.input_projection.weight": append_channel_input(weights["network.input_projection.weight"]),
        "network.current_weight": append_channel_input(weights["network.current_weight"]),
        "network.channel_weight": np.insert(
            channel_weight, [history_feature_count, channel_weight.shape[2]], 0, axis=2
        ),
    }
