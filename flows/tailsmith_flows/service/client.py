"""The names of the service's Prefect objects, and the client calls that submit and poll runs."""

import contextlib
import json
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId, FlowFilter, FlowFilterName
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import ArtifactSort, DeploymentSort

from tailsmith.errors import InputError, TailsmithError
from tailsmith.names import format_suggestion
from tailsmith_flows.outcome import Outcome

CPU_POOL = "cpu"
GPU_POOL = "gpu"

# These flows have one deployment for each contract, named after it.
REFRESH_FLOW = "tailsmith-refresh"
REQUEST_FLOW = "tailsmith-request"
TRAINING_DEPLOYMENT = "tailsmith-training/training"
GENERATION_DEPLOYMENT = "tailsmith-generation/generation"

SERVICE_TAG = "tailsmith"  # on every run; selects the runs that automations retry
NOTIFICATION_TAG = "tailsmith-answering"  # on refreshes and requests; selects the runs that notify
OUTCOME_ARTIFACT_DESCRIPTION = "Tailsmith outcome"  # identifies the artifacts that hold an Outcome as JSON
WEBHOOK_BLOCK_PREFIX = "tailsmith-"  # of the names of the blocks saved for "$VARIABLE" recipients

# Custom names for Prefect's state type Failed.
REJECTED_STATE = "Rejected"
STILL_REJECTED_STATE = "StillRejected"
REFUSED_STATE = "Refused"

MAX_ATTEMPTS = 3
_RETRY_TIMEOUT_SECONDS = 600  # how long to wait for an automation to retry a crashed run
_MIN_POLL_INTERVAL_SECONDS = 0.25
_MAX_POLL_INTERVAL_SECONDS = 5
_MAX_SCENARIO_BYTES = 500_000  # the server accepts 512 KiB of parameters


@contextlib.contextmanager
def open_client() -> Iterator[SyncPrefectClient]:
    """Yield a Prefect client, and translate its connection and authentication errors into Tailsmith's."""
    with get_client(sync_client=True) as client:
        public_url = client.api_url.copy_with(username=None, password=None)
        try:
            yield client
        except httpx.TransportError:
            raise TailsmithError(f"{public_url} is not responding; is 'tailsmith serve' running?") from None
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.UNAUTHORIZED:
                raise
            advice = "check PREFECT_API_AUTH_STRING, or PREFECT_API_KEY for Prefect Cloud"
            raise InputError(f"{public_url} refused the password; {advice}") from None


def read_all_pages[Item](read_page: Callable[..., list[Item]]) -> list[Item]:
    """Call `read_page(offset=...)` until it returns no item. The server returns at most 200 at a time."""
    items: list[Item] = []
    while page := read_page(offset=len(items)):
        items += page
    return items


def get_deployment_ids(client: SyncPrefectClient, flow_name: str) -> dict[str, uuid.UUID]:
    """Return the id, by name, of each deployment of `flow_name` on the server of `client`."""
    flow_filter = FlowFilter(name=FlowFilterName(any_=[flow_name]))
    deployments = read_all_pages(
        partial(client.read_deployments, flow_filter=flow_filter, sort=DeploymentSort.NAME_ASC)
    )
    return {deployment.name: deployment.id for deployment in deployments}


def submit_run(client: SyncPrefectClient, contract_name: str, scenario: dict[str, Any] | None) -> FlowRun:
    """Queue a run, and return it without waiting.

    Args:
        client: An open client.
        contract_name: The name of one of the service's contracts.
        scenario: An inline scenario to request, or None to refresh the contract's scheduled scenarios.
    """
    request_deployments = get_deployment_ids(client, REQUEST_FLOW)
    if contract_name not in request_deployments:
        suggestion = format_suggestion(contract_name, request_deployments)
        raise InputError(f"the service has no contract named {contract_name!r}; {suggestion}")
    idempotency_key = uuid.uuid4().hex  # Prefect's client retries when the server is busy
    if scenario is None:
        refresh_deployment = get_deployment_ids(client, REFRESH_FLOW).get(contract_name)
        if refresh_deployment is None:
            raise InputError(f"the service lists no scenarios for {contract_name}; give a scenario file")
        return client.create_flow_run_from_deployment(refresh_deployment, idempotency_key=idempotency_key)
    if len(json.dumps(scenario)) > _MAX_SCENARIO_BYTES:
        problem = f"a request holds at most {_MAX_SCENARIO_BYTES:,} bytes; split the rows, or use 'run'"
        raise InputError(problem, field="rows", document="scenario")
    return client.create_flow_run_from_deployment(
        request_deployments[contract_name],
        parameters={"scenario": scenario},
        name=f"{contract_name}.{scenario['name']}",
        idempotency_key=idempotency_key,
    )


def wait_for_run(
    client: SyncPrefectClient, run_id: uuid.UUID, on_poll: Callable[[FlowRun], None] | None = None
) -> FlowRun:
    """Poll `client` until the run `run_id` has ended, and return it.

    A crashed run has not ended while an automation may still retry it. `on_poll` receives the run after
    each poll that finds it unfinished, and may raise to end the wait.
    """
    start_time = time.monotonic()
    last_active_time = start_time
    while True:
        run = client.read_flow_run(run_id)
        now = time.monotonic()
        if run.state and run.state.is_final():
            may_be_retried = run.state.is_crashed() and run.run_count < MAX_ATTEMPTS
            if not may_be_retried or now - last_active_time > _RETRY_TIMEOUT_SECONDS:
                return run
        else:
            last_active_time = now
        if on_poll:
            on_poll(run)
        # The interval grows by one second for each minute of waiting.
        elapsed_minutes = (now - start_time) / 60
        time.sleep(min(_MIN_POLL_INTERVAL_SECONDS + elapsed_minutes, _MAX_POLL_INTERVAL_SECONDS))


def require_success(run: FlowRun) -> None:
    """Raise unless `run` completed. Prefect itself raises nothing when another process's run fails."""
    if run.state and run.state.is_completed():
        return
    state_message = run.state.message if run.state else None
    error_class = InputError if run.state_name == REFUSED_STATE else TailsmithError
    raise error_class(state_message or f"run {run.name} ended as {run.state_name}")


def read_outcomes(client: SyncPrefectClient, run: FlowRun) -> list[Outcome]:
    """Return the outcomes of `run` from `client`. If it was retried, only the last for each dataset."""
    run_filter = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[run.id]))
    artifacts = read_all_pages(
        partial(client.read_artifacts, artifact_filter=run_filter, sort=ArtifactSort.CREATED_DESC)
    )
    outcome_by_dataset = {}
    for artifact in reversed(artifacts):
        if artifact.description == OUTCOME_ARTIFACT_DESCRIPTION:
            outcome = Outcome.model_validate(artifact.data)
            outcome_by_dataset[outcome.ref.partition("@")[0]] = outcome
    return list(outcome_by_dataset.values())
