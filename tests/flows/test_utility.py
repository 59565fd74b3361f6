"""`tailsmith utility`, and what it writes to the store."""

import json
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import tailsmith
from tailsmith.store import Store, Version
from tailsmith.store.prune import prune_store
from tests.support.cli import read_files
from tests.support.html_page import HtmlPage
from tests.support.models import shorten_forecaster_training

DATASET = "simulated-air/heatwave"
SMALL_EXPERIMENT = ("--seeds", "2", "--added", "200")


@pytest.fixture(autouse=True)
def _short_forecaster_training(monkeypatch):
    shorten_forecaster_training(monkeypatch)


def convert_to_rejected_run(store_path, **manifest_changes):
    """Turn version 1 into a run as the gate stores it after a failed check, and return its directory."""
    run_directory = store_path / f"rejected/{DATASET}/20200101T000000-00000000"
    run_directory.parent.mkdir(parents=True)
    (store_path / f"datasets/{DATASET}/v1").rename(run_directory)
    manifest_file = run_directory / "manifest.json"
    manifest = json.loads(manifest_file.read_text())
    manifest |= {"status": "rejected", "version": None, "real": None} | manifest_changes
    manifest_file.write_text(json.dumps(manifest))
    return run_directory


def prune_everything_eligible(store_path):
    list(prune_store(Store(store_path), timedelta(0)))


def test_utility_is_equal_for_version_scenario_and_python_api(run_cli, demo_store, model_key):
    original_files = read_files(demo_store / "datasets")
    (version_result,) = run_cli("utility", DATASET, *SMALL_EXPERIMENT, "--json").json_lines
    scenario_arguments = ("contract.yaml", "heatwave.yaml", "--model", model_key)
    (scenario_result,) = run_cli("utility", *scenario_arguments, *SMALL_EXPERIMENT, "--json").json_lines
    assert version_result == scenario_result | {"ref": f"{DATASET}@1"}
    assert tailsmith.utility(DATASET, seeds=2, added=200).model_dump() == version_result

    held_out_temperatures = pd.Series(tailsmith.load_arrays(DATASET, rows="held_out").conditions[:, 0])
    assert version_result["rare_held_out"] == held_out_temperatures.between(27, 31).sum()
    assert version_result["training"] == len(tailsmith.load_arrays(DATASET, rows="training").values)
    assert read_files(demo_store / "datasets") == original_files


def test_report_flag_adds_result_to_report_without_changing_version(run_cli, demo_store):
    version_directory = demo_store / f"datasets/{DATASET}/v1"
    original_files = read_files(version_directory)
    original_listing = run_cli("list").stdout
    result = run_cli("utility", DATASET, *SMALL_EXPERIMENT, "--target", "o3", "--report")
    prune_everything_eligible(demo_store)

    report_path = Path(run_cli("report", DATASET, "--no-open").stdout.strip())
    page = HtmlPage(report_path.read_text())
    stored_result = json.loads(report_path.with_suffix(".json").read_text())
    assert stored_result["sentence"] in page["utility"]
    assert stored_result["sentence"] in result.stdout
    assert "#utility" in page.links
    assert page["checks"] == HtmlPage(original_files["report.html"].decode())["checks"]
    index_page = HtmlPage((demo_store / "index.html").read_text())
    assert report_path.relative_to(demo_store).as_posix() in index_page.links
    assert read_files(version_directory) == original_files
    assert run_cli("verify", DATASET).exit_code == 0
    assert run_cli("list").stdout == original_listing


def test_utility_of_rejected_rows_run_is_stored_and_pruned_with_run(run_cli, demo_store):
    run_directory = convert_to_rejected_run(
        demo_store, scenario={"name": "heatwave", "rows": "missing.parquet"}
    )
    (result,) = run_cli("utility", run_directory, *SMALL_EXPERIMENT, "--report", "--json").json_lines
    assert 0 < result["rare_training"] < result["training"] / 4
    assert (
        Path(run_cli("report", run_directory, "--no-open").stdout.strip()) == run_directory / "utility.html"
    )
    assert run_cli("verify", run_directory).exit_code == 0
    prune_everything_eligible(demo_store)
    assert not read_files(demo_store / "rejected")


@pytest.mark.usefixtures("demo_store")
def test_utility_adds_only_synthetic_rows_of_version(monkeypatch):
    frame = tailsmith.load(DATASET)
    monkeypatch.setattr(
        Version, "iterate_frames", lambda _: [frame.assign(is_synthetic=frame.window_id < 30)]
    )
    assert tailsmith.utility(DATASET, seeds=2).added == 30


@pytest.mark.parametrize(
    ("scenario_keys", "manifest_changes", "expected_counts"),
    [({"controls": 10}, {"controls": 10}, (30, 10)), ({"length": 48}, {"length": 48}, (40, 0))],
)
def test_utility_reads_controls_and_series_of_run(
    demo_store, monkeypatch, scenario_keys, manifest_changes, expected_counts
):
    frame = tailsmith.load(DATASET).query("window_id < 40")
    if "length" in scenario_keys:
        frame = frame.assign(window_id=frame.window_id // 2, window_step=frame.index % 48)
    else:
        frame = frame.assign(is_control=frame.window_id >= 30)
    scenario = {"name": "heatwave", "windows": 30, "when": {"temperature": {"min": 27}}} | scenario_keys
    run_directory = convert_to_rejected_run(demo_store, scenario=scenario, **manifest_changes)
    monkeypatch.setattr(Version, "iterate_frames", lambda _: [frame])
    result = tailsmith.utility(run_directory, seeds=2)
    assert (result.added, result.controls) == expected_counts


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["contract.yaml"], "a contract and then a scenario"),
        (["heatwave.yaml", "contract.yaml"], "this is a scenario"),
        (["contract.yaml", "heatwave.yaml", "--report"], "--report: only a run has a report"),
        (["contract.yaml", "heatwave.yaml", "--target", "o4"], "--target: 'o4'"),
        ([DATASET, "--effort", "quick"], "--effort applies only to CONTRACT SCENARIO"),
        (["contract.yaml", "heatwave.yaml", "--task", "regress", "--target", "o3"], "numeric condition"),
        ([DATASET], "has no dataset"),
    ],
)
def test_utility_exits_2_and_writes_nothing_for_bad_input(run_cli, empty_store, arguments, expected_message):
    result = run_cli("utility", *arguments)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not empty_store.exists()
