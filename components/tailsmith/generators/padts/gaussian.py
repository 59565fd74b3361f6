"""A conditional Gaussian fitted to the training windows, for which denoising has a closed form.

Its mean μ is linear in the conditioning. Its covariance is diagonal in a two-stage PCA basis: principal
components over time, and for each of those, principal components over the channels. Along a basis direction
of variance λ, xₜ = a·x₀ + s·ε has variance v = a²λ + s², and x₀ given xₜ has mean μ + aλ(xₜ − aμ)/v and
variance λs²/v.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tailsmith.generators.training.ridge import solve_ridge_with_intercept

_RIDGE_PENALTY = 1e-3  # per training window
_MIN_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class GaussianPosterior:
    """The distribution of x₀ given xₜ. All tensors broadcast to (windows, rows, channels)."""

    mean: Tensor
    whitened_input: Tensor  # xₜ − aμ, scaled to unit variance in every direction
    std: Tensor  # in the PCA basis


class GaussianBaseline(nn.Module):
    """The Gaussian for windows of shape (`row_count`, `channel_count`) and `conditioning_size` features."""

    mean_coefficients: Tensor  # (conditioning size + 1, rows × channels); the last row is the intercept
    time_basis: Tensor  # (rows, time components)
    channel_bases: Tensor  # (time components, channels, channel components)
    variances: Tensor  # (time components, channel components)

    def __init__(self, row_count: int, channel_count: int, conditioning_size: int) -> None:
        super().__init__()
        self.register_buffer(
            "mean_coefficients", torch.zeros(conditioning_size + 1, row_count * channel_count)
        )
        self.register_buffer("time_basis", torch.zeros(row_count, row_count))
        self.register_buffer("channel_bases", torch.zeros(row_count, channel_count, channel_count))
        self.register_buffer("variances", torch.zeros(row_count, channel_count))

    def fit(self, x: Tensor, conditioning: Tensor, ridge_weight: Tensor) -> None:
        """Fit the mean by ridge regression and the covariance by PCA of its residuals. Runs on the CPU.

        Args:
            x: Training windows, shape (windows, rows, channels).
            conditioning: Their features, shape (windows, conditioning size).
            ridge_weight: Per feature; its penalty is divided by the square of this.
        """
        penalty = _RIDGE_PENALTY * len(x) / ridge_weight**2
        self.mean_coefficients[:] = solve_ridge_with_intercept(conditioning, x.flatten(1), penalty)

        residuals = (x - self.predict_mean(conditioning)).transpose(0, 1)  # (rows, windows, channels)
        time_scatter = residuals.flatten(1) @ residuals.flatten(1).T
        self.time_basis[:] = torch.linalg.eigh(time_scatter.double()).eigenvectors
        scores = (self.time_basis.T @ residuals.flatten(1)).view(residuals.shape)
        variances, channel_bases = torch.linalg.eigh((scores.mT @ scores).double() / len(x))
        self.channel_bases[:] = channel_bases
        self.variances[:] = variances.clamp(min=_MIN_VARIANCE)

    def predict_mean(self, conditioning: Tensor) -> Tensor:
        """Return μ for `conditioning`, shape (windows, rows, channels)."""
        flat_mean = torch.addmm(self.mean_coefficients[-1], conditioning, self.mean_coefficients[:-1])
        return flat_mean.view(-1, *self.variances.shape)

    def to_basis(self, x: Tensor) -> Tensor:
        """Return the coordinates of `x`, shape (windows, rows, channels), in the PCA basis."""
        return torch.einsum("bml,mld->bmd", self.time_basis.T @ x, self.channel_bases)

    def from_basis(self, coordinates: Tensor) -> Tensor:
        """Invert `to_basis`: return the windows with these `coordinates`."""
        return self.time_basis @ torch.einsum("bmd,mld->bml", coordinates, self.channel_bases)

    def compute_posterior(
        self, x: Tensor, signal_scale: Tensor, noise_scale: Tensor, mean: Tensor
    ) -> GaussianPosterior:
        """Return the distribution of x₀ given xₜ = a·x₀ + s·ε.

        Args:
            x: xₜ, shape (windows, rows, channels).
            signal_scale: a, broadcastable to `x`.
            noise_scale: s, broadcastable to `x`.
            mean: μ, from `predict_mean`.
        """
        coordinates = self.to_basis(x - signal_scale * mean)
        inverse_std = (signal_scale * signal_scale * self.variances + noise_scale * noise_scale).rsqrt()
        gain = signal_scale * self.variances * inverse_std * inverse_std
        return GaussianPosterior(
            mean=mean + self.from_basis(coordinates * gain),
            whitened_input=self.from_basis(coordinates * inverse_std),
            std=self.variances.sqrt() * noise_scale * inverse_std,
        )
