"""TimeVAE and TimeVQVAE."""

import numpy as np
import pytest
import torch

from tailsmith.generators.cts.timevae import TimeVae
from tailsmith.generators.cts.timevqvae import TimeVqVae
from tailsmith.generators.training.devices import use_torch_seed


@pytest.fixture(autouse=True)
def _torch_seed():
    with use_torch_seed(0):
        yield


def test_timevae_components_are_constant_cubic_and_periodic():
    vae = TimeVae(20, 2, 4, period=5, widths=(8, 8), reconstruction_weight=1)
    latents = torch.randn(3, 4)
    components = {name: tensor.detach().numpy() for name, tensor in vae.decode_components(latents).items()}
    assert np.ptp(components["level"], axis=1).max() == 0
    np.testing.assert_allclose(np.diff(components["trend"], 4, axis=1), 0, atol=1e-5)
    np.testing.assert_array_equal(components["seasonal"][:, 5:], components["seasonal"][:, :-5])
    np.testing.assert_allclose(sum(components.values()), vae.decode(latents.numpy()), atol=1e-5)


@pytest.mark.parametrize("window_length", [3, 24, 61])
def test_timevqvae_bands_are_invertible_and_separate_frequencies(window_length):
    vae = TimeVqVae(window_length, 2, 16)
    series = torch.randn(4, window_length, 2)
    torch.testing.assert_close(vae.merge_bands(*vae.split_bands(series)), series, atol=1e-5, rtol=0)
    alternating = (-1.0) ** torch.arange(window_length)[None, :, None].expand(1, -1, 2)
    low, high = vae.split_bands(alternating)
    assert low.norm() < 0.2 * high.norm()


@pytest.mark.parametrize("vae_name", ["timevae", "timevqvae"])
def test_autoencoder_reconstructs_held_out_sine_waves(rng, vae_name):
    waves = np.sin(np.arange(16)[:, None] * [0.4, 0.8] + rng.uniform(0, 7, (600, 1, 1)))
    vae = TimeVae(16, 2, 4, 16, (16, 16), 3) if vae_name == "timevae" else TimeVqVae(16, 2, 16)
    vae.fit(torch.tensor(waves[:500], dtype=torch.float32), 200)
    mean, std = vae.eval().encode(waves[500:])
    assert (std > 0).all()
    assert ((vae.decode(mean) - waves[500:]) ** 2).mean() < 0.15 * waves.var()
