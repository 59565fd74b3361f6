"""TimeVAE (Desai et al. 2021): a convolutional encoder, and a decoder with four additive components."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from tailsmith.generators.cts.autoencoder import TorchAutoencoder, sample_posterior
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

_TREND_DEGREE = 3
_MAX_SEASON_COUNT = 24
_MAX_DOWNSAMPLED_LENGTH = 16  # convolutions are added until at most this many steps remain
_MAX_DENSE_PROJECTION_SIZE = 1024  # values per window; the projection has this number squared of weights
_LOG_VARIANCE_RANGE = (-20, 6)
_BATCH_SIZE = 64
_LEARNING_RATE = 0.003


class TimeVae(TorchAutoencoder):
    """A VAE for series of shape (windows, steps, channels), decoded as level + trend + season + residual.

    Args:
        window_length: Steps per window.
        channel_count: Number of channels.
        latent_size: Dimension of the latent vector.
        period: Length of the seasonal cycle, in steps.
        widths: Output channels of each encoder convolution; the last is repeated for long windows.
        reconstruction_weight: Weight of the squared error relative to the KL term.
    """

    polynomial_basis: Tensor  # (steps, degree)
    seasonal_basis: Tensor  # (steps, seasons), one-hot

    def __init__(
        self,
        window_length: int,
        channel_count: int,
        latent_size: int,
        period: int,
        widths: tuple[int, ...],
        reconstruction_weight: float,
    ) -> None:
        window_size = window_length * channel_count
        super().__init__(window_size)
        self.window_length = window_length
        self.channel_count = channel_count
        self.reconstruction_weight = reconstruction_weight

        # Each convolution halves the length.
        layer_widths = [channel_count, *widths]
        downsampled_length = math.ceil(window_length / 2 ** len(widths))
        while downsampled_length > _MAX_DOWNSAMPLED_LENGTH:
            layer_widths.append(widths[-1])
            downsampled_length = math.ceil(downsampled_length / 2)
        downsampled_shape = (widths[-1], downsampled_length)
        downsampled_size = math.prod(downsampled_shape)

        downsampling: list[nn.Module] = []
        for in_width, out_width in pairwise(layer_widths):
            downsampling += [nn.Conv1d(in_width, out_width, 3, stride=2, padding=1), nn.ReLU()]
        upsampling: list[nn.Module] = []
        for in_width, out_width in pairwise(reversed(layer_widths)):
            upsampling += [
                nn.ReLU(),
                nn.ConvTranspose1d(in_width, out_width, 3, stride=2, padding=1, output_padding=1),
            ]
        self.encoder = nn.Sequential(
            *downsampling, nn.Flatten(), nn.Linear(downsampled_size, 2 * latent_size)
        )

        season_count = min(period, _MAX_SEASON_COUNT)
        self.level = _build_mlp(latent_size, channel_count)
        self.trend = _build_mlp(latent_size, _TREND_DEGREE * channel_count)
        self.seasonal = nn.Linear(latent_size, season_count * channel_count)
        self.residual = nn.Sequential(
            nn.Linear(latent_size, downsampled_size), nn.Unflatten(1, downsampled_shape), *upsampling
        )
        self.residual_projection = (
            nn.Linear(window_size, window_size)
            if window_size <= _MAX_DENSE_PROJECTION_SIZE
            else nn.Identity()
        )

        steps = torch.arange(window_length)
        polynomial_basis = (steps[:, None] / window_length) ** torch.arange(1, _TREND_DEGREE + 1)
        self.register_buffer("polynomial_basis", polynomial_basis, persistent=False)
        season_indices = steps % period * season_count // period
        seasonal_basis = nn.functional.one_hot(season_indices, season_count).float()
        self.register_buffer("seasonal_basis", seasonal_basis, persistent=False)

    def compute_posterior(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and standard deviation of q(z | x) for `examples`, each (windows, latents)."""
        mean, log_variance = self.encoder(examples.mT).chunk(2, dim=1)
        return mean, (log_variance.clamp(*_LOG_VARIANCE_RANGE) / 2).exp()

    def decode_components(self, latents: Tensor) -> dict[str, Tensor]:
        """Return the additive components decoded from `latents`, each (windows, steps, channels)."""
        shape = (len(latents), -1, self.channel_count)
        residual = self.residual(latents)[:, :, : self.window_length].mT.flatten(1)
        return {
            "level": self.level(latents)[:, None].expand(-1, self.window_length, -1),
            "trend": self.polynomial_basis @ self.trend(latents).view(shape),
            "seasonal": self.seasonal_basis @ self.seasonal(latents).view(shape),
            "residual": self.residual_projection(residual).view(shape),
        }

    def reconstruct(self, latents: Tensor) -> Tensor:
        """Return the sum of the components decoded from `latents`, shape (windows, steps, channels)."""
        return torch.stack(list(self.decode_components(latents).values())).sum(dim=0)

    def fit(self, examples: Tensor, update_count: int) -> None:
        """Minimize the weighted negative ELBO on `examples` for `update_count` optimiser steps."""

        def compute_loss(indices: Tensor) -> Tensor:
            latents, kl_divergence = sample_posterior(*self.compute_posterior(examples[indices]))
            error = self.reconstruct(latents) - examples[indices]
            # TimeVAE also penalizes the error of each step's mean over the channels.
            squared_error = (error**2).sum(dim=(1, 2)) + (error.mean(dim=2) ** 2).sum(dim=1)
            return (self.reconstruction_weight * squared_error + kl_divergence).mean()

        schedule = TrainingSchedule(update_count, _BATCH_SIZE, _LEARNING_RATE)
        train_network(self, compute_loss, len(examples), schedule, "Training the autoencoder")


def _build_mlp(input_size: int, output_size: int) -> nn.Module:
    return nn.Sequential(nn.Linear(input_size, output_size), nn.ReLU(), nn.Linear(output_size, output_size))
