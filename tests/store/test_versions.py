"""Finding, loading and verifying versions."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

import tailsmith
from tailsmith import InputError, StoreError
from tailsmith.store.prune import prune_store
from tailsmith.store.publish import find_unchanged_version
from tailsmith.store.status import promote_version
from tailsmith.store.versions import find_version
from tailsmith_flows.cli.parser import main
from tests.support.drafts import DATA_FILE, load_value, run_publisher


def test_load_returns_numbered_version_or_else_highest(store):
    for value in range(1, 12):
        run_publisher(store, value)
    assert load_value(store) == 11
    assert load_value(store, "air/hot@2") == 2
    assert find_version(store, "air/hot@2").read_file("report.html") == b"air/hot@2"


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [(Path.unlink, "is missing"), (lambda path: path.write_bytes(b"x"), "is damaged")],
)
def test_corrupt_data_file_is_detected_by_verify_load_and_unchanged_check(store, corrupt_file, message):
    version = run_publisher(store, 0)
    assert version.verify_files() == []
    corrupt_file(Path(version.url, DATA_FILE))
    assert message in version.verify_files()[0]
    assert find_unchanged_version(store, "air/hot", "0") is None
    with pytest.raises(StoreError, match=message):
        load_value(store)


def test_verify_reports_unlisted_data_file(store):
    version = run_publisher(store, 0)
    shutil.copy(Path(version.url, DATA_FILE), Path(version.url, "data/copy.parquet"))
    assert version.verify_files() == [f"{version.url}/data/copy.parquet is not in the manifest"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "upgrade"),
        ({"files": 1}, "damaged"),
        ({"files": {"data/../../x": ""}}, "outside the store"),
    ],
)
def test_load_fails_for_invalid_manifest(store, change, message):
    manifest_path = Path(run_publisher(store, 0).url, "manifest.json")
    manifest_path.write_text(json.dumps(json.loads(manifest_path.read_text()) | change))
    with pytest.raises(StoreError, match=message):
        load_value(store)


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        *((ref, "does not name a version") for ref in ("../hot", "air/..", "/air/hot", "air", "air/hot@x")),
        ("air/hoot", "did you mean 'air/hot'"),
        ("air/hot@2", "has no version 2; it has 1"),
    ],
)
def test_load_fails_for_invalid_ref(store, ref, message):
    run_publisher(store, 0)
    with pytest.raises(InputError, match=message):
        load_value(store, ref)


def test_load_with_digest_fails_for_other_version_or_modified_manifest(store):
    first_version = run_publisher(store, 1)
    digest = first_version.digest
    assert tailsmith.load("air/hot", store.uri, digest=digest).x.item() == 1
    run_publisher(store, 2)
    with pytest.raises(StoreError, match="not the pinned"):
        tailsmith.load("air/hot", store.uri, digest=digest)
    manifest_path = Path(first_version.url, "manifest.json")
    manifest_path.write_text(manifest_path.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(StoreError, match="not the pinned"):
        tailsmith.load("air/hot@1", store.uri, digest=digest)


def delete_manifest(directory):
    (directory / "manifest.json").unlink()


def delete_manifest_and_pointer(directory):
    delete_manifest(directory)
    (directory.parent / "latest.json").unlink()


@pytest.fixture(params=[delete_manifest, delete_manifest_and_pointer, shutil.rmtree])
def store_with_lost_version(store, request):
    run_publisher(store, 1)
    request.param(Path(run_publisher(store, 2).url))
    return store


def test_load_verify_and_list_fail_for_lost_version_even_after_pruning(store_with_lost_version):
    store = store_with_lost_version
    list(prune_store(store, timedelta(0)))
    for ref in ("air/hot", "air/hot@2"):
        with pytest.raises(StoreError, match=r"air/hot@2 was published, but .*v2/manifest.json is missing"):
            load_value(store, ref)
    assert load_value(store, "air/hot@1") == 1
    assert main(["verify", "air/hot", "--store", store.uri]) == 1
    assert main(["list", "--store", store.uri]) == 1


def test_withdrawing_lost_version_restores_previous_one(store_with_lost_version):
    assert main(["withdraw", "air/hot@2", "--store", store_with_lost_version.uri]) == 0
    assert load_value(store_with_lost_version) == 1


def test_publishing_supersedes_lost_version_with_new_number(store_with_lost_version):
    assert run_publisher(store_with_lost_version, 1).ref == "air/hot@3"
    assert load_value(store_with_lost_version) == 1


def test_load_fails_when_promotion_of_latest_version_is_lost(store):
    run_publisher(store, 1)
    version = run_publisher(store, 2, columns={"x": "string"})
    promote_version(version)
    store.delete_file(version.get_marker_path("promoted"))
    with pytest.raises(StoreError, match=r"v2\.promoted\.json is missing"):
        load_value(store)


def test_load_reads_rejected_run_only_when_allowed(store):
    run = run_publisher(store, 7, "rejected")
    with pytest.raises(InputError, match="allow_rejected=True"):
        load_value(store, run.directory)
    with pytest.raises(InputError, match="the gate rejected it"):
        tailsmith.load("air/hot", store.uri, allow_rejected=True)
    assert tailsmith.load(run.directory, store.uri, allow_rejected=True).x.item() == 7
    assert tailsmith.load(run.url, allow_rejected=True, digest=run.digest).x.item() == 7
