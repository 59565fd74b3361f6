"""The mutable state of a dataset: promotion, withdrawal, the pointer to the latest version, and staleness."""

import json
from datetime import UTC, datetime

from pydantic import AwareDatetime, BaseModel

from tailsmith.errors import InputError, StoreError
from tailsmith.store import paths
from tailsmith.store.manifest import Manifest
from tailsmith.store.parquet import read_column_types
from tailsmith.store.store import Store
from tailsmith.store.versions import (
    LatestPointer,
    Marker,
    Version,
    find_latest_version,
    find_lost_version,
    find_newest_version,
)


def list_schema_changes(store: Store, manifest: Manifest) -> list[str]:
    """Describe how the columns, units and length in `manifest` differ from its dataset's in `store`.

    The comparison is with the latest version or, if there is none, with the newest withdrawn one.
    """
    dataset = manifest.dataset
    previous = find_latest_version(store, dataset) or find_newest_version(store, dataset, "withdrawn")
    if previous is None or not manifest.columns:
        return []
    try:
        # Early releases did not record the column types in the manifest.
        old_columns = previous.manifest.columns or read_column_types(
            previous.read_file(previous.data_files[0])
        )
    except StoreError:  # a corrupt version has no readers that a change could break
        return []
    old_schema = _describe_schema(previous.manifest, old_columns)
    new_schema = _describe_schema(manifest, manifest.columns)
    return [
        f"{name}: was {old_schema.get(name, 'absent')}, is {new_schema.get(name, 'absent')}"
        for name in old_schema | new_schema
        if old_schema.get(name) != new_schema.get(name)
    ]


def _describe_schema(manifest: Manifest, column_types: dict[str, str]) -> dict[str, str]:
    """Return descriptions by subject, such as {"column o3": "double in ppb", "window": "24 steps"}."""
    contract = manifest.contract
    unit_suffixes = {}
    for name, entry in [*contract.get("signals", {}).items(), *contract.get("conditions", {}).items()]:
        if entry.get("unit"):
            unit_suffixes[entry.get("column", name)] = f" in {entry['unit']}"
    # Arrow's string and large_string are one type in Parquet.
    descriptions = {
        f"column {name}": column_type.removeprefix("large_") + unit_suffixes.get(name, "")
        for name, column_type in column_types.items()
    }
    length_description = f"{manifest.length or contract.get('window')} steps"
    descriptions["window"] = "a whole run" if manifest.has_whole_runs else length_description
    return descriptions


def promote_version(version: Version) -> None:
    """Accept the schema changes of `version`, so that it can be the latest."""
    if version.status == "withdrawn":
        raise InputError(f"{version.ref} was withdrawn, which is final; publish it again")
    if version.status == "held":
        _write_marker(version, "promoted", reason="")
    update_latest_pointer(version.store, version.dataset)


def withdraw_version(version: Version, reason: str) -> None:
    """Mark `version` as withdrawn for `reason`. It stays readable by number, but is never the latest."""
    _write_marker(version, "withdrawn", reason)
    update_latest_pointer(version.store, version.dataset)


def read_withdrawal_reason(version: Version) -> str:
    """Return the reason that `version` was withdrawn, or "" if none was recorded."""
    content = version.store.read_if_present(version.get_marker_path("withdrawn"))
    return str(json.loads(content or "{}").get("reason", ""))


def _write_marker(version: Version, marker: Marker, reason: str) -> None:
    record = {"at": datetime.now(UTC).isoformat(), "reason": reason}
    version.store.create_if_absent(version.get_marker_path(marker), json.dumps(record).encode())


def update_latest_pointer(store: Store, dataset: str) -> None:
    """Make `latest.json` of `dataset` in `store` name the latest version, or delete it if there is none.

    While a version is lost the file is left alone, because it may be the only record of that version.
    """
    path = paths.get_latest_pointer_path(dataset)
    # A slower writer can overwrite a newer pointer, so each writer checks again after it has written.
    while not find_lost_version(store, dataset):
        latest_version = find_latest_version(store, dataset)
        expected_content = _encode_pointer(latest_version) if latest_version else None
        if store.read_if_present(path) == expected_content:
            return
        if expected_content is None:
            store.delete_file(path)
        else:
            store.write(path, expected_content)


def _encode_pointer(version: Version) -> bytes:
    pointer = LatestPointer(version=version.number, path=version.name, digest=version.digest)
    return json.dumps(pointer.model_dump()).encode()


class SourceStatus(BaseModel):
    """The windows that the last run ingested from a source.

    With this record, `tailsmith list` detects a stale dataset without reading any source.
    """

    folder: str  # the directory of the ingested windows
    digest: str  # a hash of the windows and the contract

    @classmethod
    def from_store(cls, store: Store, source_name: str) -> "SourceStatus | None":
        """Return the status of `source_name` in `store`, or None if it is missing or corrupt."""
        return store.read_record(paths.get_source_status_path(source_name), cls)

    def save(self, store: Store, source_name: str) -> None:
        """Write this as the status of `source_name` in `store`, unless it is unchanged."""
        if self != self.from_store(store, source_name):
            store.write(paths.get_source_status_path(source_name), self.model_dump_json().encode())


class RefreshStatus(BaseModel):
    """The result of a dataset's last scheduled refresh."""

    at: AwareDatetime  # when it ended
    problem: str | None  # completes "its last refresh ...", such as "was rejected"; None on success
    overdue: AwareDatetime | None  # by this time the schedule should have run twice more

    @classmethod
    def from_store(cls, store: Store, dataset: str) -> "RefreshStatus | None":
        """Return the status of `dataset` in `store`, or None if it is missing or corrupt."""
        return store.read_record(paths.get_refresh_status_path(dataset), cls)

    def save(self, store: Store, dataset: str) -> None:
        """Write this as the status of `dataset` in `store`."""
        store.write(paths.get_refresh_status_path(dataset), self.model_dump_json().encode())


def list_staleness_reasons(latest_version: Version) -> list[str]:
    """Return the reasons why `latest_version` may differ from what a run would publish now."""
    store = latest_version.store
    reasons = []
    source_status = SourceStatus.from_store(store, paths.get_source_name(latest_version.dataset))
    if source_status and source_status.digest != latest_version.manifest.windows_digest:
        reasons.append("its source or contract has changed")
    if refresh := RefreshStatus.from_store(store, latest_version.dataset):
        if refresh.problem and refresh.at > latest_version.manifest.created:
            reasons.append(f"its last refresh {refresh.problem}")
        if refresh.overdue and refresh.overdue < datetime.now(UTC):
            reasons.append(f"its schedule has not run since {refresh.at:%Y-%m-%d %H:%M} UTC")
    return reasons
