"""A small TS2Vec-style encoder (Yue et al. 2022) for C-FID.

Dilated convolutions are trained with a contrastive loss at every time scale: a step must have the same
embedding in two masked, overlapping crops of its window, and a different one from other steps and other
windows.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.arrays import Array
from tailsmith.metrics.training import fit_network, sample_batch

_EMBEDDING_SIZE = 64
_TRAINING_BATCH_SIZE = 16
_INFERENCE_BATCH_SIZE = 256
_MAX_OVERLAP_LENGTH = 256  # The cost of the temporal loss is quadratic in the crops' overlap.
_KEEP_PROBABILITY = 0.5  # Of each step under timestamp masking.


class Ts2VecEncoder(nn.Module):
    """A linear projection and residual dilated convolutions, whose receptive field covers the window."""

    def __init__(self, step_count: int, channel_count: int) -> None:
        super().__init__()

        def build_convolution(dilation: int) -> nn.Module:
            return nn.Conv1d(
                _EMBEDDING_SIZE, _EMBEDDING_SIZE, 3, padding=dilation, dilation=dilation, device="meta"
            )

        block_count = max(1, step_count.bit_length() - 1)
        self.projection = nn.Linear(channel_count, _EMBEDDING_SIZE, device="meta")
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GELU(), build_convolution(2**depth), nn.GELU(), build_convolution(2**depth))
            for depth in range(block_count)
        )

    def forward(self, windows: Tensor, mask: Tensor | float = 1.0) -> Tensor:
        """Map `windows` to (windows, steps, embedding size). `mask` is 0 at the masked steps."""
        hidden: Tensor = (self.projection(windows) * mask).mT
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return hidden.mT

    def embed(self, windows: Array) -> Array:
        """Return the embeddings of float32 `windows`, max-pooled over steps: (windows, embedding size)."""
        batches = torch.split(torch.from_numpy(windows), _INFERENCE_BATCH_SIZE)
        return torch.cat([self(batch).amax(1) for batch in batches]).double().numpy()


def fit_encoder(windows: Array, update_count: int, rng: np.random.Generator) -> Ts2VecEncoder:
    """Return an encoder trained on float32 `windows` for `update_count` Adam steps, with draws from `rng`."""
    _, step_count, channel_count = windows.shape
    encoder = Ts2VecEncoder(step_count, channel_count)

    def encode_masked(crop: Tensor) -> Tensor:
        mask = rng.random((*crop.shape[:2], 1)) < _KEEP_PROBABILITY
        return encoder.forward(crop, torch.from_numpy(mask))

    def compute_loss() -> Tensor:
        batch = sample_batch(windows, _TRAINING_BATCH_SIZE, rng)
        overlap_length = int(rng.integers(2, min(step_count, _MAX_OVERLAP_LENGTH) + 1))
        overlap_start = int(rng.integers(step_count - overlap_length + 1))
        overlap_end = overlap_start + overlap_length
        left_start = int(rng.integers(overlap_start + 1))
        right_end = int(rng.integers(overlap_end, step_count + 1))
        left_view = encode_masked(batch[:, left_start:overlap_end])
        right_view = encode_masked(batch[:, overlap_start:right_end])
        return compute_hierarchical_loss(left_view[:, -overlap_length:], right_view[:, :overlap_length])

    fit_network(encoder, compute_loss, update_count, rng)
    return encoder


def compute_hierarchical_loss(first_view: Tensor, second_view: Tensor) -> Tensor:
    """Return the mean of the instance and temporal contrastive losses over all time scales.

    `first_view` and `second_view` have shape (windows, steps, embedding size). Each scale halves the steps by
    max pooling.
    """
    losses = []
    while True:
        instance_loss = _compute_contrastive_loss(first_view.transpose(0, 1), second_view.transpose(0, 1))
        temporal_loss = _compute_contrastive_loss(first_view, second_view)
        losses.append((instance_loss + temporal_loss) / 2)
        if first_view.shape[1] == 1:
            return torch.stack(losses).mean()
        first_view = functional.max_pool1d(first_view.mT, 2).mT
        second_view = functional.max_pool1d(second_view.mT, 2).mT


def _compute_contrastive_loss(first_view: Tensor, second_view: Tensor) -> Tensor:
    """Return the InfoNCE loss for views of shape (groups, items, embedding size).

    An item's positive is the same item in the other view. Its negatives are the other items of its group.
    """
    item_count = first_view.shape[1]
    embeddings = torch.cat([first_view, second_view], dim=1)
    is_self = torch.eye(2 * item_count, dtype=torch.bool)
    log_probabilities = (embeddings @ embeddings.mT).masked_fill(is_self, -torch.inf).log_softmax(dim=2)
    first_to_second = log_probabilities.diagonal(item_count, 1, 2).mean()
    second_to_first = log_probabilities.diagonal(-item_count, 1, 2).mean()
    return -(first_to_second + second_to_first) / 2
