"""Choosing the summary of a window that continues a series.

A summary comes from `analogs`, with its expected first values, and its means are shifted to close the gap to
the last values of the series. A model without analogs samples many candidates, and the one with the smallest
gap is selected. No network receives its own output as input, because on small sources that
makes a long series collapse into one regime.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.decoder_sampling import DecoderPrefix
from tailsmith.generators.cascade.feasibility import get_transformed_bounds
from tailsmith.generators.cascade.regression import fit_two_stage_ridge
from tailsmith.generators.cascade.tuning import CONTINUATION
from tailsmith.generators.interface import History
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, compute_channel_stds
from tailsmith.generators.sampling.history import ConsecutiveWindows

_BOUNDARY_STEPS = 3  # the steps on either side of a window boundary that the regressions and the prefix use


@dataclass(frozen=True, eq=False)
class ContinuationModel:
    """Regressions across window boundaries, in standard deviations of each log-transformed channel.

    Every regression's first inputs are the new window's conditioning features.

    Attributes:
        channel_mean: Standardizes the values, with `channel_std`.
        mean_from_first_weights: Predict the window's mean, also from its first values.
        mean_from_history_weights: Predict the window's mean, also from the history.
        residual_ratio: The mean's residual standard deviation given the history, over that given the first
            values; at most 1.
        boundary_change_weights: Predict the change across the boundary.
        prefix_shift_weights: Predict that change minus the mean of a window's first two changes, because the
            decoder takes the prefix for the start of a window.
        first_value_std: The residual standard deviation of the first values, given the conditioning.
    """

    channel_mean: Array
    channel_std: Array
    mean_from_first_weights: Array
    mean_from_history_weights: Array
    residual_ratio: Array
    boundary_change_weights: Array
    prefix_shift_weights: Array
    first_value_std: Array

    @classmethod
    def fit(
        cls, consecutive: ConsecutiveWindows, encoder: ChannelEncoder, conditioning: Array, series: Array
    ) -> Self:
        """Return the model of the `consecutive` training windows.

        `conditioning` (windows, features) and the log-transformed `series` (windows, steps, channels), in
        `encoder`'s channels, have a row for every training window.
        """
        indices, history = consecutive
        channel_mean = series.mean(axis=(0, 1))
        channel_std = compute_channel_stds(series)
        conditioning = conditioning[indices]
        first_values = (series[indices, 0] - channel_mean) / channel_std
        window_mean = (series.mean(axis=1)[indices] - channel_mean) / channel_std
        history_blocks = [
            (block - channel_mean) / channel_std for block in _summarize_history(encoder, history)
        ]
        boundary_change = first_values - history_blocks[0]
        early_change = np.diff(series[indices, :_BOUNDARY_STEPS], axis=1).mean(axis=1) / channel_std

        mean_from_first_weights, std_given_first = _fit_regression(conditioning, [first_values], window_mean)
        mean_from_history_weights, std_given_history = _fit_regression(
            conditioning, history_blocks, window_mean
        )
        boundary_change_weights, _ = _fit_regression(conditioning, [], boundary_change)
        prefix_shift_weights, _ = _fit_regression(conditioning, [], boundary_change - early_change)
        _, first_value_std = _fit_regression(conditioning, [], first_values)
        return cls(
            channel_mean=channel_mean,
            channel_std=channel_std,
            mean_from_first_weights=mean_from_first_weights,
            mean_from_history_weights=mean_from_history_weights,
            residual_ratio=np.minimum(std_given_history / (std_given_first + 1e-12), 1),
            boundary_change_weights=boundary_change_weights,
            prefix_shift_weights=prefix_shift_weights,
            first_value_std=first_value_std + CONTINUATION.min_first_value_std,
        )

    def build_prefix(self, encoder: ChannelEncoder, conditioning: Array, history: History) -> DecoderPrefix:
        """Return the end of `history` in `encoder`'s channels, for windows with `conditioning`."""
        shift = conditioning @ self.prefix_shift_weights * self.channel_std
        return DecoderPrefix(encoder.encode(history.values[:, -_BOUNDARY_STEPS:]), shift)

    def select_summaries(
        self,
        encoder: ChannelEncoder,
        conditioning: Array,
        history: History,
        candidates: Array,
        first_values: Array,
        value_range: Array,
    ) -> Array:
        """Return the summary of each series' next window.

        Args:
            encoder: Defines the channels.
            conditioning: The next windows' features, shape (series, features).
            history: The end of each series.
            candidates: The summaries to select from, shape (series, candidates, summary size).
            first_values: The log-transformed first values of each, shape (series, candidates, channels).
            value_range: The standardized minimum and maximum in training, shape (2, channels).
        """
        rows = np.arange(len(conditioning))
        channel_count = len(self.channel_mean)
        first_values = self._standardize(first_values)
        history_blocks = [self._standardize(block) for block in _summarize_history(encoder, history)]
        shifted_means, costs = self._score_candidates(conditioning, history_blocks, candidates, first_values)
        best = costs.argmin(axis=1)

        summaries = candidates[rows, best]
        mean = summaries[:, :channel_count]
        std = summaries[:, channel_count : 2 * channel_count]
        # Only the response to the conditions may take a mean beyond the training range, not a random walk.
        low, high = value_range * self.channel_std + self.channel_mean
        shifted = shifted_means[rows, best] * self.channel_std + self.channel_mean
        # A shift toward a bound stops there, so one away from it has the same limit, or the mean would rise.
        lower_bound, upper_bound = np.transpose([get_transformed_bounds(item) for item in encoder.channels])
        max_shift = np.minimum(mean - lower_bound, upper_bound - mean).clip(0)
        shifted = shifted.clip(mean - max_shift, mean + max_shift)
        mean[:] = np.where(encoder.is_condition, mean, shifted.clip(mean.clip(max=low), mean.clip(min=high)))
        # The request fixes a condition's mean, so its standard deviation must reach the last value. It does
        # not follow one that is far from its own window's mean, or the amplitude would grow without end.
        last_distance, mean_distance = (
            np.abs(self._standardize(mean) - history_blocks[block]) * self.channel_std for block in (0, 2)
        )
        min_std = np.minimum(last_distance, mean_distance + std) / CONTINUATION.max_mean_distance
        std[:] = np.where(encoder.is_condition & (std != 0), np.maximum(std, min_std), std)
        return np.asarray(summaries)

    def _standardize(self, values: Array) -> Array:
        return np.asarray((values - self.channel_mean) / self.channel_std)

    def _score_candidates(
        self, conditioning: Array, history_blocks: list[Array], candidates: Array, first_values: Array
    ) -> tuple[Array, Array]:
        """Return the standardized means of `candidates` after shifting, and their costs (series, candidates).

        The cost grows with the gap between `first_values` and the end of the history, and with the distance
        from the shifted means to those that `history_blocks`, from `_summarize_history`, predict.
        """
        channel_count = len(self.channel_mean)
        means = self._standardize(candidates[..., :channel_count])
        expected_first_values = history_blocks[0] + conditioning @ self.boundary_change_weights
        gaps = expected_first_values[:, None] - first_values

        # Each candidate keeps its own residual, but around the mean that the history predicts.
        conditioning_term = conditioning @ self.mean_from_first_weights[:-channel_count]
        mean_from_first = (
            conditioning_term[:, None] + first_values @ self.mean_from_first_weights[-channel_count:]
        )
        mean_from_history = np.hstack([conditioning, *history_blocks]) @ self.mean_from_history_weights
        ideal_means = mean_from_history[:, None] + self.residual_ratio * (means - mean_from_first)

        window_std = candidates[..., channel_count : 2 * channel_count]
        tolerance = CONTINUATION.first_value_tolerance * window_std / self.channel_std
        shifted_means = np.clip(ideal_means, means + gaps - tolerance, means + gaps + tolerance)
        # With its own tolerance, a candidate would win by having a larger standard deviation.
        typical_tolerance = np.median(tolerance, axis=1, keepdims=True)
        excess_shifts = np.maximum(np.abs(ideal_means - means - gaps) - typical_tolerance, 0)
        costs = gaps**2 + CONTINUATION.excess_shift_weight * excess_shifts**2
        return shifted_means, (costs / self.first_value_std**2).sum(axis=2)


def _summarize_history(encoder: ChannelEncoder, history: History) -> list[Array]:
    """Return the last values, those two steps earlier, the last window's mean and the moving average.

    Each is log-transformed, with shape (series, channels).
    """
    series = encoder.log_transform(encoder.encode(history.values))
    mean = series.mean(axis=1)
    is_numeric = [source.level is None for source in encoder.sources]
    source_channels = [source.channel for source in encoder.sources]
    smoothed_mean = np.where(is_numeric, history.smoothed_mean[:, source_channels], mean)
    return [series[:, -1], series[:, -_BOUNDARY_STEPS:][:, 0], mean, smoothed_mean]


def _fit_regression(conditioning: Array, blocks: list[Array], targets: Array) -> tuple[Array, Array]:
    """Return the weights of `targets` on `conditioning` and `blocks`, and the residual standard deviations.

    Each channel is first regressed on `conditioning` and its own column of each block. The first conditioning
    feature is the constant 1, and takes the intercept.
    """
    design = np.hstack([conditioning, *blocks])
    shared_count = conditioning.shape[1]
    channel_count = targets.shape[1]
    preferred_columns = [
        np.r_[:shared_count, shared_count + channel : design.shape[1] : channel_count]
        for channel in range(channel_count)
    ]
    weights, residuals = fit_two_stage_ridge(
        design - design.mean(axis=0), targets - targets.mean(axis=0), preferred_columns
    )
    weights[0] += targets.mean(axis=0) - design.mean(axis=0) @ weights
    return weights, residuals.std(axis=0)
