"""The population loss (equations 8 and 9): the MMD between real and predicted cross-correlations."""

import numpy as np
import torch
from torch import Tensor, nn

from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.metrics.mmd import KERNEL_VARIANCES, evaluate_kernel

_GRID_SIZE = 256  # points on [−1, 1]
_KERNEL_COUNT = 7  # the authors' code trains with only the first seven kernel widths of the metric
_VARIANCE_FLOOR_FRACTION = 1e-4  # of a channel's mean variance within real windows


class PopulationLoss(nn.Module):
    """The mean, over channel pairs, of the squared MMD between two batches' per-window correlations.

    It is computed as hᵀKh, where h is the difference between the linearly binned histograms of the
    correlations and K is the kernel matrix of the grid. Per pair this costs O(windows + grid size²), where
    the direct sum costs O(windows²) kernel evaluations.

    Args:
        channel_count: Number of channels.
        max_pairs: If there are more channel pairs, each call samples this many.
    """

    pair_indices: Tensor  # the upper triangle of a flattened (channels, channels) matrix
    kernel_matrix: Tensor

    def __init__(self, channel_count: int, max_pairs: int) -> None:
        super().__init__()
        self.max_pairs = max_pairs
        rows, columns = torch.triu_indices(channel_count, channel_count, 1)
        grid = np.linspace(-1, 1, _GRID_SIZE)
        kernel_matrix = evaluate_kernel(grid[:, None] - grid, KERNEL_VARIANCES[:_KERNEL_COUNT])
        self.register_buffer("pair_indices", rows * channel_count + columns, persistent=False)
        self.register_buffer("kernel_matrix", to_float_tensor(kernel_matrix), persistent=False)

    def forward(self, real: Tensor, predicted: Tensor) -> Tensor:
        """Return the scalar loss between `real` and `predicted`, both (windows, steps, channels)."""
        pair_indices = self.pair_indices
        if len(pair_indices) > self.max_pairs:
            sampled = torch.randint(len(pair_indices), (self.max_pairs,), device=pair_indices.device)
            pair_indices = pair_indices[sampled]
        # A constant channel has correlation 0. The floor keeps the gradient near it finite and moderate.
        variance_floor = _VARIANCE_FLOOR_FRACTION * real.var(1, correction=0).mean(0) + 1e-8
        predicted_histograms = _bin_correlations(predicted, variance_floor, pair_indices)
        real_histograms = _bin_correlations(real, variance_floor, pair_indices)
        difference = predicted_histograms - real_histograms
        return ((difference @ self.kernel_matrix) * difference).sum() / max(len(pair_indices), 1)


def _bin_correlations(windows: Tensor, variance_floor: Tensor, pair_indices: Tensor) -> Tensor:
    """Return differentiable normalized histograms of the Pearson correlations, shape (pairs, grid size)."""
    centred = windows - windows.mean(1, keepdim=True)
    standardized = centred * (centred.square().mean(1, keepdim=True) + variance_floor).rsqrt()
    correlations = (standardized.mT @ standardized).flatten(1)[:, pair_indices].T / windows.shape[1]
    # Linear binning divides each correlation between the two grid points around it.
    positions = (correlations + 1) * ((_GRID_SIZE - 1) / 2)
    left_indices = positions.detach().long().clamp(0, _GRID_SIZE - 2)
    counts = positions.new_zeros(len(pair_indices), _GRID_SIZE)
    counts = counts.scatter_add(1, left_indices, 1 + left_indices - positions)
    counts = counts.scatter_add(1, left_indices + 1, positions - left_indices)
    return counts / len(windows)
