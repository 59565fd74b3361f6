"""The Prefect tasks and the local flows. They only connect the steps in `tailsmith.pipeline`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from tailsmith.pipeline.cached_results import promote_if_accepted
from tailsmith.pipeline.generate import Draft, generate_draft
from tailsmith.pipeline.job import Job, RetrainingPolicy, RunPlan, ScenarioTask
from tailsmith.pipeline.plan import plan_run, start_run
from tailsmith.pipeline.train import train_if_missing
from tailsmith.store import Store
from tailsmith.store.drafts import open_draft
from tailsmith_flows.outcome import IncompleteRunError, Outcome, find_unchanged_outcome

# The store is the only cache: Prefect's would hash a path and miss that its file had changed.
_uncached_task = task(cache_policy=NO_CACHE, persist_result=False)

# Not a flow parameter, because Prefect serializes those and sends them to its server.
_started_plan: ContextVar[RunPlan | None] = ContextVar("started_plan", default=None)


@contextmanager
def use_started_plan(plan: RunPlan) -> Iterator[None]:
    """Make flows that are called in this context use `plan`, which has been through `start_run`."""
    token = _started_plan.set(plan)
    try:
        yield
    finally:
        _started_plan.reset(token)


@_uncached_task
def ingest(job: Job, retraining_policy: RetrainingPolicy | None = None) -> RunPlan:
    """Plan `job` under `retraining_policy` and store its source's windows, unless the caller already has."""
    plan = _started_plan.get()
    if plan is None:
        plan, windows = plan_run(job, retraining_policy)
        start_run(plan, windows)
    return plan


@_uncached_task
def train_or_load(plan: RunPlan) -> None:
    """Train the model of `plan` in this process, unless it is in the store."""
    was_trained = train_if_missing(Store(plan.job.store), plan.source, plan.job.settings, plan.model_key)
    get_run_logger().info("%s model %s", "Trained" if was_trained else "Reusing", plan.model_key)


@_uncached_task
def generate(plan: RunPlan, scenario_task: ScenarioTask, draft_directory: str) -> Draft:
    """Generate `scenario_task` of `plan` into `draft_directory`, in this process."""
    return generate_draft(Store(plan.job.store), plan.source, scenario_task, draft_directory)


@_uncached_task
def validate(plan: RunPlan, scenario_task: ScenarioTask, draft: Draft) -> None:
    """Gate `draft`, the output of `scenario_task` of `plan`, and record the verdict in its manifest."""
    from tailsmith.pipeline.validate import validate_draft  # slow, and an unchanged run does not need it

    validate_draft(Store(plan.job.store), plan.source, scenario_task, draft)


@_uncached_task
def publish(job: Job, draft: Draft) -> Outcome:
    """Publish the gated `draft` in the store of `job`, or keep it as a rejected run."""
    from tailsmith.pipeline.publish import publish_gated_draft  # slow, as above

    result = publish_gated_draft(Store(job.store), draft.directory)
    promote_if_accepted(job, result.version)
    # A concurrent run may have published the same request first.
    return Outcome.from_version(result.version, None if result.is_new else "unchanged")


@dataclass(frozen=True)
class Executor:
    """Runs the two steps that benefit from a GPU, in this process or on other workers."""

    train: Callable[[RunPlan], None]
    generate: Callable[[RunPlan, ScenarioTask, str], Draft]  # the string is the draft's directory


_LOCAL_EXECUTOR = Executor(train_or_load, generate)


def run_scenario(plan: RunPlan, scenario_task: ScenarioTask, executor: Executor) -> Outcome:
    """Train and generate `scenario_task` of `plan` with `executor`, then gate and publish the result."""
    store = Store(plan.job.store)
    with open_draft(store, scenario_task.dataset, plan.source.directory, plan.model_directory) as directory:
        executor.train(plan)
        draft = executor.generate(plan, scenario_task, directory)
        validate(plan, scenario_task, draft)
        return publish(plan.job, draft)


def create_verdict_artifact(outcome: Outcome) -> None:
    """Show the verdict of `outcome` on the current flow run's page in Prefect."""
    create_markdown_artifact(outcome.format_markdown(), description="Gate verdict")


@flow(name="tailsmith-train", persist_result=False)
def train_flow(job: Job) -> str:
    """Train the model for `job` unless it is in the store, and return its key."""
    plan = ingest(job)
    train_or_load(plan)
    return plan.model_key


@flow(name="tailsmith-run", persist_result=False)
def run_flow(job: Job) -> list[Outcome]:
    """Run each scenario of `job`, and return their outcomes. A rejection does not stop the others."""
    plan = ingest(job)
    outcomes: list[Outcome] = []
    for scenario_task in plan.tasks:
        try:
            outcome = find_unchanged_outcome(job, scenario_task)
            if outcome is None:
                outcome = run_scenario(plan, scenario_task, _LOCAL_EXECUTOR)
            outcomes.append(outcome)
            create_verdict_artifact(outcome)
        except Exception as error:
            raise IncompleteRunError(scenario_task.dataset, error, outcomes) from error
    return outcomes
