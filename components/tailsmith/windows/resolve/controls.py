"""Resolves a scenario's `controls`: a second request, for windows that do not meet the first."""

from dataclasses import replace

from tailsmith.contracts.scenario import CONTROL_COLUMN
from tailsmith.windows.constraints import Constraint
from tailsmith.windows.request import Request, Stage
from tailsmith.windows.resolve.conditions import ConditionResolver

# Flipped in the scenario's seed, so that controls share no random numbers with the requested windows.
_CONTROL_SEED_BIT = 1 << 62


def add_controls(resolver: ConditionResolver, request: Request, preferred_scope: Stage = ()) -> Request:
    """Return `request` with the controls of the scenario in `resolver`, if it has any.

    Controls stay within a scope, which is the first of these that has a training window outside `request`:
    `preferred_scope`, the entities that `when` names, and the whole source. A heatwave at one station is
    thus contrasted with that station's other days, and not with the same heatwave elsewhere.
    """
    scenario = resolver.scenario
    schema = resolver.schema
    if scenario.controls is None:
        return request
    if CONTROL_COLUMN in schema.contract.published_columns:
        problem = f"adds the column {CONTROL_COLUMN!r}, which the source already has; rename it in the source"
        raise scenario.make_error("controls", problem)
    resolver.check_request_size(request.sample_count + scenario.controls, "controls")

    when_constraints = resolver.resolve_stage({})[0]
    entity_scope = {
        index: when_constraints[index]
        for index in schema.entity_conditions
        if schema.conditions[index].name in scenario.when
    }
    # A constraint that allows any value still makes postprocessing treat both kinds of window alike, and
    # makes the gate match real windows on that condition.
    any_values = {
        index: Constraint() for index in (*request.constrained_conditions, *schema.entity_conditions)
    }
    for scope in filter(None, (preferred_scope, (entity_scope,), ({},))):
        stage = tuple(dict(sorted((any_values | constraints).items())) for constraints in scope)
        seed = scenario.seed ^ _CONTROL_SEED_BIT
        controls = Request(schema, scenario.controls, seed, stages=(stage,), excluded=request)
        if not scenario.controls or not controls.find_violations(resolver.training_conditions).any(1).all():
            return replace(request, controls=controls)
    if scenario.balance:
        problem = "every group gets generated windows, so no control can be outside them; lower 'balance.to'"
    else:
        problem = "every training window meets the request, so none shows what a control is; narrow 'when'"
    raise scenario.make_error("controls", f"{problem}, or remove 'controls'")
