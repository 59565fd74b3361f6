"""Real transitions between windows, which guide the summary of a series' next window.

The summary model turns noise into a summary. For each real window that follows another, this module stores
the noise that gives its summary. A series reuses, perturbed, the noise that followed a history like its own.
So real transitions say when a regime begins or ends, and the summary model supplies the response to the
conditions. Choosing among independent summaries by their first values alone would favour steady windows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import CONTINUATION
from tailsmith.generators.interface import History
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, compute_channel_stds, decompose_series
from tailsmith.generators.sampling.history import ConsecutiveWindows
from tailsmith.generators.training.memory import map_in_chunks
from tailsmith.ridge import compute_ridge_projection

_RIDGE_PENALTY = 1.0
_STD_OFFSET = 0.02  # in channel stds; keeps the logarithm of a constant window's std finite
_MIN_RESIDUAL_STD = 0.01
_MAX_DISTANCES_PER_CHUNK = 4_000_000  # bounds memory


@dataclass(frozen=True, eq=False)
class TransitionAnalogs:
    """Real transitions. The *key* of one is its history, less what the next window's conditions explain.

    Attributes:
        channel_std: The unit of each log-transformed channel.
        projection: From the history's features and the conditioning, side by side, to a key.
        keys: Shape (transitions, key size).
        noise: The summary model's noise for the second window of each, shape (transitions, summary size).
        first_scores: The z-scores of that window's first values within it, shape (transitions, channels).
    """

    channel_std: Array
    projection: Array
    keys: Array
    noise: Array
    first_scores: Array

    @classmethod
    def fit(
        cls,
        consecutive: ConsecutiveWindows,
        encoder: ChannelEncoder,
        conditioning: Array,
        series: Array,
        infer_noise: Callable[[Array], Array],
        rng: np.random.Generator,
    ) -> Self:
        """Return the analogs of `consecutive`, or of a sample that `rng` draws.

        Args:
            consecutive: The training windows that follow another.
            encoder: Defines the channels.
            conditioning: The features of every training window.
            series: Their log-transformed values, shape (windows, steps, channels).
            infer_noise: Returns the summary model's noise for the training windows with the given indices.
            rng: Draws the sample.
        """
        count = max(CONTINUATION.max_analog_channels // encoder.channel_count, CONTINUATION.min_analog_limit)
        rows = rng.permutation(len(consecutive.indices))[:count]
        indices = consecutive.indices[rows]
        previous_series = encoder.log_transform(encoder.encode(consecutive.history.values[rows]))
        channel_std = compute_channel_stds(previous_series)
        features = _describe_history(previous_series / channel_std)
        conditioning = conditioning[indices]

        slopes = compute_ridge_projection(conditioning, _RIDGE_PENALTY) @ (features - features.mean(axis=0))
        weights = np.repeat(CONTINUATION.analog_key_weights, encoder.channel_count) / (
            (features - conditioning @ slopes).std(axis=0) + _MIN_RESIDUAL_STD
        )
        # No shift can close the gap to a condition's mean, so the analog must have had a similar one.
        weights[np.flatnonzero(encoder.is_condition)] *= CONTINUATION.analog_condition_gap_weight
        conditioning_weights = CONTINUATION.analog_conditioning_weight * np.eye(len(slopes))
        projection = np.block(
            [[np.diag(weights), np.zeros(slopes.T.shape)], [-slopes * weights, conditioning_weights]]
        )
        keys = np.hstack([features, conditioning]) @ projection
        first_scores = decompose_series(series[indices]).normalized[:, 0]
        return cls(channel_std, projection, keys, infer_noise(indices), first_scores)

    def sample(
        self, encoder: ChannelEncoder, conditioning: Array, history: History, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return the perturbed `noise` and the `first_scores` of an analog for each series.

        Args:
            encoder: Defines the channels.
            conditioning: The next windows' features, shape (series, features).
            history: The end of each series.
            rng: Draws the analog among the nearest, and the perturbations.
        """
        features = _describe_history(encoder.log_transform(encoder.encode(history.values)) / self.channel_std)
        centre = self.keys.mean(axis=0)
        keys = self.keys - centre
        neighbour_count = min(CONTINUATION.analog_count, len(keys))

        def choose_analogs(queries: Array) -> Array:
            distances = (keys**2).sum(axis=1) - 2 * queries @ keys.T
            nearest = np.argpartition(distances, neighbour_count - 1, axis=1)
            return np.asarray(
                nearest[np.arange(len(queries)), rng.integers(neighbour_count, size=len(queries))]
            )

        queries = np.hstack([features, conditioning]) @ self.projection - centre
        indices = map_in_chunks(choose_analogs, queries, 1 + _MAX_DISTANCES_PER_CHUNK // len(keys))
        fresh = rng.standard_normal((len(indices), self.noise.shape[1]))
        correlation = CONTINUATION.analog_correlation
        noise = correlation * self.noise[indices] + (1 - correlation**2) ** 0.5 * fresh
        return noise, self.first_scores[indices]


def _describe_history(series: Array) -> Array:
    """Return the last values, the means and the log stds of `series` (windows, steps, channels)."""
    return np.hstack([series[:, -1], series.mean(axis=1), np.log(series.std(axis=1) + _STD_OFFSET)])
