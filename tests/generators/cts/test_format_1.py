"""Conversion of format 1 keys, for each autoencoder."""

import pytest

from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.format_1 import migrate
from tailsmith.generators.cts.timevae import TimeVae
from tailsmith.generators.cts.timevqvae import TimeVqVae

TIMEVAE_KEYS = ["encoder.0.weight", "level.0.bias", "residual.0.weight", "mix.weight", "mix.bias"]
TIMEVQVAE_KEYS = [
    "deviation",
    "stage1.0.codes",
    "stage1.1.codes",
    "stage1.1.decoder.0.weight",
    "prior.places",
    "prior.tokens.weight",
    "prior.net.0.linear1.weight",
]


def test_config_keys_become_field_names():
    config = CtsConfig.from_mapping({"recipe": "paper"})
    migrated, _ = migrate(config.model_dump(by_alias=True), {})
    assert migrated == config.model_dump()


@pytest.mark.parametrize("vae_name", ["timevae", "timevqvae"])
def test_weight_keys_become_state_dict_keys(vae_name):
    vae = TimeVae(8, 2, 4, 8, (8,), 1) if vae_name == "timevae" else TimeVqVae(8, 2, 16)
    stored_keys = TIMEVAE_KEYS if vae_name == "timevae" else TIMEVQVAE_KEYS
    _, migrated = migrate({}, {f"weights.{key}": None for key in stored_keys})
    assert len(migrated) == len(stored_keys)
    assert set(migrated) <= set(vae.state_dict(prefix="autoencoder."))
