"""Claims on version numbers, and the removal of versions that were claimed but never finished."""

import json

from tailsmith.store import paths
from tailsmith.store.leases import LEASE_EXPIRY, is_abandoned, is_idle
from tailsmith.store.versions import TOMBSTONE, Version, read_claim


def claim_version_number(draft: Version, number: int) -> bool:
    """Try to claim version `number` for `draft`. Of any number of racing publishers, one gets True."""
    store = draft.store
    target = Version(store, paths.get_version_directory(draft.manifest.dataset, number))
    # The attempt is recorded first, so that the draft's clean-up finds the claim after a crash.
    store.write(f"{paths.get_claim_attempts_directory(draft.directory)}/{target.name}", b"")
    claim = json.dumps({"draft": draft.directory, "request": draft.manifest.request_hash})
    return store.create_if_absent(target.get_file_path(paths.CLAIM_FILE), claim.encode())


def is_publisher_gone(version: Version) -> bool:
    """Return whether the run that claimed `version` has ended, or its lease has expired."""
    store = version.store
    draft_directory = read_claim(version).get("draft")
    if draft_directory is None:
        return is_idle(store, version.directory, LEASE_EXPIRY)
    return not store.list_files(draft_directory) or is_abandoned(store, draft_directory)


def close_unfinished_version(version: Version) -> None:
    """Delete the files of `version`, unless it has a manifest.

    A tombstone is created at the manifest's path first. So a publisher that was only slow either keeps all
    its files or cannot finish.
    """
    store = version.store
    manifest_path = version.get_file_path(paths.MANIFEST_FILE)
    if not store.exists(manifest_path):
        store.create_if_absent(manifest_path, TOMBSTONE)
    if store.read_if_present(manifest_path) == TOMBSTONE:
        store.remove_directory(version.directory, keep=[paths.MANIFEST_FILE, paths.CLAIM_FILE])
