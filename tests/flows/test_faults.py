"""Complete runs that hit a fault. Only those that are killed have their own process."""

import shutil
import signal
import subprocess
import sys
from typing import NamedTuple

import pandas as pd
import pytest

import tailsmith
from tailsmith.pipeline import ingest as ingest_step
from tailsmith.store import Store, paths
from tailsmith_flows.cli import run as run_commands
from tests.support import killed_cli
from tests.support.cli import WARM_SCENARIO
from tests.support.disks import fill_disk
from tests.support.drafts import list_leftover_files, read_directory

QUICK_JSON = ("--effort", "quick", "--json")
RUN_ARGUMENTS = ("run", "tiny.yaml", "warm.yaml", *QUICK_JSON)
DATASET = "tiny/warm"


class Breakpoint(NamedTuple):
    """The first audit event named `event` whose arguments match the regex `pattern`."""

    event: str
    pattern: str


def kill_command(halt_at, *arguments):
    """Run `tailsmith` with `arguments`, kill it at the breakpoint `halt_at`, and return its stderr."""
    command = [sys.executable, killed_cli.__file__, *halt_at, *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == -signal.SIGKILL, process.stderr
    return process.stderr


@pytest.fixture
def changed_seed(tiny_store, write_scenario):
    """warm.yaml has another seed, so a run must publish a new version."""
    write_scenario(**WARM_SCENARIO | {"seed": 8})


def rewrite_source():
    frame = pd.read_parquet("tiny.parquet")
    frame.assign(o3=frame.o3 * 2).to_parquet("tiny.parquet")


def test_corrupt_model_and_windows_are_rebuilt_even_if_training_is_killed(
    run_cli, tiny_store, tiny_model_key
):
    store = Store(tiny_store)
    arguments = ("train", "tiny.yaml", *QUICK_JSON)
    model_directory = paths.get_model_directory("tiny", tiny_model_key)
    expected_weights = store.read_bundle(model_directory)["model.safetensors"]
    for file in tiny_store.glob("*/tiny/*/*.safetensors"):
        file.write_bytes(file.read_bytes()[:-1])

    # The first training loop has written its checkpoint by the time that the second writes one.
    stderr = kill_command(Breakpoint("os.rename", "training-decoder.checkpoint"), *arguments)
    assert "is corrupt; ingesting the source again" in stderr
    assert "is corrupt; training the model again" in stderr
    assert len(list_leftover_files(store)) == 2
    assert not store.has_bundle(model_directory)

    assert "Training summary model: resuming at step" in run_cli(*arguments).stderr
    assert not store.list_files(paths.CHECKPOINTS_ROOT)
    assert store.read_bundle(model_directory)["model.safetensors"] == expected_weights
    assert list_leftover_files(store) == []


@pytest.mark.usefixtures("changed_seed")
def test_run_killed_during_generation_exposes_nothing_and_rerun_cleans_up(run_cli, tiny_store):
    """tests/store/test_faults.py kills a run at each write of its publication."""
    store = Store(tiny_store)
    first_version = paths.get_version_directory(DATASET, 1)
    original_files = read_directory(store, first_version)
    original_rows = tailsmith.load(DATASET)
    kill_command(Breakpoint("os.rename", "drafts/.*/asked/"), *RUN_ARGUMENTS)
    assert any(path.startswith("drafts/") and "data/part" in path for path in list_leftover_files(store))
    assert tailsmith.load(DATASET).equals(original_rows)

    result = run_cli(*RUN_ARGUMENTS)
    assert [outcome["ref"] for outcome in result.json_lines] == [f"{DATASET}@2"], result.failure_details
    assert list_leftover_files(store) == []
    assert read_directory(store, first_version) == original_files


@pytest.mark.usefixtures("changed_seed")
def test_run_fails_with_clear_message_and_loses_nothing_on_full_disk(run_cli, tiny_store, small_disk):
    store = Store(shutil.copytree(tiny_store, small_disk / "store"))
    original_files = read_directory(store, "")
    with fill_disk(small_disk, 20_000):
        result = run_cli(*RUN_ARGUMENTS, "--store", store.uri)
    assert "No space left on device; free some space" in result.stderr
    assert result.exit_code == 1
    assert read_directory(store, "") == original_files
    assert run_cli(*RUN_ARGUMENTS, "--store", store.uri).json_lines[0]["ref"] == f"{DATASET}@2"


def test_run_exits_2_and_stores_nothing_when_source_changes_during_ingest(run_cli, empty_store, monkeypatch):
    ingest_source = ingest_step.ingest_source

    def ingest_after_rewrite(contract, source):
        rewrite_source()  # the source has been hashed by now
        return ingest_source(contract, source)

    monkeypatch.setattr(ingest_step, "ingest_source", ingest_after_rewrite)
    result = run_cli(*RUN_ARGUMENTS)
    assert "changed while it was being read" in result.stderr
    assert result.exit_code == 2
    assert not empty_store.exists()


@pytest.mark.usefixtures("changed_seed")
def test_version_is_unaffected_when_source_changes_after_ingest(run_cli, monkeypatch):
    expected_training_rows = tailsmith.load(DATASET, rows="training")
    start_run = run_commands.start_run

    def start_after_rewrite(plan, windows):
        rewrite_source()
        start_run(plan, windows)

    monkeypatch.setattr(run_commands, "start_run", start_after_rewrite)
    assert f"{DATASET}@2" in run_cli(*RUN_ARGUMENTS).stdout
    (old_manifest,) = run_cli("show", f"{DATASET}@1", "--json").json_lines
    (new_manifest,) = run_cli("show", f"{DATASET}@2", "--json").json_lines
    assert new_manifest["source_fingerprint"] == old_manifest["source_fingerprint"]
    assert tailsmith.load(f"{DATASET}@2", rows="training").equals(expected_training_rows)
