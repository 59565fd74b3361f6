"""The entry point of the package: chooses the resolver for the kind of scenario."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.windows.request import Request
from tailsmith.windows.resolve.balance import resolve_balance
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.resolve.edit import resolve_edit
from tailsmith.windows.resolve.independent import resolve_independent_windows
from tailsmith.windows.resolve.series import resolve_series
from tailsmith.windows.windows import Windows


def resolve_request(
    scenario: Scenario,
    windows: Windows,
    *,
    rows_table: pa.Table | None = None,
    edit_originals: tuple[Array, Array] | None = None,
) -> Request:
    """Return the request for any kind of scenario.

    Args:
        scenario: What the user asks for.
        windows: The source's windows. The non-overlapping training windows determine what is supported.
        rows_table: Used instead of the file `scenario.rows`, which is then only a label in messages.
        edit_originals: The values, shape (windows, steps, channels), and start times of the windows in the
            file `edit.from`. Required if `edit.from` names a file: reading it needs `tailsmith.ingest`,
            which this package cannot import.

    Raises:
        InputError: The scenario cannot be generated for this source.
    """
    if scenario.gaps and windows.gap_patterns is None:
        problem = "the source has no gaps to copy in a signal that is not a condition's column; remove it"
        raise scenario.make_error("gaps", problem)
    request = _resolve_by_kind(scenario, windows, rows_table, edit_originals)
    return replace(request, gaps=windows.gap_patterns) if scenario.gaps else request


def _resolve_by_kind(
    scenario: Scenario,
    windows: Windows,
    rows_table: pa.Table | None,
    edit_originals: tuple[Array, Array] | None,
) -> Request:
    """Implement `resolve_request`, but for the scenario's `gaps`."""
    is_training = ~windows.held_out & ~windows.is_overlapping
    conditions = windows.conditions[is_training]
    weights = windows.weights[is_training]
    resolver = ConditionResolver(scenario, windows.schema, conditions, weights)
    if scenario.is_series:
        return resolve_series(resolver, windows)
    if scenario.balance:
        return resolve_balance(resolver, np.flatnonzero(is_training))
    if scenario.edit is None:
        return resolve_independent_windows(scenario, windows.schema, conditions, weights, rows_table)
    if edit_originals is not None:
        return resolve_edit(resolver, *edit_originals)
    if scenario.input_file is not None:
        raise ValueError(f"`edit_originals` is required, because edit.from is the file {scenario.input_file}")
    is_aligned = ~windows.is_overlapping
    return resolve_edit(resolver, windows.values[is_aligned], windows.start[is_aligned])
