"""Conversion of format 1 keys."""

from tailsmith.generators.padts.config import PadtsConfig
from tailsmith.generators.padts.format_1 import migrate
from tailsmith.generators.padts.gaussian import GaussianBaseline
from tailsmith.generators.padts.network import DualChannelTransformer

CONFIG = PadtsConfig(width=8).resolve_sizes(100, 4, 2, "quick", is_gpu=False)
STORED_KEYS = [
    "weights.gaussian.weights",
    "weights.gaussian.modes",
    "weights.gaussian.mixes",
    "weights.gaussian.variances",
    "weights.network.conditioning.net.0.weight",
    "weights.network.entries.time.weight",
    "weights.network.exits.feature.bias",
    "weights.network.positions.feature",
    "weights.network.blocks.time.encoder.norms.0.weight",
    "weights.network.blocks.time.dits.0.modulation.weight",
    "weights.network.blocks.feature.dits.2.modulation.weight",
]


def test_config_keys_become_field_names():
    migrated, _ = migrate(CONFIG.model_dump(by_alias=True), {})
    assert migrated == CONFIG.model_dump()


def test_weight_keys_become_state_dict_keys():
    network_state = DualChannelTransformer(4, 2, 3, CONFIG).state_dict(prefix="denoiser.network.")
    gaussian_state = GaussianBaseline(4, 2, 2).state_dict(prefix="denoiser.gaussian.")
    _, migrated = migrate({}, dict.fromkeys(STORED_KEYS))
    assert len(migrated) == len(STORED_KEYS)
    assert set(migrated) <= {*network_state, *gaussian_state}
