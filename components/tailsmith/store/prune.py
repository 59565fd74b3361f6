"""Removes old, unused directories from a store. A version, its model and its real windows always stay."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from posixpath import dirname
from typing import NamedTuple

from tailsmith.errors import StoreError
from tailsmith.store import paths
from tailsmith.store.claims import close_unfinished_version, is_publisher_gone
from tailsmith.store.drafts import clean_up_abandoned_drafts, list_managed_directories
from tailsmith.store.leases import LEASE_EXPIRY, Lease, is_abandoned, is_idle
from tailsmith.store.status import SourceStatus, update_latest_pointer
from tailsmith.store.store import Store
from tailsmith.store.versions import Version, list_claimed_versions, list_datasets

# The roots that hold <source>/<key> directories, and how the output describes a removed one.
_DESCRIPTION_BY_KEYED_ROOT = {
    paths.MODELS_ROOT: "unused model",
    paths.CHECKPOINTS_ROOT: "old checkpoint",
    paths.SOURCES_ROOT: "unused ingested source",
    paths.REAL_ROOT: "unused real windows",
}


class _RemovableRun(NamedTuple):
    """An unfinished version or an unpublished run, with the function that removes it."""

    description: str
    directory: str
    remove: Callable[[], None]


def prune_store(store: Store, min_age: timedelta, *, dry_run: bool = False) -> Iterator[tuple[str, str]]:
    """Remove abandoned drafts, unfinished versions, old unpublished runs, and unused models and windows.

    Args:
        store: The store to prune.
        min_age: Complete directories that were modified more recently than this are kept.
        dry_run: Only report what would be removed.

    Yields:
        The description and the path of each directory, as it is removed.
    """
    for directory in list_managed_directories(store, paths.DRAFTS_ROOT, depth=1):
        if is_abandoned(store, directory):
            yield "abandoned draft", directory
    if not dry_run:
        clean_up_abandoned_drafts(store)

    removed_runs = set()
    for run in _find_removable_runs(store, min_age):
        removed_runs.add(run.directory)
        if not dry_run:
            run.remove()
        yield run.description, run.directory

    references = _ReferenceTracker(store, removed_runs)
    for root, description in _DESCRIPTION_BY_KEYED_ROOT.items():
        for directory in list_managed_directories(store, root, depth=2):
            # No manifest refers yet to a bundle that is still being written.
            is_incomplete = root != paths.CHECKPOINTS_ROOT and not store.has_bundle(directory)
            required_idle_time = LEASE_EXPIRY if is_incomplete else min_age
            if is_idle(store, directory, required_idle_time) and not references.is_in_use(directory):
                if not dry_run:
                    store.remove_bundle(directory)
                yield description, directory

    if not dry_run:
        for dataset in list_datasets(store):
            update_latest_pointer(store, dataset)


def _find_removable_runs(store: Store, min_age: timedelta) -> Iterator[_RemovableRun]:
    """Yield the versions that a dead publisher left unfinished, then the expired unpublished runs."""
    for dataset in list_datasets(store):
        for version in list_claimed_versions(store, dataset):
            # A published version that lost its manifest can be repaired, but not once its files are deleted.
            if version.exists or _has_lost_manifest(version):
                continue
            file_names = {paths.get_base_name(path) for path in store.list_files(version.directory)}
            is_already_cleaned = file_names == {paths.MANIFEST_FILE, paths.CLAIM_FILE}
            if paths.CLAIM_FILE in file_names and not is_already_cleaned and is_publisher_gone(version):
                remove = partial(close_unfinished_version, version)
                yield _RemovableRun("unfinished version", version.directory, remove)
    for root in paths.UNPUBLISHED_ROOTS:
        for directory in list_managed_directories(store, root, depth=3):
            run = Version(store, directory)
            if is_idle(store, directory, min_age if run.exists else LEASE_EXPIRY):
                yield _RemovableRun(f"{root} run", directory, partial(_remove_run, run))


def _has_lost_manifest(run: Version) -> bool:
    """Return whether `run` has its report, the last file written before the manifest, but no manifest."""
    return not run.is_closed and run.store.exists(run.get_file_path(paths.REPORT_FILE))


def _remove_run(run: Version) -> None:
    """Delete the manifest first, so that no reader sees a run with missing files."""
    run.store.delete_file(run.get_file_path(paths.MANIFEST_FILE))
    run.store.remove_directory(run.directory)


class _ReferenceTracker:
    """Tracks the directories that manifests and leases refer to.

    Runs continue during pruning, so each query looks for new leases and manifests.
    """

    def __init__(self, store: Store, removed_runs: set[str]) -> None:
        self._store = store
        self._visited_runs = set(removed_runs)
        self._referenced_directories: set[str] = set()
        # These sources have a run with an unreadable manifest, which may refer to any of their directories.
        self._protected_sources: set[str] = set()

    def is_in_use(self, directory: str) -> bool:
        """Return whether `directory`, of the form <root>/<source>/<key>, must be kept."""
        root, source_name, key = directory.split("/")
        if root == paths.CHECKPOINTS_ROOT:
            return paths.get_model_directory(source_name, key) in self._list_leased_directories()
        if directory in self._referenced_directories:
            return True
        # Leases are read before manifests, so that a run that ends in between appears in one or the other.
        leased_directories = self._list_leased_directories()
        self._collect_references(source_name)
        if root == paths.REAL_ROOT:
            # A prefix match, because `save_real_windows` may append a suffix to the directory's name.
            real_prefixes = tuple(paths.get_real_directory(leased) for leased in leased_directories)
            if directory.startswith(real_prefixes):
                return True
        return (
            source_name in self._protected_sources
            or directory in self._referenced_directories
            or directory in leased_directories
            or directory == self._find_newest_model(source_name)
        )

    def _list_leased_directories(self) -> set[str]:
        leased_directories: set[str] = set()
        for draft_directory in self._store.list_directories(paths.DRAFTS_ROOT, depth=1):
            if is_abandoned(self._store, draft_directory):
                continue
            if lease := Lease.from_store(self._store, draft_directory):
                leased_directories.update(lease.needs)
        return leased_directories

    def _collect_references(self, source_name: str) -> None:
        """Record what the unvisited runs and the status of `source_name` refer to."""
        for root in (paths.DATASETS_ROOT, *paths.UNPUBLISHED_ROOTS):
            run_directories = set(self._store.list_directories(f"{root}/{source_name}", depth=2))
            for run_directory in run_directories - self._visited_runs:
                self._add_run_references(Version(self._store, run_directory))
        if source_status := SourceStatus.from_store(self._store, source_name):
            self._referenced_directories.add(source_status.folder)

    def _add_run_references(self, run: Version) -> None:
        source_name = paths.get_source_name(run.dataset)
        if not run.exists:
            if _has_lost_manifest(run):
                self._protected_sources.add(source_name)
            return
        self._visited_runs.add(run.directory)
        try:
            manifest = run.manifest
        except StoreError:
            self._protected_sources.add(source_name)
            return
        self._referenced_directories.add(manifest.source)
        if manifest.model_key:
            self._referenced_directories.add(paths.get_model_directory(source_name, manifest.model_key))
        if manifest.real:
            self._referenced_directories.update(dirname(path) for path in manifest.real.training)

    def _find_newest_model(self, source_name: str) -> str | None:
        """Return the newest model's directory. The next run probably uses it, even if no version does."""
        directories = self._store.list_directories(paths.get_models_directory(source_name), depth=1)
        complete_models = [directory for directory in directories if self._store.has_bundle(directory)]
        return max(
            complete_models,
            key=lambda directory: max(self._store.list_files(directory).values()),
            default=None,
        )
