"""Conversion of a `cts` model's config and tensor keys from format 1 to format 2."""

from typing import Any

from tailsmith.arrays import Array
from tailsmith.generators.migration import rename_keys

_CONFIG_RENAMES = {
    "latent": "latent_size",
    "clusters": "max_clusters",
    "k1": "cluster_fraction",
    "k2": "neighbour_fraction",
    "k2_of": "neighbour_fraction_base",
    "nns": "use_nearest_neighbours",
    "mapping": "regressor_type",
    "leaf": "min_leaf_fraction",
    "trend": "use_trend",
    "spacing": "min_knot_spacing",
    "carry": "keep_residual",
    "likeness": "original_correlation",
    "cells": "latent_cell_count",
}
_TENSOR_RENAMES = {
    "library": "examples",
    "scaling": "scaler",
    "detail.drifts": "residual.coefficients",
    "editor.levels": "editor.level_counts",
    "editor.centres": "editor.centroids",
    "editor.cells": "editor.cell_centroids",
    "weights": "autoencoder",
    # TimeVae
    "weights.mix": "autoencoder.residual_projection",
    # TimeVqVae
    "weights.stage1": "autoencoder.tokenizers",
    "weights.stage1.0.codes": "autoencoder.tokenizers.0.codebook",
    "weights.stage1.1.codes": "autoencoder.tokenizers.1.codebook",
    "weights.prior.tokens": "autoencoder.prior.token_embedding",
    "weights.prior.places": "autoencoder.prior.position_embedding",
    "weights.prior.net": "autoencoder.prior.transformer",
    "weights.deviation": "autoencoder.quantization_std",
}


def migrate(config: dict[str, Any], arrays: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return `config` and `arrays` under the keys of format 2."""
    return rename_keys(config, _CONFIG_RENAMES), rename_keys(arrays, _TENSOR_RENAMES)
