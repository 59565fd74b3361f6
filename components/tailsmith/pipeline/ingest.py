"""The ingest step: a source's windows, ingested once and then loaded from the store."""

from functools import lru_cache
from typing import Any

from tailsmith.contracts import Contract
from tailsmith.ingest.runner import INGEST_VERSION, ingest_source
from tailsmith.ingest.source import Source, find_source
from tailsmith.pipeline.job import IngestedSource
from tailsmith.store import Store, paths
from tailsmith.store.store import compute_sha256
from tailsmith.windows import Windows

_INGEST_KEY_LENGTH = 16  # hexadecimal digits


def load_or_ingest_source(store: Store, contract: Contract) -> tuple[IngestedSource, Windows]:
    """Return the windows of the source of `contract`, with a reference to their directory in `store`.

    They are loaded from `store` if the same bytes were ingested before under the same contract. Nothing is
    written; `save_windows` does that.
    """
    source = find_source(contract)
    _reject_store_files(store, contract, source)
    metadata_before = _read_file_metadata(source)
    key_parts = (source.fingerprint, contract.to_canonical_json(), INGEST_VERSION)
    ingest_key = compute_sha256(repr(key_parts).encode())[:_INGEST_KEY_LENGTH]
    directory = paths.get_source_directory(contract.name, ingest_key)
    if store.has_bundle(directory):
        windows = load_windows(store.uri, directory)
    else:
        windows = ingest_source(contract, source)
        # Otherwise the windows of the new bytes would be stored under the fingerprint of the old ones.
        if _read_file_metadata(source) != metadata_before:
            problem = "changed while it was being read; run again once it is written"
            raise contract.make_error("source", problem)
    ingested_source = IngestedSource(
        name=contract.name, directory=directory, fingerprint=source.fingerprint, digest=windows.digest
    )
    return ingested_source, windows


def save_windows(store: Store, source: IngestedSource, windows: Windows) -> None:
    """Write `windows` to the directory of `source` in `store`, unless they are already there."""
    if not store.has_bundle(source.directory):
        store.write_bundle(source.directory, windows.to_files())


@lru_cache(maxsize=1)
def load_windows(store_uri: str, directory: str) -> Windows:
    """Load the ingested windows in `directory` of the store at `store_uri`. The last result is cached."""
    return Windows.from_files(Store(store_uri).read_bundle(directory))


def _reject_store_files(store: Store, contract: Contract, source: Source) -> None:
    """Raise InputError if `source` includes files that Tailsmith wrote to `store`."""
    if any(
        store.contains_file(root, source.filesystem, file)
        for root in paths.OUTPUT_ROOTS
        for file in source.files
    ):
        problem = (
            f"it includes files of the store {store.uri}, which are not real readings; "
            "keep the source and the store in separate directories"
        )
        raise contract.make_error("source", problem)


def _read_file_metadata(source: Source) -> list[dict[str, Any]]:
    """Return each file's size, modification time and inode or ETag, which reveal a write without a hash."""
    return [source.filesystem.info(file) for file in source.files]
