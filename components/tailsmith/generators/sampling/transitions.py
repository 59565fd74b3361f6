"""Sampling the conditions of the next window of a series: a local residual bootstrap.

A ridge regression forecasts them from the history. A real window with a similar forecast and volatility is
then drawn, and supplies the residual: its conditions are shifted by the difference between the two forecasts,
and then moved inside the constraints of the request.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array
from tailsmith.generators.interface import History, WindowContext
from tailsmith.generators.sampling.conditions import ConditionSampler
from tailsmith.generators.sampling.history import find_consecutive_windows
from tailsmith.generators.sampling.marginals import project_to_grid
from tailsmith.generators.sampling.neighbours import TIE_BREAK_SCALE, sample_categorical
from tailsmith.generators.sampling.transition_features import (
    describe_volatility,
    encode_history,
    encode_varying_conditions,
)
from tailsmith.ridge import compute_ridge_projection
from tailsmith.windows import Request, Windows
from tailsmith.windows.condition_space import ConditionSpace
from tailsmith.windows.constraints import Constraint, ConstraintSet, satisfies_constraints
from tailsmith.windows.request import Stage

# Penalties on a candidate's log-odds.
_VIOLATION_PENALTY = 20  # for violating a constraint
_FALLBACK_PENALTY = 8  # for being found only by a search near the constraints
_RECORD_PENALTY = 4  # for an unconstrained condition that had to be clipped to its real range
_DISTANCE_PENALTY = 2  # for each squared residual standard deviation outside a numeric constraint

_RIDGE_PENALTY = 1.0
_COVARIANCE_JITTER = 1e-4
_MIN_NEIGHBOUR_COUNT = 24
_MIN_VOLATILITY_STD = 0.05
_MAX_CACHED_TREES = 64


@dataclass(frozen=True, eq=False)
class ConditionTransitionModel:
    """The distribution of a window's conditions given its history. A *transition* is a real pair of windows.

    Attributes:
        condition_sampler: Supplies the schema and the condition space.
        coefficients: Of the regression, shape (history features, coordinates).
        forecasts: The forecast of each transition, shape (transitions, coordinates).
        conditions: The conditions that actually followed, shape (transitions, conditions).
        weights: The number of source windows that each transition represents.
        volatility: From `describe_volatility`, a row for each transition. None in a model of release 0.1.0.
    """

    condition_sampler: ConditionSampler
    coefficients: Array
    forecasts: Array
    conditions: Array
    weights: Array
    volatility: Array | None = None

    @classmethod
    def fit(cls, condition_sampler: ConditionSampler, training: Windows) -> Self | None:
        """Return the model of `training` in `condition_sampler`'s space; None if it lacks transitions."""
        consecutive = find_consecutive_windows(training)
        if consecutive is None:
            return None
        indices, history = consecutive
        features = encode_history(condition_sampler.space, history, training.start[indices])
        targets = encode_varying_conditions(condition_sampler.space, training.conditions[indices])
        coefficients = compute_ridge_projection(features, _RIDGE_PENALTY) @ targets
        # In-sample forecasts and residuals have the real variance together. Leave-one-out ones have more.
        forecasts = features @ coefficients
        return cls(
            condition_sampler,
            coefficients,
            forecasts,
            training.conditions[indices],
            training.weights[indices],
            describe_volatility(condition_sampler.space, history, forecasts),
        )

    def get_arrays(self) -> dict[str, Array]:
        """Return the arrays to store, under the names of the constructor's parameters."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def sample(
        self, request: Request, ids: Array, history: History, start: Array, rng: np.random.Generator
    ) -> WindowContext:
        """Draw with `rng` the contexts of `request`'s windows `ids`, which follow `history` at `start`."""
        conditions = self._space.schema.compute_conditions(history.values)
        has_varying_conditions = self.coefficients.shape[1] > 0
        if has_varying_conditions:
            forecasts = encode_history(self._space, history, start) @ self.coefficients
            volatility = describe_volatility(self._space, history, forecasts)
            for rows, alternatives in request.group_by_stage(ids):
                conditions[rows] = self._sample_stage(
                    alternatives, forecasts[rows], volatility[rows], conditions[rows], rng
                )
        return WindowContext(conditions, start)

    @property
    def _space(self) -> ConditionSpace:
        return self.condition_sampler.space

    @cached_property
    def _tree_cache(self) -> dict[object, tuple[Array, KDTree]]:
        """For each constraint set: the transitions nearest to it, and a k-d tree of their keys."""
        return {}

    @cached_property
    def _numeric_conditions(self) -> list[int]:
        """The indices of the numeric conditions, which are the first coordinates of a forecast."""
        return [
            index
            for index, condition in enumerate(self._space.schema.conditions)
            if condition.kind == "numeric"
        ]

    @cached_property
    def _residual_covariance(self) -> Array:
        """The covariance of the numeric conditions' standardized forecast errors."""
        residuals = encode_varying_conditions(self._space, self.conditions) - self.forecasts
        residuals = residuals[:, : len(self._numeric_conditions)]
        jitter = _COVARIANCE_JITTER * np.eye(residuals.shape[1])
        return np.asarray(residuals.T @ residuals / len(residuals) + jitter)

    def _get_residual_variance(self, index: int) -> np.float64:
        """Return the variance of the standardized forecast error of the numeric condition `index`."""
        return np.float64(self._residual_covariance.diagonal()[self._numeric_conditions.index(index)])

    def _build_keys(self, forecasts: Array, volatility: Array | None) -> Array:
        """Return the coordinates in which transitions with `forecasts` and `volatility` are compared."""
        if self.volatility is None or volatility is None:
            return forecasts
        scale = self.volatility.std(axis=0) + _MIN_VOLATILITY_STD
        return np.hstack([forecasts, volatility / scale])

    def _find_neighbours(self, constraints: ConstraintSet, keys: Array) -> Array:
        """Return the transitions with the most similar `keys`, among those nearest to `constraints`.

        The result has shape (rows of `keys`, neighbours).
        """
        transition_count = len(self.forecasts)
        neighbour_count = int(min(max(transition_count**0.5, _MIN_NEIGHBOUR_COUNT), transition_count))
        key = tuple(constraints.items())
        if key not in self._tree_cache:
            distances = self.condition_sampler.compute_squared_distances(constraints, self.conditions)
            radius = np.partition(distances, neighbour_count - 1)[neighbour_count - 1]
            pool = np.flatnonzero(distances <= radius)
            # Without jitter, ties would always select the same transitions.
            jitter = np.random.default_rng(0).normal(0, TIE_BREAK_SCALE, (len(pool), keys.shape[1]))
            if len(self._tree_cache) > _MAX_CACHED_TREES:
                self._tree_cache.clear()
            pool_keys = self._build_keys(self.forecasts, self.volatility)[pool]
            self._tree_cache[key] = pool, KDTree(pool_keys + jitter)
        pool, tree = self._tree_cache[key]
        _, neighbours = tree.query(keys, neighbour_count)
        return np.asarray(pool[neighbours])

    def _sample_stage(
        self,
        alternatives: Stage,
        forecasts: Array,
        volatility: Array,
        previous: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Return conditions that satisfy one of `alternatives` and follow the conditions `previous`."""
        forecasts = self._limit_forecasts(alternatives, forecasts)
        # Neighbours found without the constraints are preferred. Those near the constraints are the fallback.
        keys = self._build_keys(forecasts, volatility)
        unconstrained = self._find_neighbours({}, keys)
        fallbacks = [self._find_neighbours(constraints, keys) for constraints in alternatives if constraints]
        neighbours = np.hstack([unconstrained, *fallbacks])
        candidates = self.conditions[neighbours]  # (rows, neighbours, conditions)
        for coordinate, index in enumerate(self._numeric_conditions):
            shifts = forecasts[:, coordinate, None] - self.forecasts[neighbours, coordinate]
            candidates[..., index] = self.condition_sampler.shift_condition(
                index, candidates[..., index], shifts
            )
        # A large forecast plus another window's large residual would set a record, in log units a huge one.
        limited = candidates.copy()
        for index in self._list_free_conditions(alternatives):
            real = self.conditions[:, index]
            limited[..., index] = candidates[..., index].clip(real.min(), real.max())
        is_record = (limited != candidates).any(axis=2)
        candidates = limited
        entities = self._space.schema.entity_conditions
        candidates[..., entities] = previous[:, None, entities]

        penalties = np.stack(
            [self._compute_penalties(constraints, candidates) for constraints in alternatives]
        )
        is_fallback = np.arange(neighbours.shape[1]) >= unconstrained.shape[1]
        log_odds = (
            np.log(self.weights[neighbours]) - _FALLBACK_PENALTY * is_fallback - _RECORD_PENALTY * is_record
        )
        selected = sample_categorical(log_odds - penalties.min(axis=0), rng)
        rows = np.arange(len(previous))
        conditions = candidates[rows, selected]
        best_alternatives = penalties[:, rows, selected].argmin(axis=0)
        for alternative in np.unique(best_alternatives):
            mask = best_alternatives == alternative
            conditions[mask] = self._move_into_constraints(
                alternatives[alternative], conditions[mask], previous[mask], rng
            )
        return np.asarray(conditions)

    def _limit_forecasts(self, alternatives: Stage, forecasts: Array) -> Array:
        """Return `forecasts`, within the range of the real ones except where `alternatives` constrain them.

        A linear forecast from one unusual window could otherwise start an oscillation that grows without end.
        """
        limited = forecasts.copy()
        for index in self._list_free_conditions(alternatives):
            coordinate = self._numeric_conditions.index(index)
            real = self.forecasts[:, coordinate]
            limited[:, coordinate] = forecasts[:, coordinate].clip(real.min(), real.max())
        return limited

    def _list_free_conditions(self, alternatives: Stage) -> list[int]:
        """Return the numeric conditions that are no ramps, and that none of `alternatives` constrains."""
        return [
            index
            for index in self._numeric_conditions
            if not self._space.schema.get_channel(index).slope
            and not any(index in constraints for constraints in alternatives)
        ]

    def _compute_penalties(self, constraints: ConstraintSet, candidates: Array) -> Array:
        """Return the log-odds penalty of each of `candidates` for its distance from `constraints`."""
        penalties = _VIOLATION_PENALTY * ~satisfies_constraints(self._space.schema, constraints, candidates)
        for index, constraint in constraints.items():
            values = candidates[..., index]
            nearest = constraint.project_values(values)
            if index in self._numeric_conditions:
                offsets = self._space.standardize(index, values) - self._space.standardize(index, nearest)
                penalties = penalties + _DISTANCE_PENALTY * offsets**2 / self._get_residual_variance(index)
            else:
                penalties = penalties + _VIOLATION_PENALTY * (values != nearest)
        return np.asarray(penalties)

    def _move_into_constraints(
        self, constraints: ConstraintSet, candidates: Array, previous: Array, rng: np.random.Generator
    ) -> Array:
        """Return `candidates` with their constrained conditions moved inside `constraints`."""
        schema = self._space.schema
        conditions = candidates.copy()
        for index, constraint in constraints.items():
            # Values that were spread uniformly over the series stay so: each series keeps its own.
            keeps_previous = constraint.is_uniform & ~constraint.is_violated(
                schema, index, previous[:, index]
            )
            values = np.where(keeps_previous, previous[:, index], candidates[:, index])
            if constraint.values is None:
                values = self._resample_into_range(index, constraint, values, rng)
            conditions[:, index] = project_to_grid(schema, index, constraint, values)
        self.condition_sampler.enforce_ordering(constraints, conditions, rng)
        self._shift_unconstrained(constraints, candidates, conditions)
        return conditions

    def _resample_into_range(
        self, index: int, constraint: Constraint, values: Array, rng: np.random.Generator
    ) -> Array:
        """Return `values` of the condition `index`, with those outside the range `constraint` redrawn inside.

        The distance from the nearest end is exponential, which approximates the tail of a normal residual.
        """
        variance = self._get_residual_variance(index)
        nearest = self._space.standardize(index, constraint.project_values(values))
        current = self._space.standardize(index, values)
        depth = rng.exponential(variance / (np.abs(nearest - current) + variance**0.5))
        width = np.ptp(self._space.standardize(index, np.array(constraint.bounds)))
        redrawn = self._space.unstandardize(index, nearest + np.sign(nearest - current) * (depth % width))
        return np.where(nearest == current, values, redrawn)

    def _shift_unconstrained(self, constraints: ConstraintSet, candidates: Array, conditions: Array) -> None:
        """Move the unconstrained numeric `conditions`, in place, with the constrained ones.

        For Gaussian residuals, a change Δc from `candidates` in the constrained conditions implies
        Δu = Δc Σ_cc⁻¹ Σ_cu in the others.
        """
        constrained = [
            coordinate for coordinate, index in enumerate(self._numeric_conditions) if index in constraints
        ]
        if not constrained:
            return
        changes = encode_varying_conditions(self._space, conditions) - encode_varying_conditions(
            self._space, candidates
        )
        covariance = self._residual_covariance
        slopes = np.linalg.solve(covariance[np.ix_(constrained, constrained)], covariance[constrained])
        shifts = changes[:, constrained] @ slopes
        for coordinate, index in enumerate(self._numeric_conditions):
            if index not in constraints:
                conditions[:, index] = self.condition_sampler.shift_condition(
                    index, candidates[:, index], shifts[:, coordinate]
                )
