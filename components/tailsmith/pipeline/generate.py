"""The generate step: a model's output as tables in the published columns, and as a draft in the store."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from tailsmith.arrays import Array
from tailsmith.generators.sampling.batches import ALL_BATCHES, Shard, compute_batch_starts
from tailsmith.generators.sampling.dates import postpone_past_transitions, widen_time_type
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.job import IngestedSource, ScenarioTask
from tailsmith.pipeline.requests import TARGET_SUFFIX
from tailsmith.pipeline.train import load_model
from tailsmith.store import Store, paths
from tailsmith.store.parquet import encode_parquet
from tailsmith.store.real_windows import iterate_real_tables
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.tables import (
    WindowBatch,
    append_control_column,
    batch_to_table,
    build_conditions_table,
    trim_runs,
)

if TYPE_CHECKING:
    from tailsmith.generators.model import Model

# In a draft, beside data/: each batch's target conditions, which later go into windows.parquet.
TARGETS_DIRECTORY = "asked"
# In a draft whose request has gaps: the complete rows, from which the validate step writes data/.
COMPLETE_DIRECTORY = "complete"
_log = logging.getLogger(__name__)


class Draft(BaseModel):
    """Generated windows in the store that have not been gated yet."""

    directory: str
    files: dict[str, str]  # SHA-256 by path within `directory`


def generate_draft(
    store: Store, source: IngestedSource, task: ScenarioTask, directory: str, shard: Shard = ALL_BATCHES
) -> Draft:
    """Generate a task's windows into the store, batch by batch, so memory does not grow with the request.

    Args:
        store: The store that holds the model and the source's windows.
        source: The source that the task was planned for.
        task: What to generate.
        directory: The draft's directory in `store`.
        shard: Which batches to generate.
    """
    windows = load_windows(store.uri, source.directory)
    model = load_model(store.uri, source.name, task.model_key)
    _log.info("Generating %s", task.dataset)
    request = task.get_request(windows)
    batch_starts = list(compute_batch_starts(request))
    if request.controls:
        batch_starts += [request.sample_count + start for start in compute_batch_starts(request.controls)]
    rows_directory = COMPLETE_DIRECTORY if request.gaps else paths.DATA_DIRECTORY
    files = {}
    for batch, data_table in generate_tables(model, windows, request, shard):
        part_name = f"part-{batch_starts.index(int(batch.ids[0])):05}.parquet"
        window_ids = request.series.get_window_ids(batch.ids) if request.series else batch.ids
        target_table = build_conditions_table(
            window_ids, batch.target_conditions, model.schema, TARGET_SUFFIX
        )
        for subdirectory, table in ((rows_directory, data_table), (TARGETS_DIRECTORY, target_table)):
            name = f"{subdirectory}/{part_name}"
            files[name] = store.write(f"{directory}/{name}", encode_parquet(table))
    return Draft(directory=directory, files=files)


def generate_tables(
    model: "Model", windows: Windows, request: Request, shard: Shard = ALL_BATCHES
) -> Iterator[tuple[WindowBatch, pa.Table]]:
    """Yield each batch in `shard` of the output of `model` for `request`, with its rows as a table.

    The timestamps and identifiers come after those of the source's current `windows`. Controls come
    last, and their ids follow those of the requested windows.
    """
    output_schema = _build_output_schema(model, windows)
    for part in filter(None, (request, request.controls)):
        is_control = part is request.controls
        for batch in model.generate(_bind_request(part, model), windows.schema.clock.last, shard):
            if is_control:
                batch = replace(batch, ids=batch.ids + request.sample_count)
            if not request.has_fixed_start:
                start = postpone_past_transitions(batch.start, output_schema.clock, request.sample_length)
                batch = replace(batch, start=start)
            table = trim_runs(batch_to_table(batch, output_schema), request.series)
            yield batch, append_control_column(table, is_control) if request.controls else table


def generate_values(model: "Model", request: Request, shard: Shard = ALL_BATCHES) -> Array:
    """Return `shard` of the output of `model` for `request`, shape (windows, steps, channels).

    Controls are not included: pass `request.controls` for them.
    """
    batches = model.generate(_bind_request(request, model), shard=shard)
    return np.concatenate([batch.values for batch in batches])


def iterate_included_real_tables(model: "Model", windows: Windows, request: Request) -> Iterator[pa.Table]:
    """Yield the real `windows` that a `balance` `request` publishes, in the output columns of `model`."""
    if request.included_real_indices is None:
        return
    empty_table = build_empty_output_table(model, windows, request)
    for real_table in iterate_real_tables(windows, request.included_real_indices):
        if request.controls:
            real_table = append_control_column(real_table, is_control=False)
        # Concatenation adds, as nulls, the identifier columns that real windows lack.
        padded_table = pa.concat_tables([empty_table, real_table], promote_options="permissive")
        yield padded_table.select(empty_table.column_names).cast(empty_table.schema)


def build_empty_output_table(model: "Model", windows: Windows, request: Request) -> pa.Table:
    """Return a table with no rows, and the columns that `model` generates for `windows` and `request`."""
    no_ids = np.empty(0, dtype=np.int64)
    empty_batch = WindowBatch(no_ids, windows.values[:0], windows.start[:0], no_ids)
    table = batch_to_table(empty_batch, _build_output_schema(model, windows))
    return append_control_column(table, is_control=False) if request.controls else table


def _bind_request(request: Request, model: "Model") -> Request:
    """Return `request` with the schema of `model`, and without the controls, which are separate."""
    return replace(request, schema=model.schema, controls=None)


def _build_output_schema(model: "Model", windows: Windows) -> Schema:
    """Return the model's schema with identifiers and times that can follow those of the current source."""
    clock = widen_time_type(model.schema, max(windows.schema.clock.last, model.schema.clock.last))
    return model.schema.model_copy(update={"identifiers": windows.schema.identifiers, "clock": clock})
