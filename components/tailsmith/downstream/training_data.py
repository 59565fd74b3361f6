"""The windows that every training set is built from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array
from tailsmith.downstream.split import find_real_support
from tailsmith.errors import InputError
from tailsmith.windows import Request, Windows
from tailsmith.windows.condition_space import ConditionSpace
from tailsmith.windows.tables import unwrap_circular_channels

# A stage of a series that more of the real windows meet is ordinary, such as the run-up to a fault.
_MAX_RARE_STAGE_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class GeneratedWindows:
    """A generator's output, as windows of shape (windows, steps, channels).

    Attributes:
        request: What makes a window rare.
        values: The windows that meet it.
        controls: The windows that do not; there may be none.
    """

    request: Request
    values: Array
    controls: Array

    @classmethod
    def from_series(cls, request: Request, series_ids: Array, series: Array, real: Windows) -> Self:
        """Return the complete windows in `series`, which are the series `series_ids` of `request`.

        If some stages of `request` are rare among the windows `real`, those of the others are controls.
        """
        assert request.series is not None
        window_ids, values = request.series.split_series(series_ids, series)
        if not len(values):
            raise InputError(
                f"no series of {request.sample_length:,} steps contains a complete window of "
                f"{real.schema.window_length:,}; raise 'length'"
            )
        unwrap_circular_channels(values, real.schema)
        stage_indices = request.stage_indices[window_ids % len(request.stage_indices)]
        stage_fractions = find_real_support(real, request, values).meets_stage.mean(axis=1)
        is_rare = stage_fractions[stage_indices] <= _MAX_RARE_STAGE_FRACTION
        is_rare |= not is_rare.any()
        rare_stages, stage_indices = np.unique(stage_indices[is_rare], return_inverse=True)
        stages = tuple(request.stages[index] for index in rare_stages)
        request = replace(
            request, sample_count=len(stage_indices), series=None, stages=stages, stage_indices=stage_indices
        )
        return cls(request, values[is_rare], values[~is_rare])

    @cached_property
    def conditions(self) -> Array:
        """The conditions of `values`, shape (windows, conditions)."""
        return self.request.schema.compute_conditions(self.values)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training windows `real`, the mask `is_rare` of those that meet the request, and `generated`."""

    real: Windows
    is_rare: Array
    generated: GeneratedWindows

    @cached_property
    def event_ids(self) -> Array:
        """The event of each real window, or -1 if it is not rare; shape (windows,)."""
        return self.real.assign_event_ids(self.is_rare)

    @property
    def event_count(self) -> int:
        """The number of events among the real windows."""
        return int(self.event_ids.max()) + 1

    @cached_property
    def distances(self) -> Array:
        """Each real window's distance from the request in the requested conditions, shape (windows,)."""
        indices = self.generated.request.requested_conditions
        if not indices:
            return np.zeros(len(self.real))
        # On a log scale, light rain would be nearer to a storm than to a dry day.
        schema = self.real.schema
        channels = [channel.model_copy(update={"log_offset": None}) for channel in schema.channels]
        space = ConditionSpace.fit(schema.model_copy(update={"channels": channels}), self.real.conditions)
        generated_points = np.unique(space.encode_conditions(self.generated.conditions, indices), axis=0)
        distances, _ = KDTree(generated_points).query(space.encode_conditions(self.real.conditions, indices))
        return np.where(self.is_rare, 0, distances)

    @cached_property
    def near_miss_candidates(self) -> Array:
        """The real windows that can miss the request only in a number, as indices from nearest to farthest.

        The rare ones are included. There are none unless the request has a numeric condition.
        """
        indices = self.generated.request.requested_conditions
        categorical = [index for index in indices if self.real.schema.conditions[index].kind != "numeric"]
        is_candidate = np.full(len(self.real), len(categorical) < len(indices))
        for index in categorical:
            is_candidate &= np.isin(self.real.conditions[:, index], self.generated.conditions[:, index])
        candidates = np.flatnonzero(is_candidate)
        return np.asarray(candidates[np.argsort(self.distances[candidates], kind="stable")])

    @property
    def is_numeric(self) -> bool:
        """Whether a real window can miss the request by more or less, because a condition is numeric."""
        return len(self.near_miss_candidates) > 0

    @cached_property
    def closeness(self) -> Array:
        """For each real window, 1 if it is rare, falling linearly to 0 at the median near-miss candidate."""
        closeness = self.is_rare.astype(float)
        candidates = self.near_miss_candidates[~self.is_rare[self.near_miss_candidates]]
        if len(candidates):
            distances = self.distances[candidates]
            median = np.quantile(distances, 0.5, weights=self.real.weights[candidates], method="inverted_cdf")
            closeness[candidates] = np.maximum(1 - distances / (median or 1), 0)
        return closeness
