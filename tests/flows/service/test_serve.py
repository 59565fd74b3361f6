"""End-to-end tests of a real service, with its server, one cpu worker and two gpu workers.

The tests share one service, and the last one stops it. Each asserts only on runs that it or its fixtures
started, so each passes alone. The service takes a minute to detect a killed worker, and other tests run
during that minute.
"""

import contextlib
import json
import os
import shutil
import signal
import stat
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

import httpx
import pandas as pd
import pytest
from ruamel.yaml import YAML

import tailsmith
from tailsmith.store import Store
from tailsmith.store.leases import Lease
from tests.support.cli import WARM_CONDITIONS
from tests.support.drafts import list_leftover_files
from tests.support.service import RunningService

CONTRACT_NAME = "tiny"
DEMO_CONTRACT_NAME = "simulated-air"  # it is deployed, and never run
UNTRAINED_CONTRACT_NAME = "untrained"
STRICT_REJECTION = f"rejected {CONTRACT_NAME}/strict by vds"
WEBHOOK_SECRET = "/secret-token"
PROCESS_MARKER = uuid.uuid4().hex  # in the environment of every process of the service
# As sitecustomize.py, this makes a batch of the service's runs 1,000 windows, so that more are sharded.
# The cpu pool's runs also validate and embed fewer windows, as those in the tests' own process do.
SMALL_RUN_HOOK = """
import sys
if any("forkserver" in argument or "job_process" in argument for argument in sys.orig_argv):
    from tailsmith.generators.sampling import batches
    batches._VALUES_PER_BATCH = 1000 * batches._MIN_VALUES_PER_SAMPLE
if any("forkserver" in argument and "cpu_flows" in argument for argument in sys.orig_argv):
    from tailsmith.gate.config import SAMPLING
    from tailsmith.report import embedding_chart
    vars(SAMPLING)["min_candidate_windows"] = 100
    embedding_chart._MAX_WINDOWS_PER_SET = 12
"""


class WebhookReceiver(NamedTuple):
    url: str
    messages: list[str]


class InterruptedRuns(NamedTuple):
    cpu_run_id: str  # its cpu worker was killed
    untrained_run_ids: list[str]  # the gpu worker that trained their shared model was killed


@pytest.fixture(scope="module")
def webhook():
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            messages.append(json.loads(body)["text"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield WebhookReceiver(f"http://127.0.0.1:{server.server_port}{WEBHOOK_SECRET}", messages)
        server.shutdown()


@contextlib.contextmanager
def run_service(directory, entries, webhook_url):
    config = {
        "store": "store",
        "contracts": [entry | {"effort": "quick"} for entry in entries],
        "workers": {"cpu": 5, "gpu": 2},
        "notify": "$WEBHOOK",
        "lost_after": "60s",
    }
    (directory / "sitecustomize.py").write_text(SMALL_RUN_HOOK)
    temporary_directory = tempfile.mkdtemp()  # a socket's path would be too long in `directory`
    service = RunningService(
        directory,
        config,
        WEBHOOK=webhook_url,
        MARKER=PROCESS_MARKER,
        TAILSMITH_DEVICE="cpu",
        OMP_NUM_THREADS="1",
        TMPDIR=temporary_directory,
        PYTHONPATH=os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")])),
    )
    try:
        yield service
    finally:
        if service.process.poll() is None:
            service.stop()
        shutil.rmtree(temporary_directory)


def append_one_day(source_path):
    source = pd.read_parquet(source_path)
    last_day = source[source.timestamp > source.timestamp.max() - pd.Timedelta(days=1)]
    new_day = last_day.assign(timestamp=last_day.timestamp + pd.Timedelta(days=1), o3=last_day.o3 + 1)
    pd.concat([source, new_day]).to_parquet(source_path)


def find_first_refresh(service):
    # Runs that the concurrency limit cancelled have a start time too, but no attempts.
    started_runs = [run for run in service.list_runs("tailsmith-refresh") if run["run_count"]]
    return min(started_runs, key=lambda run: run["start_time"], default=None)


def has_due_refresh(service):
    start_times = [run["expected_start_time"] for run in service.list_runs("tailsmith-refresh")]
    return any(pd.Timestamp(start_time) < pd.Timestamp.now("UTC") for start_time in start_times)


def pause_schedule(service):
    deployment = service.get_deployment(f"tailsmith-refresh/{CONTRACT_NAME}")
    schedule_url = f"/deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
    service.api.patch(schedule_url, json={"active": False}).raise_for_status()


@contextlib.contextmanager
def pause_gpu_pool(service):
    service.api.patch("/work_pools/gpu", json={"is_paused": True}).raise_for_status()
    try:
        yield
    finally:
        service.api.patch("/work_pools/gpu", json={"is_paused": False}).raise_for_status()


def read_logs(service):
    return service.api.post("/logs/filter", json={}).raise_for_status().text + service.log_path.read_text()


def get_queued_run_id(request_result):
    """Return the id in the line "queued NAME (ID); ..." of `tailsmith request --wait`."""
    return request_result.stderr.partition("queued ")[2].partition("(")[2].partition(")")[0]


@pytest.fixture(scope="module")
def service(input_directory, tiny_version, webhook, tmp_path_factory):
    """A service whose schedule has run once and is now paused.

    Its store started with the model of tiny.yaml and warm@1, and the source had since grown by one day.
    """
    directory = Path(shutil.copytree(input_directory, tmp_path_factory.mktemp("service") / "my service"))
    shutil.copytree(tiny_version.store.uri, directory / "store")
    append_one_day(directory / "tiny.parquet")
    strict_scenario = {"name": "strict", "windows": 50, "when": WARM_CONDITIONS, "thresholds": {"vds": 1e-9}}
    (directory / "strict.yaml").write_text(json.dumps(strict_scenario))
    untrained_contract = json.loads((directory / "tiny.yaml").read_text()) | {"name": UNTRAINED_CONTRACT_NAME}
    (directory / "untrained.yaml").write_text(json.dumps(untrained_contract))
    entries = [
        {"file": "tiny.yaml", "scenarios": ["strict.yaml", "warm.yaml"], "schedule": "10s"},
        {"file": "untrained.yaml"},
        {"file": "contract.yaml", "scenarios": ["heatwave.yaml"]},
    ]
    with run_service(directory, entries, webhook.url) as running_service:
        running_service.wait_until(lambda: has_due_refresh(running_service))
        pause_schedule(running_service)  # this deletes only the runs that are not yet due
        first_refresh = running_service.wait_until(lambda: find_first_refresh(running_service))
        running_service.wait_for_final_state(first_refresh["id"])
        yield running_service


@pytest.fixture(scope="module")
def service_store(service):
    return Store(service.directory / "store")


def kill_worker(service, worker):
    os.killpg(worker["pid"], signal.SIGSTOP)  # or its job could finish before `serve` kills it
    os.kill(worker["pid"], signal.SIGKILL)
    service.wait_until(lambda: f"Worker {worker['name']} exited" in service.log_path.read_text())


@pytest.fixture(scope="module")
def interrupted_runs(service):
    """Kills the cpu worker during one request, then the gpu worker that trains for two others."""
    drafts_directory = service.directory / "store/drafts"
    cpu_run_id = service.submit_request(
        CONTRACT_NAME, {"name": "interrupted", "windows": 60, "when": WARM_CONDITIONS}
    )
    # A draft that has no lease yet would be cleaned up only after five minutes.
    service.wait_until(lambda: list(drafts_directory.glob("*/.lease")), interval=0.05)
    (cpu_worker,) = (worker for worker in service.startup_info["workers"] if worker["pool"] == "cpu")
    kill_worker(service, cpu_worker)

    run_ids = [
        service.submit_request(UNTRAINED_CONTRACT_NAME, {"name": name, "windows": 40})
        for name in ("one", "two")
    ]
    (lease_path,) = service.wait_until(
        lambda: list(drafts_directory.glob("training-*/.lease")), interval=0.05
    )
    worker_pid = os.getpgid(Lease.model_validate_json(lease_path.read_bytes()).process)
    (gpu_worker,) = (worker for worker in service.startup_info["workers"] if worker["pid"] == worker_pid)
    assert gpu_worker["pool"] == "gpu"
    kill_worker(service, gpu_worker)
    return InterruptedRuns(cpu_run_id, run_ids)


def test_scheduled_refresh_keeps_model_and_reports_rejection_beside_new_version(
    service, service_store, webhook, tiny_model_key, run_cli
):
    run = find_first_refresh(service)
    assert run["auto_scheduled"]
    assert run["work_pool_name"] == "cpu"
    assert (run["state"]["type"], run["state"]["name"]) == ("FAILED", "Rejected")
    assert STRICT_REJECTION in run["state"]["message"]
    assert f"published {CONTRACT_NAME}/warm@2" in run["state"]["message"]
    result = run_cli("show", f"{CONTRACT_NAME}/warm", "--store", service_store.uri, "--json")
    assert result.json_lines[0]["model_key"] == tiny_model_key
    generation_runs = service.list_runs("tailsmith-generation", run["id"])
    assert [generation_run["work_pool_name"] for generation_run in generation_runs] == ["gpu", "gpu"]
    assert service.list_runs("tailsmith-training", run["id"]) == []
    assert STRICT_REJECTION in service.wait_until(lambda: webhook.messages)[0]


@pytest.mark.usefixtures("interrupted_runs")  # starts the minute until the killed workers are detected
def test_refresh_neither_generates_nor_notifies_for_unchanged_input(service, webhook):
    result = service.run_command("request", CONTRACT_NAME, "--wait", "--json")
    assert result.returncode == 3, result.stderr
    assert [json.loads(line)["status"] for line in result.stdout.splitlines()] == ["rejected", "unchanged"]
    run_id = get_queued_run_id(result)
    assert service.get_run(run_id)["state_name"] == "StillRejected"
    assert service.list_runs("tailsmith-generation", run_id) == []

    # Once a later run's notification has arrived, one for the refresh would have arrived too.
    later_run_id = service.submit_request(CONTRACT_NAME, {"name": "strict", "windows": 5})
    later_message = service.wait_for_final_state(later_run_id)["message"]
    service.wait_until(lambda: any(later_message in message for message in webhook.messages), timeout=120)
    assert sum(STRICT_REJECTION in message for message in webhook.messages) == 1


def test_large_request_is_sharded_across_workers(service, service_store):
    scenario = {"name": "large", "windows": 1200, "when": WARM_CONDITIONS}
    (service.directory / "large.yaml").write_text(json.dumps(scenario))
    result = service.run_command("request", CONTRACT_NAME, "large.yaml", "--wait", "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    outcome = json.loads(result.stdout)
    frame = tailsmith.load(outcome["ref"], service_store.uri, digest=outcome["digest"])
    assert frame.window_id.unique().tolist() == list(range(1200))
    assert frame.groupby("window_id").temperature.mean().round(6).between(3, 7).all()
    generation_runs = service.list_runs("tailsmith-generation", get_queued_run_id(result))
    assert {run["parameters"]["shard"] for run in generation_runs} == {0, 1}


def test_simultaneous_api_requests_are_all_accepted(service):
    future_state = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00:00Z"}}

    def submit_request(index):
        scenario = {"name": f"simultaneous-{index}", "windows": 5}
        return service.submit_request(CONTRACT_NAME, scenario, state=future_state)

    with ThreadPoolExecutor(10) as executor:
        assert len(set(executor.map(submit_request, range(10)))) == 10


def test_running_request_can_be_cancelled(service, service_store):
    with pause_gpu_pool(service):  # or the run could finish first
        run_id = service.submit_request(CONTRACT_NAME, {"name": "cancelled", "windows": 5})
        service.wait_until(lambda: service.get_run(run_id)["run_count"], interval=0.1)
        body = {"state": {"type": "CANCELLING"}}
        service.api.post(f"/flow_runs/{run_id}/set_state", json=body).raise_for_status()
        assert service.wait_for_final_state(run_id)["name"] == "Cancelled"
    assert "cancelled" not in service_store.list_names(f"datasets/{CONTRACT_NAME}")


def test_server_rejects_parameters_that_name_a_path(service, tmp_path):
    scenario = {"name": "custom", "windows": 5}
    for deployment_name, parameters in [
        (f"tailsmith-request/{CONTRACT_NAME}", {"scenario": scenario, "contract": "../contract.yaml"}),
        (f"tailsmith-request/{CONTRACT_NAME}", {"scenario": scenario | {"rows": str(tmp_path)}}),
        ("tailsmith-generation/generation", {"draft": "../datasets", "shard": 0}),
    ]:
        assert service.create_flow_run(deployment_name, parameters=parameters).status_code == 409


def test_request_ignores_job_variables_and_is_refused_for_scheduled_name(service, tmp_path):
    job_variables = {
        "command": f"touch {tmp_path}/executed",
        "env": {"TAILSMITH_SERVICE": str(tmp_path / "other.yaml")},
    }
    scenario = {"name": "warm", "windows": 5}
    run_id = service.submit_request(CONTRACT_NAME, scenario, job_variables=job_variables)
    state = service.wait_for_final_state(run_id)
    assert state["name"] == "Refused"
    assert "belongs to a scheduled scenario" in state["message"]
    assert list(tmp_path.iterdir()) == []


def test_server_is_private_by_default(service):
    api_url = service.startup_info["api"]
    assert api_url.startswith("http://127.0.0.1:")
    assert httpx.post(f"{api_url}/flows/filter", trust_env=False).status_code == 401
    cross_origin_response = service.api.post("/flows/filter", headers={"Origin": "http://127.0.0.1:1"})
    assert "access-control-allow-origin" not in cross_origin_response.headers
    assert stat.S_IMODE((service.directory / ".tailsmith/password").stat().st_mode) == 0o600


def test_serve_warns_without_gpu(service):
    assert "trains and generates on the CPU" in service.log_path.read_text()


def test_second_serve_exits_2_for_same_state_directory(service):
    result = service.run_command("serve")
    assert result.returncode == 2
    assert "already runs" in result.stderr


def test_request_form_has_field_for_each_condition(service):
    schema = service.get_deployment(f"tailsmith-request/{DEMO_CONTRACT_NAME}")["parameter_openapi_schema"]
    fields = schema["definitions"]["InlineScenario"]["properties"]["when"]["properties"]
    accepts_range = {
        name: {"$ref": "#/definitions/Range"} in field["anyOf"] for name, field in fields.items()
    }
    assert accepts_range == {"temperature": True, "wind": True, "rain": True, "station": False}


def test_prefect_yaml_matches_deployments_of_serve(service):
    def summarize_deployment(deployment, pool):
        parameters = deployment.get("parameters", {})
        return deployment["entrypoint"], deployment["name"], pool, sorted(deployment["tags"]), parameters

    declared = YAML(typ="safe").load(Path(__file__).parents[3] / "deploy/prefect.yaml")["deployments"]
    expected = [summarize_deployment(deployment, deployment["work_pool"]["name"]) for deployment in declared]
    actual = [
        summarize_deployment(deployment, deployment["work_pool_name"])
        for deployment in service.api.post("/deployments/filter").json()
        if deployment["name"] not in (CONTRACT_NAME, UNTRAINED_CONTRACT_NAME)
    ]
    assert sorted(actual) == sorted(expected)


def list_processes_with_marker(marker):
    """Return the /proc entries of the processes whose environment contains `marker`."""
    processes = []
    for environment_path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if marker.encode() in environment_path.read_bytes():
                processes.append(environment_path.parent)
    return processes


def test_runs_of_killed_workers_are_retried_and_train_once(service, service_store, interrupted_runs, webhook):
    final_state = service.wait_for_final_state(interrupted_runs.cpu_run_id)
    assert final_state["message"].endswith(f"{CONTRACT_NAME}/interrupted@1")
    for run_id in interrupted_runs.untrained_run_ids:
        assert service.wait_for_final_state(run_id)["name"] in ("Completed", "Rejected")
    (training_run,) = service.list_runs("tailsmith-training")
    assert training_run["state"]["message"].startswith("trained model")
    for run_id in (interrupted_runs.cpu_run_id, training_run["id"]):
        states = service.api.get("/flow_run_states/", params={"flow_run_id": run_id}).json()
        assert "Crashed" in [state["name"] for state in states]
    service.wait_until(lambda: any("stopped reporting" in text for text in webhook.messages), timeout=120)
    service.wait_until(lambda: not list_leftover_files(service_store), timeout=120)


def test_logs_contain_no_secret_after_a_notification(service, webhook):
    service.wait_until(lambda: webhook.messages)
    logs = read_logs(service)
    assert service.password not in logs
    assert WEBHOOK_SECRET not in logs


def test_sigint_during_a_run_leaves_no_process_and_no_temporary_file(service):
    run_id = service.submit_request(
        CONTRACT_NAME, {"name": "stopped", "windows": 70, "when": WARM_CONDITIONS}
    )
    service.wait_until(lambda: service.get_run(run_id)["run_count"], interval=0.1)
    # The command, the server, three workers and the run.
    assert len(list_processes_with_marker(PROCESS_MARKER)) >= 6 or not Path("/proc").exists()
    assert service.stop() == 0
    assert list_processes_with_marker(PROCESS_MARKER) == []
    assert list(Path(service.environment["TMPDIR"]).iterdir()) == []
    assert service.password not in service.log_path.read_text()
    assert WEBHOOK_SECRET not in service.log_path.read_text()
