"""Network layers that several generators use."""

import torch
from torch import Tensor, nn

_FREQUENCY_COUNT = 8
_MAX_LOG10_FREQUENCY = 1.5


def zero_parameters(layer: nn.Linear) -> nn.Linear:
    """Set the weight and bias of `layer` to zero, and return it."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class TimeConditionEmbedding(nn.Module):
    """An MLP of a time's sinusoidal features and `conditioning_size` more inputs, with `width` outputs."""

    frequencies: Tensor

    def __init__(self, conditioning_size: int, width: int) -> None:
        super().__init__()
        frequencies = torch.logspace(0, _MAX_LOG10_FREQUENCY, _FREQUENCY_COUNT)
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.net = nn.Sequential(
            nn.Linear(2 * _FREQUENCY_COUNT + conditioning_size, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, width),
            nn.SiLU(),
        )

    def forward(self, time: Tensor, conditioning: Tensor) -> Tensor:
        """Embed `time` in [0, 1], shape (batch, 1), and `conditioning` (batch, size) as (batch, width)."""
        angles = time * self.frequencies
        embedding: Tensor = self.net(torch.cat([angles.sin(), angles.cos(), conditioning], dim=1))
        return embedding
