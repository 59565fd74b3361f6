"""The two neural networks of the cascade."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cascade.decoder_inputs import CURRENT_FEATURE_COUNT, HISTORY_FEATURE_COUNT
from tailsmith.generators.cascade.mixture import COMPONENT_COUNT, LOGISTIC_COUNT
from tailsmith.generators.cascade.tuning import DECODER, SUMMARY_MODEL
from tailsmith.generators.layers import TimeConditionEmbedding, zero_parameters
from tailsmith.generators.training.devices import use_mixed_precision

# `StepInputs.predict_mixture` builds these inputs of a head, and reads its outputs: the mixture's logits,
# locations and log-scales, and four gains.
PREDICTION_FEATURE_COUNT = 5
HEAD_OUTPUT_SIZES = [COMPONENT_COUNT, LOGISTIC_COUNT, LOGISTIC_COUNT, 4]

type LstmState = tuple[Tensor, Tensor]


class SummaryNetwork(nn.Module):
    """The network of `ResidualFlow`: a residual MLP of hidden size `width` on summaries of `size` columns."""

    def __init__(self, size: int, conditioning_size: int, width: int) -> None:
        super().__init__()
        self.embedding = TimeConditionEmbedding(conditioning_size, width)
        self.input_layer = nn.Linear(3 * size + width, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
            )
            for _ in range(SUMMARY_MODEL.network_depth)
        )
        self.output_layer = zero_parameters(nn.Linear(width, size))

    def forward(
        self, x: Tensor, gaussian_velocity: Tensor, target_estimate: Tensor, t: Tensor, conditioning: Tensor
    ) -> Tensor:
        """Return the velocity to add to `gaussian_velocity` at the point `x` and the time `t` (rows, 1).

        `x`, `gaussian_velocity`, `target_estimate` and the result have shape (rows, size), and `conditioning`
        (rows, conditioning_size).
        """
        hidden = self.input_layer(
            torch.cat([x, gaussian_velocity, target_estimate, self.embedding(t, conditioning)], dim=1)
        )
        for block in self.blocks:
            hidden = hidden + block(hidden)
        velocity: Tensor = self.output_layer(hidden)
        return velocity


class WindowEmbedding(NamedTuple):
    """What a window's conditioning adds to the decoder network's activations."""

    lstm_input: Tensor  # (windows, width)
    head_input: Tensor  # (channels, head width, 1, windows)


class OutputHeads(NamedTuple):
    """The weights of one small MLP for each channel, with the channel as the first axis.

    They run in float32, because their outputs position the values.
    """

    prediction_weight: Tensor
    current_weight: Tensor
    hidden_weight: Tensor
    output_weight: Tensor
    output_bias: Tensor
    tail_coefficient: Tensor  # see `StepMixture`

    def __call__(
        self, history_encoding: Tensor, current_features: Tensor, prediction_features: Tensor
    ) -> Tensor:
        """Return the heads' outputs, shape (channels, outputs, values), where values = steps × windows.

        Args:
            history_encoding: From `DecoderNetwork.encode_history`, shape (channels, head width, values).
            current_features: Of all channels, shape (channels × CURRENT_FEATURE_COUNT, values). Each head's
                weights mask out its own channel and the later ones.
            prediction_features: Shape (channels, PREDICTION_FEATURE_COUNT, values).
        """
        hidden = torch.baddbmm(history_encoding, self.prediction_weight, prediction_features)
        hidden = torch.addmm(
            hidden.flatten(0, 1), self.current_weight.flatten(0, 1), current_features
        ).view_as(hidden)
        hidden = functional.silu(hidden)
        hidden = hidden + functional.silu(torch.bmm(self.hidden_weight, hidden))
        return torch.baddbmm(self.output_bias, self.output_weight, hidden)


class DecoderNetwork(nn.Module):
    """An LSTM over the steps, and a head for each channel that also sees the earlier channels of its step.

    Windows lie along the last axis, which keeps the many small element-wise operations contiguous.

    Args:
        window_length: The steps in a window.
        channel_count: The number of channels.
        feature_count: The size of `DecoderConditioning.features`.
        config: Gives the widths and the dropout.
    """

    causal_mask: Tensor  # (channels, 1, channels × CURRENT_FEATURE_COUNT): 1 for the earlier channels

    def __init__(
        self, window_length: int, channel_count: int, feature_count: int, config: CascadeConfig
    ) -> None:
        super().__init__()
        width = config.decoder_width
        head_width = config.head_width
        self.channel_count = channel_count
        self.dropout = nn.Dropout(config.dropout)
        self.conditioning_mlp = nn.Sequential(
            nn.Linear(feature_count, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )
        self.head_conditioning = nn.Linear(feature_count + width, channel_count * head_width)
        self.position_embedding = nn.Parameter(
            DECODER.position_init_std * torch.randn(window_length, 1, width)
        )
        self.input_projection = nn.Linear(channel_count * HISTORY_FEATURE_COUNT, width, bias=False)
        self.lstm = nn.LSTM(width, width)
        self.head_projection = nn.Linear(width, channel_count * head_width, bias=False)

        current_noise = torch.randn(channel_count, head_width, channel_count * CURRENT_FEATURE_COUNT)
        self.current_weight = nn.Parameter(current_noise * DECODER.current_init_std / channel_count**0.5)
        # On the channel's own history features, then its prediction features.
        channel_noise = torch.randn(
            channel_count, head_width, HISTORY_FEATURE_COUNT + PREDICTION_FEATURE_COUNT
        )
        self.channel_weight = nn.Parameter(channel_noise * DECODER.channel_init_std)
        self.hidden_weight = nn.Parameter(
            torch.randn(channel_count, head_width, head_width) / head_width**0.5
        )
        self.output_weight = nn.Parameter(torch.zeros(channel_count, sum(HEAD_OUTPUT_SIZES), head_width))
        self.output_bias = nn.Parameter(torch.zeros(channel_count, sum(HEAD_OUTPUT_SIZES), 1))
        self.log_tail_coefficient = nn.Parameter(
            torch.tensor(DECODER.initial_tail_coefficients).log()[:, None].repeat(channel_count, 1, 1)
        )
        causal_mask = (
            torch.ones(channel_count, channel_count).tril(-1).repeat_interleave(CURRENT_FEATURE_COUNT, 1)
        )
        self.register_buffer("causal_mask", causal_mask[:, None], persistent=False)

    @property
    def muon_modules(self) -> list[nn.Module]:
        """The hidden layers whose matrices Muon trains."""
        return [self.input_projection, self.lstm, self.head_projection]

    def embed_windows(self, features: Tensor) -> WindowEmbedding:
        """Return the embedding of the windows' conditioning `features`, shape (windows, features)."""
        lstm_input = self.dropout(self.conditioning_mlp(features))
        head_input = self.head_conditioning(torch.cat([features, lstm_input], 1))
        return WindowEmbedding(lstm_input, head_input.T.reshape(self.channel_count, -1, 1, len(features)))

    def encode_history(
        self,
        history_features: Tensor,
        embedding: WindowEmbedding,
        steps: Tensor,
        state: LstmState | None = None,
    ) -> tuple[Tensor, LstmState]:
        """Return each head's input, shape (channels, head width, steps × windows), and the LSTM's new state.

        Args:
            history_features: Shape (channels, HISTORY_FEATURE_COUNT, steps, windows).
            embedding: From `embed_windows`.
            steps: The index of each step in the window.
            state: To encode one step, the LSTM's state before it. With None, `steps` start the window.
        """
        batch_shape = history_features.shape[2:]
        with use_mixed_precision(history_features.device):
            projected = self.input_projection(history_features.flatten(0, 1).flatten(1).T).unflatten(
                0, batch_shape
            )
        inputs = (
            self.dropout(projected) + embedding.lstm_input + self.position_embedding.index_select(0, steps)
        )
        outputs, next_state = self._run_lstm(functional.silu(inputs), state)
        outputs = self.dropout(outputs)
        with use_mixed_precision(history_features.device):
            with_skip = torch.add(outputs, inputs, alpha=DECODER.lstm_skip_weight)
            encoding = self.head_projection.weight @ with_skip.flatten(0, 1).T
        encoding = (encoding.view(self.channel_count, -1, *batch_shape) + embedding.head_input).flatten(2)
        history_weight = self.channel_weight[:, :, :HISTORY_FEATURE_COUNT]
        return torch.baddbmm(encoding, history_weight, history_features.flatten(2)), next_state

    def get_heads(self) -> OutputHeads:
        """Return the heads' weights, with the causal mask applied."""
        return OutputHeads(
            prediction_weight=self.channel_weight[:, :, -PREDICTION_FEATURE_COUNT:],
            current_weight=self.current_weight * self.causal_mask,
            hidden_weight=self.hidden_weight,
            output_weight=self.output_weight,
            output_bias=self.output_bias,
            tail_coefficient=self.log_tail_coefficient.exp(),
        )

    def _run_lstm(self, inputs: Tensor, state: LstmState | None) -> tuple[Tensor, LstmState]:
        """Return the LSTM's outputs for `inputs` (steps, windows, width), and its new state."""
        if state is None:
            return cast(tuple[Tensor, LstmState], self.lstm(inputs))
        # For a single step, the module would spend more time on rearranging its weights than on the step.
        hidden, cell = torch.lstm_cell(inputs.squeeze(0), (state[0][0], state[1][0]), *self.lstm.parameters())
        return hidden[None], (hidden[None], cell[None])
