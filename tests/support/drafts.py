"""Writes and publishes minimal drafts of the dataset air/hot, and inspects the resulting store."""

import uuid
from datetime import UTC, datetime

import pyarrow as pa

import tailsmith
from tailsmith.store import Manifest, Version
from tailsmith.store.drafts import clean_up_abandoned_drafts, open_draft
from tailsmith.store.parquet import encode_parquet
from tailsmith.store.publish import publish_draft
from tailsmith.store.versions import TOMBSTONE
from tailsmith.verdict import Evidence

DATA_FILE = "data/part-00000.parquet"


def write_draft(store, value=0, status="passed", directory=None, **manifest_fields):
    """Write a draft whose only row is `value`, in column x. `value` is also its request hash."""
    directory = directory or f"drafts/{uuid.uuid4().hex}"
    checksum = store.write(f"{directory}/{DATA_FILE}", encode_parquet(pa.table({"x": [value]})))
    manifest = Manifest(
        **dict.fromkeys(("source", "source_fingerprint", "windows_digest", "model_key"), "a"),
        **{name: {} for name in ("contract", "scenario", "generator", "libraries", "ingest")},
        **{name: [] for name in ("conditions", "held_out", "checks")},
        evidence=Evidence(level="observed", events=1, windows=1, held_out_events=1, extrapolated_share=0),
        files={DATA_FILE: checksum},
        request_hash=str(value),
        status=status,
        dataset="air/hot",
        created=datetime.now(UTC),
        version=None,
        windows=1,
        seed=0,
    )
    manifest = manifest.model_copy(update=manifest_fields)
    store.write(f"{directory}/manifest.json", manifest.model_dump_json().encode())
    return Version(store, directory)


def render_stub_report(manifest):
    """Return a report whose content is the version's reference."""
    return {"report.html": manifest.ref.encode()}


def load_value(store, ref="air/hot"):
    """Return the value that `write_draft` stored in the version `ref`."""
    return tailsmith.load(ref, store=store.uri).x.item()


def run_publisher(store, value, status="passed", before_publish=lambda: None, **manifest_fields):
    """Clean up, open a draft and publish `value`, as a full run does. Return the version or run."""
    clean_up_abandoned_drafts(store)
    with open_draft(store, "air/hot") as directory:
        draft = write_draft(store, value, status, directory, **manifest_fields)
        before_publish()
        return publish_draft(draft, render_stub_report).version


def read_directory(store, directory):
    """Return the content of every file under `directory`, by path."""
    return {path: store.read(path) for path in store.list_files(directory)}


def list_leftover_files(store):
    """Return the paths of drafts, of temporary files, and of files of runs that have no manifest."""
    return [path for path in store.list_files("") if _is_leftover_file(store, path)]


def _is_leftover_file(store, path):
    parts = path.split("/")  # for a run: root, source, scenario, run, file
    if parts[0] == "drafts" or path.endswith(".tmp"):
        return True
    is_in_run = parts[0] in ("datasets", "rejected") and len(parts) > 4 and parts[3] != "marks"
    if not is_in_run:
        return False
    manifest = store.read_if_present("/".join([*parts[:4], "manifest.json"]))
    return manifest is None or (manifest == TOMBSTONE and parts[4] not in (".claim", "manifest.json"))
