"""What pruning removes, and what it must keep."""

import os
import time
from datetime import timedelta
from pathlib import Path

import pytest

from tailsmith.store.drafts import open_draft
from tailsmith.store.prune import prune_store
from tailsmith.store.status import withdraw_version
from tests.support.drafts import DATA_FILE, list_leftover_files, read_directory, run_publisher

MONTH = timedelta(days=30)
WITHDRAWN_KEY = "1" * 16
LATEST_KEY = "2" * 16
REJECTED_KEY = "3" * 16
UNUSED_KEY = "4" * 16
NEWEST_KEY = "5" * 16
RUN_NAME = "20260101T000000-0123abcd"


def backdate_files(store, days, directory=""):
    for path in store.list_files(directory):
        os.utime(store.get_url(path), (0, time.time() - days * 86400))


def run_prune(store, min_age=MONTH, dry_run=False):
    return {directory for _, directory in prune_store(store, min_age, dry_run=dry_run)}


def populate_store(store):
    """Write a model and a source for each key. Return the directories that are removable once old."""
    for key in (WITHDRAWN_KEY, LATEST_KEY, REJECTED_KEY, UNUSED_KEY, NEWEST_KEY):
        for root in ("models", "sources"):
            store.write_bundle(f"{root}/air/{key}", {"a": b"a"})
    store.write(f"checkpoints/air/{UNUSED_KEY}/step.safetensors", b"a")

    def publish_with_key(key, status):
        return run_publisher(store, key, status, model_key=key, source=f"sources/air/{key}")

    withdrawn_version = publish_with_key(WITHDRAWN_KEY, "passed")
    publish_with_key(LATEST_KEY, "passed")
    rejected_run = publish_with_key(REJECTED_KEY, "rejected")
    withdraw_version(withdrawn_version, "")
    return {
        rejected_run.directory,
        *(f"{root}/air/{key}" for root in ("models", "sources") for key in (REJECTED_KEY, UNUSED_KEY)),
        f"sources/air/{NEWEST_KEY}",
        f"checkpoints/air/{UNUSED_KEY}",
    }


@pytest.fixture
def removable_directories(store):
    """Populates `store` with files that are 50 days old. The newest model is 40 days old."""
    directories = populate_store(store)
    backdate_files(store, 50)
    backdate_files(store, 40, f"models/air/{NEWEST_KEY}")
    return directories


def test_prune_removes_only_old_rejections_and_unused_bundles(store, removable_directories):
    files_before = read_directory(store, "")
    assert run_prune(store, timedelta(days=60)) == set()
    assert run_prune(store, dry_run=True) == removable_directories
    assert read_directory(store, "") == files_before
    assert run_prune(store) == removable_directories
    removed_prefixes = tuple(removable_directories)
    expected = {
        path: content for path, content in files_before.items() if not path.startswith(removed_prefixes)
    }
    assert read_directory(store, "") == expected


def test_prune_keeps_versions_and_their_models_on_s3(s3_store):
    populate_store(s3_store)
    assert run_prune(s3_store) == set()
    version_files = read_directory(s3_store, "datasets")
    time.sleep(1.1)  # S3's modification times have a resolution of one second
    assert f"sources/air/{UNUSED_KEY}" in run_prune(s3_store, timedelta(0))
    assert read_directory(s3_store, "datasets") == version_files
    assert s3_store.list_files("rejected") == {}
    assert all(s3_store.has_intact_bundle(f"models/air/{key}") for key in (LATEST_KEY, WITHDRAWN_KEY))


@pytest.mark.usefixtures("removable_directories")
def test_prune_keeps_bundles_of_recent_rejection_and_open_draft(store):
    backdate_files(store, 1, "rejected")
    with open_draft(store, "air/hot", f"models/air/{UNUSED_KEY}", f"sources/air/{UNUSED_KEY}"):
        assert run_prune(store) == {f"sources/air/{NEWEST_KEY}"}


@pytest.mark.usefixtures("removable_directories")
@pytest.mark.parametrize("corrupt_file", [Path.unlink, lambda path: path.write_text("{")])
def test_prune_keeps_version_and_all_bundles_when_a_manifest_is_corrupt(store, corrupt_file):
    corrupt_file(Path(store.get_url("datasets/air/hot/v2/manifest.json")))
    assert not any(directory.startswith(("models", "sources", "datasets")) for directory in run_prune(store))
    assert store.exists(f"datasets/air/hot/v2/{DATA_FILE}")


def test_prune_removes_leftovers_without_leases_once_they_are_old(store):
    for path in (
        f"drafts/{RUN_NAME}/x",
        "datasets/air/hot/v1/.claim",
        f"datasets/air/hot/v1/{DATA_FILE}",
        f"models/air/{UNUSED_KEY}/x",
    ):
        store.write(path, b"0f3a")
    assert run_prune(store) == set()
    backdate_files(store, 1)
    assert run_prune(store) == {f"drafts/{RUN_NAME}", "datasets/air/hot/v1", f"models/air/{UNUSED_KEY}"}
    assert list_leftover_files(store) == []
    assert run_publisher(store, 1).ref == "air/hot@2"


def test_prune_keeps_user_files_in_store_directory(store):
    for path in (
        "drafts/paper/a",
        "models/resnet/best/a",
        "checkpoints/x/y/a",
        "rejected/x/y/z/a",
        "datasets/x/y/v1/a",
    ):
        store.write(path, b"user data")
    backdate_files(store, 99)
    files_before = read_directory(store, "")
    assert run_prune(store) == set()
    assert read_directory(store, "") == files_before
