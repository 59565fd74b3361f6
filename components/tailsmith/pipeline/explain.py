"""What a run of edits keeps about its origins, and explaining a window of it afterwards."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tailsmith.errors import InputError
from tailsmith.gate import GateResult
from tailsmith.names import format_suggestion
from tailsmith.pipeline.train import load_model
from tailsmith.report.edits import ExplainedEdit
from tailsmith.store import Version
from tailsmith.store.parquet import decode_parquet
from tailsmith.store.real_windows import build_real_table
from tailsmith.windows.edit import Edit
from tailsmith.windows.resolve.edit import format_original_label
from tailsmith.windows.tables import (
    WindowBatch,
    build_conditions_table,
    frame_to_window_values,
    read_condition_column,
)

if TYPE_CHECKING:
    from tailsmith.generators.explanation import Explanation
    from tailsmith.generators.model import Model

ORIGINS = "origins.parquet"


def origin_rows(edit: Edit) -> pa.Table:
    """The real rows, each under the `window_id` of its edit."""
    return build_real_table(
        WindowBatch(np.arange(len(edit)), edit.original_values, edit.start, edit.original_conditions),
        edit.schema,
    )


def origin_columns(edit: Edit) -> pa.Table:
    """For the table of windows."""
    table = build_conditions_table(np.arange(len(edit)), edit.original_conditions, edit.schema, "origin")
    names = [format_original_label(edit, i) for i in range(len(edit))]
    return table.append_column("origin", pa.array(names))


def first_example(model: "Model", edit: Edit, judgement: GateResult) -> ExplainedEdit | None:
    from tailsmith.generators.cts.explainer import can_explain, explain_edit

    if not can_explain(model) or not len(judgement.sample_values):
        return None
    first = edit[judgement.sample_ids[:1]]
    return ExplainedEdit(
        int(judgement.sample_ids[0]),
        first.original_values[0],
        judgement.sample_values[0],
        explain_edit(model, first),
    )


def explain_window(version: Version, window_id: int, sweep: str | None) -> "Explanation":
    from tailsmith.generators.cts.explainer import can_explain, explain_edit

    manifest = version.manifest
    if ORIGINS not in manifest.files or not manifest.model_key:
        raise InputError(f"{manifest.ref} is not a run of edits; give one whose scenario has 'edit'")
    if window_id not in range(manifest.windows):
        raise InputError(f"{manifest.ref} has no window {window_id!r}; give 0 to {manifest.windows - 1}")
    model = load_model(version.store.uri, manifest.dataset.partition("/")[0], manifest.model_key)
    if not can_explain(model):
        raise InputError(
            f"{manifest.ref} was made by {model.settings.generator}; only cts explains its edits"
        )
    schema, names = model.schema, [condition.name for condition in model.schema.conditions]
    if sweep is not None and sweep not in names:
        raise InputError(
            f"sweep: {sweep!r} is not a condition of the contract; {format_suggestion(sweep, names)}"
        )
    row = decode_parquet(version.read_file("windows.parquet")).slice(window_id, 1)
    rows = (
        decode_parquet(version.read_file(ORIGINS))
        .slice(window_id * schema.window_length, schema.window_length)
        .to_pandas()
    )
    changed = [names.index(name) for key in ("set", "shift") for name in manifest.scenario["edit"][key]]
    to = {k: float(read_condition_column(row, k, schema, "asked")[0]) for k in changed}
    # An edit depends on no date, and the origin has its name already.
    edit = Edit(
        schema,
        frame_to_window_values(rows, schema)[None],
        np.zeros(1, dtype=int),
        np.zeros(1, dtype=int),
        to,
        {},
    )
    explanation = explain_edit(model, edit, None if sweep is None else names.index(sweep))
    return replace(explanation, origin=row["origin"][0].as_py())
