"""The dual-channel transformer (equations 11 to 16).

The paper's two "channels" are called branches here, because a channel is a column of the data.
"""

from functools import reduce

import torch
from torch import Tensor, nn

from tailsmith.generators.layers import TimeConditionEmbedding, zero_parameters
from tailsmith.generators.padts.config import ATTENTION_HEAD_COUNT, ResolvedPadtsConfig
from tailsmith.generators.transformer import DitBlock, EncoderBlock

_GAUSSIAN_INPUT_COUNT = 4  # the number of inputs that `Denoiser` derives from a Gaussian posterior
_DIT_BLOCK_COUNT = 3
_POSITION_INIT_STD = 0.2
_DROPOUT = 0.1  # the paper's; not used with the Gaussian baseline


class _TransformerBranch(nn.Module):
    """An encoder block followed by residual DiT blocks, whose outputs are summed (equations 13 to 15)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = EncoderBlock(width, ATTENTION_HEAD_COUNT)
        self.dit_blocks = nn.ModuleList(
            DitBlock(width, ATTENTION_HEAD_COUNT) for _ in range(_DIT_BLOCK_COUNT)
        )

    def forward(self, tokens: Tensor, embedding: Tensor) -> Tensor:
        """Transform `tokens`, shape (windows, tokens, width), given `embedding`, shape (windows, width)."""
        hidden = self.encoder(tokens)
        outputs: list[Tensor] = []
        for block in self.dit_blocks:
            output = block(hidden, embedding)
            outputs.append(output)
            hidden = hidden + output
        return reduce(torch.add, outputs)


class DualChannelTransformer(nn.Module):
    """The sum of a time branch, whose tokens are rows, and a feature branch, whose tokens are channels.

    Args:
        row_count: Rows of an encoded window.
        channel_count: Number of encoded channels.
        conditioning_size: Length of the conditioning vector.
        config: Provides the width, the enabled branches and the type of input.
    """

    def __init__(
        self, row_count: int, channel_count: int, conditioning_size: int, config: ResolvedPadtsConfig
    ) -> None:
        super().__init__()
        width = config.width
        input_count = _GAUSSIAN_INPUT_COUNT if config.use_gaussian_baseline else 1
        token_sizes = {}
        position_counts = {}
        if config.use_time_channel:
            token_sizes["time"] = channel_count
            position_counts["time"] = row_count
        if config.use_feature_channel:
            token_sizes["feature"] = row_count
            # The paper's feature branch has no position embedding and identifies channels by their values.
            # That is impossible once each channel is standardized.
            if config.scaling == "outline":
                position_counts["feature"] = channel_count

        self.conditioning = TimeConditionEmbedding(conditioning_size, width)
        self.input_projections = nn.ModuleDict(
            {name: nn.Linear(input_count * size, width) for name, size in token_sizes.items()}
        )
        self.blocks = nn.ModuleDict({name: _TransformerBranch(width) for name in token_sizes})
        self.output_projections = nn.ModuleDict(
            {name: zero_parameters(nn.Linear(width, size)) for name, size in token_sizes.items()}
        )
        self.position_embeddings = nn.ParameterDict(
            {
                name: nn.Parameter(_POSITION_INIT_STD * torch.randn(count, width))
                for name, count in position_counts.items()
            }
        )
        self.dropout = nn.Dropout(0.0 if config.use_gaussian_baseline else _DROPOUT)

    def forward(self, inputs: list[Tensor], time: Tensor, conditioning: Tensor) -> Tensor:
        """Return the network's output, shape (windows, rows, channels).

        Args:
            inputs: Tensors of that shape: xₜ alone, or the features of its Gaussian posterior.
            time: The diffusion step mapped to [0, 1], shape (windows, 1).
            conditioning: Shape (windows, conditioning size).
        """
        embedding = self.conditioning(time, conditioning)
        outputs: list[Tensor] = []
        for name, branch in self.blocks.items():
            is_transposed = name == "feature"
            stacked = torch.cat([tensor.mT if is_transposed else tensor for tensor in inputs], 2)
            tokens = self.input_projections[name](stacked)
            if name in self.position_embeddings:
                tokens = self.dropout(tokens + self.position_embeddings[name].to(tokens.dtype))
            output = self.output_projections[name](branch(tokens, embedding)).float() / _DIT_BLOCK_COUNT
            outputs.append(output.mT if is_transposed else output)
        return reduce(torch.add, outputs)
