"""`demo`, `run`, `train`, `validate` and `evaluate`, end to end."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import tailsmith
from tailsmith.ingest import Source
from tailsmith.pipeline import requests
from tests.support.cli import WARM_CONDITIONS, read_files
from tests.support.spies import record_calls

QUICK_JSON = ("--effort", "quick", "--json")
NOT_HIDDEN = "[!.]*"
MANIFEST_SCHEMA_FILE = Path(__file__).parents[2] / "data_contracts/schemas/manifest.schema.json"


def test_demo_publishes_requested_windows_as_plain_parquet(demo_run, air_table):
    (outcome,) = demo_run.result.json_lines
    assert outcome["status"] == "published"
    assert outcome["ref"] == "simulated-air/heatwave@1"
    assert "SIMULATED" in demo_run.result.stderr

    frame = pd.read_parquet(f"{outcome['path']}/data")
    real_frame = air_table.to_pandas()
    assert frame.equals(tailsmith.load(outcome["ref"], store=demo_run.store_path))
    assert frame[real_frame.columns].dtypes.equals(real_frame.dtypes)
    assert frame.is_synthetic.all()
    assert frame.timestamp.min() > real_frame.timestamp.max()

    mean_temperatures = frame.groupby("window_id").temperature.mean()
    assert len(frame) == 24_000
    assert len(mean_temperatures) == 1000
    assert mean_temperatures.round(6).between(27, 31).all()
    windows_table = pd.read_parquet(f"{outcome['path']}/windows.parquet")
    assert windows_table.temperature_achieved.to_numpy() == pytest.approx(mean_temperatures.to_numpy())


def test_manifest_matches_json_schema_and_lists_every_file(demo_run, input_directory):
    files = read_files(demo_run.result.json_lines[0]["path"], NOT_HIDDEN)
    manifest_text = files.pop("manifest.json").decode()
    manifest = json.loads(manifest_text)
    jsonschema.validate(manifest, json.loads(MANIFEST_SCHEMA_FILE.read_bytes()))
    assert manifest["files"] == {name: sha256(content).hexdigest() for name, content in files.items()}
    assert manifest["held_out"]
    assert str(input_directory) not in manifest_text


@pytest.mark.usefixtures("demo_run")
def test_run_creates_prefect_artifact_with_verdict():
    from prefect import get_client  # only after the command has pointed Prefect at its server

    with get_client(sync_client=True) as client:
        texts = [artifact.data for artifact in client.read_artifacts() if artifact.type == "markdown"]
    assert any(text.startswith("## published: simulated") and "| fdds | " in text for text in texts)


def test_repeated_run_is_unchanged_and_writes_nothing(run_cli, demo_store):
    original_files = read_files(demo_store, NOT_HIDDEN)
    result = run_cli("run", "contract.yaml", "heatwave.yaml", *QUICK_JSON)
    assert (result.exit_code, result.stderr) == (0, "")
    (outcome,) = result.json_lines
    assert (outcome["status"], outcome["ref"]) == ("unchanged", "simulated-air/heatwave@1")
    assert read_files(demo_store, NOT_HIDDEN) == original_files


@pytest.mark.usefixtures("tiny_store")
def test_run_hashes_source_once_and_resolves_each_scenario_once(run_cli, write_scenario, monkeypatch):
    hash_calls = record_calls(monkeypatch, Source.fingerprint, "func")
    resolve_calls = record_calls(monkeypatch, requests, "resolve_request")
    new_scenario = write_scenario("new", windows=20, when=WARM_CONDITIONS)
    result = run_cli("run", "tiny.yaml", "warm.yaml", new_scenario, *QUICK_JSON)
    assert [outcome["status"] for outcome in result.json_lines] == ["unchanged", "published"]
    assert len(hash_calls) == 1
    assert [scenario.name for scenario, _ in resolve_calls] == ["warm", "new"]


@pytest.mark.usefixtures("demo_store")
def test_text_output_explains_vds_and_fdds(run_cli):
    run_output = run_cli("run", "contract.yaml", "heatwave.yaml", "--effort", "quick").stdout
    assert run_output.count("VDS (value distribution shift)") == 1
    assert run_output.count("FDDS (functional dependency distribution shift)") == 1


def test_train_prints_key_of_stored_model_without_training(run_cli, demo_store, model_key):
    result = run_cli("train", "contract.yaml", "--effort", "quick")
    assert (result.exit_code, result.stdout) == (0, f"{model_key}\n")
    assert "Training" not in result.stderr
    assert {file.suffix for file in demo_store.glob("models/*/*/*")} == {".json", ".safetensors"}


def test_corrupt_version_fails_verify_and_rerun_reproduces_its_data(run_cli, tiny_store, tiny_model_key):
    assert run_cli("verify", "tiny/warm").exit_code == 0
    (data_file,) = tiny_store.glob("datasets/*/*/v1/data/*.parquet")
    original_bytes = data_file.read_bytes()
    data_file.write_bytes(original_bytes[:-1])
    result = run_cli("verify", "tiny/warm", "--json")
    assert (result.exit_code, result.json_lines[0]["intact"]) == (1, False)

    (outcome,) = run_cli("run", "tiny.yaml", "warm.yaml", "--model", tiny_model_key, "--json").json_lines
    assert outcome["ref"] == "tiny/warm@2"
    assert Path(outcome["path"], "data", data_file.name).read_bytes() == original_bytes


def test_rejection_exits_3_keeps_files_and_does_not_stop_other_scenarios(run_cli, tiny_store, write_scenario):
    strict_scenario = write_scenario("strict", windows=50, when=WARM_CONDITIONS, thresholds={"vds": 1e-9})
    unconstrained_scenario = write_scenario("any", windows=50)
    result = run_cli("run", "tiny.yaml", strict_scenario, "warm.yaml", unconstrained_scenario, *QUICK_JSON)
    assert result.exit_code == 3
    assert [outcome["status"] for outcome in result.json_lines] == ["rejected", "unchanged", "published"]

    rejected_path = result.json_lines[0]["path"]
    expected_files = {
        "data/part-00000.parquet",
        "windows.parquet",
        "expectations.json",
        "report.html",
        "manifest.json",
    }
    assert set(read_files(rejected_path, NOT_HIDDEN)) == expected_files
    listing = run_cli("list", "--json").json_lines
    assert [(entry["ref"], entry["status"], entry["failed"]) for entry in listing] == [
        ("tiny/any@1", "latest", []),
        ("tiny/warm@1", "latest", []),
        ("tiny/strict", "rejected", ["vds"]),
    ]
    assert not (tiny_store / "datasets/tiny/strict").exists()
    assert not read_files(tiny_store / "drafts", NOT_HIDDEN)
    assert "vds failed: " in run_cli("show", rejected_path).stdout


def test_failure_exits_1_and_prints_earlier_outcomes(run_cli, tiny_store, write_scenario):
    (tiny_store / "datasets/tiny/blocked").write_text("a file where a directory is needed")
    scenarios = [write_scenario(name, windows=20, when=WARM_CONDITIONS) for name in ("valid", "blocked")]
    result = run_cli("run", "tiny.yaml", *scenarios, *QUICK_JSON)
    assert result.exit_code == 1
    assert [outcome["ref"] for outcome in result.json_lines] == ["tiny/valid@1"]
    assert result.stderr.splitlines()[-1].startswith("tailsmith: stopped at tiny/blocked: ")
    assert "Traceback" not in result.stderr
    assert not read_files(tiny_store / "drafts", NOT_HIDDEN)


def test_rows_give_one_window_each_and_evaluate_works_without_rows_file(run_cli, demo_store, write_scenario):
    temperatures = np.linspace(5, 20, 300).round(1)
    rows = pd.DataFrame({"temperature": temperatures, "station": ["hills", "centre"] * 150})
    rows.to_parquet("rows.parquet")
    result = run_cli("run", "contract.yaml", write_scenario("listed", rows="rows.parquet"), *QUICK_JSON)
    assert result.exit_code == 0, result.failure_details
    windows = tailsmith.load("simulated-air/listed").groupby("window_id")
    assert windows.temperature.mean().to_numpy() == pytest.approx(temperatures, abs=0.003)
    assert windows.station.first().tolist() == rows.station.tolist()

    version_directory = demo_store / "datasets/simulated-air/listed/v1"
    file_flags = ("--contract", "contract.yaml", "--scenario", "listed.yaml")
    expected_metrics = run_cli("evaluate", version_directory, *file_flags, "--fast", "--json").json_lines
    Path("rows.parquet").unlink()
    assert run_cli("evaluate", "simulated-air/listed", "--fast", "--json").json_lines == expected_metrics
    defined_names = {metric["name"] for metric in expected_metrics if metric["value"] is not None}
    assert {"vds", "dtw", "rocket_accuracy"} <= defined_names


@pytest.mark.usefixtures("tiny_store")
def test_stored_model_generates_timestamps_after_grown_source(run_cli, write_scenario, tiny_model_key):
    real_frame = pd.read_parquet("tiny.parquet")
    new_rows = real_frame.tail(48).assign(timestamp=pd.date_range("2031-01-01", periods=48, freq="h"))
    pd.concat([real_frame, new_rows]).to_parquet("grown.parquet")
    scenario = write_scenario("later", windows=20, when=WARM_CONDITIONS)
    result = run_cli(
        "run", "tiny.yaml", scenario, "--source", "grown.parquet", "--model", tiny_model_key, "--json"
    )
    assert (result.exit_code, result.json_lines[0]["model"]) == (0, tiny_model_key)
    assert tailsmith.load("tiny/later").timestamp.min() > new_rows.timestamp.max()


def test_show_prints_lineage_and_report_prints_page_path(run_cli, demo_store, model_key):
    assert model_key in run_cli("show", "simulated-air/heatwave").stdout
    assert run_cli("show", "simulated-air/heatwave@1", "--json").json_lines[0]["seed"] == 7
    assert Path(run_cli("report", "--no-open").stdout.strip()) == demo_store / "index.html"
    report_path = Path(run_cli("report", "simulated-air/heatwave", "--no-open").stdout.strip())
    assert report_path == next(demo_store.glob("datasets/*/*/v1/report.html"))


def drop_window_columns(frame):
    return frame.drop(columns=["window_id", "window_step", "is_synthetic"])


def shuffle_with_string_ids(frame):
    return frame.assign(window_id="w" + frame.window_id.astype(str)).sample(frac=1, random_state=0)


def scale_signal(frame):
    return frame.assign(o3=frame.o3 * 1000)


def drop_signal(frame):
    return frame.drop(columns="o3")


@pytest.mark.parametrize(
    ("transform", "expected_failure"),
    [
        (drop_window_columns, None),
        (shuffle_with_string_ids, None),
        (scale_signal, "vds"),
        (drop_signal, "contract"),
    ],
)
def test_validate_gates_external_windows_without_model(run_cli, demo_store, transform, expected_failure):
    transform(tailsmith.load("simulated-air/heatwave")).to_parquet("external.parquet")
    shutil.rmtree(demo_store)
    result = run_cli("validate", "contract.yaml", "heatwave.yaml", "external.parquet", "--json")
    (outcome,) = result.json_lines
    failed_checks = [check["name"] for check in outcome["checks"] if check["passed"] is False]
    if expected_failure:
        assert (result.exit_code, outcome["status"]) == (3, "rejected")
        assert expected_failure in failed_checks
    else:
        assert (result.exit_code, outcome["status"], failed_checks) == (0, "passed", [])
    assert Path(outcome["path"], "report.html").is_file()
    assert not {"models", "datasets"} & {path.name for path in demo_store.iterdir()}
