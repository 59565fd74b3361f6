"""The cascade's config and tensor keys in model format 1."""

from typing import Any

from tailsmith.arrays import Array
from tailsmith.generators.migration import rename_keys

_CONFIG_RENAMES = {
    "modes": "correlation_component_count",
    "outline_width": "summary_width",
    "outline_steps": "summary_training_steps",
    "width": "decoder_width",
    "head": "head_width",
    "batch": "decoder_batch_size",
    "walk_steps": "decoder_training_steps",
    "calibration": "calibration_window_count",
    "retries": "resampling_rounds",
    "retried": "resampled_fraction",
}
# For each old prefix: its new prefix, and the renamed keys under it.
_TENSOR_GROUPS: dict[str, tuple[str, dict[str, str]]] = {
    "outliner": (
        "summary_model",
        {
            "edges": "conditioning_range",
            "gain": "ridge_weight",
            "smooth": "inverse_length_scale",
            "root": "nystrom_projection",
        },
    ),
    "outliner.flow": (
        "summary_model.flow",
        {"weights": "regression_weights", "spread": "residual_std", "basis": "eigenvectors"},
    ),
    "outliner.flow.network": (
        "summary_model.flow.network",
        {"conditioning": "embedding", "entry": "input_layer", "exit": "output_layer"},
    ),
    "tables": ("quantile_tables", {"drawn": "sampled", "aimed": "calibrated"}),
    "axes": ("summary_transform", {"unit": "log_offset"}),
    "modes": ("summary_extractor", {"mean": "correlation_mean", "patterns": "components"}),
    "walk": ("decoder", {"linear": "linear_weights", "doubt": "residual_scale", "usual": "prior_logits"}),
    "walk.planner": (
        "decoder.conditioner",
        {
            "centre": "channel_mean",
            "spread": "channel_std",
            "swing": "mean_window_std",
            "reach": "value_range",
            "seen": "feature_range",
            "profile": "profile_weights",
            "patterns": "correlation_weights",
        },
    ),
    "walk.network": (
        "decoder.network",
        {
            "context": "conditioning_mlp",
            "setting": "head_conditioning",
            "positions": "position_embedding",
            "blocks.entry": "input_projection",
            "blocks.memory": "lstm",
            "blocks.spread": "head_projection",
            "now": "current_weight",
            "own": "channel_weight",
            "inner": "hidden_weight",
            "exit": "output_weight",
            "bias": "output_bias",
        },
    ),
    "habits": ("point_masses", {"rest": "mode", "twin": "duplicate_of"}),
    "tolerance": ("resampler", {"usual": "error_scale", "limit": "threshold"}),
    "sequel": (
        "continuation_model",
        {
            "centre": "channel_mean",
            "spread": "channel_std",
            "by_first": "mean_from_first_weights",
            "by_past": "mean_from_history_weights",
            "shrink": "residual_ratio",
            "stride": "boundary_change_weights",
            "lag": "prefix_shift_weights",
            "unit": "first_value_std",
        },
    ),
}


def migrate(config: dict[str, Any], arrays: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a format 1 model's `config` and `arrays` under format 2's keys."""
    tensor_renames = {}
    for old_prefix, (new_prefix, renames) in _TENSOR_GROUPS.items():
        tensor_renames[old_prefix] = new_prefix
        tensor_renames |= {f"{old_prefix}.{old}": f"{new_prefix}.{new}" for old, new in renames.items()}
    return rename_keys(config, _CONFIG_RENAMES), rename_keys(arrays, tensor_renames)
