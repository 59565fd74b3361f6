"""The validate step: running the gate on a draft, or on windows from another tool."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from tailsmith.contracts import Thresholds
from tailsmith.errors import InputError
from tailsmith.gate import Reference
from tailsmith.ingest import Source
from tailsmith.pipeline.controls import FrameReader, GatedOutput, gate_output
from tailsmith.pipeline.expectation_suite import build_expectation_suite
from tailsmith.pipeline.explain import build_origins_table, explain_first_edit
from tailsmith.pipeline.generate import (
    COMPLETE_DIRECTORY,
    TARGETS_DIRECTORY,
    Draft,
    generate_values,
    iterate_included_real_tables,
)
from tailsmith.pipeline.ingest import load_or_ingest_source, load_windows, save_windows
from tailsmith.pipeline.job import IngestedSource, Job, ScenarioTask
from tailsmith.pipeline.plan import build_task
from tailsmith.pipeline.provenance import find_unseen_held_out
from tailsmith.pipeline.publish import publish_gated_draft
from tailsmith.pipeline.records import GenerationRecord, write_gate_records
from tailsmith.pipeline.request_policy import enforce_calibrated_limits
from tailsmith.pipeline.train import load_model
from tailsmith.store import Store, Version, paths
from tailsmith.store.drafts import open_draft
from tailsmith.store.parquet import decode_parquet, encode_parquet, read_column_types
from tailsmith.store.real_windows import save_real_windows
from tailsmith.windows import Request

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

# External windows cannot be supplemented with more samples, and with fewer than this a pass means little.
_MIN_EXTERNAL_WINDOWS = 20


def validate_draft(store: Store, source: IngestedSource, task: ScenarioTask, draft: Draft) -> None:
    """Gate `draft`, the output of `task` for `source`, and add its manifest and other files in `store`.

    The gate reads the stored files, so it checks exactly the bytes that will be published. Gaps, if the
    scenario has them, are then inserted into those.
    """
    windows = load_windows(store.uri, source.directory)
    model = load_model(store.uri, source.name, task.model_key)
    reference = Reference(windows)
    request = task.get_request(windows)

    def read_draft_file(name: str) -> bytes:
        return store.read(f"{draft.directory}/{name}", draft.files[name])

    def write_draft_table(name: str, table: pa.Table) -> str:
        return store.write(f"{draft.directory}/{name}", encode_parquet(table))

    target_files = sorted(name for name in draft.files if name.startswith(f"{TARGETS_DIRECTORY}/"))
    data_files = sorted(draft.files.keys() - target_files)

    def read_frames() -> Iterator[pd.DataFrame]:
        return (decode_parquet(read_draft_file(name)).to_pandas() for name in data_files)

    output = gate_model_output(model, reference, request, read_frames, task.thresholds)
    for gate_result in output.results:
        enforce_calibrated_limits(task, gate_result.verdict)

    real_files = None
    if output.verdict.passed:
        model_directory = paths.get_model_directory(source.name, task.model_key)
        is_unseen = find_unseen_held_out(store, model_directory, windows, request)
        real_files = save_real_windows(store, source.directory, windows, is_unseen)

    checksums = {}
    for name in data_files:
        if request.gaps:
            published_name = paths.DATA_DIRECTORY + name.removeprefix(COMPLETE_DIRECTORY)
            table = request.insert_gaps(decode_parquet(read_draft_file(name)))
            checksums[published_name] = write_draft_table(published_name, table)
        else:
            checksums[name] = draft.files[name]
    for part_index, real_table in enumerate(iterate_included_real_tables(model, windows, request)):
        name = f"{paths.DATA_DIRECTORY}/real-{part_index:05}.parquet"
        checksums[name] = write_draft_table(name, real_table)
    column_types = read_column_types(read_draft_file(data_files[0]))
    suite = build_expectation_suite(task.dataset, request, list(column_types))
    checksums[paths.EXPECTATIONS_FILE] = store.write(f"{draft.directory}/{paths.EXPECTATIONS_FILE}", suite)
    explained_edit = None
    if request.edit:
        origins_table = build_origins_table(request.edit)
        checksums[paths.ORIGINS_FILE] = write_draft_table(paths.ORIGINS_FILE, origins_table)
        explained_edit = explain_first_edit(model, request.edit, output.requested)

    calibration = model.calibrate(request)
    generation = GenerationRecord(
        settings=asdict(model.settings),
        calibration_trials=[asdict(trial) for trial in calibration.trials] if calibration else [],
        checksums=checksums,
        column_types=column_types,
        target_table=pa.concat_tables(decode_parquet(read_draft_file(name)) for name in target_files),
        real_files=real_files,
        explained_edit=explained_edit,
    )
    write_gate_records(Version(store, draft.directory), source, task, reference, output, generation)


def validate_external_data(job: Job, data: str) -> Version:
    """Gate the windows at the location `data` against the contract and the single scenario of `job`.

    Returns the stored run, which holds the report and the verdict. The data is not copied.
    """
    store = Store(job.store)
    contract = job.read_contract()
    (scenario,) = job.read_scenarios()
    frame = read_external_frame(data)
    source, windows = load_or_ingest_source(store, contract)
    task = build_task(contract, scenario, windows, model_key="")
    reference = Reference(windows)
    output = gate_external_frame(reference, task.get_request(windows), frame, task.thresholds)
    save_windows(store, source, windows)
    with open_draft(store, task.dataset, source.directory) as draft_directory:
        draft = Version(store, draft_directory)
        write_gate_records(draft, source, task, reference, output, generation=None)
        return publish_gated_draft(store, draft_directory).version


def gate_model_output(
    model: "Model",
    reference: Reference,
    request: Request,
    read_frames: FrameReader,
    thresholds: Thresholds,
) -> GatedOutput:
    """Gate the output of `model` for `request`, from `read_frames`, against `reference` with `thresholds`.

    The gate may sample more windows from `model`, so even a small request can be validated.
    """
    return gate_output(reference, request, read_frames, thresholds, partial(generate_values, model))


def gate_external_frame(
    reference: Reference, request: Request, frame: pd.DataFrame, thresholds: Thresholds
) -> GatedOutput:
    """Gate `frame`, another tool's output for `request`, against `reference` with `thresholds`.

    Raises InputError if it would pass with too few windows.
    """
    output = gate_output(reference, request, lambda: [frame], thresholds)
    for gate_result, kind in zip(output.results, ("windows", "controls"), strict=False):
        count = len(gate_result.window_ids)
        if output.verdict.passed and count < _MIN_EXTERNAL_WINDOWS:
            problem = f"has {count} complete {kind}; validation requires at least {_MIN_EXTERNAL_WINDOWS}"
            raise InputError(problem, field="data")
    return output


def read_external_frame(data: str) -> pd.DataFrame:
    """Read the rows at `data`: a file, a directory, a glob, or the directory of a version."""
    try:
        source = Source.from_location(data)
    except InputError as error:
        raise InputError(error.problem, field="data") from None
    # A version's directory also holds windows.parquet, which is not part of the data.
    filesystem = source.filesystem
    data_directory = f"{source.root}/{paths.DATA_DIRECTORY}"
    if filesystem.exists(f"{source.root}/{paths.MANIFEST_FILE}") and filesystem.isdir(data_directory):
        source = Source.from_location(filesystem.unstrip_protocol(data_directory))
    return source.read_table().to_pandas(ignore_metadata=True, date_as_object=False)
