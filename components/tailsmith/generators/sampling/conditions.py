"""Sampling every condition, and a start time, for each requested window.

Constrained conditions are sampled inside their constraints. Unconstrained conditions and the start time come
from a *template*: a training window with similar conditions, shifted along the local linear trend to the
sampled values.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.preprocessing.conditions import MIN_FLOOR_FRACTION
from tailsmith.generators.sampling.controls import ControlSampler
from tailsmith.generators.sampling.marginals import MarginalSampler, project_to_grid
from tailsmith.generators.sampling.neighbours import find_neighbours, sample_categorical
from tailsmith.ridge import compute_ridge_projection
from tailsmith.windows import Request, Schema
from tailsmith.windows.condition_space import ConditionSpace
from tailsmith.windows.constraints import Constraint, ConstraintSet, iter_ordered_pairs, satisfies_constraints

_CATEGORY_DISTANCE = 2.0  # in standard deviations, so that another level is farther than any near value
_KERNEL_BANDWIDTH = 0.35  # of the Gaussian that weights neighbouring templates, in standard deviations
_MIN_POOL_SIZE = 16
_MAX_POOL_SIZE = 128
_WINDOWS_PER_POOL_MEMBER = 100
_UNSEEN_ALTERNATIVE_WEIGHT = 0.1  # relative to all windows that satisfy an alternative
_MAX_GAP_QUANTILE = 0.25  # a reordered pair of conditions gets one of the smaller real gaps
_TREND_NEIGHBOUR_FRACTION = 0.25
_TREND_RIDGE_PENALTY = 0.01  # per window


@dataclass(frozen=True, eq=False)
class ConditionSampler:
    """Samples contexts for windows of `schema`, from the contexts `real` of the training windows."""

    schema: Schema
    real: WindowContext

    @cached_property
    def space(self) -> ConditionSpace:
        """The standardized space in which distances between conditions are measured."""
        return ConditionSpace.fit(self.schema, self.real.conditions)

    @property
    def pool_size(self) -> int:
        """The minimum number of templates, which gives a request the variety of several events."""
        window_count = len(self.real)
        lower_limit = min(_MIN_POOL_SIZE, window_count)
        return int(np.clip(window_count // _WINDOWS_PER_POOL_MEMBER, lower_limit, _MAX_POOL_SIZE))

    def sample(
        self, request: Request, ids: Array, rng: np.random.Generator, penalty: Array | float = 0
    ) -> WindowContext:
        """Return a context for each of the windows `ids` of `request`, using `rng`.

        `penalty` has a value for each training window, such as its distance from a season. Among the
        templates that fit, those with the lowest penalty are used.
        """
        if request.excluded:
            return ControlSampler(self, request, request.excluded, rng).sample(len(ids))
        conditions = np.empty((len(ids), len(self.schema.conditions)))
        start = np.empty(len(ids), np.int64)
        for stage_rows, alternatives in request.group_by_stage(ids):
            # Both have shape (alternatives, training windows).
            satisfies = np.array(
                [satisfies_constraints(self.schema, option, self.real.conditions) for option in alternatives]
            )
            satisfies_earlier = satisfies.cumsum(axis=0) > satisfies
            row_groups = _allocate_rows(stage_rows, satisfies, satisfies_earlier, rng)
            for constraints, rows, overlap in zip(alternatives, row_groups, satisfies_earlier, strict=True):
                if len(rows):
                    row_targets = {index: column[ids[rows]] for index, column in request.row_targets.items()}
                    context = self._sample_alternative(
                        constraints, row_targets, len(rows), overlap + penalty, rng
                    )
                    conditions[rows] = context.conditions
                    start[rows] = context.start
        return WindowContext(conditions, start)

    def find_template_pool(self, constraints: ConstraintSet) -> tuple[Array, bool]:
        """Return the training windows that satisfy `constraints`, padded to the pool size with the nearest.

        The second result is whether the pool was filled without padding.
        """
        distances = self.compute_squared_distances(constraints, self.real.conditions)
        radius = np.partition(distances, self.pool_size - 1)[self.pool_size - 1]
        return np.flatnonzero(distances <= radius), bool(radius == 0)

    def compute_squared_distances(self, constraints: ConstraintSet, conditions: Array) -> Array:
        """Return the squared distance from each of `conditions` to the region that `constraints` allow."""
        distances = np.zeros(len(conditions))
        for index, constraint in constraints.items():
            values = conditions[:, index]
            nearest = constraint.project_values(values)
            offsets = self.embed_condition(index, values) - self.embed_condition(index, nearest)
            distances += (offsets**2).sum(1)
        return distances

    def enforce_ordering(
        self, constraints: ConstraintSet, conditions: Array, rng: np.random.Generator
    ) -> bool:
        """Repair, in place, rows of `conditions` that break an order such as dew point ≤ temperature.

        The greater condition is placed above the lesser by a real gap drawn with `rng`, as far as
        `constraints` allow. Returns whether any value changed.
        """
        original = conditions.copy()
        for lesser, greater, _ in iter_ordered_pairs(self.schema, list(constraints)):
            is_reversed = conditions[:, lesser] > conditions[:, greater]
            real_gaps = np.maximum(self.real.conditions[:, greater] - self.real.conditions[:, lesser], 0)
            gaps = np.quantile(real_gaps, rng.uniform(0, _MAX_GAP_QUANTILE, is_reversed.sum()))
            lesser_values = conditions[is_reversed, lesser]
            raised = project_to_grid(self.schema, greater, constraints[greater], lesser_values + gaps)
            lowered = np.minimum(lesser_values, raised - gaps)
            conditions[is_reversed, greater] = raised
            conditions[is_reversed, lesser] = project_to_grid(
                self.schema, lesser, constraints[lesser], lowered
            )
        return bool((conditions != original).any())

    def shift_condition(self, index: int, values: Array, shifts: Array) -> Array:
        """Return `values` of condition `index` moved by `shifts` standard deviations, within bounds.

        If the condition's minimum is frequent, as with zero rain, values at that minimum are not moved.
        """
        real_values = self.real.conditions[:, index]
        has_floor = (real_values == real_values.min()).mean() > MIN_FLOOR_FRACTION
        is_on_floor = (values == real_values.min()) & has_floor
        shifted = self.space.unstandardize(index, self.space.standardize(index, values) + shifts)
        return np.where(is_on_floor, values, np.clip(shifted, *self.schema.get_bounds(index)))

    def _sample_alternative(
        self,
        constraints: ConstraintSet,
        row_targets: dict[int, Array],
        window_count: int,
        penalty: Array,
        rng: np.random.Generator,
    ) -> WindowContext:
        """Return `window_count` contexts that satisfy `constraints` and equal `row_targets`."""
        pool, is_well_covered = self.find_template_pool(constraints)
        max_penalty = np.partition(penalty[pool], self.pool_size - 1)[self.pool_size - 1]
        pool = pool[penalty[pool] <= max_penalty]
        # Using every template equally often reduces the sampling noise.
        templates = rng.permutation(np.resize(rng.permutation(pool), window_count))
        targets = self.real.conditions[templates]
        for index, column in row_targets.items():
            targets[:, index] = column
        for index, constraint in constraints.items():
            marginal = MarginalSampler(self.space, index, self.real.conditions[:, index], self.pool_size)
            targets[:, index] = marginal.sample(
                constraint, self.real.conditions[pool, index], targets[:, index], rng
            )
            if index in self.schema.ramp_conditions and constraint.values is None:
                targets[:, index] = self._dither_ramp(index, constraint, targets[:, index], rng)
        was_reordered = self.enforce_ordering(constraints, targets, rng)
        constrained = sorted([*constraints, *row_targets])
        has_uniform = any(constraint.is_uniform for constraint in constraints.values())
        if row_targets or was_reordered or not is_well_covered or has_uniform:
            # The targets may now be far from the templates that they started from.
            templates = self._sample_neighbours(targets, constrained, rng)
        conditions = self.shift_along_trend(self.real.conditions[templates], targets, constrained)
        return self.move_templates(self.real[templates], conditions)

    def move_templates(self, templates: WindowContext, conditions: Array) -> WindowContext:
        """Return `templates` with new `conditions`. A start that is no date moves with their age, if any."""
        schema = self.schema
        for index in schema.ramp_conditions:
            channel = schema.get_channel(index)
            if channel.slope and channel.slope > 0 and not schema.clock.is_temporal:
                changes = channel.quantize(conditions[:, index]) - templates.conditions[:, index]
                step_counts = np.rint(changes / channel.slope).astype(np.int64)
                return WindowContext(conditions, templates.start + step_counts * schema.clock.step)
        return WindowContext(conditions, templates.start)

    def _dither_ramp(
        self, index: int, constraint: Constraint, values: Array, rng: np.random.Generator
    ) -> Array:
        """Return `values` of the ramp `index` raised by up to a stride, wrapping around inside `constraint`.

        Training windows end a stride apart, but a window could end at any step between them.
        """
        schema = self.schema
        step_change = abs(schema.get_channel(index).slope or 0)
        step_counts = rng.integers(schema.contract.stride or schema.window_length, size=len(values))
        width = constraint.high - constraint.low + step_change
        dithered = constraint.low + (values - constraint.low + step_change * step_counts) % width
        return project_to_grid(schema, index, constraint, dithered)

    def embed_condition(self, index: int, values: Array) -> Array:
        """Return `values` of the condition `index` as coordinates for Euclidean distances."""
        is_numeric = self.schema.conditions[index].kind == "numeric"
        return self.space.encode_condition(index, values) * (1 if is_numeric else _CATEGORY_DISTANCE)

    def _sample_neighbours(self, targets: Array, constrained: list[int], rng: np.random.Generator) -> Array:
        """Return, for each row of `targets`, a training window that is near in the `constrained` conditions.

        It is drawn from the nearest neighbours with Gaussian weights.
        """

        def embed_conditions(conditions: Array) -> Array:
            coordinates = [self.embed_condition(index, conditions[:, index]) for index in constrained]
            return np.column_stack([np.empty((len(conditions), 0)), *coordinates])

        distances, neighbours = find_neighbours(
            embed_conditions(self.real.conditions), embed_conditions(targets), self.pool_size, rng
        )
        selected = sample_categorical(-(distances**2) / (2 * _KERNEL_BANDWIDTH**2), rng)
        return np.asarray(neighbours[np.arange(len(targets)), selected])

    def shift_along_trend(self, templates: Array, targets: Array, constrained: list[int]) -> Array:
        """Return the conditions `templates` with the `constrained` ones set to `targets`.

        The other numeric conditions move with them, by a ridge regression on the training windows near the
        targets.
        """
        result = templates.copy()
        result[:, constrained] = targets[:, constrained]
        numeric = [
            index for index, condition in enumerate(self.schema.conditions) if condition.kind == "numeric"
        ]
        predictors = [index for index in numeric if index in constrained]
        if not predictors:
            return result
        real_points = self.space.encode_conditions(self.real.conditions, predictors)
        target_points = self.space.encode_conditions(targets, predictors)
        displacements = target_points - self.space.encode_conditions(templates, predictors)
        distances = ((real_points - target_points.mean(axis=0)) ** 2).sum(axis=1)
        neighbour_count = max(int(_TREND_NEIGHBOUR_FRACTION * len(real_points)), self.pool_size)
        neighbours = np.argsort(distances)[:neighbour_count]
        design = real_points[neighbours] - real_points[neighbours].mean(axis=0)
        projection = compute_ridge_projection(design, _TREND_RIDGE_PENALTY * len(neighbours))
        for index in set(numeric) - set(constrained):
            slopes = projection @ self.space.standardize(index, self.real.conditions[neighbours, index])
            result[:, index] = self.shift_condition(index, templates[:, index], displacements @ slopes)
        return result


def _allocate_rows(
    rows: Array, satisfies: Array, satisfies_earlier: Array, rng: np.random.Generator
) -> list[Array]:
    """Split `rows` randomly among alternatives, in proportion to their training frequencies.

    `satisfies` and `satisfies_earlier` have the shape (alternatives, training windows). A window counts for
    the first alternative that it satisfies. An alternative that none satisfies still gets some rows.
    """
    real_counts = (satisfies & ~satisfies_earlier).sum(axis=1)
    weights = np.where(satisfies.any(axis=1), real_counts, 1 + _UNSEEN_ALTERNATIVE_WEIGHT * satisfies.sum())
    ends = np.rint(weights.cumsum() / weights.sum() * len(rows)).astype(int)
    return np.split(rng.permutation(rows) if len(satisfies) > 1 else rows, ends[:-1])
