"""Additional windows from the model under test, so that a small request does not get loose limits."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.config import SAMPLING
from tailsmith.gate.inspection import Inspection
from tailsmith.gate.matching import compute_condition_distances
from tailsmith.gate.reference import Reference
from tailsmith.windows import Request
from tailsmith.windows.edit import Edit
from tailsmith.windows.resolve.edit import is_edit_feasible, replace_originals
from tailsmith.windows.tables import unwrap_circular_channels

# Generates a request with the model under test, and returns (windows or series, steps, channels).
type WindowSampler = Callable[[Request], Array]


def sample_windows(sampler: WindowSampler, request: Request) -> Array:
    """Return the windows that `sampler` generates for `request`, with angles unwrapped as real ones are."""
    return unwrap_circular_channels(sampler(request), request.schema)


def build_supplementary_request(request: Request, sample_count: int) -> Request:
    """Return `request` with `sample_count` windows or series and an independent seed."""
    window_count = sample_count * (request.series.windows_per_series if request.series else 1)
    row_targets = {index: np.resize(targets, window_count) for index, targets in request.row_targets.items()}
    seed = request.seed + SAMPLING.supplement_seed_offset
    return replace(request, sample_count=sample_count, seed=seed, row_targets=row_targets)


def sample_supplementary_series(
    sampler: WindowSampler, request: Request, inspection: Inspection, window_count: int
) -> tuple[Array, Array]:
    """Return the window ids and values of enough additional series to give `window_count` windows.

    `sampler` generates them for `request`. Their ids follow those of the candidates in `inspection`.
    """
    series = request.series
    assert series is not None
    series_count = math.ceil(window_count * request.sample_count / len(inspection.window_ids))
    series_values = sampler(build_supplementary_request(request, series_count))
    window_ids, values = series.split_series(np.arange(series_count), series_values)
    first_id = request.sample_count * series.windows_per_series
    return window_ids + first_id, unwrap_circular_channels(values, request.schema)


def select_supplementary_edits(reference: Reference, edit: Edit, max_count: int) -> Edit:
    """Return `edit` applied to up to `max_count` other windows of `reference`, nearest to its originals."""
    real = reference.real
    all_edits = replace_originals(edit, real.values, real.start)
    all_conditions = list(range(len(real.schema.conditions)))
    distances = compute_condition_distances(reference, all_conditions, edit.original_conditions).min(axis=0)
    originals = {window.tobytes() for window in edit.original_values}
    is_usable = all_edits.is_changed & is_edit_feasible(all_edits, real.conditions[~real.held_out])
    is_usable &= np.array([window.tobytes() not in originals for window in real.values])
    nearest_indices = np.flatnonzero(is_usable)[np.argsort(distances[is_usable], kind="stable")]
    edit_count = np.clip(max_count, 0, len(real) // SAMPLING.source_windows_per_supplementary_edit)
    return all_edits[nearest_indices[:edit_count]]
