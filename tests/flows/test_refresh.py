"""The parts of a scheduled refresh that need no server, tested on the demo's model."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tailsmith.contracts import Scenario
from tailsmith.generators.sampling import batches
from tailsmith.generators.settings import Settings
from tailsmith.pipeline.cached_results import find_rejected_or_withdrawn
from tailsmith.pipeline.job import Job, RetrainingPolicy
from tailsmith.pipeline.plan import plan_run, start_run
from tailsmith.pipeline.provenance import find_unseen_held_out
from tailsmith.pipeline.requests import resolve_scenario
from tailsmith.pipeline.shards import generate_shard, merge_shards, prepare_shards
from tailsmith.store import Store, paths
from tailsmith.store.status import RefreshStatus
from tailsmith.windows import Request


@pytest.fixture
def demo_job(demo_store):
    return Job(
        contract="contract.yaml",
        scenarios=["heatwave.yaml"],
        store=str(demo_store),
        settings=Settings(effort="quick"),
    )


def modify_last_days(day_count):
    """Change one signal in the last `day_count` of the source's 730 days."""
    frame = pd.read_parquet("simulated_air.parquet")
    is_recent = frame.timestamp > frame.timestamp.max() - pd.Timedelta(days=day_count)
    frame.assign(o3=frame.o3.mask(is_recent, frame.o3 + 1)).to_parquet("simulated_air.parquet")


@pytest.mark.parametrize(
    ("changed_days", "policy_fields", "expects_retraining"),
    [
        (0, {"new_data": 0, "age": "0s"}, False),
        (60, {}, False),
        (90, {}, True),
        (90, {"new_data": 0.2}, False),
        (5, {"age": "0s"}, True),
    ],
)
def test_model_is_reused_until_policy_limit_is_reached(
    demo_job, model_key, changed_days, policy_fields, expects_retraining
):
    modify_last_days(changed_days)
    plan, windows = plan_run(demo_job, RetrainingPolicy(**policy_fields))
    current_key = demo_job.settings.compute_model_key(windows.digest)
    assert plan.model_key == (current_key if expects_retraining else model_key)
    assert (current_key == model_key) == (changed_days == 0)


@pytest.mark.parametrize("change", ["effort", "contract", "corruption"])
def test_model_is_not_reused_when_incompatible_or_corrupt(demo_job, demo_store, change):
    modify_last_days(5)
    job = demo_job
    if change == "effort":
        job = demo_job.model_copy(update={"settings": Settings()})
    elif change == "contract":
        Path("contract.yaml").write_text(Path("contract.yaml").read_text().replace("m/s", "knots"))
    else:
        next(demo_store.glob("models/*/*/*.model.safetensors")).write_bytes(b"")
    plan, windows = plan_run(job, RetrainingPolicy())
    assert plan.model_key == job.settings.compute_model_key(windows.digest)


def test_unseen_held_out_excludes_windows_used_for_training_editing_or_continuing(demo_job):
    plan, windows = plan_run(demo_job)

    def find_unseen(source_windows, request):
        return find_unseen_held_out(Store(demo_job.store), plan.model_directory, source_windows, request)

    def resolve_keys(**keys):
        return resolve_scenario(Scenario.from_dict({"name": "test"} | keys), windows)

    unconstrained_request = Request(windows.schema, 1)
    assert (find_unseen(windows, unconstrained_request) == windows.held_out).all()
    resplit_windows = replace(windows, held_out=windows.held_out | (windows.start < np.median(windows.start)))
    assert (find_unseen(resplit_windows, unconstrained_request) == windows.held_out).all()

    edit_request = resolve_keys(edit={"from": {"station": "hills"}, "shift": {"temperature": 1}}, windows=100)
    expected_mask = windows.held_out & ~np.isin(windows.start, edit_request.edit.start)
    assert (find_unseen(windows, edit_request) == expected_mask).all()
    assert 0 < expected_mask.sum() < windows.held_out.sum()

    last_held_out = replace(windows, held_out=windows.start == windows.start.max())
    assert not find_unseen(last_held_out, resolve_keys(length=24, continue_from="hills")).any()


def test_shard_files_are_equal_for_any_worker_count(tiny_store, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES_PER_BATCH", 30 * batches._MIN_VALUES_PER_SAMPLE)  # 4 batches
    store = Store(tiny_store)
    job = Job(
        contract="tiny.yaml", scenarios=["warm.yaml"], store=store.uri, settings=Settings(effort="quick")
    )
    plan, _ = plan_run(job)
    files_by_shard_count = {}
    for worker_count in (1, 3, 9):
        directory = paths.get_draft_directory(str(worker_count))
        shard_count = prepare_shards(store, plan.source, plan.tasks[0], directory, worker_count)
        for shard_index in reversed(range(shard_count)):
            assert generate_shard(store, directory, shard_index)
        files_by_shard_count[shard_count] = merge_shards(store, directory, shard_count).files
    assert files_by_shard_count[1] == files_by_shard_count[3] == files_by_shard_count[4]
    assert len(files_by_shard_count[1]) == 8


def test_generate_shard_returns_false_after_run_ended(tmp_path):
    assert not generate_shard(Store(tmp_path), paths.get_draft_directory("ended"), 0)


def test_withdrawn_version_is_found_only_for_same_request(run_cli, demo_job):
    store = Store(demo_job.store)
    plan, _ = plan_run(demo_job)
    (task,) = plan.tasks
    assert find_rejected_or_withdrawn(store, task) is None
    run_cli("withdraw", "simulated-air/heatwave@1")
    assert find_rejected_or_withdrawn(store, task).ref == "simulated-air/heatwave@1"
    assert find_rejected_or_withdrawn(store, task.model_copy(update={"request_hash": "new"})) is None


def test_list_prints_reasons_for_stale_dataset(run_cli, demo_job):
    store = Store(demo_job.store)
    now = datetime.now(UTC)
    RefreshStatus(at=now, problem=None, overdue=now + timedelta(days=1)).save(store, "simulated-air/heatwave")
    assert run_cli("list", "--json").json_lines[0]["stale"] == []

    modify_last_days(1)
    start_run(*plan_run(demo_job))
    RefreshStatus(at=now, problem="was rejected", overdue=now).save(store, "simulated-air/heatwave")
    expected_text = (
        "STALE: its source or contract has changed; its last refresh was rejected; its schedule has not run"
    )
    assert expected_text in run_cli("list").stdout
