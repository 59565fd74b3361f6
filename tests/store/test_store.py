"""Opening a store, its bundles, and what reading it imports."""

import subprocess
import sys
from pathlib import Path

import pytest

import tailsmith
from tailsmith import InputError, StoreError
from tailsmith.store import Store
from tailsmith.store.publish import publish_draft
from tests.support.drafts import load_value, render_stub_report, run_publisher, write_draft


@pytest.mark.parametrize("uri", ["../store", "./a/../store/", "file://{}/store"])
def test_store_opens_for_any_spelling_of_its_path(tmp_path, monkeypatch, uri):
    (tmp_path / "current/a").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "current")
    store = Store(uri.format(tmp_path))
    publish_draft(write_draft(store, 4), render_stub_report)
    store.remove_directory("drafts")
    assert load_value(store) == 4
    assert store.list_names("") == ["datasets"]


@pytest.mark.parametrize(("uri", "problem"), [(__file__, "is a file"), ("ftp://host/x", "is not supported")])
def test_load_names_python_argument_for_invalid_store(uri, problem):
    with pytest.raises(InputError, match=f"^store: .*{problem}") as raised:
        tailsmith.load("air/hot", store=uri)
    assert raised.value.field == "store"


def test_bundle_keeps_first_write(store):
    store.write_bundle("models/air/k", {"a.json": b"first"})
    store.write_bundle("models/air/k", {"a.json": b"second"})
    assert store.read_bundle("models/air/k") == {"a.json": b"first"}


def test_bundle_error_gives_fix_when_file_is_corrupt(store):
    store.write_bundle("models/air/k", {"a.json": b"first"})
    for path in Path(store.get_url("models/air/k")).glob("*.a.json"):
        path.write_bytes(b"")
    with pytest.raises(StoreError, match="delete that directory"):
        store.read_bundle("models/air/k")


def test_load_and_list_import_no_heavy_library(store):
    run_publisher(store, 0)
    script = (
        "import sys, tailsmith; from tailsmith_flows.cli.parser import main;"
        "tailsmith.load('air/hot', sys.argv[1]); main(['list', '--store', sys.argv[1]]);"
        "print({'torch', 'prefect', 'sklearn', 'great_expectations'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, store.uri], text=True)
    assert output.endswith("\nset()\n")
