"""Commands run in the test process, so that they share one embedded server and two trained models.

A test whose subject is not the verdict runs its scenarios on `tiny_store`, and not on `demo_store`.
"""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest

from tailsmith.demo import write_demo_files
from tailsmith.generators.settings import Settings
from tailsmith.pipeline.job import Job
from tests.support.cli import (
    LENIENT_THRESHOLDS,
    TINY_CONTRACT,
    WARM_SCENARIO,
    CommandResult,
    reduce_supplementary_windows,
    run_in_process,
)
from tests.support.disks import small_disk  # noqa: F401
from tests.support.jobs import run_job
from tests.support.models import use_shared_models
from tests.support.seaweed import seaweed  # noqa: F401


class DemoRun(NamedTuple):
    """The store that `tailsmith demo` wrote, and the command's result."""

    store_path: Path
    result: CommandResult


@pytest.fixture(scope="session")
def run_cli():
    """`run_cli(*arguments)` runs a command and returns its `CommandResult`."""
    return run_in_process


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory, air_table):
    """Holds the demo's contract.yaml and heatwave.yaml with a shorter source, and tiny.yaml and warm.yaml."""
    directory = tmp_path_factory.mktemp("inputs")
    pq.write_table(air_table, directory / "simulated_air.parquet")
    write_demo_files(directory)
    air_table.to_pandas().query("station == 'hills'")[:1500].to_parquet(directory / "tiny.parquet")
    (directory / "tiny.yaml").write_text(json.dumps(TINY_CONTRACT | {"thresholds": LENIENT_THRESHOLDS}))
    (directory / "warm.yaml").write_text(json.dumps(WARM_SCENARIO))
    return directory


@pytest.fixture(scope="session")
def demo_run(run_cli, input_directory, tmp_path_factory):
    """One run of the demo. Tests must not modify its store; `demo_store` is a copy."""
    store_path = tmp_path_factory.mktemp("demo") / "store"
    with pytest.MonkeyPatch.context() as patch:
        use_shared_models(patch)
        flags = ("--output-directory", input_directory, "--effort", "quick", "--store", store_path, "--json")
        result = run_cli("demo", *flags)
    assert result.exit_code == 0, result.failure_details
    return DemoRun(store_path, result)


@pytest.fixture(scope="session")
def tiny_version(input_directory, tmp_path_factory):
    """tiny/warm@1, at quick effort. Tests must not modify its store; `tiny_store` is a copy."""
    job = Job(
        contract=str(input_directory / "tiny.yaml"),
        scenarios=[str(input_directory / "warm.yaml")],
        store=str(tmp_path_factory.mktemp("tiny") / "store"),
        settings=Settings(effort="quick"),
    )
    with pytest.MonkeyPatch.context() as patch:
        use_shared_models(patch)
        version = run_job(job)
    assert version.ref == "tiny/warm@1"
    return version


@pytest.fixture
def empty_store(input_directory, tmp_path, monkeypatch):
    """The path of the default store, not yet created, in a working directory with copies of the inputs."""
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAILSMITH_STORE")
    return tmp_path / "tailsmith-store"


@pytest.fixture
def demo_store(empty_store, demo_run):
    """As `empty_store`, but the store holds the demo's model and simulated-air/heatwave@1."""
    return Path(shutil.copytree(demo_run.store_path, empty_store))


@pytest.fixture
def tiny_store(empty_store, tiny_version, monkeypatch):
    """As `empty_store`, but the store holds the model of tiny.yaml and tiny/warm@1."""
    reduce_supplementary_windows(monkeypatch)
    return Path(shutil.copytree(tiny_version.store.uri, empty_store))


@pytest.fixture
def tiny_model_key(tiny_version):
    """The key of the model in `tiny_store`."""
    return tiny_version.manifest.model_key


@pytest.fixture
def model_key(demo_run):
    """The key of the model in `demo_store`."""
    return demo_run.result.json_lines[0]["model"]


@pytest.fixture
def write_scenario(empty_store):
    """`write_scenario(name, **keys)` writes a scenario to the working directory and returns its file name."""

    def write_file(name, **keys):
        file_name = f"{name}.yaml"
        Path(file_name).write_text(json.dumps({"name": name} | keys))  # JSON is valid YAML
        return file_name

    return write_file
