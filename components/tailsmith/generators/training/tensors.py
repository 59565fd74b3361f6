"""Conversion between NumPy arrays and torch tensors or network weights."""

import numpy as np
import torch
from torch import Tensor, nn

from tailsmith.arrays import Array
from tailsmith.generators.training.devices import select_device


def to_float_tensor(array: Array, device: torch.device | None = None) -> Tensor:
    """Return a contiguous float32 copy of `array` on `device`, by default the CPU."""
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device)


def get_weights(network: nn.Module) -> dict[str, Array]:
    """Return the state dict of `network` as NumPy arrays."""
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, Array]) -> None:
    """Load `weights` into `network`, move it to the selected device and put it in evaluation mode."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    network.to(select_device()).eval()
