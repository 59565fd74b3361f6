"""The autoencoder interface that `cts` requires, and a base class for torch implementations."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from tailsmith.arrays import Array
from tailsmith.generators.training.tensors import to_float_tensor

_VALUES_PER_INFERENCE_BATCH = 250_000


class Autoencoder(Protocol):
    """A variational autoencoder on numpy arrays."""

    def encode(self, examples: Array) -> tuple[Array, Array]:
        """Return the mean μ and standard deviation σ of q(z | x) for `examples`, each (examples, latents)."""

    def decode(self, latents: Array) -> Array:
        """Return the examples reconstructed from `latents`, shape (examples, latents)."""


class TorchAutoencoder(nn.Module, ABC):
    """An `Autoencoder` backed by a torch module. `values_per_example` sets the inference batch size."""

    def __init__(self, values_per_example: int) -> None:
        super().__init__()
        self.inference_batch_size = max(1, _VALUES_PER_INFERENCE_BATCH // values_per_example)

    @abstractmethod
    def fit(self, examples: Tensor, update_count: int) -> None:
        """Train on `examples` for `update_count` optimiser steps."""

    @abstractmethod
    def compute_posterior(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and standard deviation of q(z | x) for `examples`, each (examples, latents)."""

    @abstractmethod
    def reconstruct(self, latents: Tensor) -> Tensor:
        """Return the decoder's output for `latents`, shape (examples, latents)."""

    def encode(self, examples: Array) -> tuple[Array, Array]:
        """Apply `compute_posterior` to the numpy array `examples`."""
        stacked = self._run_in_batches(
            lambda batch: torch.stack(self.compute_posterior(batch), dim=1), examples
        )
        return stacked[:, 0], stacked[:, 1]

    def decode(self, latents: Array) -> Array:
        """Apply `reconstruct` to the numpy array `latents`."""
        return self._run_in_batches(self.reconstruct, latents)

    @torch.no_grad()
    def _run_in_batches(self, function: Callable[[Tensor], Tensor], inputs: Array) -> Array:
        device = next(self.parameters()).device
        batches = torch.split(to_float_tensor(inputs), self.inference_batch_size)
        outputs = [function(batch.to(device)).cpu() for batch in batches]
        return torch.cat(outputs).numpy().astype(float)


def sample_posterior(mean: Tensor, std: Tensor) -> tuple[Tensor, Tensor]:
    """Draw latents with the reparameterization trick, and compute the KL term of the ELBO (Section 4.2).

    Args:
        mean: μ, shape (examples, latents).
        std: σ, same shape.

    Returns:
        z = μ + σε with ε ~ N(0, I), and KL(N(μ, σ²) ‖ N(0, I)) = Σ (μ² + σ² − 1) / 2 − log σ per example.
    """
    kl_divergence = (mean**2 + std**2 - 1) / 2 - std.log()
    latents = torch.addcmul(mean, std, torch.randn_like(mean))
    return latents, kl_divergence.sum(dim=1)
