"""The request: a resolved scenario, in the encoding that generators and the gate use."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.windows.constraints import (
    Constraint,
    ConstraintSet,
    differs_from_target,
    satisfies_constraints,
)
from tailsmith.windows.edit import Edit
from tailsmith.windows.gaps import GapPatterns
from tailsmith.windows.schema import Schema
from tailsmith.windows.series import SeriesLayout

# Alternative constraint sets (a scenario's `any_of`), of which a window must satisfy at least one.
Stage = tuple[ConstraintSet, ...]


@dataclass(frozen=True, eq=False)
class Request:
    """How many samples to generate, and the constraints on each window's conditions.

    Conditions are identified by their index in `schema.conditions`, and levels are encoded as indices.
    `tailsmith.windows.resolve.resolve_request` builds a request from a scenario.

    Attributes:
        sample_count: The number of windows, or of series if `series` is set.
        stages: The distinct requirements on windows. There is one, unless conditions follow a path (one
            for each combination of entries) or are balanced (one for each group).
        stage_indices: The window with id `i` has the stage `stage_indices[i % len(stage_indices)]`.
        row_targets: Each window's exact value of a condition, indexed by window id, by condition index.
        edit: For an edit, the original of each window.
        series: For continuous series, how windows are joined into them.
        included_real_indices: The indices of the real windows that are published with the generated ones.
        controls: The request for the windows that are published after these, and do not meet this request.
            It is generated and gated on its own.
        excluded: In a request for controls, the request that no window may meet.
        gaps: The patterns of nulls to insert after the gate into the generated rows, controls included.
    """

    schema: Schema
    sample_count: int
    seed: int = 0
    stages: tuple[Stage, ...] = (({},),)
    stage_indices: Array = field(default_factory=lambda: np.zeros(1, dtype=int))
    row_targets: dict[int, Array] = field(default_factory=dict)
    edit: Edit | None = None
    series: SeriesLayout | None = None
    included_real_indices: Array | None = None
    controls: "Request | None" = None
    excluded: "Request | None" = None
    gaps: GapPatterns | None = None

    @property
    def constraint_sets(self) -> list[ConstraintSet]:
        """Every alternative of every stage."""
        return [constraints for stage in self.stages for constraints in stage]

    @property
    def shared_constraints(self) -> ConstraintSet:
        """The constraints on every window if the request has a single constraint set, else empty."""
        constraint_sets = self.constraint_sets
        return constraint_sets[0] if len(constraint_sets) == 1 else {}

    @property
    def constrained_conditions(self) -> list[int]:
        """The sorted indices of the conditions that are constrained for at least one window."""
        return sorted(set(self.row_targets).union(*self.constraint_sets))

    @property
    def requested_conditions(self) -> list[int]:
        """The indices of the conditions that the user named. Edits and controls also constrain others."""
        if self.excluded:
            return self.excluded.requested_conditions
        return self.edit.changed_conditions if self.edit else self.constrained_conditions

    @property
    def is_id_dependent(self) -> bool:
        """Whether what is required of a window depends on its id."""
        return bool(self.row_targets or self.series or len(self.stages) > 1)

    @property
    def has_fixed_start(self) -> bool:
        """Whether the scenario sets the start times, as opposed to their following the source's end."""
        return self.series is not None and self.series.start is not None

    @property
    def sample_length(self) -> int:
        """The number of steps in one sample: a window, or a series."""
        return self.series.length if self.series else self.schema.window_length

    @property
    def digest(self) -> str:
        """The SHA-256 of everything but the schema. Stored request hashes depend on its exact bytes."""
        structure = [[list(constraints) for constraints in stage] for stage in self.stages]
        header = (self.sample_count, self.seed, self.constrained_conditions, structure)
        parts = [self.stage_indices, self.included_real_indices, *self.row_targets.values()]
        for constraints in self.constraint_sets:
            for constraint in constraints.values():
                parts += _get_field_values(constraint)
        if self.edit:
            parts += [self.edit.original_values, self.edit.start, np.array(self.edit.changed_conditions)]
        if self.series:
            parts += self.series.hashed_values
        parts += [np.array(request.digest) for request in (self.controls, self.excluded) if request]
        if self.gaps:
            parts += vars(self.gaps).values()

        digest = hashlib.sha256(repr(header).encode())
        for part in parts:
            if part is None:
                digest.update(b"-")
            else:
                digest.update(np.ascontiguousarray(part).tobytes())
                digest.update(b",")
        return digest.hexdigest()

    def insert_gaps(self, table: pa.Table) -> pa.Table:
        """Return the generated rows `table` with the nulls of `gaps`, if there are any."""
        return self.gaps.insert_gaps(table, self.schema, self.seed) if self.gaps else table

    def group_by_stage(self, ids: Array) -> Iterator[tuple[Array, Stage]]:
        """Yield (indices into `ids`, stage) for each stage that one of the window `ids` has."""
        stage_indices = self.stage_indices[ids % len(self.stage_indices)]
        for stage_index in np.unique(stage_indices):
            yield np.flatnonzero(stage_indices == stage_index), self.stages[stage_index]

    def group_by_constraint_set(self, conditions: Array, ids: Array) -> Iterator[tuple[Array, ConstraintSet]]:
        """Yield (indices into `ids`, constraint set), assigning each window to one alternative of its stage.

        It is the first alternative with the fewest constraints violated by the window's `conditions`, shape
        (len(ids), conditions).
        """
        for indices, stage in self.group_by_stage(ids):
            violation_counts = np.zeros((len(stage), len(indices)), dtype=int)
            for alternative, constraints in enumerate(stage):
                for condition_index, constraint in constraints.items():
                    actual = conditions[indices, condition_index]
                    is_violated = constraint.is_violated(self.schema, condition_index, actual)
                    violation_counts[alternative] += is_violated
            best_alternatives = violation_counts.argmin(axis=0)
            for best in np.unique(best_alternatives):
                yield indices[best_alternatives == best], stage[best]

    def find_violations(self, conditions: Array, ids: Array | None = None) -> Array:
        """Return a mask of the conditions that miss the request, shape (windows, constrained conditions).

        A control that meets the `excluded` request misses this one in every requested condition.

        Args:
            conditions: The windows' actual conditions, shape (windows, conditions).
            ids: The windows' ids. The default is 0, 1, 2, and so on.
        """
        if ids is None:
            ids = np.arange(len(conditions))
        constrained = self.constrained_conditions
        violations = np.zeros((len(conditions), len(constrained)), dtype=bool)
        for condition_index, targets in self.row_targets.items():
            actual = conditions[:, condition_index]
            column = constrained.index(condition_index)
            violations[:, column] = differs_from_target(self.schema, condition_index, actual, targets[ids])
        for indices, constraints in self.group_by_constraint_set(conditions, ids):
            for condition_index, constraint in constraints.items():
                actual = conditions[indices, condition_index]
                column = constrained.index(condition_index)
                violations[indices, column] = constraint.is_violated(self.schema, condition_index, actual)
        if self.excluded:
            is_requested = np.isin(constrained, self.requested_conditions)
            for constraints in self.excluded.constraint_sets:
                violations |= np.outer(
                    satisfies_constraints(self.schema, constraints, conditions), is_requested
                )
        return violations


def _get_field_values(instance: Constraint) -> list[Any]:
    """Return the field values in declaration order, without the deep copy of `dataclasses.astuple`."""
    return [getattr(instance, instance_field.name) for instance_field in fields(instance)]
