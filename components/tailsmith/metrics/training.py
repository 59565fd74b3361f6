"""Seeded training of the metrics' networks, which never uses torch's global random generator."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from tailsmith.arrays import Array
from tailsmith.errors import InputError

_LEARNING_RATE = 1e-3


def fit_network(
    network: nn.Module, compute_loss: Callable[[], Tensor], update_count: int, rng: np.random.Generator
) -> None:
    """Initialize `network` from `rng`, take `update_count` Adam steps on `compute_loss`, and freeze it.

    `network` must be built on the "meta" device, where construction draws no random numbers.
    """
    if update_count < 1:
        raise InputError(f"must be at least 1, not {update_count}", "updates")
    _initialize_weights(network, rng)
    optimizer = torch.optim.Adam(network.parameters(), lr=_LEARNING_RATE)
    with torch.enable_grad():
        for _ in range(update_count):
            optimizer.zero_grad()
            torch.autograd.backward(compute_loss())
            optimizer.step()
    network.requires_grad_(False)


def _initialize_weights(network: nn.Module, rng: np.random.Generator) -> None:
    """Move `network` to the CPU and apply torch's default initialization, uniform in ±1 / √fan-in."""
    network.to_empty(device="cpu")
    for layer in network.modules():
        for parameter in layer.parameters(recurse=False):
            fan_in = (
                layer.hidden_size if isinstance(layer, nn.GRU) else layer.get_parameter("weight")[0].numel()
            )
            parameter.data.copy_(torch.from_numpy(rng.uniform(-1, 1, parameter.shape) / np.sqrt(fan_in)))


def sample_batch(windows: Array, batch_size: int, rng: np.random.Generator) -> Tensor:
    """Return up to `batch_size` of `windows`, drawn by `rng` without replacement."""
    indices = rng.choice(len(windows), min(batch_size, len(windows)), replace=False)
    return torch.from_numpy(windows[indices])
