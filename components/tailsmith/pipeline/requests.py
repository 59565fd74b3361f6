"""Resolving a scenario to a `Request`, and recovering the request of a stored version."""

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario, Thresholds
from tailsmith.errors import InputError
from tailsmith.ingest.edit_series import read_edit_series
from tailsmith.store import Manifest, Version, paths
from tailsmith.store.parquet import decode_parquet
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.edit import Edit
from tailsmith.windows.resolve import resolve_request
from tailsmith.windows.tables import frame_to_window_values, read_condition_column

# In windows.parquet, the suffix of the columns that hold each window's target conditions.
TARGET_SUFFIX = "asked"


def resolve_scenario(scenario: Scenario, windows: Windows, input_table: pa.Table | None = None) -> Request:
    """Validate a scenario against a source, and express it in terms of the source's conditions.

    Args:
        scenario: What to generate.
        windows: The source's windows. Their training split decides which values are supported.
        input_table: The content of the scenario's `rows` or `edit.from`. If given, no file is read, and the
            scenario's file name appears only in error messages.

    Raises:
        InputError: The source cannot support the scenario.
    """
    if not scenario.edit or scenario.input_file is None:
        return resolve_request(scenario, windows, rows_table=input_table)
    data = scenario.resolve_path(scenario.input_file) if input_table is None else input_table
    try:
        edit_originals = read_edit_series(data, windows)
    except InputError as error:
        file_error = InputError(error.problem, error.field, document=scenario.input_file)
        raise scenario.make_error("edit.from", str(file_error)) from None
    return resolve_request(scenario, windows, edit_originals=edit_originals)


def merge_thresholds(contract_thresholds: Thresholds, scenario: Scenario) -> Thresholds:
    """Return `contract_thresholds`, overridden by those that `scenario` sets."""
    return contract_thresholds.model_copy(update=scenario.thresholds.model_dump(exclude_none=True))


def recover_request(version: Version, windows: Windows) -> Request:
    """Return the request that produced `version` from the source's `windows`.

    The manifest's scenario is resolved again. A scenario's input file (`rows` or `edit.from`) is not stored,
    so such a request is rebuilt from the target conditions in windows.parquet, and has no `edit`.
    """
    manifest = version.manifest
    scenario = Scenario.from_dict(manifest.scenario)
    if scenario.input_file is None:
        return resolve_scenario(scenario, windows)
    windows_table = read_windows_table(version)
    row_targets = _read_targets(windows_table, windows.schema, manifest.conditions)
    gaps = windows.gap_patterns if scenario.gaps else None
    return Request(windows.schema, len(windows_table), manifest.seed, row_targets=row_targets, gaps=gaps)


def recover_edit(version: Version, schema: Schema, window_id: int) -> Edit:
    """Return the edit that produced window `window_id` of `version`, whose model has `schema`.

    Its start time and source index are zero, because the edited values depend on neither.
    """
    window_row = read_windows_table(version).slice(window_id, 1)
    targets = _read_targets(window_row, schema, list_edited_conditions(version.manifest))
    origins_table = decode_parquet(version.read_file(paths.ORIGINS_FILE))
    original_rows = origins_table.slice(window_id * schema.window_length, schema.window_length)
    return Edit(
        schema,
        original_values=frame_to_window_values(original_rows.to_pandas(), schema)[None],
        start=np.zeros(1, dtype=int),
        source_indices=np.zeros(1, dtype=int),
        set_values={index: float(values[0]) for index, values in targets.items()},
        shifts={},
    )


def list_edited_conditions(manifest: Manifest) -> list[str]:
    """Return the names of the conditions that the edit scenario in `manifest` sets or shifts."""
    edit = manifest.scenario["edit"]
    return [*edit["set"], *edit["shift"]]


def read_windows_table(version: Version) -> pa.Table:
    """Read windows.parquet of `version`, which has one row for each window."""
    return decode_parquet(version.read_file(paths.WINDOWS_FILE))


def _read_targets(windows_table: pa.Table, schema: Schema, condition_names: list[str]) -> dict[int, Array]:
    """Return each window's target for the conditions in `condition_names`, by condition index."""
    return {
        index: read_condition_column(windows_table, index, schema, TARGET_SUFFIX)
        for index, condition in enumerate(schema.conditions)
        if condition.name in condition_names
    }
