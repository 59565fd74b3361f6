"""The index page at the store's root, which links to each report."""

from dataclasses import dataclass

from tailsmith.errors import StoreError
from tailsmith.report.templating import render_template
from tailsmith.store import Manifest, Store, Version, paths
from tailsmith.store.attachments import get_report_path
from tailsmith.store.versions import list_datasets, list_recent_runs, list_versions

MAX_RECENT_RUNS = 20  # of each kind of unpublished run
_MAX_WRITE_ATTEMPTS = 3


@dataclass(frozen=True)
class _IndexEntry:
    """One row of the index page."""

    directory: str
    report_path: str
    manifest: Manifest | None  # None if it cannot be read
    version_status: str | None  # None for an unpublished run


def write_index(store: Store) -> None:
    """Write the index page of `store`, listing its versions and its recent unpublished runs."""
    written_entries = None
    # A slower publisher can overwrite a newer index, so each one lists the store again after writing.
    for _ in range(_MAX_WRITE_ATTEMPTS):
        entries = _list_entries(store)
        if entries == written_entries:
            return
        store.write(
            paths.INDEX_FILE, render_template("index.html", max_recent_runs=MAX_RECENT_RUNS, **entries)
        )
        written_entries = entries


def _list_entries(store: Store) -> dict[str, list[_IndexEntry]]:
    """Return the entries of each section, newest first; published versions are grouped by dataset."""
    published = [
        _build_entry(version, version.status)
        for dataset in list_datasets(store)
        for version in reversed(list_versions(store, dataset))
    ]
    return {
        "published": published,
        "rejected": _list_run_entries(store, paths.REJECTED_ROOT),
        "validated": _list_run_entries(store, paths.VALIDATED_ROOT),
    }


def _list_run_entries(store: Store, root: str) -> list[_IndexEntry]:
    return [_build_entry(run, None) for run in list_recent_runs(store, root, MAX_RECENT_RUNS)]


def _build_entry(version: Version, version_status: str | None) -> _IndexEntry:
    try:
        manifest = version.manifest
    except StoreError:
        manifest = None
    return _IndexEntry(version.directory, get_report_path(version), manifest, version_status)
