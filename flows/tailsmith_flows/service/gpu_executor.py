"""An `Executor` that submits training and generation to the gpu pool, and waits for them."""

import importlib
import time
import uuid
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, cast

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, StateType, WorkerStatus
from prefect.deployments import run_deployment
from prefect.states import Cancelling

from tailsmith.errors import TailsmithError
from tailsmith.pipeline.generate import Draft
from tailsmith.pipeline.job import RunPlan, ScenarioTask
from tailsmith.pipeline.shards import merge_shards, prepare_shards
from tailsmith.pipeline.train import is_model_trained
from tailsmith.store import Store, paths
from tailsmith.store.drafts import acquire_lock
from tailsmith_flows.flows import Executor
from tailsmith_flows.service.client import (
    GENERATION_DEPLOYMENT,
    GPU_POOL,
    TRAINING_DEPLOYMENT,
    open_client,
    read_all_pages,
    require_success,
    wait_for_run,
)
from tailsmith_flows.service.config import WorkersConfig


def create_gpu_executor(workers: WorkersConfig) -> Executor:
    """Return an executor that applies the `shards` and `start_timeout` of `workers`."""
    return Executor(partial(_train_on_gpu_pool, workers), partial(_generate_on_gpu_pool, workers))


def _train_on_gpu_pool(workers: WorkersConfig, plan: RunPlan) -> None:
    store = Store(plan.job.store)
    source = plan.source
    if is_model_trained(store, source, plan.model_key):
        return
    # A second run that needs the same model waits here, where it does not occupy a GPU.
    with acquire_lock(store, f"ordering-{plan.model_key}"):
        if is_model_trained(store, source, plan.model_key):
            return
        ingest_key = paths.get_base_name(source.directory)
        run = _submit_run(TRAINING_DEPLOYMENT, contract=source.name, windows=ingest_key, model=plan.model_key)
        wait_for_success([run], workers.start_timeout)


def _generate_on_gpu_pool(
    workers: WorkersConfig, plan: RunPlan, task: ScenarioTask, draft_directory: str
) -> Draft:
    store = Store(plan.job.store)
    with open_client() as client:
        worker_count = workers.shards or _count_online_workers(client)
    shard_count = prepare_shards(store, plan.source, task, draft_directory, worker_count)
    draft_name = paths.get_base_name(draft_directory)
    runs = [_submit_run(GENERATION_DEPLOYMENT, draft=draft_name, shard=index) for index in range(shard_count)]
    wait_for_success(runs, workers.start_timeout)
    return merge_shards(store, draft_directory, shard_count)


def _count_online_workers(client: SyncPrefectClient) -> int:
    workers = read_all_pages(partial(client.read_workers_for_work_pool, GPU_POOL))
    return sum(worker.status == WorkerStatus.ONLINE for worker in workers)


def _submit_run(deployment: str, **parameters: Any) -> FlowRun:
    """Create a run of `deployment` without waiting for it."""
    idempotency_key = uuid.uuid4().hex  # Prefect's client retries when the server is busy
    run = run_deployment(deployment, parameters=parameters, timeout=0, idempotency_key=idempotency_key)
    return cast(FlowRun, run)


class _StartTimeoutError(TailsmithError):
    """A run of the gpu pool did not start within `workers.start_timeout`."""


@dataclass
class _StartTimer:
    """Adds up how long a run has failed to start, over all its attempts since it last ran.

    Time in the queue of an online worker does not count, because another model may train for hours.
    """

    client: SyncPrefectClient
    timeout: timedelta
    _elapsed_seconds: float = 0
    _last_poll_time: float = field(init=False)

    def __post_init__(self) -> None:
        self._last_poll_time = time.monotonic()

    def check_run(self, run: FlowRun) -> None:
        """Record the state of `run`, and raise _StartTimeoutError once `timeout` has elapsed."""
        now = time.monotonic()
        if run.state_type == StateType.RUNNING:
            self._elapsed_seconds = 0
        elif run.state_type != StateType.SCHEDULED or not _count_online_workers(self.client):
            self._elapsed_seconds += now - self._last_poll_time
        self._last_poll_time = now
        if self._elapsed_seconds > self.timeout.total_seconds():
            raise _StartTimeoutError(
                f"the gpu run {run.name!r} did not start within {self.timeout.total_seconds():g} s, and is "
                f"{run.state_name}; check the gpu pool's workers and pods, or raise workers.start_timeout"
            )


def wait_for_success(runs: list[FlowRun], start_timeout: timedelta) -> None:
    """Wait for each of `runs` in turn, and raise the error of the first that did not complete.

    If one does not start within `start_timeout`, it and the later ones are cancelled.
    """
    importlib.import_module("tailsmith.pipeline.validate")  # slow, and this process is otherwise idle
    with open_client() as client:
        for index, run in enumerate(runs):
            try:
                require_success(wait_for_run(client, run.id, _StartTimer(client, start_timeout).check_run))
            except _StartTimeoutError as error:
                for unfinished_run in runs[index:]:
                    # Unlike Cancelled, this state makes the worker delete the run's Kubernetes Job.
                    client.set_flow_run_state(unfinished_run.id, Cancelling(message=str(error)))
                raise
