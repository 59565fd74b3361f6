"""Regression features that let each entity respond to the numeric conditions in its own way."""

import numpy as np
import torch
from torch import Tensor, nn

from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cascade.tuning import SIZING
from tailsmith.generators.preprocessing.conditions import TrainingFeatures


def select_interacting_features(features: TrainingFeatures) -> tuple[list[int], list[int]]:
    """Return the indices of the entity features and of the continuous ones; none if they are too many."""
    continuous_features = np.flatnonzero(features.noise_scale)
    product_count = len(features.entity_features) * len(continuous_features)
    max_count = min(len(features.conditioning) / SIZING.windows_per_interaction, SIZING.max_interactions)
    if not 0 < product_count <= max_count:
        return [], []
    return features.entity_features.tolist(), continuous_features.tolist()


class EntityInteractions(nn.Module):
    """The product of each entity feature with each continuous one, as `config.interacting_features` lists."""

    entity_indices: Tensor
    continuous_indices: Tensor

    def __init__(self, config: CascadeConfig) -> None:
        super().__init__()
        entity_indices, continuous_indices = (
            torch.tensor(indices, dtype=torch.long) for indices in config.interacting_features
        )
        self.count = len(entity_indices) * len(continuous_indices)
        self.register_buffer("entity_indices", entity_indices, persistent=False)
        self.register_buffer("continuous_indices", continuous_indices, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """Return the products in the conditioning `features`, shape (windows, entities × continuous)."""
        entities = features[:, self.entity_indices, None]
        # Centred, or the products would take part of the common slope, which alone extrapolates.
        return (
            (entities - entities.mean(1, keepdim=True)) * features[:, None, self.continuous_indices]
        ).flatten(1)
