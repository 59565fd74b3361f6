"""Resolves a scenario for independent windows, whose conditions are given by `when` or by `rows`."""

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.contracts.scenario import MAX_WINDOWS
from tailsmith.errors import InputError
from tailsmith.locations import open_location
from tailsmith.windows.request import Request
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.resolve.controls import add_controls
from tailsmith.windows.schema import Schema


def resolve_independent_windows(
    scenario: Scenario,
    schema: Schema,
    training_conditions: Array,
    weights: Array | None = None,
    rows_table: pa.Table | None = None,
) -> Request:
    """Return the request for a scenario that is not a series, a balance or an edit.

    Unlike `resolve_request`, this needs only the conditions of the source's windows.

    Args:
        scenario: Has `rows`, or else `windows` and optionally `when`, `any_of` and `controls`.
        schema: The source's schema.
        training_conditions: Shape (training windows, conditions).
        weights: The training windows' sampling weights, for quantiles. By default all are equal.
        rows_table: Used instead of the file `scenario.rows`, which is then only a label in messages.
    """
    resolver = ConditionResolver(scenario, schema, training_conditions, weights)
    if scenario.rows is None:
        window_count = scenario.windows or 0
        resolver.check_request_size(window_count, "windows")
        request = Request(schema, window_count, scenario.seed, stages=(resolver.resolve_stage({}),))
        return add_controls(resolver, request)

    if rows_table is None:
        label = scenario.resolve_path(scenario.rows)
        frame = _read_rows_file(scenario, label)
    else:
        label = scenario.rows
        frame = rows_table.to_pandas()
    if frame.empty or len(frame) > MAX_WINDOWS:
        raise scenario.make_error("rows", f"{label} must have a column and 1 to {MAX_WINDOWS:,} rows")
    resolver.check_request_size(len(frame), "rows")
    row_targets = _resolve_row_targets(resolver, frame, label)
    bounds = {index: (targets, targets) for index, targets in row_targets.items()}
    resolver.check_condition_order(bounds, "rows")
    return Request(schema, len(frame), scenario.seed, row_targets=row_targets)


def _read_rows_file(scenario: Scenario, location: str) -> pd.DataFrame:
    """Read the Parquet file at `location`. One with too many rows is not loaded, and gives an empty frame."""
    try:
        filesystem, path = open_location(location)
        if ds.dataset(path, filesystem=filesystem).count_rows() > MAX_WINDOWS:
            return pd.DataFrame()
        return pd.read_parquet(path, filesystem=filesystem)
    except InputError as error:
        raise scenario.make_error("rows", error.problem) from None
    except FileNotFoundError:
        raise scenario.make_error("rows", f"there is no file {location}; check the path") from None
    except (OSError, pa.ArrowException) as error:
        raise scenario.make_error("rows", f"cannot read {location} as Parquet: {error}") from None


def _resolve_row_targets(resolver: ConditionResolver, frame: pd.DataFrame, label: str) -> dict[int, Array]:
    """Return the encoded columns of `frame` by ascending condition index. `label` names it in messages."""
    row_targets = {}
    for name, column in frame.items():
        value_indices, distinct_values = pd.factorize(column)
        try:
            condition_index = resolver.get_condition_index(name, "rows")
        except InputError as error:
            raise resolver.scenario.make_error("rows", f"{label}: {error.problem}") from None
        if (value_indices < 0).any():
            problem = f"{label}: {name} is empty in row {value_indices.argmin()}; fill or drop it"
            raise resolver.scenario.make_error("rows", problem)
        try:
            encoded = resolver.encode_values(condition_index, distinct_values.tolist(), "rows")
        except InputError as error:
            raise resolver.scenario.make_error("rows", f"{label}: {name}: {error.problem}") from None
        row_targets[condition_index] = encoded[value_indices]
    return dict(sorted(row_targets.items()))
