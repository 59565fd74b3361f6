"""Publishing a draft, and recognising a request that was already published."""

import pytest

from tailsmith import InputError, StoreError
from tailsmith.store import Store
from tailsmith.store.publish import find_unchanged_version, publish_draft
from tailsmith.store.versions import find_version_or_run, list_versions
from tests.support.drafts import DATA_FILE, load_value, render_stub_report, write_draft


def test_publish_skips_number_after_crash_before_manifest(store):
    publish_draft(write_draft(store, 1), render_stub_report)
    with pytest.raises(ZeroDivisionError):
        publish_draft(write_draft(store, 2), lambda manifest: 1 / 0)
    assert store.exists(f"datasets/air/hot/v2/{DATA_FILE}")
    assert load_value(store) == 1
    assert publish_draft(write_draft(store, 3), render_stub_report).version.manifest.version == 3


def test_publish_never_overwrites_a_manifest(store):
    def write_competing_manifest(manifest):
        store.write("datasets/air/hot/v1/manifest.json", b"competing")
        return {}

    with pytest.raises(StoreError, match="was closed"):
        publish_draft(write_draft(store), write_competing_manifest)
    assert store.read("datasets/air/hot/v1/manifest.json") == b"competing"


def test_rejected_run_is_not_a_version_but_is_found_by_path_from_any_store(store, tmp_path):
    run = publish_draft(write_draft(store, 5, "rejected"), render_stub_report).version
    assert list_versions(store, "air/hot") == []
    for ref in (run.url, f"{run.url}/", f"{run.url}/report.html"):
        assert find_version_or_run(Store(tmp_path), ref).read_frame().x.item() == 5
    with pytest.raises(InputError, match="allow_rejected=True"):
        load_value(store, run.directory)


def test_request_is_unchanged_only_if_it_matches_latest_version(store):
    for value in (1, 2):
        publish_draft(write_draft(store, value), render_stub_report)
    assert find_unchanged_version(store, "air/hot", "1") is None
    assert find_unchanged_version(store, "air/hot", "2").manifest.version == 2
