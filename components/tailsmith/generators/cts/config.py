"""The options of `cts`, and its named presets."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from tailsmith.generators.aliased_options import AliasedOptions


class CtsConfig(AliasedOptions):
    """Hyperparameters of `cts`. A field's alias is its `--option` key."""

    RECIPES: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {},
        "paper": {
            "scaling": "minmax",
            "carry": False,
            "trend": False,
            "leaf": 0,
            "spacing": 0,
            "cells": 0,
            "k2_of": "mean",
        },
    }

    vae: Literal["timevae", "timevqvae"] = "timevae"
    # None derives the size from the number of encoded channels.
    latent_size: int | None = Field(default=None, ge=1, le=1024, alias="latent")
    # With "outline" (`SummaryScaler`), the autoencoder sees only standardized series, and each channel's
    # mean, amplitude and roughness are added to its latent vector.
    scaling: Literal["outline", "minmax"] = "outline"

    # The paper's k.
    max_clusters: int = Field(default=50, ge=1, le=1000, alias="clusters")
    # How clusters are selected; "dcs" is the paper's diverse condition selection.
    selection: Literal["dcs", "random", "all"] = "dcs"
    # The paper's k₁, as a fraction of the number of clusters.
    cluster_fraction: float = Field(default=0.5, gt=0, le=1, alias="k1")
    # The paper's k₂, as a fraction of a cluster size.
    neighbour_fraction: float = Field(default=0.5, gt=0, le=1, alias="k2")
    # That size: each cluster's own, or the mean over clusters. The mean selects small clusters entirely but
    # only the input's neighbours from large ones, so the regression mistakes the input's residual for an
    # effect of the conditions.
    neighbour_fraction_base: Literal["own", "mean"] = Field(default="own", alias="k2_of")
    # False selects every member of the selected clusters.
    use_nearest_neighbours: bool = Field(default=True, alias="nns")

    regressor_type: Literal["tree", "forest", "linear"] = Field(default="tree", alias="mapping")
    # Minimum fraction of the selected examples in a leaf; 0 grows the tree fully.
    min_leaf_fraction: float = Field(default=0.03, ge=0, le=0.5, alias="leaf")
    # Subtract a kernel regression over all examples first, so selection and mapping see only its residuals.
    use_trend: bool = Field(default=True, alias="trend")
    # Minimum distance between interpolation knots, in standard deviations of the condition.
    min_knot_spacing: float = Field(default=0.75, ge=0, alias="spacing")
    # Shift the input by f(c') − f(c) and add back its reconstruction residual, instead of decoding f(c').
    keep_residual: bool = Field(default=True, alias="carry")
    # When sampling: the correlation between a new window and the training window that it starts from, both
    # measured from the mean of that window's neighbours.
    original_correlation: float = Field(default=0.45, ge=0, le=1, alias="likeness")
    # Inputs with the same condition cluster and the same latent cell (a k-means cluster of latent residuals)
    # share one mapping. With 0, each input gets its own.
    latent_cell_count: int = Field(default=4, ge=0, le=1000, alias="cells")
