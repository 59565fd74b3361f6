"""The `edge` check: for a request beyond the real data, test the model where real data still exists."""

import math

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison, build_unmeasured_part
from tailsmith.gate.checks.dynamics import measure_dynamics
from tailsmith.gate.checks.fdds import measure_fdds
from tailsmith.gate.checks.vds import measure_vds
from tailsmith.gate.config import EDGE, SAMPLING
from tailsmith.gate.context import GateContext
from tailsmith.gate.matching import compute_condition_distances, compute_neighbor_weights, match_real_windows
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.gate.subsampling import scale_sample_budget
from tailsmith.gate.supplement import WindowSampler, sample_windows
from tailsmith.verdict import CheckPart
from tailsmith.windows import Request


class EdgeCheck(Check):
    """Compares the held-out windows nearest to the request with windows generated for their conditions."""

    name = "edge"
    description = BUILTIN_DESCRIPTIONS[name]

    def is_applicable(self, context: GateContext) -> bool:
        return context.is_extrapolated

    def measure(self, context: GateContext) -> list[CheckPart]:
        real = context.reference.real
        if context.sampler is None:
            return [build_unmeasured_part(self.name, "this check tests a model, and only data was given")]
        if not real.held_out.any():
            return [build_unmeasured_part(self.name, "the contract holds out no real windows to test on")]
        edge_indices = _find_edge_windows(context)
        comparison = _compare_at_edge(context, context.sampler, edge_indices)
        parts = [measure_vds(comparison), measure_fdds(comparison), *measure_dynamics(comparison)]
        scope = (
            f"tested on the {len(edge_indices)} held-out windows nearest to the request, "
            f"from {real.count_events(edge_indices)} events"
        )
        return [part.model_copy(update={"detail": f"{scope}; {part.detail}"}) for part in parts]


def _find_edge_windows(context: GateContext) -> Array:
    """Return the indices of the held-out real windows nearest to the extrapolated candidates."""
    real = context.reference.real
    held_out_indices = np.flatnonzero(real.held_out)
    extrapolated_conditions = context.inspection.achieved_conditions[context.support.is_extrapolated]
    distances = compute_condition_distances(
        context.reference, context.request.constrained_conditions, extrapolated_conditions
    )
    nearest_distances = distances[:, held_out_indices].min(axis=0, keepdims=True)
    weights = compute_neighbor_weights(nearest_distances, real, held_out_indices, EDGE.neighborhood)
    return np.asarray(held_out_indices[weights > 0])


def _compare_at_edge(context: GateContext, sampler: WindowSampler, edge_indices: Array) -> Comparison:
    """Generate windows with the conditions of the real windows `edge_indices`, and compare the two."""
    reference = context.reference
    condition_indices = context.request.constrained_conditions
    min_count = scale_sample_budget(SAMPLING.min_candidate_windows, context.schema)
    conditions = reference.real.conditions[np.repeat(edge_indices, math.ceil(min_count / len(edge_indices)))]
    row_targets = {index: conditions[:, index] for index in condition_indices}
    request = Request(context.schema, len(conditions), context.request.seed, row_targets=row_targets)
    candidate = reference.compute_features(sample_windows(sampler, request))
    # The few edge windows give the expected values; their neighbours give the null distribution.
    meets_request = np.zeros(len(reference.real), dtype=bool)
    match = match_real_windows(reference, condition_indices, conditions, meets_request, edge_indices)
    return Comparison(reference, match, candidate, target_indices=edge_indices)
