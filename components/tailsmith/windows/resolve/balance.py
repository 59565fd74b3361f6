"""Resolves a scenario's `balance`: groups the training windows, and oversamples the smaller groups."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Range
from tailsmith.contracts.scenario import MAX_WINDOWS, BalanceSpec
from tailsmith.windows.constraints import Constraint, satisfies_constraints
from tailsmith.windows.request import Request
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.resolve.controls import add_controls

_DEFAULT_BIN_COUNT = 5
# Each bin's constraint ends a small gap below the next bin's lower edge. The gap exceeds the rounding error
# of summing readings, so that no generated window falls into the next bin. It is the smaller of these
# fractions of the largest absolute edge and of the bin's width.
_GAP_FRACTION_OF_MAGNITUDE = 3e-6
_GAP_FRACTION_OF_WIDTH = 1e-3
# A real window within gap / this of an edge counts as lying on it.
_EDGE_TOLERANCE_DIVISOR = 1000


def resolve_balance(resolver: ConditionResolver, training_indices: Array) -> Request:
    """Return a request with one stage for each group that is smaller than the target size.

    The scenario's `when` filters the real windows and constrains the generated ones. Controls are
    windows of the other groups, which would otherwise have no generated ones.

    Args:
        resolver: Holds a scenario that has `balance`.
        training_indices: For each row of `resolver.training_conditions`, its index in the source's windows.
    """
    scenario = resolver.scenario
    balance = scenario.balance
    assert balance is not None
    condition_index = resolver.get_condition_index(balance.by, "balance.by")
    (shared_constraints,) = resolver.resolve_stage({})
    is_selected = satisfies_constraints(resolver.schema, shared_constraints, resolver.training_conditions)
    if not is_selected.any():
        raise scenario.make_error("when", "no training window matches, so there is nothing to balance")

    values = resolver.training_conditions[is_selected, condition_index]
    when_constraint = shared_constraints.get(condition_index)
    groups, membership = _group_windows(resolver, balance, condition_index, values, when_constraint)
    deficits = _count_deficits(resolver, balance, group_sizes=membership.sum(axis=1))

    stages = []
    for group_index in np.flatnonzero(deficits):
        constraints = dict(sorted((shared_constraints | {condition_index: groups[group_index]}).items()))
        bounds = {index: constraint.bounds for index, constraint in constraints.items()}
        resolver.check_condition_order(bounds, "balance")
        stages.append((constraints,))
    stage_indices = np.arange(len(stages)).repeat(deficits[deficits > 0])
    request = Request(
        resolver.schema,
        sample_count=len(stage_indices),
        seed=scenario.seed,
        stages=tuple(stages),
        # Shuffled, so that any range of window ids has the same mix of groups as the whole request.
        stage_indices=np.random.default_rng(scenario.seed).permutation(stage_indices),
        included_real_indices=training_indices[is_selected][membership.any(axis=0)],
    )
    full_groups = [groups[group_index] for group_index in np.flatnonzero(deficits == 0)]
    control_scope = tuple(shared_constraints | {condition_index: group} for group in full_groups)
    return add_controls(resolver, request, control_scope)


def _count_deficits(resolver: ConditionResolver, balance: BalanceSpec, group_sizes: Array) -> Array:
    """Return how many windows each group needs to reach the target size, shape (groups,)."""
    target_size = balance.to or group_sizes.max()
    deficits = np.maximum(target_size - group_sizes, 0)
    window_count = int(deficits.sum())
    if not window_count:
        problem = f"no group has fewer than {group_sizes.min():,} training windows; give 'to' a larger size"
        raise resolver.scenario.make_error("balance", problem)
    if window_count > MAX_WINDOWS:
        problem = f"it needs {window_count:,} windows, and the limit is {MAX_WINDOWS:,}"
        raise resolver.scenario.make_error("balance", problem)
    resolver.check_request_size(window_count, "balance")
    return np.asarray(deficits)


def _group_windows(
    resolver: ConditionResolver,
    balance: BalanceSpec,
    condition_index: int,
    values: Array,
    when_constraint: Constraint | None,
) -> tuple[list[Constraint], Array]:
    """Group windows by their `values` of the balanced condition, which `when_constraint` may restrict.

    Levels, and values listed under `when`, are one group each. Other numbers are binned.

    Returns:
        Each group's constraint, and a boolean membership matrix of shape (groups, windows).
    """
    schema = resolver.schema
    listed_values = when_constraint.values if when_constraint else None
    if listed_values is None and not schema.get_levels(condition_index):
        edges = _get_bin_edges(resolver, balance, condition_index, values, when_constraint)
        return _group_by_bin(resolver, balance, condition_index, values, edges)
    if balance.bins is not None:
        problem = f"{balance.by} has levels, which are its groups; remove it"
        raise resolver.scenario.make_error("balance.bins", problem)
    group_values = np.unique(values) if listed_values is None else listed_values
    groups = [Constraint(values=np.array([value])) for value in group_values]
    membership = np.array([~group.is_violated(schema, condition_index, values) for group in groups])
    return groups, membership


def _get_bin_edges(
    resolver: ConditionResolver,
    balance: BalanceSpec,
    condition_index: int,
    values: Array,
    when_constraint: Constraint | None,
) -> Array:
    """Return the edges that `balance` lists, or else those of equal-width bins over `values`."""
    if isinstance(balance.bins, list):
        edges = np.array(balance.bins)
        if when_constraint and when_constraint.is_violated(resolver.schema, condition_index, edges).any():
            problem = f"an edge is outside the range of {balance.by} under 'when'; remove one of the two"
            raise resolver.scenario.make_error("balance.bins", problem)
        return edges
    if not np.ptp(values):
        problem = f"{balance.by} is always {values[0]:g}; choose another condition"
        raise resolver.scenario.make_error("balance.by", problem)
    return np.linspace(values.min(), values.max(), (balance.bins or _DEFAULT_BIN_COUNT) + 1)


def _group_by_bin(
    resolver: ConditionResolver, balance: BalanceSpec, condition_index: int, values: Array, edges: Array
) -> tuple[list[Constraint], Array]:
    """Return each bin's constraint and the membership matrix, shape (bins, windows).

    A bin includes its lower edge. The last bin also includes its upper edge.
    """
    gaps = np.minimum(
        _GAP_FRACTION_OF_MAGNITUDE * np.abs(edges).max(), _GAP_FRACTION_OF_WIDTH * np.diff(edges)
    )
    lows = edges[:-1]
    highs = np.append((edges[1:] - gaps)[:-1], edges[-1])
    tolerances = gaps / _EDGE_TOLERANCE_DIVISOR
    bin_indices = np.digitize(values, lows - tolerances) - 1  # -1 outside all bins
    bin_indices[values > edges[-1] + tolerances[-1]] = -1

    kept_bins = np.arange(len(lows))
    resolution = resolver.schema.get_resolution(condition_index)
    if resolution and not isinstance(balance.bins, list):
        # An equal-width bin may be narrower than the resolution, and so contain no possible value.
        has_possible_value = highs // resolution * resolution >= lows
        kept_bins = kept_bins[has_possible_value | np.isin(kept_bins, bin_indices)]

    is_uniform = resolver.scenario.draw == "uniform"
    groups = [
        resolver.resolve_numeric_range(condition_index, Range(min=low, max=high), is_uniform, "balance.bins")
        for low, high in zip(lows[kept_bins], highs[kept_bins], strict=True)
    ]
    return groups, bin_indices == kept_bins[:, None]
