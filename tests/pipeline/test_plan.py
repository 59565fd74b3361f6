"""Model keys and request hashes, and the work that planning does once."""

from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq
import pytest

from tailsmith import InputError
from tailsmith.generators.settings import Settings
from tailsmith.ingest import Source
from tailsmith.pipeline import requests
from tailsmith.pipeline.job import Job, ScenarioTask
from tailsmith.pipeline.plan import plan_run, start_run
from tailsmith.store import Store
from tests.support.spies import record_calls

CONTRACT = """{name: air, source: air.parquet, time: timestamp, entity: station, window: 24, signals: [o3],
conditions: [temperature]}"""
SCENARIO = "{name: warm, windows: 10, when: {temperature: {min: 5}}}"


class RunKeys(NamedTuple):
    model_key: str
    request_hash: str


@pytest.fixture
def write_job(tmp_path, air_table):
    """`write_job(contract, scenario, **job_fields)` writes the two YAML texts and returns their job."""
    pq.write_table(air_table[:4000], tmp_path / "air.parquet")

    def write_files(contract=CONTRACT, scenario=SCENARIO, **job_fields):
        (tmp_path / "contract.yaml").write_text(contract)
        (tmp_path / "scenario.yaml").write_text(scenario)
        return Job(
            contract=f"{tmp_path}/contract.yaml",
            scenarios=[f"{tmp_path}/scenario.yaml"],
            store=f"{tmp_path}/store",
            **job_fields,
        )

    return write_files


def start_and_get_keys(job):
    plan, windows = plan_run(job)
    start_run(plan, windows)
    return RunKeys(plan.model_key, plan.tasks[0].request_hash)


def test_keys_are_equal_for_same_readings_in_another_file_and_row_order(write_job, tmp_path):
    reversed_frame = pd.read_parquet(tmp_path / "air.parquet")[::-1].assign(unused=1)
    reversed_frame.to_parquet(tmp_path / "other.parquet")
    expected_keys = start_and_get_keys(write_job())
    assert start_and_get_keys(write_job()) == expected_keys
    assert start_and_get_keys(write_job(source=f"{tmp_path}/other.parquet")) == expected_keys


@pytest.mark.parametrize("key", ["train_until: 2029-12-31", "where: [timestamp < 2030-01-01]"])
def test_appending_unused_rows_changes_the_request_hash_but_not_the_model(write_job, tmp_path, key):
    frame = pd.read_parquet(tmp_path / "air.parquet")
    frame["timestamp"] += pd.Timestamp("2030-01-02") - frame["timestamp"].max()
    later_rows = frame.assign(timestamp=frame["timestamp"] + pd.Timedelta(days=400))
    job = write_job(CONTRACT.replace("window:", f"{key}, window:"))
    frame.to_parquet(tmp_path / "air.parquet")
    keys_before = start_and_get_keys(job)
    pd.concat([frame, later_rows]).to_parquet(tmp_path / "air.parquet")
    keys_after = start_and_get_keys(job)
    assert keys_after.model_key == keys_before.model_key
    assert keys_after.request_hash != keys_before.request_hash


def test_model_key_changes_with_one_reading(write_job, tmp_path):
    original_keys = start_and_get_keys(write_job())
    frame = pd.read_parquet(tmp_path / "air.parquet")
    frame.loc[100, "o3"] = 77.7
    frame.to_parquet(tmp_path / "air.parquet")
    assert start_and_get_keys(write_job()).model_key != original_keys.model_key


@pytest.mark.parametrize(
    ("change", "keeps_model"),
    [
        ({"scenario": SCENARIO.replace("10", "11")}, True),
        ({"scenario": SCENARIO.replace("name:", "thresholds: {vds: 1}, name:")}, True),
        ({"contract": CONTRACT.replace("name:", "thresholds: {vds: 1}, name:")}, True),
        ({"contract": CONTRACT.replace("24", "12")}, False),
        ({"settings": Settings(effort="quick")}, False),
    ],
)
def test_request_hash_changes_with_any_input_and_model_key_only_with_training_inputs(
    write_job, change, keeps_model
):
    original_keys = start_and_get_keys(write_job())
    changed_keys = start_and_get_keys(write_job(**change))
    assert changed_keys.request_hash != original_keys.request_hash
    assert (changed_keys.model_key == original_keys.model_key) == keeps_model


def test_source_directory_is_refused_when_it_includes_published_data(write_job, tmp_path):
    job = write_job(source=str(tmp_path))
    start_and_get_keys(job)
    Store(job.store).write("datasets/air/warm/v1/data/a.parquet", (tmp_path / "air.parquet").read_bytes())
    with pytest.raises(InputError, match="source: it includes files of the store"):
        plan_run(job)


def test_source_is_hashed_once_when_ingested_and_once_when_loaded(write_job, monkeypatch):
    hash_calls = record_calls(monkeypatch, Source.fingerprint, "func")
    start_and_get_keys(write_job())
    assert len(hash_calls) == 1
    start_and_get_keys(write_job())
    assert len(hash_calls) == 2


def test_task_resolves_scenario_once_in_planner_and_once_after_deserialization(write_job, monkeypatch):
    resolve_calls = record_calls(monkeypatch, requests, "resolve_request")
    plan, windows = plan_run(write_job())
    (task,) = plan.tasks
    planned_request = task.get_request(windows)
    assert len(resolve_calls) == 1

    worker_task = ScenarioTask.model_validate_json(task.model_dump_json(exclude_defaults=True))
    assert worker_task.get_request(windows).digest == planned_request.digest
    worker_task.get_request(windows)
    assert len(resolve_calls) == 2


def test_deserialized_task_is_refused_when_rows_file_changed_after_planning(write_job, tmp_path):
    pd.DataFrame({"temperature": [5.0]}).to_parquet(tmp_path / "rows.parquet")
    plan, windows = plan_run(write_job(scenario="{name: listed, rows: rows.parquet}"))
    pd.DataFrame({"temperature": [6.0]}).to_parquet(tmp_path / "rows.parquet")
    worker_task = ScenarioTask.model_validate_json(plan.tasks[0].model_dump_json(exclude_defaults=True))
    with pytest.raises(InputError, match=r"rows\.parquet changed during the run"):
        worker_task.get_request(windows)
