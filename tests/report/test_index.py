"""The store's index page."""

from urllib.parse import unquote

import pytest

from tailsmith.report import write_index
from tailsmith.report.index import MAX_RECENT_RUNS
from tailsmith.store import Store
from tests.support.html_page import HtmlPage


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def write_manifest(store, directory, manifest):
    store.write(f"{directory}/manifest.json", manifest.model_dump_json().encode())


def render_index(store):
    write_index(store)
    return store.read("index.html").decode()


def test_index_links_finished_versions_newest_first(store, hot_run):
    for number in (2, 10):
        manifest = hot_run.build_manifest(status="published", dataset="air/高温", version=number)
        write_manifest(store, f"datasets/air/高温/v{number}", manifest)
    store.write("datasets/air/高温/v11/.claim", b"")
    html = render_index(store)
    expected_links = [f"datasets/air/高温/v{number}/report.html" for number in (10, 2)]
    assert [unquote(link) for link in HtmlPage(html).links] == expected_links
    assert "air/高温@10" in html


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe\xfd", b'{"format": 1}', b'{"format": 99}'])
def test_index_marks_corrupt_manifest_and_lists_other_versions(store, hot_run, content):
    write_manifest(store, "datasets/air/hot/v1", hot_run.build_manifest(status="published", version=1))
    store.write("datasets/air/hot/v2/manifest.json", content)
    html = render_index(store)
    assert "air/hot@1" in html
    assert html.count("cannot be read") == 1


def test_index_lists_most_recent_rejected_runs_across_scenarios(store, hot_run):
    directories = [
        f"rejected/air/{'ab'[second % 2]}/20260504T0000{second:02}-x" for second in range(MAX_RECENT_RUNS + 3)
    ]
    for directory in directories:
        write_manifest(store, directory, hot_run.build_manifest(status="rejected"))
    html = render_index(store)
    assert HtmlPage(html).links == [f"{directory}/report.html" for directory in reversed(directories[3:])]
    assert "Nothing has been published yet" in html
