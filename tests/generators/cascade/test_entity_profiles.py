"""Amplifying the entity terms of a decoder that follows a known fraction of them."""

import numpy as np
import pytest
import torch

from tailsmith.generators.cascade.entity_profiles import amplify_entity_profiles


@pytest.mark.parametrize(
    ("effect_size", "followed_fraction", "expected_gain"), [(0.3, 1.1, 1), (0.3, 0.36, 3), (0.01, 0.36, 1)]
)
def test_gain_restores_reliable_differences_only(effect_size, followed_fraction, expected_gain):
    rng = np.random.default_rng(0)
    curves = effect_size * np.outer([-1, 0, 1], np.sin(np.arange(24) * np.pi / 12))
    entity_ids = np.arange(3000) % 3
    weights = torch.tensor(np.vstack([np.ones(24), curves]))

    def add_noise(means):
        return (means + rng.normal(size=means.shape))[:, :, None]

    def decode(indices):
        return add_noise(followed_fraction * weights[1:].numpy()[entity_ids[indices]])

    amplify_entity_profiles(weights, np.arange(1, 4), entity_ids, add_noise(curves[entity_ids]), decode, rng)

    np.testing.assert_allclose(weights, np.vstack([np.ones(24), expected_gain * curves]), atol=1e-12)
