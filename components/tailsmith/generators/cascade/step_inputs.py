"""Prediction of a value's mixture from the earlier steps, and from the earlier channels of its own step."""

from typing import NamedTuple

import torch
from torch import Tensor

from tailsmith.generators.cascade.decoder_inputs import compress_tails, predict_across_channels
from tailsmith.generators.cascade.mixture import StepMixture
from tailsmith.generators.cascade.networks import HEAD_OUTPUT_SIZES, OutputHeads
from tailsmith.generators.cascade.tuning import DECODER, PEAKS


class StepInputs(NamedTuple):
    """Everything that is known before a step.

    The channel is the first axis of each field, so sampling computes them once for a step and then splits
    them by channel. Below, values = steps × windows.
    """

    linear_weights: Tensor  # (channels, steps, regressors)
    cross_weights: Tensor  # (channels, channels, windows); 0 except for the earlier channels
    std: Tensor  # (channels, 1, windows)
    history_encoding: Tensor  # (channels, head width, values)
    prior_logits: Tensor  # (channels, components, 1)
    is_at_peak: Tensor  # (channels, logistic components, 1)
    peak_width: Tensor  # (channels, 1, 1)
    # The remaining fields have shape (channels, 1, values).
    change_unit: Tensor  # the typical size of the change
    residual_scale: Tensor  # of the linear prediction's error, in multiples of change_unit
    base_log_scale: Tensor  # log(residual_scale · change_unit)
    previous_change: Tensor  # in multiples of change_unit
    is_first_step: Tensor
    change_to_peak: Tensor  # from the previous value

    def predict_mixture(
        self,
        heads: OutputHeads,
        regressors: Tensor,
        z_changes: Tensor,
        current_features: Tensor,
        has_peak: bool = True,
    ) -> StepMixture:
        """Return the distribution of each channel's change.

        Its location is the autoregression's prediction plus the network's correction. The correction is an
        offset, plus learned gains on that prediction, the previous change and the change that the earlier
        channels imply. A component at a peak has only the offset.

        Args:
            heads: The output heads of these channels.
            regressors: Of all channels, shape (regressors, steps, windows).
            z_changes: The current changes in window standard deviations, shape (channels, steps, windows).
            current_features: As in `OutputHeads`.
            has_peak: False skips the terms of peaks, if none of these channels has one.
        """
        linear = torch.bmm(self.linear_weights.transpose(0, 1), regressors.transpose(0, 1)).transpose(0, 1)
        cross = predict_across_channels(self.cross_weights, z_changes) * self.std
        predictions = torch.stack([linear, cross], 1).flatten(2) / self.change_unit
        predictions = predictions.clamp(-DECODER.max_relative_change, DECODER.max_relative_change)
        linear, cross = predictions.chunk(2, 1)
        peak_feature = self.is_at_peak[:, -1:].float().expand_as(linear)
        if has_peak:
            peak_gap = (self.change_to_peak / self.change_unit - linear).clamp(
                -DECODER.max_relative_change, DECODER.max_relative_change
            )
            peak_feature = peak_feature * compress_tails(peak_gap)
        prediction_features = torch.cat(
            [compress_tails(predictions), cross.abs().sqrt(), self.is_first_step, peak_feature], 1
        )

        outputs = heads(self.history_encoding, current_features, prediction_features)
        logits, offset, own_log_scale, gains = outputs.split_with_sizes(HEAD_OUTPUT_SIZES, 1)
        linear_gain, momentum_gain, cross_gain, shared_log_scale = gains.chunk(4, 1)
        gated = (
            linear_gain * linear
            + DECODER.momentum_gain * momentum_gain * self.previous_change
            + cross_gain * cross
        )
        correction = DECODER.correction_gain * (offset + gated)
        location = torch.addcmul(linear, self.residual_scale, correction) * self.change_unit
        log_scale = (own_log_scale + shared_log_scale).clamp(*DECODER.log_scale_range) + self.base_log_scale
        if has_peak:
            peak_location = torch.addcmul(self.change_to_peak, self.peak_width, offset)
            peak_log_scale = own_log_scale.clamp(*PEAKS.log_scale_range) + self.peak_width.log()
            location = torch.where(self.is_at_peak, peak_location, location)
            log_scale = torch.where(self.is_at_peak, peak_log_scale, log_scale)
        return StepMixture(logits + self.prior_logits, location, log_scale, heads.tail_coefficient)
