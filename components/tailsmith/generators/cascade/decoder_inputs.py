"""The decoder's input features: the target statistics, and how far the values so far deviate from them.

Values are in standard deviations of their channel and relative to the window's exact mean, so that float32
keeps the precision of a quiet window far from zero. Shapes are (channels, ..., steps, windows), where a
statistic of the whole window has one step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tailsmith.generators.cascade.mixture import POINT_MASS_COUNT
from tailsmith.generators.cascade.summary import STATISTICS_PER_CHANNEL
from tailsmith.generators.cascade.tuning import DECODER

# For each channel.
HISTORY_FEATURE_COUNT = 15 + POINT_MASS_COUNT  # from `build_history_features`
CURRENT_FEATURE_COUNT = 4  # from `build_current_features`
REGRESSOR_COUNT = 6  # five from `build_history_features`, then the current change
EPSILON = 1e-12


class DecoderState(NamedTuple):
    """The running statistics of the earlier steps, from which the inputs of a step are built."""

    previous_value: Tensor
    previous_change: Tensor
    second_previous_change: Tensor
    cumulative_excess: Tensor  # the sum of `compute_excess` over the earlier steps
    point_mass_hits: Tensor  # 1 for each point mass that the previous value equals


@dataclass(frozen=True, eq=False)
class DecoderConditioning:
    """The target statistics of a batch of windows. The targets include noise.

    Attributes:
        exact_mean: The window's mean, relative to the channel's.
        mean: The target mean, relative to `exact_mean`.
        std: The target standard deviation; 0 for a constant channel.
        mean_abs_diff: The target mean absolute change.
        zero_change_fraction: The target fraction of steps without change.
        profile: The expected z-normalized series, after a leading 0; shape (channels, steps + 1, windows).
        correlation: The target correlations, shape (channels, channels, windows).
        cross_weights: Predict each channel's z-score from the others'; shape (channels, channels, windows).
        value_range: The minimum and maximum in training, shape (2, channels, 1, 1).
        peak_location: Of each channel's peak, relative to the channel's mean; shape (channels, 1, 1).
        peak_width: Its width, or 1 if the channel has no peak.
        features: The conditions and these statistics as network inputs, shape (windows, features).
    """

    exact_mean: Tensor
    mean: Tensor
    std: Tensor
    mean_abs_diff: Tensor
    zero_change_fraction: Tensor
    profile: Tensor
    correlation: Tensor
    cross_weights: Tensor
    value_range: Tensor
    peak_location: Tensor
    peak_width: Tensor
    features: Tensor

    def get_change_unit(self, steps: Tensor) -> Tensor:
        """Return the typical size of the change at each of `steps`. At step 0 it is from the mean."""
        return torch.where(steps[:, None] > 0, self.mean_abs_diff, self.std) + EPSILON

    def compute_excess(self, values: Tensor, changes: Tensor, is_unchanged: Tensor) -> Tensor:
        """Return how much each value adds to each summary statistic, beyond the target's average per step.

        The contributions sum to about 0 over a window that meets its targets. Along axis 1 they are for the
        mean (`values`), the variance, the mean absolute difference (`changes`), the zero-change fraction
        (`is_unchanged`) and, with the opposite sign, the correlation with each channel.
        """
        z_scores = (values - self.mean) / (self.std + EPSILON)
        squares = z_scores * z_scores
        marginal = [
            z_scores,
            squares - 1,
            changes.abs() / (self.mean_abs_diff + EPSILON) - 1,
            is_unchanged - self.zero_change_fraction,
        ]
        expected_products = 0.5 * self.correlation[:, :, None] * (squares[:, None] + squares)
        return torch.cat([torch.stack(marginal, 1), expected_products - z_scores[:, None] * z_scores], 1)

    def build_history_features(self, steps: Tensor, state: DecoderState) -> tuple[Tensor, Tensor]:
        """Return the inputs that are known before each of `steps`, given the decoder's `state` there.

        Returns:
            The network's features, shape (channels, HISTORY_FEATURE_COUNT, steps, windows), and the
            regressors of the linear autoregression, shape (5 × channels, steps, windows).
        """
        is_varying = (self.std > 0).float()
        inverse_std = is_varying / (self.std + EPSILON)
        inverse_abs_diff = is_varying / (self.mean_abs_diff + EPSILON)
        remaining_steps = (self.profile.shape[1] - steps)[:, None]
        expected_z_score = self.profile.index_select(1, steps + 1)
        expected_change = (expected_z_score - self.profile.index_select(1, steps)) * self.std
        absolute_value = self._compute_absolute_values(slice(None), state.previous_value)
        deviation = state.previous_value - self.mean
        z_score = deviation * inverse_std
        velocity = state.previous_change * inverse_abs_diff
        acceleration = (state.previous_change - state.second_previous_change) * inverse_abs_diff
        cross_residual = (
            (predict_across_channels(self.cross_weights, z_score) - z_score) * self.std * inverse_abs_diff
        )

        # The numeric factors and offsets below only set each feature's range.
        correlation_correction = (
            self._compute_correlation_correction(state, z_score) * is_varying * (4 / remaining_steps)
        )
        excess_per_step = (
            state.cumulative_excess[:, :STATISTICS_PER_CHANNEL] * is_varying[:, None] * (2 / remaining_steps)
        )
        signed_features = [
            z_score,
            0.5 * cross_residual,
            correlation_correction,
            velocity,
            acceleration,
            expected_z_score,
            expected_change * inverse_abs_diff,
        ]
        log_speed = 0.5 * (velocity.abs() + 0.05).log() + 0.5
        log_acceleration = 0.3 * (acceleration.abs() + 1e-3).log() + 0.5
        features = [
            compress_tails(torch.stack(signed_features, 1)),
            compress_tails(excess_per_step),
            torch.stack([log_speed, log_acceleration], 1),
            absolute_value[:, None],
            state.point_mass_hits,
            self._compute_peak_distance(slice(None), absolute_value)[:, None],
        ]
        regressors = [
            state.previous_change,
            state.second_previous_change,
            deviation,
            absolute_value,
            expected_change,
        ]
        return torch.cat(features, 1), torch.cat(regressors)

    def build_current_features(
        self, channels: slice | int, values: Tensor, changes: Tensor, unit: Tensor
    ) -> Tensor:
        """Return the features of `channels`, whose `values` moved by `changes`, for the later channels.

        The features are the change in `unit`s, its magnitude, the z-score and the distance from the peak,
        along axis −3.
        """
        std = self.std[channels]
        ratios = torch.stack([changes / unit, (values - self.mean[channels]) / (std + EPSILON)], 0)
        velocity, z_score = compress_tails(ratios)
        peak_distance = self._compute_peak_distance(channels, self._compute_absolute_values(channels, values))
        return torch.stack([velocity, velocity.abs(), z_score, peak_distance], -3) * (
            std > 0
        ).float().unsqueeze(-3)

    def build_teacher_forced_features(self, values: Tensor, point_mass_hits: Tensor) -> tuple[Tensor, Tensor]:
        """Return `build_history_features` for every step of the known `values` and their `point_mass_hits`.

        The regressors end with one more block of channels: the actual changes.
        """
        previous_values = torch.cat([self.mean, values[:, :-1]], 1)
        # Entry t + 2 is the change into step t. There is none into the first step, or before it.
        padded_changes = functional.pad(values.diff(dim=1), (0, 0, 3, 0))
        excess = self.compute_excess(values, padded_changes[:, 2:], point_mass_hits[:, 0])
        state = DecoderState(
            previous_value=previous_values,
            previous_change=padded_changes[:, 1:-1],
            second_previous_change=padded_changes[:, :-2],
            cumulative_excess=_delay_one_step(excess.cumsum(2)),
            point_mass_hits=_delay_one_step(point_mass_hits),
        )
        features, regressors = self.build_history_features(
            torch.arange(values.shape[1], device=values.device), state
        )
        return features, torch.cat([regressors, values - previous_values])

    def _compute_absolute_values(self, channels: slice | int, values: Tensor) -> Tensor:
        """Return the `values` of `channels` relative to each channel's mean, within the training range."""
        low, high = self.value_range[:, channels]
        return (values + self.exact_mean[channels]).clamp(low, high)

    def _compute_peak_distance(self, channels: slice | int, absolute_values: Tensor) -> Tensor:
        """Return the signed logarithmic distance of `absolute_values` from the peaks of `channels`."""
        width = self.peak_width[channels]
        distance = (absolute_values - self.peak_location[channels]) / width
        return distance.abs().log1p().copysign(distance) / (1 - 0.3 * width.log())

    def _compute_correlation_correction(self, state: DecoderState, z_score: Tensor) -> Tensor:
        """Return the direction in which each channel must move to make up its deficits in correlation.

        It is the sum over the other channels of deficit × z-score, with more weight on strong correlations.
        """
        is_other_channel = 1 - torch.eye(len(z_score), device=z_score.device)
        weights = is_other_channel[:, :, None] / (DECODER.pair_weight_offset - self.correlation**2)
        weights = weights / (weights.sum(1, keepdim=True) + 1)
        return (state.cumulative_excess[:, STATISTICS_PER_CHANNEL:] * weights[:, :, None] * z_score).sum(1)


def compress_tails(x: Tensor) -> Tensor:
    """Return x / (1 + x² / 4)^¼ of `x`: about x near 0, and growing as its square root far from 0."""
    return x * (1 + x * x / 4).rsqrt().sqrt()


def predict_across_channels(weights: Tensor, values: Tensor) -> Tensor:
    """Return `weights` (outputs, channels, windows) applied to `values` (channels, steps, windows)."""
    if values.shape[1] == 1:  # einsum copies every window's matrix, which pays only over several steps
        return (weights[:, :, None] * values).sum(1)
    return torch.einsum("cjb,jtb->ctb", weights, values)


def _delay_one_step(tensor: Tensor) -> Tensor:
    """Return `tensor` (channels, features, steps, windows) shifted one step later, with zeros at step 0."""
    return functional.pad(tensor[:, :, :-1], (0, 0, 1, 0))
