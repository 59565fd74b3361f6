"""Transformer blocks on tensors of shape (batch, tokens, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.generators.layers import zero_parameters

_MLP_RATIO = 4
# Up to this many tokens, the gradient of torch's fused CPU kernel is many times slower than the formula's.
_MAX_UNFUSED_TOKENS = 160


class _SelfAttention(nn.Module):
    """Multi-head self-attention: softmax(QKᵀ / √d) V."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.project = nn.Linear(width, 3 * width)  # to queries, keys and values
        self.merge = nn.Linear(width, width)  # of the heads' outputs

    def forward(self, hidden: Tensor) -> Tensor:
        # Shape (3, batch, heads, tokens, head width).
        projected = self.project(hidden).unflatten(2, (3, self.head_count, -1)).permute(2, 0, 3, 1, 4)
        if hidden.is_cpu and hidden.shape[1] <= _MAX_UNFUSED_TOKENS:
            with torch.autocast("cpu", enabled=False):
                query, key, value = projected.float().contiguous()
                scores = query * query.shape[3] ** -0.5 @ key.mT
                attended = scores.softmax(3) @ value
        else:
            attended = functional.scaled_dot_product_attention(*projected.unbind())
        merged: Tensor = self.merge(attended.transpose(1, 2).flatten(2))
        return merged


def _build_branches(width: int, head_count: int) -> nn.ModuleList:
    """Return the two residual branches of a block: self-attention, then an MLP."""
    inner_width = _MLP_RATIO * width
    mlp = nn.Sequential(nn.Linear(width, inner_width), nn.GELU(), nn.Linear(inner_width, width))
    return nn.ModuleList([_SelfAttention(width, head_count), mlp])


class EncoderBlock(nn.Module):
    """A pre-norm transformer encoder block of `width` features, with `head_count` attention heads."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.branches = _build_branches(width, head_count)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.branches)

    def forward(self, hidden: Tensor) -> Tensor:
        """Return `hidden`, shape (batch, tokens, width), after both residual branches."""
        for norm, branch in zip(self.norms, self.branches, strict=True):
            hidden = hidden + branch(norm(hidden))
        return hidden


class DitBlock(nn.Module):
    """A diffusion transformer block with adaLN-Zero (Peebles and Xie 2023).

    Each branch computes h + gate · branch(shift + (1 + scale) · norm(h)), where shift, scale and gate are
    linear in an embedding. They start at zero, so a new block is the identity.
    """

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.branches = _build_branches(width, head_count)
        self.modulation = zero_parameters(nn.Linear(width, 6 * width))

    def forward(self, hidden: Tensor, embedding: Tensor) -> Tensor:
        """Return `hidden` (batch, tokens, width) after the block, modulated by `embedding` (batch, width)."""
        modulations = self.modulation(embedding)[:, None].chunk(2, 2)
        for branch, modulation in zip(self.branches, modulations, strict=True):
            shift, scale, gate = modulation.chunk(3, 2)
            normalized = functional.layer_norm(hidden, hidden.shape[2:], eps=1e-6)
            modulated = torch.addcmul(shift, normalized, 1 + scale)
            hidden = torch.addcmul(hidden, gate, branch(modulated))
        return hidden
