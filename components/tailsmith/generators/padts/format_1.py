"""Conversion of a `padts` model's config and tensor keys from format 1 to format 2."""

from typing import Any

from tailsmith.arrays import Array
from tailsmith.generators.migration import rename_keys

_CONFIG_RENAMES = {
    "time_channel": "use_time_channel",
    "feature_channel": "use_feature_channel",
    "population": "use_population_loss",
    "same_step": "use_same_step_sampling",
    "alpha": "population_loss_weight",
    "pairs": "max_channel_pairs",
    "gaussian": "use_gaussian_baseline",
    "rate": "learning_rate",
    "batch": "batch_size",
    "updates": "update_count",
}
_TENSOR_RENAMES = {
    "scaling": "scaler",
    "coding.powers": "codec.difference_exponents",
    "weights": "denoiser",
    "weights.usual": "denoiser.mean_conditioning",
    "weights.gaussian.weights": "denoiser.gaussian.mean_coefficients",
    "weights.gaussian.modes": "denoiser.gaussian.time_basis",
    "weights.gaussian.mixes": "denoiser.gaussian.channel_bases",
    "weights.network.entries": "denoiser.network.input_projections",
    "weights.network.exits": "denoiser.network.output_projections",
    "weights.network.positions": "denoiser.network.position_embeddings",
    "weights.network.blocks.time.dits": "denoiser.network.blocks.time.dit_blocks",
    "weights.network.blocks.feature.dits": "denoiser.network.blocks.feature.dit_blocks",
}


def migrate(config: dict[str, Any], arrays: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return `config` and `arrays` under the keys of format 2."""
    return rename_keys(config, _CONFIG_RENAMES), rename_keys(arrays, _TENSOR_RENAMES)
