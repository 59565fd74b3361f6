"""Conversion of summary statistics into the decoder's conditioning, by models fitted in closed form."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.arrays import Array
from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cascade.decoder_inputs import EPSILON, DecoderConditioning
from tailsmith.generators.cascade.interactions import EntityInteractions
from tailsmith.generators.cascade.peaks import find_peaks
from tailsmith.generators.cascade.summary import STATISTICS_PER_CHANNEL, SummaryExtractor
from tailsmith.generators.cascade.tuning import DECODER
from tailsmith.generators.preprocessing.encoder import compute_channel_stds
from tailsmith.generators.training.ridge import solve_ridge
from tailsmith.generators.training.tensors import to_float_tensor


class _NoisyStatistics(NamedTuple):
    """Standardized summaries after noise. Shapes are (channels, 1, windows) unless noted."""

    exact_mean: Tensor
    mean_noise: Tensor
    std: Tensor
    relative_abs_diff: Tensor  # in window standard deviations
    zero_change_fraction: Tensor
    component_scores: Tensor  # (windows, components)


class DecoderConditioner(nn.Module):
    """Builds a `DecoderConditioning` from conditioning features and summaries.

    Args:
        window_length: The steps in a window.
        channel_count: The number of channels.
        conditioning_size: The number of conditioning features.
        config: Gives the number of correlation components in a summary, and the entity interactions.
    """

    channel_mean: Tensor
    channel_std: Tensor
    mean_window_std: Tensor  # in channel standard deviations
    value_range: Tensor
    peak_location: Tensor  # (channels, 1, 1), from `find_peaks`
    peak_width: Tensor
    feature_range: Tensor  # (2, features): the minimum and maximum in training
    profile_weights: Tensor  # of the ridge regression from the features to the z-normalized series
    correlation_weights: Tensor  # from component scores to Fisher-transformed correlation matrices

    def __init__(
        self, window_length: int, channel_count: int, conditioning_size: int, config: CascadeConfig
    ) -> None:
        super().__init__()
        component_count = config.correlation_component_count
        self.interactions = EntityInteractions(config)
        self.channel_count = channel_count
        self.feature_count = conditioning_size + STATISTICS_PER_CHANNEL * channel_count + component_count
        self.register_buffer("channel_mean", torch.zeros(channel_count))
        self.register_buffer("channel_std", torch.zeros(channel_count))
        self.register_buffer("mean_window_std", torch.zeros(channel_count, 1, 1))
        self.register_buffer("value_range", torch.zeros(2, channel_count, 1, 1))
        self.register_buffer("peak_location", torch.zeros(channel_count, 1, 1))
        self.register_buffer("peak_width", torch.ones(channel_count, 1, 1))
        # The last row of both is the intercept.
        self.register_buffer(
            "profile_weights",
            torch.zeros(self.feature_count + self.interactions.count + 1, channel_count * window_length),
        )
        self.register_buffer("correlation_weights", torch.zeros(component_count + 1, channel_count**2))
        self.register_buffer(
            "feature_range", torch.tensor([[-torch.inf], [torch.inf]]).repeat(1, self.feature_count)
        )

    def fit(self, conditioning: Array, summaries: Array, series: Array, extractor: SummaryExtractor) -> None:
        """Fit the buffers on the CPU.

        Args:
            conditioning: The training windows' features, shape (windows, features).
            summaries: Their summaries.
            series: Their log-transformed values, shape (windows, steps, channels).
            extractor: The extractor that computed `summaries`.
        """
        channel_count = self.channel_count
        self.channel_mean = to_float_tensor(series.mean(axis=(0, 1)))
        self.channel_std = to_float_tensor(compute_channel_stds(series))
        values = self.standardize_series(series, summaries)
        standardized = self.standardize_summaries(summaries)
        window_mean, window_std = standardized[:, : 2 * channel_count, None].chunk(2, dim=1)
        self.mean_window_std = window_std.mean(0)[:, :, None] + EPSILON
        absolute_values = values + window_mean
        self.value_range[:, :, 0, 0] = torch.stack(
            [absolute_values.amin((0, 2)), absolute_values.amax((0, 2))]
        )

        pair_weights = np.vstack([extractor.components, extractor.correlation_mean])
        matrices = np.zeros((len(pair_weights), channel_count, channel_count))
        first, second = np.triu_indices(channel_count, 1)
        matrices[:, first, second] = pair_weights
        matrices[:, second, first] = pair_weights
        self.correlation_weights = to_float_tensor(matrices).flatten(1)

        statistics = self._add_noise(standardized, torch.randn_like(standardized))
        features = self._build_features(to_float_tensor(conditioning), statistics)
        self.feature_range = torch.stack([features.amin(0), features.amax(0)])
        design = self._build_profile_design(features)
        profiles = (values / (window_std + EPSILON)).flatten(1)
        self.profile_weights = solve_ridge(design, profiles, DECODER.profile_ridge_penalty).contiguous()

    def standardize_series(self, series: Array, summaries: Array) -> Tensor:
        """Return `series`, which has `summaries`, in the decoder's units: (windows, channels, steps)."""
        window_means = summaries[:, None, : self.channel_count]
        return to_float_tensor(((series - window_means) / self.channel_std.numpy()).mT)

    def fit_peaks(self, series: Array, is_point_mass: Array) -> None:
        """Find the peaks of `series`, as given to `fit`, among the values that are not `is_point_mass`."""
        standardized = (np.concatenate(series) - self.channel_mean.numpy()) / self.channel_std.numpy()
        locations, widths = find_peaks(standardized, np.concatenate(is_point_mass))
        self.peak_location = to_float_tensor(locations)[:, None, None]
        self.peak_width = to_float_tensor(widths)[:, None, None]

    def standardize_summaries(self, summaries: Array) -> Tensor:
        """Return `summaries` on the device, with the means and stds in channel standard deviations."""
        mean, std, rest = np.split(summaries, [self.channel_count, 2 * self.channel_count], axis=1)
        channel_mean = self.channel_mean.cpu().numpy()
        channel_std = self.channel_std.cpu().numpy()
        standardized = np.hstack([(mean - channel_mean) / channel_std, std.clip(0) / channel_std, rest])
        return to_float_tensor(standardized, self.channel_mean.device)

    def forward(self, conditioning: Tensor, standardized: Tensor, noise: Tensor) -> DecoderConditioning:
        """Return the decoder's inputs for `conditioning` (windows, features) and `standardized` summaries.

        `noise` is standard normal, in the shape of `standardized`.
        """
        statistics = self._add_noise(standardized, noise)
        features = self._build_features(conditioning, statistics).clamp(
            self.feature_range[0], self.feature_range[1]
        )
        is_varying = statistics.std > 0
        profile = self._build_profile_design(features) @ self.profile_weights
        profile = profile.T.reshape(self.channel_count, -1, len(conditioning))
        correlation = torch.addmm(
            self.correlation_weights[-1], statistics.component_scores, self.correlation_weights[:-1]
        ).tanh()
        correlation = correlation.T.reshape(self.channel_count, self.channel_count, -1)
        correlation = correlation * is_varying * is_varying.transpose(0, 1)
        # The posterior mean of a z-score, if each other channel were an independent noisy measurement of it.
        cross_weights = correlation / (DECODER.cross_weight_offset - correlation * correlation)
        cross_weights = cross_weights / (1 + (cross_weights * correlation).sum(1, keepdim=True))
        return DecoderConditioning(
            exact_mean=statistics.exact_mean,
            mean=statistics.mean_noise,
            std=statistics.std,
            mean_abs_diff=statistics.relative_abs_diff * statistics.std,
            zero_change_fraction=statistics.zero_change_fraction,
            profile=functional.pad(profile * is_varying, (0, 0, 1, 0)),
            correlation=correlation,
            cross_weights=cross_weights,
            value_range=self.value_range,
            peak_location=self.peak_location,
            peak_width=self.peak_width,
            features=features,
        )

    def get_entity_rows(self, entity_features: Array) -> Array:
        """Return the rows of `profile_weights` of each of `entity_features`, shape (entities, rows)."""
        if not self.interactions.count:
            return entity_features[:, None]
        interaction_rows = self.feature_count + np.arange(self.interactions.count)
        return np.column_stack([entity_features, interaction_rows.reshape(len(entity_features), -1)])

    def _build_profile_design(self, features: Tensor) -> Tensor:
        return functional.pad(torch.cat([features, self.interactions(features)], 1), (0, 1), value=1)

    def _add_noise(self, standardized: Tensor, noise: Tensor) -> _NoisyStatistics:
        """Return the `standardized` summaries perturbed by the standard normal `noise`."""
        block_end = STATISTICS_PER_CHANNEL * self.channel_count
        shape = (STATISTICS_PER_CHANNEL, self.channel_count, 1, -1)
        mean, std, abs_diff, zero_change = standardized[:, :block_end].T.reshape(shape)
        mean_noise, std_noise, abs_diff_noise, zero_change_noise = noise[:, :block_end].T.reshape(shape)
        abs_diff = abs_diff.clamp(min=DECODER.min_relative_abs_diff)
        return _NoisyStatistics(
            exact_mean=mean,
            mean_noise=DECODER.mean_noise * std * mean_noise,
            std=std * (DECODER.log_scale_noise * std_noise).exp(),
            relative_abs_diff=abs_diff * (DECODER.log_scale_noise * abs_diff_noise).exp(),
            zero_change_fraction=zero_change + DECODER.zero_change_noise * zero_change_noise,
            component_scores=standardized[:, block_end:] + DECODER.component_noise * noise[:, block_end:],
        )

    def _build_features(self, conditioning: Tensor, statistics: _NoisyStatistics) -> Tensor:
        """Return `conditioning` and `statistics` as network inputs, shape (windows, features)."""
        # The numeric factors and offsets only set each feature's range.
        channel_features = [
            statistics.exact_mean + statistics.mean_noise,
            (statistics.std / self.mean_window_std + 0.05).log(),
            2 * statistics.relative_abs_diff.log() * (statistics.std > 0) + 1.5,
            4 * statistics.zero_change_fraction,
        ]
        return torch.cat([conditioning, torch.cat(channel_features)[:, 0].T, statistics.component_scores], 1)
