"""Publishes a finished draft as a version, or keeps it as an unpublished run."""

import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple

from tailsmith.errors import StoreError
from tailsmith.store import paths
from tailsmith.store.claims import (
    claim_version_number,
    close_unfinished_version,
    is_publisher_gone,
)
from tailsmith.store.manifest import Manifest
from tailsmith.store.status import list_schema_changes, update_latest_pointer
from tailsmith.store.store import Store
from tailsmith.store.versions import (
    Version,
    find_latest_version,
    find_lost_version,
    find_newest_version,
    list_claimed_versions,
    read_claim,
    read_pointer_number,
)

_POLL_INTERVAL_SECONDS = 0.2

# Returns, by name, the files that depend on the final manifest, such as the report with the version number.
type ExtraFileRenderer = Callable[[Manifest], dict[str, bytes]]


class PublishResult(NamedTuple):
    """The version or unpublished run that a draft became."""

    version: Version
    is_new: bool  # False if another run had already published the same request


def find_unchanged_version(store: Store, dataset: str, request_hash: str) -> Version | None:
    """Return an intact version of `dataset` in `store` that has `request_hash`, or None.

    Only the latest version and a newer held version are considered. A lost version must be superseded, so
    then nothing is unchanged.
    """
    if find_lost_version(store, dataset):
        return None
    latest_version = find_latest_version(store, dataset)
    newest_version = find_newest_version(store, dataset, "live", "held")
    for version in filter(None, (latest_version, newest_version)):
        with contextlib.suppress(StoreError):
            if version.manifest.request_hash == request_hash and not version.verify_files():
                return version
    return None


def publish_draft(draft: Version, render_extra_files: ExtraFileRenderer) -> PublishResult:
    """Copy `draft`, and the files from `render_extra_files`, to their permanent directory.

    A generated draft that passed the gate becomes a version: this claims a number, writes the files under it
    and creates the manifest last. A number is never reused. Any other draft is kept as an unpublished run.
    """
    store = draft.store
    manifest = draft.manifest
    if manifest.status != "passed" or not manifest.model_key:
        root = paths.REJECTED_ROOT if manifest.status == "rejected" else paths.VALIDATED_ROOT
        directory = paths.get_run_directory(root, manifest.dataset, draft.name)
        return PublishResult(_copy_draft(draft, directory, manifest, render_extra_files), is_new=True)

    number_or_version = _claim_next_number(draft)
    if isinstance(number_or_version, Version):
        return PublishResult(number_or_version, is_new=False)
    published_manifest = manifest.model_copy(
        update={
            "status": "published",
            "version": number_or_version,
            "schema_changes": list_schema_changes(store, manifest),
        }
    )
    directory = paths.get_version_directory(manifest.dataset, number_or_version)
    version = _copy_draft(draft, directory, published_manifest, render_extra_files)
    update_latest_pointer(store, manifest.dataset)
    return PublishResult(version, is_new=True)


def _claim_next_number(draft: Version) -> int | Version:
    """Claim and return the next version number, or return the existing version of the same request.

    Only the number after the inspected ones is tried. So the later of two publishers of one request always
    sees the earlier one's claim, and waits for its version.
    """
    store = draft.store
    dataset = draft.manifest.dataset
    request_hash = draft.manifest.request_hash
    while True:
        pointer_number = read_pointer_number(store, dataset)  # its directory may have been deleted
        claimed_versions = list_claimed_versions(store, dataset)
        # On a local disk the directory appears before its claim file, so an empty one is not claimed yet.
        if claimed_versions and _is_empty(claimed_versions[0]):
            claimed_versions.pop(0)
        if _is_request_being_published(claimed_versions, request_hash):
            time.sleep(_POLL_INTERVAL_SECONDS)
            continue
        if unchanged_version := find_unchanged_version(store, dataset, request_hash):
            return unchanged_version
        number = max(pointer_number, claimed_versions[0].number if claimed_versions else 0) + 1
        if claim_version_number(draft, number):
            return number


def _is_empty(version: Version) -> bool:
    store = version.store
    return not (store.list_names(version.directory) or store.exists(version.get_file_path(paths.CLAIM_FILE)))


def _is_request_being_published(claimed_versions: list[Version], request_hash: str) -> bool:
    """Return whether a live publisher has claimed a number above the newest version for `request_hash`."""
    for version in claimed_versions:
        if version.exists:
            break
        has_open_claim = not version.is_closed and read_claim(version).get("request") == request_hash
        if has_open_claim and not is_publisher_gone(version):
            return True
    return False


def _copy_draft(
    draft: Version, directory: str, manifest: Manifest, render_extra_files: ExtraFileRenderer
) -> Version:
    """Write the files of `draft` and the extra files into `directory`, then create its manifest."""
    store = draft.store
    target = Version(store, directory)
    checksums = {}
    for name in manifest.files:
        checksums[name] = store.write(target.get_file_path(name), draft.read_file(name))
    for name, content in render_extra_files(manifest).items():
        checksums[name] = store.write(target.get_file_path(name), content)
    manifest_json = manifest.model_copy(update={"files": checksums}).model_dump_json(indent=1).encode()
    if not store.create_if_absent(target.get_file_path(paths.MANIFEST_FILE), manifest_json):
        close_unfinished_version(target)
        raise StoreError(f"{target.url} was closed by another run while it was being written; run again")
    return target
