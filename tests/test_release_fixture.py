"""Everything that release 0.1.0 stored (manifest format 1, model format 1) opens and works."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailsmith
from tailsmith.pipeline.job import Job
from tailsmith_flows.cli.parser import main
from tests.support.jobs import run_job

ARCHIVE = Path(__file__).parent / "fixtures" / "release-0.1.0" / "stored.tar.xz"
NUMERIC_COLUMNS = ["pm25", "o3", "temperature", "wind"]
# The reference, scenario file, generator and row count of each version.
VERSIONS = [
    ("air/mild@1", "mild.yaml", "cascade", 480),
    ("air/mild@2", "mild_reseeded.yaml", "cascade", 480),
    ("air/week@1", "week.yaml", "cascade", 672),
    ("air/windy@1", "windy.yaml", "cts", 480),
    ("air/warmer@1", "warmer.yaml", "cts", 480),
    ("air/calm@1", "calm.yaml", "padts", 480),
]


@pytest.fixture
def release_directory(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAILSMITH_STORE", str(tmp_path / "store"))
    return tmp_path


pytestmark = pytest.mark.usefixtures("release_directory")


def run_json_command(capsys, *arguments):
    capsys.readouterr()
    assert main([*arguments, "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def read_model_key(version_directory):
    return json.loads(Path(version_directory, "manifest.json").read_text())["model_key"]


def test_list_shows_every_version_and_the_withdrawal(capsys):
    statuses = {line["ref"]: line["status"] for line in run_json_command(capsys, "list")}
    assert statuses == {ref: "latest" for ref, *_ in VERSIONS} | {"air/mild@2": "withdrawn"}
    pd.testing.assert_frame_equal(tailsmith.load("air/mild"), tailsmith.load("air/mild@1"))


@pytest.mark.parametrize(("ref", "row_count"), [(version[0], version[3]) for version in VERSIONS])
def test_version_verifies_and_loads_its_stored_rows(ref, row_count):
    assert main(["verify", ref]) == 0
    assert main(["show", ref]) == 0
    stored_rows = pd.read_parquet(f"store/datasets/{ref.replace('@', '/v')}/data")
    assert len(stored_rows) == row_count
    pd.testing.assert_frame_equal(tailsmith.load(ref), stored_rows)
    mixed_rows = tailsmith.load(ref, rows="mixed")
    assert mixed_rows["is_synthetic"].sum() == row_count < len(mixed_rows)
    assert len(tailsmith.load_arrays(ref, rows="held_out").values) > 0


@pytest.mark.parametrize(("ref", "scenario_file", "generator_name"), [version[:3] for version in VERSIONS])
def test_stored_model_generates_the_distribution_that_it_published(ref, scenario_file, generator_name):
    """Rows are compared by their statistics, because floating-point results differ between processors."""
    model = tailsmith.load_model(ref)
    expected = tailsmith.load(ref)
    actual = model.generate(scenario_file)
    assert generator_name in repr(model)
    assert actual.dtypes.to_dict() == expected.dtypes.to_dict()
    assert len(actual) == len(expected)
    expected, actual = expected[NUMERIC_COLUMNS], actual[NUMERIC_COLUMNS]
    np.testing.assert_array_less((actual.mean() - expected.mean()).abs(), 0.5 * expected.std())
    np.testing.assert_allclose(actual.diff().abs().mean(), expected.diff().abs().mean(), rtol=0.3)


def test_stored_edit_is_explained():
    assert "temperature" in str(tailsmith.explain("air/warmer@1"))


def test_saved_model_generates_and_validates_a_fault():
    model = tailsmith.load_model("saved_model")
    leak_rows = model.generate(windows=100, when={"fault": "leak"})
    assert leak_rows["flow"].mean() == pytest.approx(15, abs=0.7)  # the simulator's flow during a leak
    assert leak_rows["flow_copy"].equals(leak_rows["flow"])
    assert (leak_rows["voltage"] == 230).all()
    assert leak_rows.groupby("window_id")["energy"].is_monotonic_increasing.all()
    limits = {check.name: check.limit for check in model.validate(leak_rows).checks}
    assert limits["fdds"] == 0.5  # the threshold in the saved contract


def test_stored_contract_and_scenario_run_on_the_stored_model():
    """The source has short gaps, which are now filled differently, so its windows are not the stored ones."""
    model_key = read_model_key("store/datasets/air/mild/v1")
    version = run_job(
        Job(contract="air.yaml", scenarios=["mild.yaml"], store=str(Path("store").resolve()), model=model_key)
    )
    assert (version.manifest.status, version.ref) == ("published", "air/mild@3")
    assert read_model_key("store/datasets/air/mild/v3") == model_key
