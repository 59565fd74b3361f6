"""A version in other libraries' formats: sktime's panel, and the long table of Nixtla and GluonTS."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.names import format_choices, format_suggestion
from tailsmith.pipeline.ingest import load_windows
from tailsmith.pipeline.requests import recover_request
from tailsmith.store import Version
from tailsmith.store.reading import RowSelection, WindowArrays, read_arrays, read_frame
from tailsmith.windows import Schema
from tailsmith.windows.constraints import satisfies_constraints
from tailsmith.windows.tables import frame_to_source_values, read_time_column

_LONG_COLUMNS = ("unique_id", "ds", "y")


def read_panel(version: Version, rows: RowSelection, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """Return the `rows` of `version` as sktime's X, and `target` as y. See `tailsmith.load_sktime`."""
    schema = Schema.model_validate_json(version.read_schema_json())
    arrays = read_arrays(version, rows)
    target = target or version.manifest.scenario.get("balance", {}).get("by")
    if target is None:
        condition_indices, labels = _label_by_request(version, arrays)
    else:
        _require_choice(target, arrays.condition_names, "a condition", "target")
        condition_indices = [arrays.condition_names.index(target)]
        labels = arrays.conditions[:, condition_indices[0]]
        if levels := schema.get_levels(condition_indices[0]):
            labels = np.take(levels, labels.astype(int))

    target_columns = {schema.get_channel(index).name for index in condition_indices}
    if target_columns.issuperset(arrays.channels):
        problem = "the target is computed from every numeric column, which leaves no input; choose another"
        raise InputError(problem, field="target")
    # Instances are numbered, because sktime may sort them, and real windows have descending ids.
    index = pd.MultiIndex.from_product(map(range, arrays.values.shape[:2]), names=["window", "window_step"])
    panel = pd.DataFrame(arrays.values.reshape(len(index), -1), index, arrays.channels)
    inputs = panel.drop(columns=list(target_columns), errors="ignore")
    return inputs, pd.Series(labels, name=target or "meets_request").rename_axis("window")


def read_long_frame(
    version: Version, rows: RowSelection, target: str, covariates: Sequence[str]
) -> pd.DataFrame:
    """Return `target` and `covariates` of the `rows` of `version`. See `tailsmith.load_long`."""
    schema = Schema.model_validate_json(version.read_schema_json())
    numeric_names = [schema.channels[index].name for index in schema.numeric_channels]
    _require_choice(target, numeric_names, "a numeric column", "target")
    for name in covariates:
        _require_choice(name, list(schema.channel_index_by_name), "a signal or a condition", "covariates")
        if name in (target, *_LONG_COLUMNS):
            raise InputError(
                f"{name!r} is the target or a column of the format; remove it", field="covariates"
            )

    frame = read_frame(version, rows)
    values = frame_to_source_values(frame, schema)
    channel_by_column = {"y": target} | {name: name for name in covariates}
    return pd.DataFrame(
        {"unique_id": frame["window_id"], "ds": _build_regular_times(frame, schema)}
        | {
            column: values[:, schema.channel_index_by_name[name]]
            for column, name in channel_by_column.items()
        }
    )


def _label_by_request(version: Version, arrays: WindowArrays) -> tuple[list[int], Array]:
    """Return the conditions that `version` requests, and whether each window of `arrays` meets them."""
    manifest = version.manifest
    if manifest.length or not (manifest.scenario.get("when") or manifest.scenario.get("any_of")):
        problem = f"{manifest.ref} has no 'when' for separate windows to meet, so name a condition to predict"
        raise InputError(f"{problem}; {format_choices(arrays.condition_names)}", field="target")
    request = recover_request(version, load_windows(version.store.uri, manifest.source))
    is_met = [
        satisfies_constraints(request.schema, constraints, arrays.conditions)
        for constraints in request.constraint_sets
    ]
    return request.constrained_conditions, np.any(is_met, axis=0)


def _build_regular_times(frame: pd.DataFrame, schema: Schema) -> Array:
    """Return evenly spaced times for `frame`: timestamps without a zone if there are any, or else steps."""
    clock = schema.clock
    if not clock.has_dates or clock.calendar:
        return np.asarray(frame["window_step"], dtype=np.int64)
    return read_time_column(frame[clock.column], clock).astype("datetime64[ns]")


def _require_choice(name: str, choices: list[str], kind: str, field: str) -> None:
    if name not in choices:
        raise InputError(f"{name!r} is not {kind}; {format_suggestion(name, choices)}", field=field)
