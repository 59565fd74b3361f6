"""Measuring whether a version's windows, or a scenario's, improve a downstream model."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tailsmith.arrays import Array
from tailsmith.downstream.experiment import (
    ExperimentConfig,
    measure_event_curve,
    run_experiment,
    validate_experiment,
)
from tailsmith.downstream.result import EventPoint, UtilityResult
from tailsmith.downstream.training_data import GeneratedWindows
from tailsmith.errors import InputError
from tailsmith.generators.sampling.batches import Shard, compute_batch_starts
from tailsmith.pipeline.generate import generate_values
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.job import Job, RunPlan
from tailsmith.pipeline.plan import plan_run, start_run
from tailsmith.pipeline.provenance import find_unseen_held_out
from tailsmith.pipeline.requests import list_edited_conditions, recover_request
from tailsmith.pipeline.train import load_model, train_if_missing
from tailsmith.report import write_index
from tailsmith.report.utility import add_utility_section
from tailsmith.store import Store, Version, paths
from tailsmith.store.attachments import get_attachment_path
from tailsmith.store.drafts import open_draft
from tailsmith.store.real_windows import read_real_tables
from tailsmith.windows import Request, Windows
from tailsmith.windows.tables import find_control_rows, frame_to_window_values, pad_runs

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

# The experiment draws from a pool of generated windows. A far larger request is subsampled to about this.
_MIN_POOL_SIZE = 20_000


def measure_version_utility(
    version: Version, config: ExperimentConfig, *, report: bool = False
) -> UtilityResult:
    """Run the experiment `config` on the data of `version`; with `report`, add the result to its report."""
    manifest = version.manifest
    if not version.data_files:
        raise InputError(f"{version.url} holds no data; give a version, or a run that Tailsmith generated")
    windows = load_windows(version.store.uri, manifest.source)
    request = recover_request(version, windows)
    is_unseen = _find_scorable_windows(version, windows, request)
    if _is_file_edit(version, request):
        # The conditions that an edit preserves are not what makes a window rare.
        request = _select_row_targets(request, list_edited_conditions(manifest))

    model = None
    if config.events:
        if not manifest.model_key:
            raise InputError(
                "another tool generated these windows, so there is no generator to retrain", "events"
            )
        model = load_model(version.store.uri, paths.get_source_name(manifest.dataset), manifest.model_key)

    generated = _read_generated_windows(version, request, windows, config)
    result = _run_experiments(windows, is_unseen, request, generated, model, config)
    result = result.model_copy(update={"ref": manifest.ref if manifest.version else version.directory})
    if report:
        _attach_result(version, result)
    return result


def measure_scenario_utility(job: Job, config: ExperimentConfig, *, report: bool = False) -> UtilityResult:
    """Run the experiment `config` on the windows that the single scenario of `job` would publish.

    The windows are neither gated nor stored, so `report` must be False. The model is stored.
    """
    if report:
        problem = "only a run has a report; use 'tailsmith run', and measure the utility of its version"
        raise InputError(problem, field="report")
    plan, windows = plan_run(job)
    request = plan.tasks[0].get_request(windows)
    validate_experiment(windows, request, config)
    model, is_unseen = load_or_train_model(plan, windows, request)
    generated = generate_windows(model, request, windows, config)
    return _run_experiments(windows, is_unseen, request, generated, model, config)


def load_or_train_model(plan: RunPlan, windows: Windows, request: Request) -> tuple["Model", Array]:
    """Return the stored model of `plan`, and a mask of the held-out `windows` that nothing has seen."""
    store = Store(plan.job.store)
    start_run(plan, windows)
    # The draft stays empty. Its lease keeps `prune` from removing the windows and the model.
    with open_draft(store, None, plan.source.directory, plan.model_directory):
        train_if_missing(store, plan.source, plan.job.settings, plan.model_key)
        model = load_model(store.uri, plan.source.name, plan.model_key)
        return model, find_unseen_held_out(store, plan.model_directory, windows, request)


def generate_windows(
    model: "Model", request: Request, windows: Windows, config: ExperimentConfig
) -> GeneratedWindows:
    """Return as much of the output of `model` for `request` as `config` needs, given real `windows`."""
    shard = Shard(0, _compute_subsample_stride(request, config))
    values = generate_values(model, request, shard)
    if request.series:
        return GeneratedWindows.from_series(request, _list_sample_ids(request, shard), values, windows)
    if request.controls and request.controls.sample_count:
        return GeneratedWindows(request, values, generate_values(model, request.controls, shard))
    return GeneratedWindows(request, values, values[:0])


def _list_sample_ids(request: Request, shard: Shard) -> Array:
    """Return the ids of the samples of `request` that are in `shard`."""
    ids = np.arange(request.sample_count)
    return np.flatnonzero(ids // compute_batch_starts(request).step % shard.shard_count == shard.number)


def _run_experiments(
    windows: Windows,
    is_unseen: Array,
    request: Request,
    generated: GeneratedWindows,
    model: "Model | None",
    config: ExperimentConfig,
) -> UtilityResult:
    """Return `run_experiment`'s result, and for `config.events` those of generators trained like `model`."""
    result = run_experiment(windows, is_unseen, generated, config)
    if model is None or not config.events:
        return result

    def train_and_generate(subset: Windows) -> GeneratedWindows:
        return generate_windows(model.fit(subset, model.settings), request, windows, config)

    points = measure_event_curve(windows, is_unseen, generated, config, train_and_generate)
    points.append(EventPoint(events=result.events, comparison=result.measures[0]))
    return result.model_copy(update={"event_curve": points})


def _compute_subsample_stride(request: Request, config: ExperimentConfig) -> int:
    """Return n such that every n-th sample of `request` still makes a large enough pool of windows."""
    pool_size = max(_MIN_POOL_SIZE, 2 * (config.added or 0))
    window_count = request.sample_count * request.sample_length // request.schema.window_length
    return max(window_count // pool_size, 1)


def _read_generated_windows(
    version: Version, request: Request, windows: Windows, config: ExperimentConfig
) -> GeneratedWindows:
    """Return as many synthetic samples of `version` as `config` needs, as windows like the real `windows`."""
    stride = _compute_subsample_stride(request, config)
    length = request.sample_length
    schema = windows.schema.with_window_length(length)
    parts = []
    for frame in version.iterate_frames():
        rows = pad_runs(frame[frame.is_synthetic & (frame.window_id % stride == 0)], request.series)
        if len(rows):
            first_rows = np.flatnonzero(rows.window_step == 0)
            last_rows = np.r_[first_rows[1:], len(rows)] - 1
            # Whole runs differ in length, and are padded with their last row.
            rows = rows.iloc[np.minimum(first_rows[:, None] + np.arange(length), last_rows[:, None]).ravel()]
            values = frame_to_window_values(rows, schema).reshape(-1, length, len(schema.channels))
            is_control = find_control_rows(rows[::length]) & bool(version.manifest.controls)
            parts.append((rows.window_id.to_numpy()[::length], values, is_control))
    ids, values, is_control = map(np.concatenate, zip(*parts, strict=True))
    if request.series:
        return GeneratedWindows.from_series(request, ids, values, windows)
    return GeneratedWindows(request, values[~is_control], values[is_control])


def _find_scorable_windows(version: Version, windows: Windows, request: Request) -> Array:
    """Return a mask of the held-out `windows` that did not influence `version`."""
    manifest = version.manifest
    if manifest.real:  # a published version stores exactly those
        id_arrays = [table["window_id"].to_numpy() for table in read_real_tables(version, "held_out")]
        real_window_ids = -1 - np.arange(len(windows))
        return np.isin(real_window_ids, np.concatenate([[], *id_arrays]))
    if _is_file_edit(version, request):
        raise InputError(
            f"{version.url} was rejected, and the file that it edited is not stored; "
            "give its contract and scenario instead"
        )
    source_name = paths.get_source_name(manifest.dataset)
    model_directory = paths.get_model_directory(source_name, str(manifest.model_key))
    return find_unseen_held_out(version.store, model_directory, windows, request)


def _is_file_edit(version: Version, recovered_request: Request) -> bool:
    """Return whether `version` edited a user's file, in which case its recovered request has no `edit`."""
    return "edit" in version.manifest.scenario and not recovered_request.edit


def _select_row_targets(request: Request, condition_names: list[str]) -> Request:
    """Return `request` with row targets only for the conditions in `condition_names`."""
    row_targets = {
        index: targets
        for index, targets in request.row_targets.items()
        if request.schema.conditions[index].name in condition_names
    }
    return replace(request, row_targets=row_targets)


def _attach_result(version: Version, result: UtilityResult) -> None:
    """Store `result`, and a copy of the report that includes it, beside the immutable `version`."""
    store = version.store
    result_json = result.model_dump_json(indent=1).encode()
    store.write(get_attachment_path(version, paths.UTILITY_RESULT_FILE), result_json)
    report_page = add_utility_section(version.read_file(paths.REPORT_FILE), result)
    store.write(get_attachment_path(version, paths.UTILITY_REPORT_FILE), report_page)
    write_index(store)
