"""Finding a result in the store that makes a task unnecessary."""

import contextlib

from tailsmith.errors import StoreError
from tailsmith.pipeline.job import Job, ScenarioTask
from tailsmith.store import Store, Version, paths
from tailsmith.store.publish import find_unchanged_version
from tailsmith.store.status import promote_version
from tailsmith.store.versions import find_newest_version, list_recent_runs


def find_cached_version(job: Job, task: ScenarioTask) -> Version | None:
    """Return the intact published version with the request hash of `task`, in the store of `job`.

    If there is one, the task is `unchanged`. It is promoted if it is held and `job` accepts its schema.
    """
    version = find_unchanged_version(Store(job.store), task.dataset, task.request_hash)
    if version:
        promote_if_accepted(job, version)
    return version


def promote_if_accepted(job: Job, version: Version) -> None:
    """Promote `version` if it is held for a schema change and `job` has `accept_schema`."""
    if job.accept_schema and version.manifest.status == "published" and version.status == "held":
        from tailsmith.report.index import write_index

        promote_version(version)
        write_index(version.store)


def find_rejected_or_withdrawn(store: Store, task: ScenarioTask) -> Version | None:
    """Return the last result of `task` in `store` if it was rejected or withdrawn.

    A scheduled refresh skips such a task, because it would only produce the same result again.
    """
    newest_version = find_newest_version(store, task.dataset, "live", "held", "withdrawn")
    candidates = [newest_version] if newest_version and newest_version.status == "withdrawn" else []
    candidates += list_recent_runs(store, paths.get_rejected_runs_directory(task.dataset), 1)
    for candidate in candidates:
        with contextlib.suppress(StoreError):
            manifest = candidate.manifest
            # A check that failed without a value may have hit a transient error, so it deserves a retry.
            is_conclusive = all(check.value is not None or check.passed is None for check in manifest.checks)
            if manifest.request_hash == task.request_hash and is_conclusive:
                return candidate
    return None
