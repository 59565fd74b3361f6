"""Deciding whether a stored model can be used for the current state of its source."""

import contextlib
import json
import logging
import re
from datetime import UTC, datetime

from tailsmith.contracts import Contract
from tailsmith.errors import InputError, StoreError
from tailsmith.generators.settings import Settings
from tailsmith.names import format_suggestion
from tailsmith.pipeline.job import RetrainingPolicy
from tailsmith.pipeline.provenance import Provenance
from tailsmith.store import Store, paths
from tailsmith.windows import Schema, Windows

_log = logging.getLogger(__name__)


def select_model_key(
    store: Store, contract: Contract, windows: Windows, settings: Settings, policy: RetrainingPolicy | None
) -> str:
    """Return the key of the model to use for a source.

    That is the key for exactly these windows, whether or not it is trained yet, unless the policy allows
    reuse of the newest earlier model.

    Args:
        store: The store that holds the models.
        contract: The source's contract.
        windows: The source's current windows.
        settings: Only models trained with these settings are considered.
        policy: The limits on an earlier model's age and on the change since. None forbids reuse.
    """
    current_key = settings.compute_model_key(windows.digest)
    if policy is None or store.has_bundle(paths.get_model_directory(contract.name, current_key)):
        return current_key
    provenance_by_key = _read_provenances(store, contract.name, settings)
    if not provenance_by_key:
        return current_key

    newest_key = max(provenance_by_key, key=lambda key: provenance_by_key[key].trained_at)
    provenance = provenance_by_key[newest_key]
    changed_fraction = provenance.compute_changed_fraction(windows)
    age = datetime.now(UTC) - provenance.trained_at
    _log.info(
        "Since model %s was trained, %d days ago, %.1f%% of the windows changed",
        newest_key,
        age.days,
        100 * changed_fraction,
    )
    if changed_fraction >= policy.new_data or age >= policy.age:
        return current_key
    try:
        validate_stored_model(store, contract, windows.schema, newest_key)
        store.read_bundle(paths.get_model_directory(contract.name, newest_key))  # verifies every checksum
    except (InputError, StoreError):
        _log.info("Model %s is corrupt, or the contract, levels, types or frequency have changed", newest_key)
        return current_key
    return newest_key


def validate_stored_model(store: Store, contract: Contract, schema: Schema, model_key: str) -> str:
    """Check that the model `model_key` in `store` fits the source, and return the name of its generator.

    A model fits newer data too, if `contract`, and the levels, types and frequency in `schema`, are those
    that it was trained with. Otherwise, or if there is no such model, this raises InputError.
    """
    directory = paths.get_model_directory(contract.name, model_key)
    if not (re.fullmatch(r"[0-9a-f]+", model_key) and store.has_bundle(directory)):
        known_keys = store.list_names(paths.get_models_directory(contract.name))
        fix = format_suggestion(model_key, known_keys) if known_keys else "train one with 'tailsmith train'"
        raise InputError(f"{store.uri} has no model {model_key!r} for {contract.name}; {fix}", field="model")

    files = store.read_bundle(directory, "schema.json", "model.json")
    model_schema = Schema.model_validate_json(files["schema.json"])
    fix = "omit this argument to train a new model"
    if model_schema.contract.to_canonical_json() != schema.contract.to_canonical_json():
        raise InputError(f"{model_key} was trained under another contract; {fix}", field="model")
    has_same_channels = _list_channel_types(model_schema) == _list_channel_types(schema)
    if not has_same_channels or model_schema.clock.step != schema.clock.step:
        problem = f"the source's levels, types or frequency have changed since {model_key} was trained"
        raise InputError(f"{problem}; {fix}", field="model")
    return str(json.loads(files["model.json"])["settings"]["generator"])


def _read_provenances(store: Store, source_name: str, settings: Settings) -> dict[str, Provenance]:
    """Return, by key, the provenance of each readable model of the source that has `settings`."""
    provenance_by_key = {}
    for key in store.list_names(paths.get_models_directory(source_name)):
        with contextlib.suppress(StoreError):
            provenance = Provenance.from_store(store, paths.get_model_directory(source_name, key))
            if provenance and settings.compute_model_key(provenance.windows_digest) == key:
                provenance_by_key[key] = provenance
    return provenance_by_key


def _list_channel_types(schema: Schema) -> list[tuple[object, ...]]:
    return [(channel.name, channel.levels, channel.dtype) for channel in schema.channels]
