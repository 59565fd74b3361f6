"""The training windows that a model stores, and the choice of a request's reference windows among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.calibration.tuning import CALIBRATION
from tailsmith.generators.preprocessing.conditions import compute_rarity_weights
from tailsmith.generators.sampling.neighbours import find_neighbours
from tailsmith.windows import Request, Windows
from tailsmith.windows.condition_space import ConditionSpace

_RARITY_EXPONENT = 4  # a window of the largest rarity weight is about 80 times as likely to be stored


@dataclass(frozen=True, eq=False)
class Examples:
    """Training windows, with the attributes of `Windows` of the same names."""

    values: Array
    conditions: Array
    start: Array
    block: Array

    @classmethod
    def from_windows(cls, training: Windows, rng: np.random.Generator) -> Self:
        """Return the non-overlapping windows of `training`, or a sample of them that favours rare ones."""
        windows = training[~training.is_overlapping]
        space = ConditionSpace.fit(windows.schema, windows.conditions)
        weights = compute_rarity_weights(space, windows.conditions) ** _RARITY_EXPONENT
        count = max(
            CALIBRATION.max_example_values // windows.schema.values_per_window, CALIBRATION.min_examples
        )
        indices = np.sort(np.argsort(rng.exponential(size=len(windows)) / weights)[:count])
        return cls(**{name: getattr(windows, name)[indices] for name in cls.__annotations__})

    def find_matches(self, request: Request) -> Array:
        """Return which examples meet `request`; none if it asks different things of different windows."""
        if request.row_targets or len(request.stages) > 1:
            return np.zeros(len(self.block), dtype=bool)
        violations = request.find_violations(self.conditions, np.zeros(len(self.block), dtype=int))
        return np.asarray(~violations.any(axis=1))

    def select_reference(
        self, request: Request, space: ConditionSpace, requested: Array, rng: np.random.Generator
    ) -> Array:
        """Return the indices of the examples that are like the windows of `request`, in order of preference.

        They are those that meet it, if it asks the same of every window and enough do. Otherwise they are the
        nearest, in `space`, to the conditions `requested` of a sample of its windows. `rng` breaks ties.
        """
        indices = np.flatnonzero(self.find_matches(request))
        if len(np.unique(self.block[indices])) >= CALIBRATION.min_reference_blocks:
            return rng.permutation(indices)
        constrained = request.constrained_conditions
        points = space.encode_conditions(self.conditions, constrained)
        queries = space.encode_conditions(requested, constrained)
        _, neighbours = find_neighbours(points, queries, min(CALIBRATION.neighbour_count, len(points)), rng)
        # A window of another category says little about a requested one.
        is_numeric = np.array(
            [space.schema.conditions[index].kind == "numeric" for index in constrained], bool
        )
        categorical = np.array(constrained, dtype=int)[~is_numeric]
        is_same = self.conditions[:, categorical][neighbours] == requested[:, None, categorical]
        nearest_first = neighbours.T[is_same.all(axis=2).T]
        _, first_occurrences = np.unique(nearest_first, return_index=True)
        return np.asarray(nearest_first[np.sort(first_occurrences)])
