"""The second stage: an autoregressive model of a window's values given its summary.

`decoder_training` fits it, and `decoder_sampling` samples from it.
"""

import torch
from torch import Tensor, nn

from tailsmith.generators.cascade.conditioner import DecoderConditioner
from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cascade.decoder_inputs import (
    CURRENT_FEATURE_COUNT,
    EPSILON,
    REGRESSOR_COUNT,
    DecoderConditioning,
)
from tailsmith.generators.cascade.mixture import COMPONENT_COUNT, LOGISTIC_COUNT, StepMixture
from tailsmith.generators.cascade.networks import DecoderNetwork
from tailsmith.generators.cascade.point_masses import PointMasses
from tailsmith.generators.cascade.step_inputs import StepInputs
from tailsmith.generators.cascade.tuning import DECODER
from tailsmith.generators.cascade.update_schedule import UpdateSchedule
from tailsmith.generators.preprocessing.encoder import ChannelEncoder

# The first three steps have less history than the later ones, so each has its own linear autoregression.
# A step's phase, min(step, PHASE_COUNT − 1), is the index of its autoregression.
PHASE_COUNT = 4


class AutoregressiveDecoder(nn.Module):
    """Predicts each value from the earlier steps and the earlier channels of its step.

    A linear autoregression makes a first prediction, which a network corrects and turns into a `StepMixture`.

    Args:
        encoder: Defines the channels.
        point_masses: The exact values that each channel takes with positive probability.
        conditioning_size: The number of conditioning features.
        config: The sizes and the training length.
        update_schedule: Of the channels that hold their readings, if there are any. Only sampling uses it.
    """

    linear_weights: Tensor  # (phases, channels, regressors)
    # The autoregression's typical error, relative to the typical change. It scales the network's corrections.
    residual_scale: Tensor  # (channels, phases)
    prior_logits: Tensor  # (channels, components, 1): added to the network's logits

    def __init__(
        self,
        encoder: ChannelEncoder,
        point_masses: PointMasses,
        conditioning_size: int,
        config: CascadeConfig,
        update_schedule: UpdateSchedule | None = None,
    ) -> None:
        super().__init__()
        channel_count = encoder.channel_count
        self.encoder = encoder
        self.point_masses = point_masses
        self.config = config
        self.update_schedule = update_schedule
        self.channel_count = channel_count
        self.window_length = encoder.schema.window_length
        self.conditioner = DecoderConditioner(self.window_length, channel_count, conditioning_size, config)
        self.network = DecoderNetwork(
            self.window_length, channel_count, self.conditioner.feature_count, config
        )
        self.register_buffer(
            "linear_weights", torch.zeros(PHASE_COUNT, channel_count, REGRESSOR_COUNT * channel_count)
        )
        self.register_buffer("residual_scale", torch.ones(channel_count, PHASE_COUNT))
        self.register_buffer("prior_logits", torch.zeros(channel_count, COMPONENT_COUNT, 1))

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.linear_weights.device

    def predict_teacher_forced(
        self, targets: DecoderConditioning, values: Tensor, point_mass_hits: Tensor
    ) -> tuple[StepMixture, Tensor]:
        """Return the predicted distribution of each change given the true history, and the true changes.

        Args:
            targets: The summary statistics that the windows are conditioned on.
            values: The true values, shape (channels, steps, windows). The changes have the same shape.
            point_mass_hits: 1 where a value equals a point mass; (channels, point masses, steps, windows).
        """
        steps = torch.arange(values.shape[1], device=values.device)
        history_features, regressors = targets.build_teacher_forced_features(values, point_mass_hits)
        encoding, _ = self.network.encode_history(
            history_features, self.network.embed_windows(targets.features), steps
        )
        changes = regressors[-self.channel_count :]
        current_features = targets.build_current_features(
            slice(None), values, changes, targets.get_change_unit(steps)
        )
        step_inputs = self.build_step_inputs(targets, steps, regressors, encoding)
        mixture = step_inputs.predict_mixture(
            self.network.get_heads(),
            regressors,
            changes / (targets.std + EPSILON),
            current_features.flatten(2).flatten(0, 1),
        )
        return mixture, changes

    def build_step_inputs(
        self, targets: DecoderConditioning, steps: Tensor, regressors: Tensor, history_encoding: Tensor
    ) -> StepInputs:
        """Gather the tensors from which `StepInputs.predict_mixture` predicts the changes at `steps`.

        Args:
            targets: The summary statistics that the windows are conditioned on.
            steps: The indices of the time steps to predict.
            regressors: The inputs of the linear autoregression, shape (regressors, steps, windows).
            history_encoding: The network's encoding of the values before each step.
        """

        def flatten_values(tensor: Tensor) -> Tensor:
            return tensor.flatten(1)[:, None]

        phases = steps.clamp(max=PHASE_COUNT - 1)
        change_unit = targets.get_change_unit(steps)
        residual_scale = self.residual_scale.index_select(1, phases)[..., None].expand_as(change_unit)
        previous_change = regressors[: self.channel_count] / change_unit
        is_earlier_channel = self.network.causal_mask[:, 0, ::CURRENT_FEATURE_COUNT, None]
        previous_value = regressors[2 * self.channel_count : 3 * self.channel_count] + targets.mean
        is_last_component = torch.arange(LOGISTIC_COUNT, device=self.device)[:, None] == LOGISTIC_COUNT - 1
        return StepInputs(
            linear_weights=self.linear_weights.index_select(0, phases).transpose(0, 1),
            cross_weights=targets.cross_weights * is_earlier_channel,
            std=targets.std,
            history_encoding=history_encoding,
            prior_logits=self.prior_logits,
            is_at_peak=is_last_component & (targets.peak_width < 1),
            peak_width=targets.peak_width,
            change_unit=flatten_values(change_unit),
            residual_scale=flatten_values(residual_scale),
            base_log_scale=flatten_values((residual_scale * change_unit).log()),
            previous_change=flatten_values(
                previous_change.clamp(-DECODER.max_relative_change, DECODER.max_relative_change)
            ),
            is_first_step=flatten_values((steps == 0)[:, None].expand_as(change_unit)),
            change_to_peak=flatten_values(targets.peak_location - targets.exact_mean - previous_value),
        )
