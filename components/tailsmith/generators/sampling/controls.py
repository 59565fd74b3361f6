"""Sampling the contexts of controls: windows that do not meet a request, and teach a detector its boundary.

A control takes its conditions and its start time from a training window that does not meet the request. There
are three kinds:

- *Ordinary* controls follow the population, so that being generated is no sign of being rare.
- *Matched* controls have the entities, seasons and other conditions of the requested windows, so that those
  are no sign of it either.
- *Boundary* controls are matched too, and miss the request narrowly.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.sampling.marginals import project_to_grid
from tailsmith.generators.sampling.neighbours import find_neighbours
from tailsmith.windows import Request
from tailsmith.windows.condition_space import compute_day_phase, compute_year_phase
from tailsmith.windows.constraints import Constraint

if TYPE_CHECKING:
    from tailsmith.generators.sampling.conditions import ConditionSampler

_MATCHED_FRACTION = 0.25
_BOUNDARY_FRACTION = 0.25
# Weights in the distance between windows, whose unit is one standard deviation of a condition.
_YEAR_PHASE_RADIUS = 2.0  # a month is about one unit
_DAY_PHASE_RADIUS = 1.0  # four hours are about one unit
_BOUNDARY_WEIGHT = 4.0  # missing the request by a quarter of a standard deviation is one unit
# These bound the time and memory of the neighbour search.
_MAX_ANCHORS = 512
_MAX_SEARCHED_WINDOWS = 20_000


@dataclass(frozen=True, eq=False)
class ControlSampler:
    """Samples contexts for `request`, whose windows must not meet `excluded`, from those of `sampler`."""

    sampler: "ConditionSampler"
    request: Request
    excluded: Request
    rng: np.random.Generator

    def sample(self, window_count: int) -> WindowContext:
        """Return `window_count` contexts, with the three kinds in random order."""
        templates = self._find_templates()
        matched_count = round(_MATCHED_FRACTION * window_count)
        boundary_count = round(_BOUNDARY_FRACTION * window_count)
        # Using every template equally often reduces the sampling noise.
        ordinary_indices = np.resize(
            self.rng.permutation(len(templates)), window_count - matched_count - boundary_count
        )
        anchor_ids = self.rng.integers(self.excluded.sample_count, size=_MAX_ANCHORS)
        anchors = self.sampler.sample(self.excluded, anchor_ids, self.rng)
        searched = templates[self.rng.permutation(len(templates))[:_MAX_SEARCHED_WINDOWS]]
        groups = (
            templates[ordinary_indices],
            self._sample_near_anchors(searched, anchors, matched_count, boundary_weight=0),
            self._approach_boundary(
                self._sample_near_anchors(searched, anchors, boundary_count, _BOUNDARY_WEIGHT)
            ),
        )
        context = WindowContext(
            np.concatenate([group.conditions for group in groups]),
            np.concatenate([group.start for group in groups]),
        )
        return context[self.rng.permutation(window_count)]

    def _find_templates(self) -> WindowContext:
        """Return the training contexts that meet `request`, rounded to values that windows can have."""
        real = self.sampler.real
        conditions = self._round_conditions(real.conditions)
        is_control = ~self.request.find_violations(conditions).any(axis=1)
        if not is_control.any():
            problem = "the model was trained on no window that could be a control; train a new one"
            raise InputError(problem, field="controls")
        return WindowContext(conditions, real.start)[np.flatnonzero(is_control)]

    def _round_conditions(self, conditions: Array) -> Array:
        """Return `conditions` with the constrained ones rounded to their resolution."""
        rounded = conditions.copy()
        for index in self.request.constrained_conditions:
            rounded[:, index] = project_to_grid(self.sampler.schema, index, Constraint(), rounded[:, index])
        return rounded

    def _sample_near_anchors(
        self, templates: WindowContext, anchors: WindowContext, count: int, boundary_weight: float
    ) -> WindowContext:
        """Return `count` of `templates`, each one of the nearest neighbours of one of `anchors`.

        A template's distance from `excluded`, times `boundary_weight`, is one more coordinate.
        """
        boundary_distances = np.sqrt(self._compute_squared_distances(templates.conditions).min(axis=0))
        points = np.column_stack([self._embed_contexts(templates), boundary_weight * boundary_distances])
        queries = np.column_stack([self._embed_contexts(anchors), np.zeros(len(anchors))])
        neighbour_count = min(self.sampler.pool_size, len(templates))
        _, neighbours = find_neighbours(points, queries, neighbour_count, self.rng)
        neighbours = neighbours.reshape(len(anchors), neighbour_count)
        ranks = self.rng.integers(neighbour_count, size=count)
        return templates[neighbours[np.arange(count) % len(anchors), ranks]]

    def _embed_contexts(self, contexts: WindowContext) -> Array:
        """Return coordinates, (windows, dimensions), for the entity, the season and what is not requested."""
        schema = self.sampler.schema
        coordinates = [np.empty((len(contexts), 0))]
        for index, condition in enumerate(schema.conditions):
            if condition.is_entity or index not in self.excluded.constrained_conditions:
                coordinates.append(self.sampler.embed_condition(index, contexts.conditions[:, index]))
        for is_applicable, compute_phase, radius in (
            (schema.clock.has_dates, compute_year_phase, _YEAR_PHASE_RADIUS),
            (schema.clock.is_temporal, compute_day_phase, _DAY_PHASE_RADIUS),
        ):
            if is_applicable:
                angles = 2 * np.pi * compute_phase(contexts.start)
                coordinates += [radius * np.cos(angles), radius * np.sin(angles)]
        return np.column_stack(coordinates)

    def _compute_squared_distances(self, conditions: Array) -> Array:
        """Return the squared distances of `conditions` from `excluded`, shape (constraint sets, windows)."""
        return np.array(
            [
                self.sampler.compute_squared_distances(constraints, conditions)
                for constraints in self.excluded.constraint_sets
            ]
        )

    def _approach_boundary(self, templates: WindowContext) -> WindowContext:
        """Return `templates` with their numeric conditions moved a random part of the way to `excluded`.

        This fills the gap between the real near misses and the request. A template that would no longer
        meet `request` stays as it is.
        """
        if not len(templates):
            return templates
        sampler = self.sampler
        targets = templates.conditions.copy()
        nearest_alternatives = self._compute_squared_distances(targets).argmin(axis=0)
        fractions = self.rng.random(len(targets))
        for alternative, constraints in enumerate(self.excluded.constraint_sets):
            rows = nearest_alternatives == alternative
            for index, constraint in constraints.items():
                if sampler.schema.conditions[index].kind == "numeric":
                    values = targets[rows, index]
                    targets[rows, index] += fractions[rows] * (constraint.project_values(values) - values)
        constrained = self.request.constrained_conditions
        targets = self._round_conditions(targets)
        sampler.enforce_ordering(dict.fromkeys(constrained, Constraint()), targets, self.rng)
        moved = sampler.shift_along_trend(templates.conditions, targets, constrained)
        is_violated = self.request.find_violations(moved).any(axis=1, keepdims=True)
        return sampler.move_templates(templates, np.where(is_violated, templates.conditions, moved))
