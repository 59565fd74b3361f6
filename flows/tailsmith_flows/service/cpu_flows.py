"""The flows of the cpu pool. The store and every path come from the worker's own service file."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State

from tailsmith.contracts import Scenario
from tailsmith.errors import InputError
from tailsmith.pipeline.cached_results import find_rejected_or_withdrawn
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.job import Job, RunPlan, ScenarioTask
from tailsmith.pipeline.plan import plan_scenario
from tailsmith.pipeline.request_policy import InlineScenario, enforce_request_policy, stage_inline_scenario
from tailsmith.store import Store
from tailsmith.store.drafts import open_draft
from tailsmith.store.status import RefreshStatus
from tailsmith_flows.flows import ingest, run_scenario
from tailsmith_flows.outcome import Outcome, find_unchanged_outcome
from tailsmith_flows.service.client import REFRESH_FLOW, REJECTED_STATE, REQUEST_FLOW, STILL_REJECTED_STATE
from tailsmith_flows.service.config import ContractEntry, ServiceConfig
from tailsmith_flows.service.gpu_executor import create_gpu_executor
from tailsmith_flows.service.states import (
    FinalState,
    merge_states,
    record_error,
    record_outcome,
    run_to_final_state,
)


def _is_source_error(task: Any, task_run: Any, state: State[Any]) -> bool:
    """Return whether `state` failed on the source's files, which may be in the middle of being written."""
    return isinstance(state.data, InputError) and state.data.field == "source"


_ingest_with_retries = ingest.with_options(
    retries=2, retry_delay_seconds=[3, 10], retry_condition_fn=_is_source_error
)


# Prefect would end a run with an invalid scenario as Failed, so `_run_request` validates it instead.
@flow(name=REQUEST_FLOW, persist_result=False, validate_parameters=False)
def request_flow(contract: str, scenario: InlineScenario) -> FinalState:
    """Generate, gate and publish one scenario.

    Args:
        contract: The name of one of the service's contracts.
        scenario: What to generate. It is published as contract/name.
    """
    return run_to_final_state(partial(_run_request, contract, scenario))


@flow(name=REFRESH_FLOW, persist_result=False)
def refresh_flow(contract: str) -> FinalState:
    """Bring a contract's scheduled scenarios up to date. A failure of one does not stop the others.

    Args:
        contract: The name of one of the service's contracts.
    """
    return run_to_final_state(partial(_refresh_contract, contract))


def _run_request(contract_name: str, scenario_content: object) -> FinalState:
    scenario = InlineScenario.from_dict(scenario_content)
    config = ServiceConfig.find_and_read()
    entry = config.find_entry(contract_name)
    job = config.build_job(entry)
    scheduled_names = [scheduled.name for scheduled in config.read_scenarios(entry)]
    tighten_only_checks = enforce_request_policy(scenario, job.read_contract(), scheduled_names)
    store = Store(job.store)
    plan = _ingest_with_retries(job, entry.retrain)
    with open_draft(store, None) as staging_directory:
        task = _plan_task(plan, stage_inline_scenario(scenario, store, staging_directory))
        task.tighten_only_checks = tighten_only_checks
        outcome = find_unchanged_outcome(job, task)
        if outcome is None:
            outcome = run_scenario(plan, task, create_gpu_executor(config.workers))
        return record_outcome(outcome)


def _refresh_contract(contract_name: str) -> FinalState:
    config = ServiceConfig.find_and_read()
    entry = config.find_entry(contract_name)
    job = config.build_job(entry)
    try:
        plan = _ingest_with_retries(job, entry.retrain)
    except Exception as error:
        state = record_error(error)
        if not state.is_crashed():  # after an outage the store cannot be written, and the run is retried
            for scenario in config.read_scenarios(entry):
                _save_refresh_status(job, entry, f"{contract_name}/{scenario.name}", state)
        return state

    def refresh_file(scenario_file: str) -> FinalState:
        scenario = Scenario.from_file(config.resolve_path(scenario_file))
        dataset = f"{contract_name}/{scenario.name}"
        state = run_to_final_state(partial(_refresh_scenario, config, plan, scenario), f"{dataset}: ")
        _save_refresh_status(job, entry, dataset, state)
        return state

    if not entry.scenarios:
        raise config.make_error("contracts", f"{contract_name} has no 'scenarios' to refresh; list some")
    return merge_states([run_to_final_state(partial(refresh_file, file)) for file in entry.scenarios])


def _refresh_scenario(config: ServiceConfig, plan: RunPlan, scenario: Scenario) -> FinalState:
    """Run `scenario`, unless the same request was already published, rejected or withdrawn."""
    task = _plan_task(plan, scenario)
    unchanged_outcome = find_unchanged_outcome(plan.job, task)
    if unchanged_outcome:
        return record_outcome(unchanged_outcome)
    previous_result = find_rejected_or_withdrawn(Store(plan.job.store), task)
    if previous_result:
        status = "withdrawn" if previous_result.manifest.version else "rejected"
        return record_outcome(Outcome.from_version(previous_result, status), is_repeat=True)
    return record_outcome(run_scenario(plan, task, create_gpu_executor(config.workers)))


def _plan_task(plan: RunPlan, scenario: Scenario) -> ScenarioTask:
    """Plan `scenario` after `plan` itself, so that an invalid scenario does not stop the others."""
    return plan_scenario(plan, scenario, load_windows(plan.job.store, plan.source.directory))


def _save_refresh_status(job: Job, entry: ContractEntry, dataset: str, state: FinalState) -> None:
    """Record how the refresh of `dataset` ended, so that `tailsmith list` can tell whether it is stale."""
    if state.is_completed():
        problem = None
    elif state.name in (REJECTED_STATE, STILL_REJECTED_STATE):
        problem = "was rejected"
    else:
        problem = f"failed ({state.message})"
    now = datetime.now(UTC)
    status = RefreshStatus(at=now, problem=problem, overdue=entry.compute_overdue_time(now))
    status.save(Store(job.store), dataset)
