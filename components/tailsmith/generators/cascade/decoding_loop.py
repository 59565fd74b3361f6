"""Ancestral sampling from the decoder: step by step, and channel by channel within a step.

The loop never reads a tensor's values in Python. So a GPU runs it without waiting for the host, and on a CPU
it can be recorded and replayed. A *position* counts the steps of the prefix and the sampled steps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tailsmith.generators.cascade.decoder import AutoregressiveDecoder
from tailsmith.generators.cascade.decoder_inputs import (
    CURRENT_FEATURE_COUNT,
    EPSILON,
    DecoderConditioning,
    DecoderState,
)
from tailsmith.generators.cascade.mixture import POINT_MASS_COUNT, StepMixture, compute_logistic_quantiles
from tailsmith.generators.cascade.networks import OutputHeads, WindowEmbedding
from tailsmith.generators.cascade.point_masses import match_locations
from tailsmith.generators.cascade.step_inputs import StepInputs
from tailsmith.generators.cascade.summary import STATISTICS_PER_CHANNEL
from tailsmith.generators.cascade.tuning import CONTINUATION, DECODER
from tailsmith.generators.replay.recording import run_loop
from tailsmith.windows.channel import round_to_states


class DecodingInputs(NamedTuple):
    """Everything that determines the sampled windows. The window is the first axis of each field."""

    conditioning: Tensor
    standardized_summaries: Tensor
    summary_noise: Tensor  # standard normal, in the shape of the summaries
    uniform: Tensor  # (windows, positions, channels, 2): for the component, and for its quantile
    update_phases: Tensor  # (windows, channels); see `UpdateSchedule`
    # The remaining fields are float64, because point masses need the source's exact numbers.
    window_mean: Tensor  # (windows, channels), log-transformed
    window_std: Tensor
    prefix_values: Tensor  # (windows, prefix steps, channels), in the source's units
    transformed_prefix: Tensor  # the same after the log transform and the prefix's shift


class DecodingLoop:
    """The state of sampling one window from `decoder` for each row of `inputs`.

    Its tensors have the window as their last axis, and are updated in place, as `run_loop` requires.
    `has_peak` says which channels have a peak.
    """

    def __init__(
        self, decoder: AutoregressiveDecoder, has_peak: Sequence[bool], inputs: DecodingInputs
    ) -> None:
        targets = decoder.conditioner(
            inputs.conditioning, inputs.standardized_summaries, inputs.summary_noise
        )
        embedding = decoder.network.embed_windows(targets.features)
        self.decoder = decoder
        self.has_peak = has_peak
        self.targets = DecoderConditioning(**{name: x.contiguous() for name, x in vars(targets).items()})
        self.embedding = WindowEmbedding(*(tensor.contiguous() for tensor in embedding))
        heads = decoder.network.get_heads()
        self.tail_coefficient = heads.tail_coefficient
        self.heads = _split_by_channel(heads)
        self.inputs = inputs = DecodingInputs(*(tensor.movedim(0, -1).contiguous() for tensor in inputs))
        self.prefix_length = len(inputs.prefix_values)
        self.position = torch.zeros(1, dtype=torch.long, device=decoder.device)
        self.step_indices = self._build_step_indices()
        self.excess_factors = self._build_excess_factors()

        # Log-transformed units, shape (channels, windows).
        window_mean = inputs.window_mean
        # No window with that standard deviation has a value farther from its mean.
        max_deviation = (decoder.window_length**0.5 + 0.5) * inputs.window_std
        self.low = window_mean - max_deviation
        self.high = window_mean + max_deviation
        self.channel_std = self._to_exact(decoder.conditioner.channel_std)[:, None]
        self.latest_transformed = window_mean + self._to_exact(self.targets.mean[:, 0]) * self.channel_std

        # The source's units. `recent_values` has the current position, and then the two before it.
        self.recent_values = window_mean.new_full((3, *window_mean.shape), torch.nan)
        self.values = window_mean.new_empty((len(inputs.uniform), *window_mean.shape))
        self.match_tolerance = window_mean.new_tensor(decoder.point_masses.tolerance)[:, None, None]
        self.states = {
            index: window_mean.new_tensor(channel.states)
            for index, channel in enumerate(decoder.encoder.channels)
            if channel.states
        }

        # Of the current position, for the channels that have been sampled.
        self.z_changes = self._create_zero_features(1)[:, 0]
        self.current_features = self._create_zero_features(CURRENT_FEATURE_COUNT)

        lstm_input = self.embedding.lstm_input[None]
        self.lstm_state = (torch.zeros_like(lstm_input), torch.zeros_like(lstm_input))
        self.state = DecoderState(
            previous_value=self.targets.mean.clone(),
            previous_change=torch.zeros_like(self.targets.mean),
            second_previous_change=torch.zeros_like(self.targets.mean),
            cumulative_excess=self._create_zero_features(STATISTICS_PER_CHANNEL + decoder.channel_count),
            point_mass_hits=self._create_zero_features(POINT_MASS_COUNT),
        )

    def run(self) -> Tensor:
        """Decode every position, and return the sampled steps as (windows, steps, channels)."""
        run_loop(self.prefix_length, self._read_prefix_step)
        run_loop(len(self.values) - self.prefix_length, self._sample_step)
        return self.values[self.prefix_length :].movedim(-1, 0)

    def _build_step_indices(self) -> Tensor:
        """Return each position's step indices for the embedding, the linear weights and the profile.

        A prefix uses the first indices. After it, each index is the step in the sampled window, which keeps
        the phase of a reading that is held or interpolated. But index 0 means that there is no history, and
        the linear weights must be those for a full one.
        """
        length = self.prefix_length
        indices = [(position, position, position) for position in range(length)] + [
            (step or length, max(step, length), max(step, min(length, 1)))
            for step in range(self.decoder.window_length)
        ]
        return torch.tensor(indices, device=self.decoder.device)

    def _build_excess_factors(self) -> Tensor:
        """Return the factor on the cumulative excess at each position.

        Correcting all the accumulated error in the last steps would make them too large, and leave a series
        at an unlikely value. So the error is spread as if the window were longer.
        """
        window_length = self.decoder.window_length
        extra_steps = self.decoder.config.extra_horizon_steps
        if self.prefix_length:
            extra_steps = max(CONTINUATION.horizon_extension * window_length, 1)
        remaining_steps = torch.arange(self.prefix_length + window_length, 0, -1, device=self.decoder.device)
        is_near_end = remaining_steps <= max(DECODER.damped_end_fraction * window_length, 2)
        return torch.where(is_near_end, remaining_steps / (remaining_steps + extra_steps), 1)

    def _create_zero_features(self, feature_count: int) -> Tensor:
        """Return zeros of shape (channels, `feature_count`, 1, windows) on the decoder's device."""
        channel_count, window_count = self.inputs.window_mean.shape
        return torch.zeros(channel_count, feature_count, 1, window_count, device=self.decoder.device)

    def _to_exact(self, tensor: Tensor) -> Tensor:
        """Return `tensor` with the device and the dtype of the source's values."""
        return tensor.to(self.inputs.window_mean.device).double()

    def _select_position(self, tensor: Tensor) -> Tensor:
        """Return the entry of `tensor`, along axis 0, for the current position."""
        return tensor.index_select(0, self.position.to(tensor.device))[0]

    def _standardize_latest(self, channels: slice | int) -> Tensor:
        """Return the latest values of `channels` in the decoder's units, shape (..., 1, windows)."""
        deviation = self.latest_transformed[channels] - self.inputs.window_mean[channels]
        return (deviation / self.channel_std[channels]).float().to(self.decoder.device).unsqueeze(-2)

    def _encode_history(self) -> tuple[StepInputs, Tensor]:
        """Advance the LSTM to the current position, and return its inputs and its history regressors."""
        network_step, linear_step, profile_step = self._select_position(self.step_indices)[:, None]
        factor = self._select_position(self.excess_factors)
        state = self.state._replace(cumulative_excess=self.state.cumulative_excess * factor)
        features, regressors = self.targets.build_history_features(profile_step, state)
        encoding, lstm_state = self.decoder.network.encode_history(
            features, self.embedding, network_step, self.lstm_state
        )
        for buffer, tensor in zip(self.lstm_state, lstm_state, strict=True):
            buffer.copy_(tensor)
        return self.decoder.build_step_inputs(self.targets, linear_step, regressors, encoding), regressors

    def _read_prefix_step(self) -> None:
        """Take every channel's value at the current position from the prefix."""
        self._encode_history()
        self.recent_values[0].copy_(self._select_position(self.inputs.prefix_values))
        transformed = self._select_position(self.inputs.transformed_prefix)
        self.latest_transformed.copy_(transformed.clamp(self.low, self.high))
        self._advance_position([self._locate_point_masses(index) for index in range(len(self.heads))])

    def _sample_step(self) -> None:
        """Sample every channel's value at the current position, each given the earlier ones."""
        step_inputs, history_regressors = self._encode_history()
        uniform = self._select_position(self.inputs.uniform)
        z_scores = compute_logistic_quantiles(self.tail_coefficient, uniform[:, 1:])

        # The last block, of the current changes, is filled channel by channel.
        regressors = torch.cat([history_regressors, self._create_zero_features(1)[:, 0]], 0)
        changes = regressors[-self.decoder.channel_count :]
        locations = []

        for index, inputs in enumerate(_split_by_channel(step_inputs)):
            mixture = self._predict_mixture(index, inputs, regressors)
            locations.append(self._locate_point_masses(index))
            self._store_value(index, *mixture.sample(uniform[index, 0], z_scores[index]), locations[index])
            value = self._standardize_latest(index)
            change = value - self.state.previous_value[index]
            changes[index].copy_(change)
            self.z_changes[index].copy_(change / (self.targets.std[index] + EPSILON))
            self.current_features[index].copy_(
                self.targets.build_current_features(index, value, change, inputs.change_unit[0])
            )

        state = self.state
        self._advance_position(locations)
        state.cumulative_excess.add_(
            self.targets.compute_excess(
                state.previous_value, state.previous_change, state.point_mass_hits[:, 0]
            )
        )

    def _locate_point_masses(self, index: int) -> Tensor:
        """Return the point masses of the channel `index` at the current position."""
        current, previous, second_previous = self.recent_values
        return self.decoder.point_masses.compute_locations(index, previous, second_previous, current)

    def _predict_mixture(self, index: int, inputs: StepInputs, regressors: Tensor) -> StepMixture:
        """Return the distribution of the channel `index`, which holds its value between its readings."""
        # The weights of this channel and the later ones are 0, and are skipped.
        earlier_features = self.current_features[:index].flatten(0, 2)
        heads = self.heads[index]
        heads = heads._replace(current_weight=heads.current_weight[..., : len(earlier_features)])
        inputs = inputs._replace(cross_weights=inputs.cross_weights[:, :index])
        mixture = inputs.predict_mixture(
            heads, regressors, self.z_changes[:index], earlier_features, self.has_peak[index]
        )
        schedule = self.decoder.update_schedule
        if schedule is None or schedule.periods[index] == 1:
            return mixture
        phase = (self.position - self.prefix_length) % int(schedule.periods[index])
        return mixture.impose_repeats(phase != self.inputs.update_phases[index], self.position > 0)

    def _store_value(self, index: int, components: Tensor, change: Tensor, locations: Tensor) -> None:
        """Set the channel `index` from the sampled `components`: by `change`, or to one of `locations`."""
        channel = self.decoder.encoder.channels[index]
        transformed = torch.addcmul(
            self.latest_transformed[index], self._to_exact(change), self.channel_std[index]
        ).clamp(self.low[index], self.high[index])
        # A constant channel takes component 0, whose value has just been limited to the window's mean.
        components = components.to(locations.device) * (self.inputs.window_std[index] > 0).long()
        value = self.decoder.point_masses.select_values(
            index, components, channel.inverse_log_transform(transformed, torch), locations
        )
        if index in self.states:  # `quantize` would copy them from the host
            value = round_to_states(value, self.states[index], torch)
        else:
            value = channel.quantize(value, torch)
        self.recent_values[0, index].copy_(value)
        self.latest_transformed[index].copy_(channel.log_transform(value, torch))

    def _advance_position(self, locations: list[Tensor]) -> None:
        """Move the current values, whose channels had point masses at `locations`, into the history."""
        state = self.state
        current, previous, second_previous = self.recent_values
        hits = match_locations(torch.stack(locations, 0), current[:, None], self.match_tolerance)
        state.point_mass_hits[:, :, 0].copy_(hits)
        values = self._standardize_latest(slice(None))
        state.second_previous_change.copy_(state.previous_change)
        # The first change goes from the mean, not from an earlier value.
        state.previous_change.copy_((values - state.previous_value) * (self.position > 0))
        state.previous_value.copy_(values)

        self.values.index_copy_(0, self.position.to(current.device), current[None])
        second_previous.copy_(previous)
        previous.copy_(current)
        self.position.add_(1)


def _split_by_channel[Fields: (OutputHeads, StepInputs)](fields: Fields) -> list[Fields]:
    """Return one tuple of the same type for each channel, whose tensors keep a channel axis of size 1."""
    channel_slices = [torch.split(tensor, 1) for tensor in fields]
    return [type(fields)(*tensors) for tensors in zip(*channel_slices, strict=True)]
