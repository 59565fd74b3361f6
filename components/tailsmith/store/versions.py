"""Finds, reads and verifies versions. A version exists once its manifest does."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from tailsmith.errors import InputError, StoreError
from tailsmith.names import NAME_PATTERN, format_suggestion
from tailsmith.store import paths
from tailsmith.store.manifest import MANIFEST_FORMAT, Manifest
from tailsmith.store.parquet import decode_parquet
from tailsmith.store.store import Store, compute_sha256

if TYPE_CHECKING:
    import pandas as pd

# Written in place of the manifest of a claimed version whose publisher died.
TOMBSTONE = b'{"format": 1, "status": "abandoned"}'

Marker = Literal["withdrawn", "promoted"]
VersionStatus = Literal["live", "held", "withdrawn"]

_REF_PATTERN = rf"(?P<dataset>{NAME_PATTERN}/{NAME_PATTERN})(?:@v?(?P<number>[0-9]+))?"
_RUN_ROOT_PATTERN = "|".join((paths.DATASETS_ROOT, *paths.UNPUBLISHED_ROOTS))
# [<store>/]<root>/<source>/<scenario>/<run>[/report.html]
_RUN_PATH_PATTERN = (
    rf"(?:(?P<store>.*)/)?(?P<directory>(?:{_RUN_ROOT_PATTERN})(?:/{NAME_PATTERN}){{3}})"
    rf"(?:/{re.escape(paths.REPORT_FILE)}|/)?"
)
_RUN_DIRECTORY_DEPTH = 3  # the levels below a root: source, scenario, run


class LatestPointer(BaseModel):
    """The content of a dataset's `latest.json`: the number, directory name and digest of a version."""

    version: int
    path: str
    digest: str


@dataclass(frozen=True)
class Version:
    """A directory with a manifest: a published version, an unpublished run or a finished draft.

    The manifest is read on first use and then cached.
    """

    store: Store
    directory: str

    @cached_property
    def _manifest_bytes(self) -> bytes | None:
        return self.store.read_if_present(self.get_file_path(paths.MANIFEST_FILE))

    @property
    def is_closed(self) -> bool:
        """Whether a manifest or a tombstone exists, so that no publisher can finish in this directory."""
        return self._manifest_bytes is not None

    @property
    def exists(self) -> bool:
        """Whether a manifest exists that is not a tombstone."""
        return self._manifest_bytes not in (None, TOMBSTONE)

    @property
    def digest(self) -> str:
        """The SHA-256 of the manifest, which contains the checksum of every file."""
        return compute_sha256(self._manifest_bytes or b"")

    @property
    def dataset(self) -> str:
        """The dataset's name, "source/scenario"."""
        return paths.get_dataset_name(self.directory)

    @property
    def name(self) -> str:
        """The directory's name: "v3" for a version, or a timestamp and a random suffix for a run."""
        return paths.get_base_name(self.directory)

    @property
    def number(self) -> int:
        """The number of a published version."""
        return int(self.name.removeprefix("v"))

    @property
    def ref(self) -> str:
        """The reference "source/scenario@N" of a published version, even if its manifest is unreadable."""
        return f"{self.dataset}@{self.name.removeprefix('v')}"

    @property
    def url(self) -> str:
        """The absolute path or the s3:// URL of the directory."""
        return self.store.get_url(self.directory)

    @property
    def status(self) -> VersionStatus:
        """One of "withdrawn", "held" (for schema changes, until promoted) and "live" (can be the latest)."""
        if self.store.exists(self.get_marker_path("withdrawn")):
            return "withdrawn"
        # A corrupt version counts as live, so that readers get an error rather than an older version.
        with contextlib.suppress(StoreError):
            if self.manifest.schema_changes and not self.store.exists(self.get_marker_path("promoted")):
                return "held"
        return "live"

    @cached_property
    def manifest(self) -> Manifest:
        """The parsed manifest. Raises StoreError if it is missing, corrupt or in a newer format."""
        path = self.get_file_path(paths.MANIFEST_FILE)
        url = self.store.get_url(path)
        try:
            record = json.loads(self._manifest_bytes or self.store.read(path))
            if record["format"] > MANIFEST_FORMAT:
                raise StoreError(f"{url} has format {record['format']}; upgrade Tailsmith to read it")
            return Manifest.model_validate(record)
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{url} is damaged: {error}") from None

    @property
    def data_files(self) -> list[str]:
        """The sorted names of the Parquet files in `data/`."""
        return sorted(name for name in self.manifest.files if paths.is_data_file(name))

    def get_file_path(self, name: str) -> str:
        """Return the store path of the file `name` in this directory."""
        return f"{self.directory}/{name}"

    def get_marker_path(self, marker: Marker) -> str:
        """Return the store path of `marker`. It is outside the version's directory, which never changes."""
        return paths.get_sidecar_path(self.dataset, self.name, f"{marker}.json")

    def read_file(self, name: str) -> bytes:
        """Return the content of the file `name`, verified against its checksum in the manifest."""
        return self.store.read(self.get_file_path(name), self.manifest.files[name])

    def read_schema_json(self) -> bytes:
        """Return the verified JSON of the schema of the ingested source."""
        source_directory = self.manifest.source
        files = self.store.read_bundle(source_directory, paths.SCHEMA_FILE)
        if not files:
            checksums_url = self.store.get_url(f"{source_directory}/{paths.CHECKSUMS_FILE}")
            raise StoreError(f"{checksums_url} is damaged: it does not list {paths.SCHEMA_FILE}")
        return files[paths.SCHEMA_FILE]

    def iterate_frames(self) -> "Iterator[pd.DataFrame]":
        """Return an iterator with one frame for each data file. A window never spans two files."""
        return (decode_parquet(self.read_file(name)).to_pandas() for name in self.data_files)

    def read_frame(self) -> "pd.DataFrame":
        """Return the rows of all data files as one frame."""
        import pandas as pd

        return pd.concat(self.iterate_frames(), ignore_index=True)

    def verify_files(self) -> list[str]:
        """Return a message for each missing or modified file, and for each unlisted file in `data/`.

        Unlisted files matter because a plain Parquet reader would load them.
        """
        manifest = self.manifest
        checksums = {self.get_file_path(name): checksum for name, checksum in manifest.files.items()}
        if manifest.real:
            checksums |= manifest.real.training | manifest.real.held_out
        problems = []
        for path, checksum in checksums.items():
            try:
                self.store.read(path, checksum)
            except StoreError as error:
                problems.append(str(error))
        for base_name in self.store.list_names(self.get_file_path(paths.DATA_DIRECTORY)):
            name = f"{paths.DATA_DIRECTORY}/{base_name}"
            if name not in manifest.files:
                problems.append(f"{self.url}/{name} is not in the manifest")
        return problems

    def verify_source_files(self) -> list[str]:
        """Return a message if a file of the ingested source that loading needs is missing or modified."""
        try:
            self.read_schema_json()
            if self.manifest.real is None:  # without Parquet copies, real rows come from the ingested windows
                self.store.read_bundle(self.manifest.source)
        except StoreError as error:
            return [str(error)]
        return []


def read_claim(version: Version) -> dict[str, str]:
    """Return the claim on `version`: the directory of its "draft" and the hash of its "request".

    The result is empty without a claim, and for the claims of early releases, which recorded neither.
    """
    content = version.store.read_if_present(version.get_file_path(paths.CLAIM_FILE))
    try:
        claim = json.loads(content or b"")
    except ValueError:
        return {}
    return claim if isinstance(claim, dict) else {}


def list_claimed_versions(store: Store, dataset: str) -> list[Version]:
    """Return every claimed version of `dataset` in `store`, finished or not, the highest number first."""
    directories = store.list_directories(paths.get_dataset_directory(dataset), depth=1)
    candidates = [Version(store, directory) for directory in directories]
    versions = [version for version in candidates if re.fullmatch(r"v[0-9]+", version.name)]
    return sorted(versions, key=lambda version: version.number, reverse=True)


def list_versions(store: Store, dataset: str) -> list[Version]:
    """Return the published versions of `dataset` in `store`, the oldest first."""
    return [version for version in reversed(list_claimed_versions(store, dataset)) if version.exists]


def find_newest_version(store: Store, dataset: str, *statuses: VersionStatus) -> Version | None:
    """Return the newest version of `dataset` in `store` that has one of `statuses`, or None."""
    for version in list_claimed_versions(store, dataset):
        if version.exists and version.status in statuses:
            return version
    return None


def find_latest_version(store: Store, dataset: str) -> Version | None:
    """Return the newest version of `dataset` in `store` that is neither held nor withdrawn, or None."""
    return find_newest_version(store, dataset, "live")


def read_pointer_number(store: Store, dataset: str) -> int:
    """Return the version number in `latest.json` of `dataset` in `store`; 0 if it is missing or corrupt."""
    pointer = store.read_record(paths.get_latest_pointer_path(dataset), LatestPointer)
    return pointer.version if pointer else 0


def find_lost_version(store: Store, dataset: str) -> Version | None:
    """Return a version of `dataset` in `store` that would be the latest had it not lost files, or None.

    `latest.json` names such a version, or its directory shows that its publisher finished. A crashed
    publisher leaves neither sign.
    """
    # The pointer is read first: the version that it names was live before the versions are listed.
    pointer_number = read_pointer_number(store, dataset)
    latest_version = find_latest_version(store, dataset)
    latest_number = latest_version.number if latest_version else 0
    candidates = [
        version
        for version in list_claimed_versions(store, dataset)
        if version.number > latest_number and _has_deleted_manifest(version)
    ]
    if pointer_number > latest_number:
        candidates.append(Version(store, paths.get_version_directory(dataset, pointer_number)))
    return next((version for version in candidates if version.status != "withdrawn"), None)


def _has_deleted_manifest(version: Version) -> bool:
    """Return whether `version` has a report but no manifest, although its publisher's draft is gone.

    A draft is removed only after the manifest or a tombstone was created, so the manifest is checked last.
    """
    store = version.store
    draft_directory = read_claim(version).get("draft")
    return (
        draft_directory is not None
        and store.exists(version.get_file_path(paths.REPORT_FILE))
        and not store.list_files(draft_directory)
        and not store.exists(version.get_file_path(paths.MANIFEST_FILE))
    )


def make_lost_version_error(version: Version) -> StoreError:
    """Return the error for `version`, a result of `find_lost_version`."""
    manifest_path = version.get_file_path(paths.MANIFEST_FILE)
    lost_path = version.get_marker_path("promoted") if version.exists else manifest_path
    return StoreError(
        f"{version.ref} was published, but {version.store.get_url(lost_path)} is missing; restore it, "
        f"publish a new version, or run 'tailsmith withdraw {version.ref}' to return to an older one"
    )


def list_datasets(store: Store) -> list[str]:
    """Return "source/scenario" for each dataset directory in `store`."""
    directories = store.list_directories(paths.DATASETS_ROOT, depth=2)
    return [paths.get_dataset_name(directory) for directory in directories]


def list_recent_runs(store: Store, directory: str, max_count: int) -> list[Version]:
    """Return at most `max_count` unpublished runs of `store`, the newest first.

    `directory` is one of `paths.UNPUBLISHED_ROOTS`, or one dataset's directory under it.
    """
    depth = _RUN_DIRECTORY_DEPTH - directory.count("/")
    runs = [Version(store, run_directory) for run_directory in store.list_directories(directory, depth)]
    # A run's name starts with its timestamp, so the manifests of older runs need not be read.
    runs.sort(key=lambda run: run.name, reverse=True)
    return [run for run in runs[:max_count] if run.exists]


def find_version(store: Store, ref: str, digest: str | None = None, *, allow_lost: bool = False) -> Version:
    """Return a published version.

    Args:
        store: The store to search.
        ref: "source/scenario@N", or "source/scenario" for the latest version.
        digest: If given, the SHA-256 that the version's manifest must have.
        allow_lost: Return a version that has lost its manifest instead of raising, so it can be withdrawn.

    Raises:
        InputError: `ref` is malformed, or there is no such version.
        StoreError: The version has lost its manifest, or the manifest does not have `digest`.
    """
    match = re.fullmatch(_REF_PATTERN, ref)
    if not match:
        raise InputError(
            f"{ref!r} does not name a version; write it like beijing/heatwave or beijing/heatwave@3"
        )
    dataset = match["dataset"]
    number = match["number"]
    if number:
        version: Version | None = Version(store, paths.get_version_directory(dataset, number))
    else:
        version = find_latest_version(store, dataset)
    if not (number and version and version.exists):
        lost_version = find_lost_version(store, dataset)
        if lost_version and (not number or lost_version == version):
            if allow_lost:
                return lost_version
            raise make_lost_version_error(lost_version)
    if version is None or not version.exists:
        raise InputError(_describe_missing_version(store, dataset, number))
    _require_digest(version, digest)
    return version


def _require_digest(version: Version, digest: str | None) -> None:
    if digest is not None and digest.removeprefix("sha256:").lower() != version.digest:
        raise StoreError(
            f"{version.url}/{paths.MANIFEST_FILE} has the digest {version.digest}, not the pinned {digest}; "
            "name the version with @N, and check the store"
        )


def _describe_missing_version(store: Store, dataset: str, number: str | None) -> str:
    """Return a message that says what `store` has instead of version `number` (None: the latest)."""
    versions = list_versions(store, dataset)
    if versions and number:
        numbers = ", ".join(str(version.number) for version in versions)
        return f"{dataset} has no version {number}; it has {numbers}"
    if versions:
        statuses = ", ".join(f"{version.number} is {version.status}" for version in versions)
        return f"{dataset} has no latest version ({statuses}); name one with @N"
    if rejected_runs := list_recent_runs(store, paths.get_rejected_runs_directory(dataset), max_count=1):
        hint = f"the gate rejected it, and its latest run is {rejected_runs[0].directory}"
    elif known_datasets := [name for name in list_datasets(store) if list_versions(store, name)]:
        hint = format_suggestion(dataset, known_datasets)
    else:
        hint = "the store is empty; is it the right one?"
    return f"{store.uri} has no dataset {dataset}; {hint}"


def find_version_or_run(store: Store, ref: str, digest: str | None = None) -> Version:
    """Return the version that `ref` names in `store`, or the run whose directory or report is at `ref`.

    A path that includes a store's own path, as commands print it, is looked up in that store. `digest` is as
    in `find_version`.
    """
    match = re.fullmatch(_RUN_PATH_PATTERN, ref)
    if not match:
        return find_version(store, ref, digest)
    run_store = Store(match["store"]) if match["store"] else store
    run = Version(run_store, match["directory"])
    if not run.exists:
        raise InputError(f"there is no run at {run.url}; check the path")
    _require_digest(run, digest)
    return run


def find_loadable_version(store: Store, ref: str, digest: str | None, *, allow_rejected: bool) -> Version:
    """Return the version or run to load. `store`, `ref` and `digest` are as in `find_version_or_run`.

    Raises InputError for a run without data, and for a rejected run unless `allow_rejected` is true.
    """
    version = find_version_or_run(store, ref, digest)
    if not version.data_files:
        raise InputError(f"{version.url} holds only a verdict: 'tailsmith validate' does not copy its data")
    if version.manifest.status == "rejected" and not allow_rejected:
        raise InputError(f"the gate rejected {version.url}; pass allow_rejected=True to read it anyway")
    return version
