"""Conversion of stored models from format 1 to format 2, which differ in their tensor and config keys."""

import importlib
from collections.abc import Mapping
from typing import Any

from tailsmith.arrays import Array

# The tensors that `Model` and the shared preprocessing write, whatever the generator.
_SHARED_TENSOR_RENAMES = {
    "donors": "condition_sampler",
    "extremes": "training_range",
    "succession": "transition_model",
    "succession.slopes": "transition_model.coefficients",
    "succession.foreseen": "transition_model.forecasts",
    "space": "condition_space",
    "features": "condition_encoder",
    "features.season": "condition_encoder.uses_season",
    "features.span": "condition_encoder.condition_range",
    "scaling.floor": "scaling.std_offset",
    "scaling.readings.quantiles": "scaling.value_transform.quantiles",
    "scaling.readings.spread": "scaling.value_transform.std",
    "scaling.measures.quantiles": "scaling.summary_transform.quantiles",
    "scaling.measures.spread": "scaling.summary_transform.std",
}


def migrate_format_1(
    generator_name: str, config: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the `config` and `arrays` of a format 1 model of `generator_name` under format 2's keys.

    Only built-in generators wrote format 1. Each converts its own keys in its module `format_1`.
    """
    shared_renamed = rename_keys(arrays, _SHARED_TENSOR_RENAMES)
    converter = importlib.import_module(f"tailsmith.generators.{generator_name}.format_1")
    new_config, new_arrays = converter.migrate(config, shared_renamed)
    return new_config, new_arrays


def rename_keys[Value](mapping: Mapping[str, Value], renames: Mapping[str, str]) -> dict[str, Value]:
    """Return `mapping` with its dotted keys renamed.

    Each key of `renames` is a whole key of `mapping`, or a prefix of one that ends before a dot. The longest
    match is replaced, once. Keys that match nothing are kept.
    """

    def rename_key(key: str) -> str:
        matches = [old for old in renames if key == old or key.startswith(f"{old}.")]
        if not matches:
            return key
        longest = max(matches, key=len)
        return renames[longest] + key.removeprefix(longest)

    return {rename_key(key): value for key, value in mapping.items()}
