"""Draft directories and locks for runs in progress, and the clean-up after killed runs."""

import contextlib
import logging
import re
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime

from tailsmith.errors import TailsmithError
from tailsmith.store import paths
from tailsmith.store.claims import close_unfinished_version
from tailsmith.store.leases import Lease, is_abandoned
from tailsmith.store.status import update_latest_pointer
from tailsmith.store.store import Store
from tailsmith.store.versions import Version, read_claim

_RUN_NAME_PATTERN = r"[0-9]{8}T[0-9]{6}-[0-9a-f]{8}"
# A 16-digit key, with an optional prefix (locks) or suffix (real windows).
_KEY_NAME_PATTERN = r"([a-z]+-)?[0-9a-f]{16}(-[0-9a-z-]+)?"
_MANAGED_NAME = re.compile(f"{_RUN_NAME_PATTERN}|{_KEY_NAME_PATTERN}")
_LOCK_POLL_INTERVAL_SECONDS = 1

_logger = logging.getLogger(__name__)


@contextlib.contextmanager
def open_draft(store: Store, dataset: str | None, *protected_directories: str) -> Iterator[str]:
    """Create a leased draft directory. It is removed on exit, or by a later run if this one is killed.

    Args:
        store: The store to create it in.
        dataset: The dataset that the draft may be published to, or None for a scratch directory.
        protected_directories: Directories that pruning must keep while the draft is open.

    Yields:
        The draft's directory.
    """
    directory = paths.get_draft_directory(f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}")
    lease = Lease(dataset=dataset, needs=list(protected_directories))
    lease.try_acquire(store, directory)
    try:
        with lease.keep_alive(store, directory):
            yield directory
    finally:
        with _log_cleanup_errors():
            _remove_draft(store, directory)


@contextlib.contextmanager
def acquire_lock(store: Store, lock_name: str, *protected_directories: str) -> Iterator[None]:
    """Hold a lock that excludes other runs on any machine, waiting until it is free.

    Args:
        store: The store that the runs share.
        lock_name: "<word>-<16-digit key>", the form that clean-up recognises.
        protected_directories: Directories that pruning must keep while the lock is held.
    """
    directory = paths.get_draft_directory(lock_name)
    lease = Lease(needs=list(protected_directories))
    while not lease.try_acquire(store, directory):
        if is_abandoned(store, directory):
            store.remove_directory(directory)
        else:
            time.sleep(_LOCK_POLL_INTERVAL_SECONDS)
    try:
        with lease.keep_alive(store, directory):
            yield
    finally:
        with _log_cleanup_errors():
            store.delete_file(f"{directory}/{paths.LEASE_FILE}")
            store.remove_if_empty(directory)


def list_managed_directories(store: Store, root: str, depth: int) -> list[str]:
    """Return the directories `depth` levels under `root` of `store` whose names Tailsmith generated.

    Only these may be removed, because the store's directory may also hold a user's own `drafts` or `models`.
    """
    directories = store.list_directories(root, depth)
    return [directory for directory in directories if _MANAGED_NAME.fullmatch(paths.get_base_name(directory))]


def clean_up_abandoned_drafts(store: Store) -> None:
    """Remove the drafts, locks and unfinished versions that killed runs left in `store`."""
    with _log_cleanup_errors():
        for directory in list_managed_directories(store, paths.DRAFTS_ROOT, depth=1):
            if is_abandoned(store, directory):
                _remove_draft(store, directory)
                store.remove_temporary_files("")
            store.remove_if_empty(directory)


@contextlib.contextmanager
def _log_cleanup_errors() -> Iterator[None]:
    """Log a failed clean-up instead of raising, so that it does not mask the run's own result."""
    try:
        yield
    except (TailsmithError, OSError) as error:
        _logger.warning("Clean-up failed, and the next run will retry it: %s", error)


def _remove_draft(store: Store, directory: str) -> None:
    """Remove the draft in `directory`, and whatever it started to publish but did not finish."""
    lease = Lease.from_store(store, directory)
    attempts_directory = paths.get_claim_attempts_directory(directory)
    attempted_versions = store.list_names(attempts_directory)
    attempt_files = [f"{paths.get_base_name(attempts_directory)}/{name}" for name in attempted_versions]
    # The data is deleted first, because a full disk needs space for a tombstone.
    store.remove_directory(directory, keep=[paths.LEASE_FILE, *attempt_files])
    if lease and lease.dataset:
        _remove_unfinished_output(store, directory, lease.dataset, attempted_versions)
    # The lease is deleted last, so that a later run resumes an interrupted clean-up.
    store.remove_directory(directory, keep=[paths.LEASE_FILE])
    store.remove_directory(directory)


def _remove_unfinished_output(
    store: Store, draft_directory: str, dataset: str, attempted_versions: list[str]
) -> None:
    """Remove the versions and unpublished runs that `draft_directory` began without writing a manifest."""
    dataset_directory = paths.get_dataset_directory(dataset)
    for version_name in attempted_versions:
        version = Version(store, f"{dataset_directory}/{version_name}")
        if read_claim(version).get("draft") == draft_directory:
            close_unfinished_version(version)
        store.remove_temporary_files(version.directory)
    for root in paths.UNPUBLISHED_ROOTS:
        run = Version(store, paths.get_run_directory(root, dataset, paths.get_base_name(draft_directory)))
        if not run.exists:
            store.remove_directory(run.directory)
        store.remove_temporary_files(run.directory)
    update_latest_pointer(store, dataset)
    store.remove_temporary_files(dataset_directory)
