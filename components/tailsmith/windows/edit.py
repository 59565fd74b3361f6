"""A counterfactual edit: real windows, and a change to their conditions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.windows.channel import FLOAT_TOLERANCE
from tailsmith.windows.schema import Schema


@dataclass(frozen=True, eq=False)
class Edit:
    """The original windows, and the change that applies to each of them. Levels are encoded as indices.

    Attributes:
        original_values: Shape (windows, steps, channels).
        start: Each original's start time, shape (windows,).
        source_indices: Each original's index among the windows of its source or file.
        set_values: The new value of a condition, by condition index.
        shifts: The amount to add to a condition, by condition index.
    """

    schema: Schema
    original_values: Array
    start: Array
    source_indices: Array
    set_values: dict[int, float]
    shifts: dict[int, float]

    def __len__(self) -> int:
        return len(self.original_values)

    def __getitem__(self, selection: Array) -> "Edit":
        """Return the same change for the windows in `selection`, an array of indices or a boolean mask."""
        return replace(
            self,
            original_values=self.original_values[selection],
            start=self.start[selection],
            source_indices=self.source_indices[selection],
        )

    @property
    def changed_conditions(self) -> list[int]:
        """The sorted indices of the conditions that are set or shifted."""
        return sorted([*self.set_values, *self.shifts])

    @property
    def preserved_conditions(self) -> list[int]:
        """The indices of the conditions whose channel is not changed.

        Another summary of a changed channel is neither changed nor preserved: it is left unconstrained.
        """
        conditions = self.schema.conditions
        changed_channels = {conditions[index].channel for index in self.changed_conditions}
        return [
            index for index, condition in enumerate(conditions) if condition.channel not in changed_channels
        ]

    @cached_property
    def original_conditions(self) -> Array:
        """The conditions before the change, shape (windows, conditions)."""
        return self.schema.compute_conditions(self.original_values)

    @cached_property
    def target_conditions(self) -> Array:
        """The conditions after the change, shape (windows, conditions)."""
        targets = self.original_conditions.copy()
        for index in self.changed_conditions:
            if index in self.set_values:
                targets[:, index] = self.set_values[index]
            else:
                targets[:, index] += self.shifts[index]
        return targets

    @property
    def is_changed(self) -> Array:
        """Whether any condition of each window changes by over half its resolution, shape (windows,)."""
        resolutions = [self.schema.get_resolution(index) for index in range(len(self.schema.conditions))]
        changes = np.abs(self.target_conditions - self.original_conditions)
        return np.asarray((changes > np.array(resolutions) / 2 + FLOAT_TOLERANCE).any(axis=1))
