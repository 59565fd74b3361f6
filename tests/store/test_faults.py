"""The store's guarantees under killed processes, races, a full disk and S3 outages."""

import itertools
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tailsmith import InputError, StoreError, UnavailableError
from tailsmith.s3 import RetryingS3FileSystem
from tailsmith.store import Store, Version
from tailsmith.store.claims import close_unfinished_version
from tailsmith.store.drafts import acquire_lock, clean_up_abandoned_drafts, open_draft
from tailsmith.store.leases import Lease
from tailsmith.store.publish import publish_draft
from tailsmith.store.versions import list_versions
from tests.support.disks import fill_disk
from tests.support.drafts import (
    list_leftover_files,
    load_value,
    read_directory,
    render_stub_report,
    run_publisher,
    write_draft,
)
from tests.support.publishers import (
    PROCESS_CONTEXT,
    publish_after_barrier,
    publish_until_killed,
    start_process,
)


def read_pointer_number(store):
    return json.loads(store.read("datasets/air/hot/latest.json"))["version"]


def test_publish_is_atomic_and_cleaned_up_when_killed_at_any_write(any_store):
    store = any_store
    first_version_files = read_directory(store, run_publisher(store, 0).directory)
    was_published_before_kill = set()
    for value in itertools.count(1):
        write_count = value - 1
        process = start_process(publish_until_killed, store, value, "passed", write_count)
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        latest_value = load_value(store)
        assert latest_value in (value - 1, value)
        was_published_before_kill.add(latest_value == value)
        assert load_value(store, f"air/hot@{read_pointer_number(store)}") in (value - 1, value)
        assert list_versions(store, "air/hot")[-1].verify_files() == []

        version = run_publisher(store, value)
        assert load_value(store) == value
        assert read_pointer_number(store) == version.manifest.version
        assert list_leftover_files(store) == []
    assert was_published_before_kill == {False, True}
    published_values = [version.read_frame().x.item() for version in list_versions(store, "air/hot")]
    assert published_values == list(range(value + 1))
    assert read_directory(store, "datasets/air/hot/v1") == first_version_files


def test_cleanup_removes_partial_rejected_run_after_kill(store):
    start_process(publish_until_killed, store, 1, "rejected", 2).join()
    assert any(path.startswith("rejected/") for path in list_leftover_files(store))
    clean_up_abandoned_drafts(store)
    assert list_leftover_files(store) == []


@pytest.mark.parametrize("values", [range(8), [5] * 8], ids=["distinct", "identical"])
def test_publish_creates_one_version_per_request_when_eight_publishers_race(any_store, values):
    store = any_store
    barrier = PROCESS_CONTEXT.Barrier(8)
    result_queue = PROCESS_CONTEXT.Queue()
    processes = [
        start_process(publish_after_barrier, store, value, barrier, result_queue) for value in values
    ]
    results = [result_queue.get(timeout=180) for _ in processes]
    for process in processes:
        process.join()
    request_count = len(set(values))
    assert {ref for _, ref in results} == {f"air/hot@{index + 1}" for index in range(request_count)}
    assert all(load_value(store, ref) == value for value, ref in results)
    assert [version.verify_files() for version in list_versions(store, "air/hot")] == [[]] * request_count
    assert read_pointer_number(store) == request_count
    assert list_leftover_files(store) == []


def test_publish_fails_and_leaves_no_files_when_its_version_is_closed(any_store):
    def close_version_then_render(manifest):
        close_unfinished_version(Version(any_store, "datasets/air/hot/v1"))
        return render_stub_report(manifest)

    with pytest.raises(StoreError, match="was closed"), open_draft(any_store, "air/hot") as directory:
        publish_draft(write_draft(any_store, directory=directory), close_version_then_render)
    assert list_versions(any_store, "air/hot") == []
    assert list_leftover_files(any_store) == []

    finished_version = run_publisher(any_store, 0)
    close_unfinished_version(finished_version)
    assert finished_version.ref == "air/hot@2"
    assert finished_version.verify_files() == []


def test_cleanup_keeps_draft_of_another_machine_until_its_lease_expires(store):
    draft_name = "20260101T000000-0123abcd"
    Lease(machine="elsewhere", process=2**22 + 1).try_acquire(store, f"drafts/{draft_name}")
    clean_up_abandoned_drafts(store)
    assert store.list_names("drafts") == [draft_name]
    os.utime(store.get_url(f"drafts/{draft_name}/.lease"), (0, time.time() - 600))
    clean_up_abandoned_drafts(store)
    assert store.list_names("drafts") == []


def test_lock_excludes_a_second_holder(any_store):
    events = []

    def hold_lock(holder):
        with acquire_lock(any_store, "training"):
            events.append(holder)
            time.sleep(0.2)
            events.append(holder)

    with ThreadPoolExecutor(2) as executor:
        list(executor.map(hold_lock, "ab"))
    assert "".join(events) in ("aabb", "bbaa")


def test_publish_loses_nothing_and_is_cleaned_up_when_disk_fills_at_any_write(small_disk):
    store = Store(small_disk / "store")
    first_version_files = read_directory(store, run_publisher(store, 0).directory)
    for value in itertools.count(1):
        try:
            with fill_disk(small_disk, free=(value - 1) * 4096):
                run_publisher(store, value)
            break
        except StoreError as error:
            message = str(error)
        assert "No space left on device; free some space" in message
        assert load_value(store) in (value - 1, value)
        (small_disk / "filler").unlink()
        run_publisher(store, value)
        assert load_value(store) == value
        assert list_leftover_files(store) == []
    assert value > 6
    assert read_directory(store, "datasets/air/hot/v1") == first_version_files


def test_s3_outage_is_retried_and_never_reported_as_corruption(seaweed, s3_store, monkeypatch):
    first_version = run_publisher(s3_store, 1)
    read_operations = [
        lambda: load_value(s3_store),
        first_version.verify_files,
        lambda: s3_store.read_bundle("models/a/b"),
    ]
    with ThreadPoolExecutor(1) as executor:
        seaweed.kill()
        try:
            with monkeypatch.context() as patch:
                patch.setenv("TAILSMITH_S3_TIMEOUT", "0")
                for read_operation in read_operations:
                    with pytest.raises(UnavailableError, match="s3://tests did not respond"):
                        read_operation()
            second_version = executor.submit(run_publisher, s3_store, 2)
            time.sleep(1)
        finally:
            seaweed.start()
            seaweed.wait_until_ready()
        assert second_version.result().ref == "air/hot@2"
    assert load_value(s3_store, "air/hot@1") == 1
    assert load_value(s3_store) == 2
    assert list_leftover_files(s3_store) == []


def test_s3_errors_name_the_bucket_but_no_credentials(seaweed, monkeypatch):
    with pytest.raises(InputError, match="s3://absent/store has no dataset"):
        load_value(Store("s3://absent/store"))
    with pytest.raises(InputError, match="credentials go in AWS_ACCESS_KEY_ID") as url_error:
        Store(f"s3://{seaweed.access_key}:{seaweed.secret_key}@tests/store")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{seaweed.secret_key}x")
    RetryingS3FileSystem.clear_instance_cache()
    with pytest.raises(PermissionError, match="s3://tests refused") as permission_error:
        load_value(Store(seaweed.generate_prefix()))
    messages = f"{url_error.value} {permission_error.value}"
    assert seaweed.access_key not in messages
    assert seaweed.secret_key not in messages
