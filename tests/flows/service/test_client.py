"""Listing, submitting and waiting for runs, against a stub of Prefect's client and a simulated clock."""

import contextlib
import os
import uuid
from datetime import timedelta
from types import SimpleNamespace

import pytest
from prefect.client.schemas.objects import FlowRun, WorkerStatus
from prefect.states import Completed, Crashed, Pending, Running, Scheduled

from tailsmith import TailsmithError
from tailsmith_flows.service import client as service_client
from tailsmith_flows.service import cpu_flows, gpu_executor, states
from tailsmith_flows.service.state_directory import StateDirectory

PAGE_SIZE = 200
POLL_INTERVAL_SECONDS = 600
START_TIMEOUT = timedelta(hours=1)


class StubClient:
    """Reports one of `run_states` at each poll, and advances a simulated clock."""

    def __init__(self, run_states, worker_status):
        self.run_states = iter(run_states)
        self.worker_status = worker_status
        self.seconds = 0
        self.state_names_by_run = {}

    def read_flow_run(self, run_id):
        self.seconds += POLL_INTERVAL_SECONDS
        state = next(self.run_states)
        return FlowRun(id=run_id, flow_id=run_id, state=state, state_type=state.type, state_name=state.name)

    def read_workers_for_work_pool(self, pool, offset):
        return [SimpleNamespace(status=self.worker_status)][offset:]

    def set_flow_run_state(self, run_id, state):
        self.state_names_by_run[run_id] = state.name


@pytest.fixture
def install_stub_client(monkeypatch):
    def install(run_states, worker_status=WorkerStatus.ONLINE):
        client = StubClient(run_states, worker_status)
        clock = SimpleNamespace(monotonic=lambda: client.seconds, sleep=lambda _: None)
        monkeypatch.setattr(service_client, "time", clock)
        monkeypatch.setattr(gpu_executor, "time", clock)
        monkeypatch.setattr(gpu_executor, "open_client", lambda: contextlib.nullcontext(client))
        return client

    return install


@pytest.mark.parametrize(
    ("run_states", "worker_status"),
    [
        ([Pending(name="InfrastructurePending")] * 8, WorkerStatus.ONLINE),
        ([Scheduled(), Pending(), Crashed()] * 4, WorkerStatus.ONLINE),
        ([Scheduled()] * 8, WorkerStatus.OFFLINE),
    ],
    ids=["pending pod", "crash loop", "no worker"],
)
def test_gpu_runs_are_cancelled_when_one_never_starts(install_stub_client, run_states, worker_status):
    client = install_stub_client(run_states, worker_status)
    runs = [SimpleNamespace(id=uuid.uuid4()) for _ in range(2)]
    with pytest.raises(TailsmithError, match="did not start within 3600 s"):
        gpu_executor.wait_for_success(runs, START_TIMEOUT)
    assert client.state_names_by_run == {run.id: "Cancelling" for run in runs}


def test_start_timeout_excludes_time_in_queue_and_running(install_stub_client):
    client = install_stub_client([*[Scheduled()] * 20, Pending(), *[Running()] * 20, Completed()])
    gpu_executor.wait_for_success([SimpleNamespace(id=uuid.uuid4())], START_TIMEOUT)
    assert client.state_names_by_run == {}


def test_each_gpu_run_has_its_own_idempotency_key(monkeypatch):
    monkeypatch.setattr(gpu_executor, "run_deployment", lambda _, **options: options["idempotency_key"])
    assert gpu_executor._submit_run("flow/name", shard=0) != gpu_executor._submit_run("flow/name", shard=0)


def test_deployments_are_listed_beyond_first_page():
    deployments = [SimpleNamespace(name=f"contract-{index}", id=index) for index in range(450)]
    client = SimpleNamespace(read_deployments=lambda offset, **_: deployments[offset : offset + PAGE_SIZE])
    assert list(service_client.get_deployment_ids(client, "flow").values()) == list(range(450))


def test_outcomes_are_read_beyond_first_page(monkeypatch):
    monkeypatch.setattr(service_client, "Outcome", SimpleNamespace(model_validate=lambda data: data))
    outcomes = [SimpleNamespace(ref=f"air/scenario-{index}@1") for index in range(250)]
    description = service_client.OUTCOME_ARTIFACT_DESCRIPTION
    artifacts = [SimpleNamespace(description=description, data=outcome) for outcome in reversed(outcomes)]
    client = SimpleNamespace(read_artifacts=lambda offset, **_: artifacts[offset : offset + PAGE_SIZE])
    assert service_client.read_outcomes(client, SimpleNamespace(id=uuid.uuid4())) == outcomes


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "../up"}, "scenario: name"),
        ({"edit": {"from": "a.csv", "shift": {"x": 1}}}, "cannot name a file"),
    ],
)
def test_request_with_invalid_scenario_is_refused(monkeypatch, fields, message):
    monkeypatch.setattr(states, "get_run_logger", lambda: SimpleNamespace(error=lambda *_, **__: None))
    assert not cpu_flows.request_flow.should_validate_parameters
    state = cpu_flows.request_flow.fn("air", {"name": "hot"} | fields)
    assert state.name == "Refused"
    assert message in state.message
    assert state.message.startswith("scenario: ")


def test_api_key_is_kept_for_external_server_but_not_sent_to_own(tmp_path, monkeypatch):
    monkeypatch.setattr(
        os, "environ", {"PREFECT_API_URL": "http://127.0.0.1:1/api", "PREFECT_API_KEY": "key"}
    )
    state_directory = StateDirectory(tmp_path)
    password = state_directory.ensure_password()
    state_directory.configure_client_from_environment()
    assert (os.environ["PREFECT_API_KEY"], os.environ["PREFECT_API_AUTH_STRING"]) == ("key", "")
    state_directory.configure_client("http://127.0.0.1:2/api")
    assert "PREFECT_API_KEY" not in os.environ
    assert os.environ["PREFECT_API_AUTH_STRING"] == password
