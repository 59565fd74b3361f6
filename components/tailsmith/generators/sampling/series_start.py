"""Sampling the conditions and the date of a series' first window."""

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.sampling.conditions import ConditionSampler
from tailsmith.windows import Request
from tailsmith.windows.condition_space import compute_calendar_distance
from tailsmith.windows.constraints import Constraint, satisfies_constraints

# The stages of this many first windows influence the choice of a series' start.
_LOOKAHEAD_WINDOWS = 7


def sample_first_context(
    sampler: ConditionSampler, request: Request, ids: Array, rng: np.random.Generator
) -> WindowContext:
    """Return the contexts, drawn with `rng`, of the windows `ids` of `request`, which each start a series."""
    assert request.series is not None
    requested_start = request.series.start
    if requested_start is None:
        penalty = _compute_lookahead_penalty(sampler, request)
        return sampler.sample(request, ids, rng, penalty)
    clock = sampler.schema.clock
    penalty = compute_calendar_distance(clock, sampler.real.start, requested_start)
    return WindowContext(
        _sample_across_entities(sampler, request, ids, rng, penalty), requested_start.repeat(len(ids))
    )


def _sample_across_entities(
    sampler: ConditionSampler, request: Request, ids: Array, rng: np.random.Generator, penalty: Array
) -> Array:
    """Return the conditions of the first windows `ids`, assigning the allowed entities round-robin.

    Series with the same dates then form one table. `penalty` is as in `ConditionSampler.sample`.
    """
    assert request.series is not None
    schema = sampler.schema
    alternatives = request.stages[request.stage_indices[0]]
    entity_constraints = [
        {index: constraint for index, constraint in constraints.items() if index in schema.entity_conditions}
        for constraints in alternatives
    ]
    is_allowed = satisfies_constraints(schema, entity_constraints[0], sampler.real.conditions)
    entities = np.unique(sampler.real.conditions[is_allowed][:, schema.entity_conditions], axis=0)
    if not entities.size or any(constraints != entity_constraints[0] for constraints in entity_constraints):
        return sampler.sample(request, ids, rng, penalty).conditions

    conditions = np.empty((len(ids), len(schema.conditions)))
    assignments = ids // request.series.windows_per_series % len(entities)
    for entity_index in np.unique(assignments):
        fixed_entity = {
            index: Constraint(values=entities[entity_index, column, None])
            for column, index in enumerate(schema.entity_conditions)
        }
        stage = tuple(constraints | fixed_entity for constraints in alternatives)
        mask = assignments == entity_index
        conditions[mask] = sampler.sample(
            Request(schema, 0, stages=(stage,)), ids[mask], rng, penalty
        ).conditions
    return conditions


def _compute_lookahead_penalty(sampler: ConditionSampler, request: Request) -> Array:
    """Return how far in time each training window is from real windows like the upcoming stages.

    For example, a dry day before a requested storm is then drawn from the days near a real storm.
    """
    lookahead = _LOOKAHEAD_WINDOWS * sampler.schema.window_length * sampler.schema.clock.step
    upcoming_stages = set(request.stage_indices[1:_LOOKAHEAD_WINDOWS].tolist()) - {request.stage_indices[0]}
    penalty = np.zeros(len(sampler.real))
    for stage_index in upcoming_stages:
        pools = [sampler.find_template_pool(constraints)[0] for constraints in request.stages[stage_index]]
        pool_starts = np.unique(sampler.real.start[np.concatenate(pools)])
        time_distances, _ = KDTree(pool_starts[:, None]).query(sampler.real.start[:, None])
        penalty += np.maximum(time_distances / lookahead - 1, 0)
    return penalty
