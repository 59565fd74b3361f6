"""Locates attachments: files added to a version after publishing, such as utility results.

They are stored apart from the files in the manifest, which never change.
"""

from tailsmith.store import paths
from tailsmith.store.versions import Version


def get_attachment_path(version: Version, file_name: str) -> str:
    """Return the path of the attachment `file_name` of `version`.

    A published version's attachments are beside its directory. An unpublished run's are inside its
    directory, so that they are pruned with it.
    """
    if paths.is_under_root(version.directory, paths.DATASETS_ROOT):
        return paths.get_sidecar_path(version.dataset, version.name, file_name)
    return version.get_file_path(file_name)


def get_report_path(version: Version) -> str:
    """Return the path of the report of `version`: the one with utility results, if that exists."""
    utility_report_path = get_attachment_path(version, paths.UTILITY_REPORT_FILE)
    if version.store.exists(utility_report_path):
        return utility_report_path
    return version.get_file_path(paths.REPORT_FILE)
