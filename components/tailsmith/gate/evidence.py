"""How much real data supports a request, based on the joint values of its constrained conditions."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array
from tailsmith.gate.config import EVIDENCE
from tailsmith.gate.reference import Reference
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.verdict import Evidence
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.constraints import ConstraintSet, satisfies_constraints
from tailsmith.windows.windows import MIN_OBSERVED_EVENTS


@dataclass(frozen=True, eq=False)
class Support:
    """The real data behind a request.

    Attributes:
        evidence: The summary that the verdict shows.
        meets_request: For each window of `Reference.real`, whether it meets any stage of the request.
        is_extrapolated: For each candidate, whether no real window has similar conditions.
        meets_stage: Shape (stages, real windows), as `meets_request` for each stage.
    """

    evidence: Evidence
    meets_request: Array
    is_extrapolated: Array
    meets_stage: Array


def find_support(reference: Reference, request: Request, achieved_conditions: Array) -> Support:
    """Return the windows of `reference` that support `request`, and the level of evidence.

    A real window must satisfy a range or a category exactly. For a single number or a `rows` table, it must
    be within `EVIDENCE.radius` of the candidates' `achieved_conditions`, shape (candidates, conditions).
    """
    meets_stage = np.zeros((len(request.stages), len(reference.real)), dtype=bool)
    for stage_index, stage in enumerate(request.stages):
        for alternative in stage:
            meets_stage[stage_index] |= _match_alternative(
                reference, request, alternative, achieved_conditions
            )
    # Controls are compared only with real windows that could be controls.
    for constraints in request.excluded.constraint_sets if request.excluded else ():
        meets_stage &= ~satisfies_constraints(reference.schema, constraints, reference.real.conditions)
    meets_request = np.asarray(meets_stage.any(axis=0))

    is_extrapolated = np.zeros(len(achieved_conditions), dtype=bool)
    if request.constrained_conditions and len(achieved_conditions):
        is_extrapolated = _is_outside_real_data(
            reference, request.constrained_conditions, achieved_conditions
        )
        is_extrapolated |= not meets_request.any()

    is_evidence = meets_request
    if request.series:
        # A path is only as well supported as its rarest stage.
        is_evidence = min((mask for mask in meets_stage if mask.any()), key=np.sum, default=meets_request)
    evidence = _summarize_evidence(reference.real, is_evidence, is_extrapolated)
    return Support(evidence, meets_request, is_extrapolated, meets_stage)


def _match_alternative(
    reference: Reference, request: Request, alternative: ConstraintSet, achieved_conditions: Array
) -> Array:
    """Return a mask of the real windows that meet one `alternative` of `request`."""
    schema = reference.schema
    real_conditions = reference.real.conditions
    exact_constraints = {
        index: constraint
        for index, constraint in alternative.items()
        if schema.conditions[index].kind != "numeric" or constraint.values is None
    }
    is_inside = satisfies_constraints(schema, exact_constraints, real_conditions)
    approximate_indices = sorted({*alternative, *request.row_targets} - set(exact_constraints))
    if not approximate_indices or not len(achieved_conditions):
        return is_inside

    candidates = achieved_conditions
    if len(request.constraint_sets) > 1:
        candidates = candidates[satisfies_constraints(schema, alternative, candidates)]
    if not len(candidates):
        return np.zeros_like(is_inside)
    candidates = candidates[subsample_indices(np.arange(len(candidates)), EVIDENCE.max_candidate_points)]
    return np.asarray(is_inside & ~_is_far_from(reference, real_conditions, candidates, approximate_indices))


def _is_outside_real_data(reference: Reference, condition_indices: list[int], conditions: Array) -> Array:
    """Return a mask of the rows of `conditions` outside the real range, or far from every real window."""
    real_conditions = reference.real.conditions
    numeric_indices = _select_numeric_conditions(reference.schema, condition_indices)
    real_numbers = real_conditions[:, numeric_indices]
    is_below = (conditions[:, numeric_indices] < real_numbers.min(axis=0)).any(axis=1)
    is_above = (conditions[:, numeric_indices] > real_numbers.max(axis=0)).any(axis=1)
    is_far = _is_far_from(reference, conditions, real_conditions, condition_indices)
    return np.asarray(is_below | is_above | is_far)


def _is_far_from(reference: Reference, queries: Array, others: Array, condition_indices: list[int]) -> Array:
    """Return a mask of the `queries` with no row of `others` within the evidence radius.

    Both have the shape (windows, conditions), and only `condition_indices` are compared.
    """
    numeric_indices = _select_numeric_conditions(reference.schema, condition_indices)

    def encode_points(conditions: Array) -> Array:
        return np.hstack(
            [
                reference.condition_space.encode_condition(index, conditions[:, index])
                * (1 if index in numeric_indices else EVIDENCE.category_weight)
                for index in condition_indices
            ]
        )

    tree = KDTree(np.unique(encode_points(others), axis=0))
    distances, _ = tree.query(encode_points(queries))
    return np.asarray(distances > EVIDENCE.radius * max(len(numeric_indices), 1))


def _select_numeric_conditions(schema: Schema, condition_indices: list[int]) -> list[int]:
    return [index for index in condition_indices if schema.conditions[index].kind == "numeric"]


def _summarize_evidence(real: Windows, is_evidence: Array, is_extrapolated: Array) -> Evidence:
    """Return the level and counts, from the masks `is_evidence` over `real` and `is_extrapolated`."""
    event_count = real.count_events(is_evidence)
    extrapolated_fraction = float(is_extrapolated.mean()) if len(is_extrapolated) else 0.0
    if not is_evidence.any() or extrapolated_fraction > EVIDENCE.max_extrapolated_fraction:
        level = "extrapolated"
    elif not real.held_out.any():
        level = "in-sample"
    else:
        source_fraction = np.average(is_evidence, weights=real.weights)
        is_ample = event_count >= MIN_OBSERVED_EVENTS or source_fraction > EVIDENCE.ample_source_fraction
        level = "observed" if is_ample else "sparse"
    return Evidence(
        level=level,
        events=event_count,
        windows=int(is_evidence.sum()),
        held_out_events=real.count_events(is_evidence, real.held_out),
        extrapolated_share=extrapolated_fraction,
    )
