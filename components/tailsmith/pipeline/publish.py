"""The publish step: turning a gated draft into a version, or into a stored unpublished run."""

import logging

from tailsmith.errors import StoreError, TailsmithError
from tailsmith.pipeline.records import FIGURES_FILE
from tailsmith.report import render_report, write_index
from tailsmith.store import Store, Version, paths
from tailsmith.store.publish import PublishResult, publish_draft

_log = logging.getLogger(__name__)


def publish_gated_draft(store: Store, draft_directory: str) -> PublishResult:
    """Publish the draft in `draft_directory` of `store` with its report, and update the store's index page.

    A rejected draft, or one of external data, is stored as a run and gets no version number.
    """
    draft = Version(store, draft_directory)
    figures = store.read(f"{draft_directory}/{FIGURES_FILE}")
    _require_source_and_model(draft)
    result = publish_draft(draft, lambda manifest: {paths.REPORT_FILE: render_report(manifest, figures)})
    try:
        write_index(store)
    except (OSError, TailsmithError) as error:  # the version exists by now, so the caller must still get it
        _log.warning("The store's index page was not updated: %s", error)
    return result


def _require_source_and_model(draft: Version) -> None:
    """Raise StoreError if the windows or the model that the manifest of `draft` refers to are gone."""
    manifest = draft.manifest
    directories = [manifest.source]
    if manifest.model_key:
        directories.append(
            paths.get_model_directory(paths.get_source_name(manifest.dataset), manifest.model_key)
        )
    for directory in directories:
        if not draft.store.has_bundle(directory):
            raise StoreError(f"{draft.store.get_url(directory)} was removed during the run; run again")
