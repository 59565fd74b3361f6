"""The plan step: validating a whole job and choosing its model, before anything is written."""

import logging

from tailsmith.contracts import Contract, Scenario, Thresholds
from tailsmith.contracts.time_zones import select_portable_zone
from tailsmith.errors import CorruptBundleError
from tailsmith.gate.registry import list_external_check_versions
from tailsmith.generators.registry import Capability, get_generator_spec, list_generator_names
from tailsmith.pipeline.ingest import load_or_ingest_source, save_windows
from tailsmith.pipeline.job import Job, RetrainingPolicy, RunPlan, ScenarioTask
from tailsmith.pipeline.model_reuse import select_model_key, validate_stored_model
from tailsmith.pipeline.requests import merge_thresholds, resolve_scenario
from tailsmith.store import Store, paths
from tailsmith.store.drafts import clean_up_abandoned_drafts
from tailsmith.store.status import SourceStatus
from tailsmith.store.store import compute_sha256
from tailsmith.verdict import GATE_VERSION
from tailsmith.windows import Request, Schema, Windows

_log = logging.getLogger(__name__)


def plan_run(job: Job, retraining_policy: RetrainingPolicy | None = None) -> tuple[RunPlan, Windows]:
    """Validate every input of a job, choose its model and resolve its scenarios.

    Nothing is written to the store, except that corrupt ingested windows are removed and ingested again.

    Args:
        job: The arguments of the run.
        retraining_policy: If given, a model trained on an earlier state of the source is reused while the
            policy allows it. Otherwise any change of the source requires a new model.

    Returns:
        The plan, and the source's windows to pass to `start_run`.

    Raises:
        InputError: The contract, a scenario, the source or an argument is invalid.
    """
    try:
        return _build_plan(job, retraining_policy)
    except CorruptBundleError as error:
        if not paths.is_under_root(error.directory, paths.SOURCES_ROOT):
            raise
        _log.warning("%s is corrupt; ingesting the source again", error.directory)
        Store(job.store).remove_bundle(error.directory)
        return _build_plan(job, retraining_policy)


def start_run(plan: RunPlan, windows: Windows) -> None:
    """Make the first writes of `plan`: clean up after killed runs, and store the source's `windows`."""
    store = Store(plan.job.store)
    source = plan.source
    clean_up_abandoned_drafts(store)
    SourceStatus(folder=source.directory, digest=source.digest).save(store, source.name)
    save_windows(store, source, windows)


def plan_scenario(plan: RunPlan, scenario: Scenario, windows: Windows) -> ScenarioTask:
    """Return the task that generates `scenario` with the model of `plan`, given the source's `windows`."""
    if scenario.edit and Capability.EDIT not in get_generator_spec(plan.generator).capabilities:
        editors = " or ".join(list_generator_names(Capability.EDIT))
        problem = f"{plan.generator} cannot edit windows; use the generator {editors}"
        raise scenario.make_error("edit", problem)
    return build_task(plan.contract, scenario, windows, plan.model_key)


def build_task(contract: Contract, scenario: Scenario, windows: Windows, model_key: str) -> ScenarioTask:
    """Resolve `scenario` against the `windows` of `contract`, and compute its request hash.

    The request hash is the cache key that detects an `unchanged` run. `model_key` is empty for windows that
    another tool generated.
    """
    request = resolve_scenario(scenario, windows)
    request_digest = request.digest
    thresholds = merge_thresholds(contract.thresholds, scenario).model_dump(exclude_none=True)
    hash_parts = (
        model_key,
        windows.digest,
        GATE_VERSION,
        request_digest,
        sorted(thresholds.items()),
        *list_external_check_versions(),
        *_list_output_dependencies(windows.schema, request),
    )
    task = ScenarioTask(
        dataset=f"{contract.name}/{scenario.name}",
        scenario=scenario.map_input_file(scenario.resolve_path),
        thresholds=Thresholds(**thresholds),
        request_digest=request_digest,
        model_key=model_key,
        request_hash=compute_sha256(repr(hash_parts).encode()),
    )
    return task.with_request(request)


def _list_output_dependencies(schema: Schema, request: Request) -> list[object]:
    """Return what changes the output of `request` but not the model key, which ignores unused rows.

    Generated times and identifiers come after those of unused rows too, so appending some needs a new
    version from the same model.
    """
    clock = schema.clock
    dependencies: list[object] = []
    if clock.last_seen is not None and not request.has_fixed_start:
        dependencies.append(clock.last)
    if schema.excludes_rows:
        dependencies += [identifier.next for identifier in schema.identifiers]
    if select_portable_zone(clock.zone) != clock.zone:
        dependencies.append(select_portable_zone(clock.zone))
    return dependencies


def _build_plan(job: Job, retraining_policy: RetrainingPolicy | None) -> tuple[RunPlan, Windows]:
    store = Store(job.store)
    contract = job.read_contract()
    scenarios = job.read_scenarios()
    source, windows = load_or_ingest_source(store, contract)
    if job.model:
        model_key = job.model
        generator = validate_stored_model(store, contract, windows.schema, model_key)
    else:
        model_key = select_model_key(store, contract, windows, job.settings, retraining_policy)
        generator = job.settings.generator
    plan = RunPlan(job=job, contract=contract, source=source, model_key=model_key, generator=generator)
    plan.tasks = [plan_scenario(plan, scenario, windows) for scenario in scenarios]
    return plan, windows
