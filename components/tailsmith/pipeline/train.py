"""The train step: training a model into the store, and loading it from there."""

import logging
from functools import lru_cache
from typing import TYPE_CHECKING

from tailsmith.errors import StoreError, format_error
from tailsmith.generators.settings import Settings
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.job import IngestedSource
from tailsmith.pipeline.provenance import Provenance
from tailsmith.store import Store, paths
from tailsmith.store.drafts import acquire_lock
from tailsmith.windows import Windows

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

_log = logging.getLogger(__name__)


def is_model_trained(store: Store, source: IngestedSource, model_key: str) -> bool:
    """Return whether `store` holds the model `model_key` of `source` with every checksum intact."""
    return store.has_intact_bundle(paths.get_model_directory(source.name, model_key))


def train_if_missing(store: Store, source: IngestedSource, settings: Settings, model_key: str) -> bool:
    """Train and store a model unless it is already stored, and return whether it was trained.

    Of concurrent runs that need the same model, one trains it and the others wait.

    Args:
        store: The store that holds the source's windows, and receives the model.
        source: The windows to train on.
        settings: The generator, effort, seed and options.
        model_key: The model that the run needs. It may be that of other windows or settings.

    Raises:
        StoreError: The model is corrupt, and `source` and `settings` cannot reproduce it.
    """
    if is_model_trained(store, source, model_key):
        return False
    model_directory = paths.get_model_directory(source.name, model_key)
    if model_key != settings.compute_model_key(source.digest):
        store.read_bundle(model_directory)  # raises an error that names the corrupt file
        return False

    with acquire_lock(store, f"training-{model_key}", model_directory, source.directory):
        if is_model_trained(store, source, model_key):
            return False
        if store.has_bundle(model_directory):
            _log.warning("%s is corrupt; training the model again", store.get_url(model_directory))
            store.remove_bundle(model_directory)
        windows = load_windows(store.uri, source.directory)
        checkpoint_directory = paths.get_checkpoint_directory(source.name, model_key)
        if settings.training_settings == settings:
            _log.info("Training model %s (%s, %s effort)", model_key, settings.generator, settings.effort)
            model = _fit_with_checkpoints(store, checkpoint_directory, windows, settings)
        else:
            model = _derive_from_base_model(store, source, settings)
        store.write_bundle(model_directory, model.to_files() | Provenance.from_windows(windows).to_files())
        store.remove_directory(checkpoint_directory)
    return True


@lru_cache(maxsize=1)
def load_model(store_uri: str, source_name: str, model_key: str) -> "Model":
    """Load the model `model_key` of `source_name` from the store at `store_uri`, caching the last one."""
    from tailsmith.generators.model import Model

    directory = paths.get_model_directory(source_name, model_key)
    try:
        return Model.from_files(Store(store_uri).read_bundle(directory))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise StoreError(
            f"cannot load {store_uri}/{directory} ({format_error(error):.200}); if another release of "
            "Tailsmith trained it, delete that directory and train again"
        ) from error


def _fit_with_checkpoints(
    store: Store, checkpoint_directory: str, windows: Windows, settings: Settings
) -> "Model":
    """Fit a model, resuming from the checkpoints in `checkpoint_directory` if a killed run left any."""
    from tailsmith.generators.model import Model
    from tailsmith.generators.training.checkpoints import CheckpointStorage, enable_checkpoints

    storage = CheckpointStorage(
        read=lambda name: store.read_if_present(f"{checkpoint_directory}/{name}"),
        write=lambda name, content: store.write(f"{checkpoint_directory}/{name}", content),
    )
    with enable_checkpoints(storage):
        return Model.fit(windows, settings)


def _derive_from_base_model(store: Store, source: IngestedSource, settings: Settings) -> "Model":
    """Apply the sampling options of `settings`, which change no weights, to the model that has none."""
    base_settings = settings.training_settings
    base_key = base_settings.compute_model_key(source.digest)
    train_if_missing(store, source, base_settings, base_key)
    return load_model(store.uri, source.name, base_key).with_sampling_options(settings.sampling_options)
