"""The files that record a gated draft: windows.parquet, the report's figures and the manifest."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.gate import GateResult, Reference
from tailsmith.generators.explanation import ExplainedEdit
from tailsmith.pipeline.controls import GatedOutput
from tailsmith.pipeline.explain import build_origin_columns
from tailsmith.pipeline.job import IngestedSource, ScenarioTask
from tailsmith.report import draw_figures
from tailsmith.store import Manifest, Version, paths
from tailsmith.store.manifest import RealFiles
from tailsmith.store.parquet import encode_parquet
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.tables import append_control_column, build_conditions_table

# In a draft only. The report is rendered from it at publication, when the version number is known.
FIGURES_FILE = "figures.json"

# The manifest records the installed version of each.
_RECORDED_LIBRARIES = (
    "tailsmith",
    "torch",
    "numpy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "sktime",
    "pyod",
    "great-expectations",
)


@dataclass(frozen=True, eq=False)
class GenerationRecord:
    """What is recorded about a draft that Tailsmith generated, and not about external data."""

    settings: dict[str, Any]  # the model's
    calibration_trials: list[dict[str, Any]]
    checksums: dict[str, str]  # of the files to publish, by path within the draft
    column_types: dict[str, str]  # the Arrow type of each column of data/
    target_table: pa.Table  # row i holds the target conditions of window i
    real_files: RealFiles | None  # None if the gate rejected the draft
    explained_edit: ExplainedEdit | None


def write_gate_records(
    draft: Version,
    source: IngestedSource,
    task: ScenarioTask,
    reference: Reference,
    output: GatedOutput,
    generation: GenerationRecord | None,
) -> None:
    """Write windows.parquet, the report's figures and the manifest to a draft.

    Args:
        draft: The draft to write to.
        source: The source that the draft was compared with.
        task: The scenario that the draft should meet.
        reference: The real windows of `source`.
        output: The gate's results for the draft.
        generation: None for windows from another tool.
    """
    store = draft.store
    windows = reference.windows
    request = task.get_request(windows)

    windows_table = _build_windows_table(request, output, generation)
    windows_checksum = store.write(f"{draft.directory}/{paths.WINDOWS_FILE}", encode_parquet(windows_table))

    explained_edit = generation.explained_edit if generation else None
    figures = draw_figures(reference, request, output.requested, explained_edit, output.controls)
    store.write(f"{draft.directory}/{FIGURES_FILE}", figures)

    manifest = _build_manifest(source, task, windows, output, generation, windows_checksum)
    store.write(f"{draft.directory}/{paths.MANIFEST_FILE}", manifest.model_dump_json().encode())


def _build_windows_table(
    request: Request, output: GatedOutput, generation: GenerationRecord | None
) -> pa.Table:
    """Return one row for each window: its target, original and achieved conditions, and its evidence."""
    table = _build_achieved_table(request.schema, output.requested)
    if request.controls:
        table = append_control_column(table, is_control=False)
    if output.controls:
        control_table = append_control_column(_build_achieved_table(request.schema, output.controls), True)
        table = pa.concat_tables([table, control_table], promote_options="permissive")

    if generation:
        target_table = generation.target_table
        if request.edit:
            target_table = _join_on_window_id(target_table, build_origin_columns(request.edit))
        table = _join_on_window_id(target_table, table)

    if request.series:
        # Published rows number whole series, so a window is identified by its series and its first step.
        window_ids = table["window_id"].to_numpy()
        table = table.set_column(0, "window_id", pa.array(window_ids // request.series.windows_per_series))
        table = table.add_column(1, "first_step", pa.array(request.series.get_first_steps(window_ids)))
    return table


def _build_achieved_table(schema: Schema, gate_result: GateResult) -> pa.Table:
    """Return the id, the achieved conditions of `schema` and the evidence of each window in `gate_result`."""
    table = build_conditions_table(
        gate_result.window_ids, gate_result.achieved_conditions, schema, "achieved"
    )
    overall_level = gate_result.verdict.evidence.level
    interpolated_level = "sparse" if overall_level == "extrapolated" else overall_level
    evidence = pa.array([interpolated_level, "extrapolated"]).take(gate_result.is_extrapolated.astype(int))
    return table.append_column("evidence", evidence)


def _join_on_window_id(left: pa.Table, right: pa.Table) -> pa.Table:
    """Inner-join two tables whose first column is `window_id`, given that row i of `left` is window i.

    In the usual case the ids of `right` are in the same order and nothing is copied, whereas `Table.join`
    would copy everything twice.
    """
    window_ids = right["window_id"].to_numpy().astype(np.int64, copy=False)
    if not np.array_equal(window_ids, np.arange(len(left))):
        order = np.argsort(window_ids)
        left = left.take(window_ids[order])
        right = right.take(order)
    for name in right.column_names[1:]:
        left = left.append_column(name, right[name])
    return left


def _build_manifest(
    source: IngestedSource,
    task: ScenarioTask,
    windows: Windows,
    output: GatedOutput,
    generation: GenerationRecord | None,
    windows_checksum: str,
) -> Manifest:
    schema = windows.schema
    request = task.get_request(windows)
    verdict = output.verdict
    control_count = output.controls.output_count if output.controls else 0
    # A manifest names no path of the machine that wrote it.
    portable_scenario = task.scenario.map_input_file(lambda path: PurePath(path).name)
    scenario = portable_scenario.model_dump(mode="json", exclude_none=True)
    scenario["thresholds"] = task.thresholds.model_dump(exclude_none=True)
    real_indices = request.included_real_indices if generation else None
    checksums = generation.checksums if generation else {}
    return Manifest(
        status="passed" if verdict.passed else "rejected",
        dataset=task.dataset,
        version=None,
        created=datetime.now(UTC),
        windows=output.requested.output_count,
        controls=control_count if request.controls else None,
        length=request.series.length if request.series else None,
        real_windows=0 if real_indices is None else len(real_indices),
        files=checksums | {paths.WINDOWS_FILE: windows_checksum},
        checks=verdict.checks,
        evidence=verdict.evidence,
        source=source.directory,
        source_fingerprint=source.fingerprint,
        windows_digest=source.digest,
        contract=schema.contract.model_dump(mode="json", exclude_none=True, exclude={"source", "thresholds"}),
        scenario=scenario,
        conditions=[schema.conditions[index].name for index in request.constrained_conditions],
        seed=request.seed,
        request_hash=task.request_hash,
        libraries={name: metadata.version(name) for name in _RECORDED_LIBRARIES},
        held_out=_list_held_out_segments(windows),
        ingest=windows.ingest_statistics,
        model_key=task.model_key if generation else None,
        generator=generation.settings if generation else None,
        calibration=generation.calibration_trials if generation else [],
        columns=generation.column_types if generation else {},
        real=generation.real_files if generation else None,
    )


def _list_held_out_segments(windows: Windows) -> list[tuple[str, str]]:
    """Return the first and last step of each contiguous held-out segment.

    Steps are ISO timestamps if the source has them. Otherwise they are counted from the first window, with
    the entities concatenated.
    """
    clock = windows.schema.clock
    window_length = windows.schema.window_length
    step_size = clock.step if clock.is_temporal else 1
    all_starts = windows.start if clock.is_temporal else windows.position
    starts = np.unique(all_starts[windows.held_out])
    if not len(starts):
        return []

    def format_step(step: int) -> str:
        if not clock.is_temporal:
            return str(step)
        return str(pd.Timestamp(int(clock.to_wall_time(np.array(step)))).isoformat())

    gap_indices = np.flatnonzero(np.diff(starts) > window_length * step_size) + 1
    last_step_offset = (window_length - 1) * step_size
    return [
        (format_step(int(segment[0])), format_step(int(segment[-1]) + last_step_offset))
        for segment in np.split(starts, gap_indices)
    ]
