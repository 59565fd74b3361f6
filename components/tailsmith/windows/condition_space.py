"""Distances between windows: Euclidean coordinates for their conditions, and phases for their start times."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array
from tailsmith.windows.clock import NANOSECONDS_PER_DAY, NANOSECONDS_PER_YEAR, Clock
from tailsmith.windows.schema import Schema

_DAY_PHASE_TOLERANCE = 1 / 48  # half an hour
_YEAR_PHASE_TOLERANCE = 10 / 365  # ten days


@dataclass(frozen=True, eq=False)
class ConditionSpace:
    """Encodes conditions as coordinates, so that similar conditions are close in Euclidean distance.

    A number x becomes the z-score (log_transform(x) - centre) / spread, and a level is one-hot encoded.

    Attributes:
        centre: The mean of each log-transformed condition, shape (conditions,).
        spread: Its standard deviation, or 1 if it is constant.
    """

    schema: Schema
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, schema: Schema, conditions: Array) -> "ConditionSpace":
        """Return the space that standardizes `conditions`, shape (windows, conditions of `schema`)."""
        transformed = conditions.copy()
        for index in range(transformed.shape[1]):
            transformed[:, index] = schema.log_transform_condition(index, transformed[:, index])
        is_varying = np.ptp(transformed, axis=0) > 0
        return cls(schema, transformed.mean(axis=0), np.where(is_varying, transformed.std(axis=0), 1.0))

    def standardize(self, condition_index: int, values: Array) -> Array:
        """Return the z-scores of `values` of the condition `condition_index`."""
        transformed = self.schema.log_transform_condition(condition_index, values)
        return np.asarray((transformed - self.centre[condition_index]) / self.spread[condition_index])

    def unstandardize(self, condition_index: int, z_scores: Array) -> Array:
        """Return the `z_scores` of the condition `condition_index` in source units."""
        transformed = z_scores * self.spread[condition_index] + self.centre[condition_index]
        return self.schema.inverse_log_transform_condition(condition_index, transformed)

    def encode_condition(self, condition_index: int, values: Array) -> Array:
        """Return coordinates, (windows, dimensions), for `values` of the condition `condition_index`.

        A number has its z-score, a category its one-hot encoding, and an ordinal both.
        """
        kind = self.schema.conditions[condition_index].kind
        columns = []
        if kind != "category":
            columns.append(self.standardize(condition_index, values)[:, None])
        if kind != "numeric":
            level_count = len(self.schema.get_levels(condition_index))
            columns.append(values[:, None] == np.arange(level_count))
        return np.concatenate(columns, axis=1, dtype=float)

    def encode_conditions(self, conditions: Array, condition_indices: list[int]) -> Array:
        """Return coordinates, (windows, dimensions), for the columns `condition_indices` of `conditions`."""
        no_columns = np.empty((len(conditions), 0))
        encoded = [self.encode_condition(index, conditions[:, index]) for index in condition_indices]
        return np.concatenate([no_columns, *encoded], axis=1)


def compute_year_phase(times: Array) -> Array:
    """Return the time of year of `times`, which are in nanoseconds, as a fraction in [0, 1)."""
    return np.asarray(times / NANOSECONDS_PER_YEAR % 1)


def compute_day_phase(times: Array) -> Array:
    """Return the time of day of `times`, which are in nanoseconds, as a fraction in [0, 1)."""
    return np.asarray(times % NANOSECONDS_PER_DAY / NANOSECONDS_PER_DAY)


def compute_calendar_distance(clock: Clock, times: Array, target_times: Array) -> Array:
    """Return how far each of `times` is from the nearest of `target_times` in time of day and of year.

    The result, shape (times,), is the sum of the two circular distances, as fractions of a day and of a
    year. Half an hour and ten days count as 0. The time of year counts only if `clock` covers all seasons.
    """
    distances = np.zeros(len(times))
    for is_applicable, compute_phase, tolerance in (
        (clock.is_temporal, compute_day_phase, _DAY_PHASE_TOLERANCE),
        (clock.has_all_seasons, compute_year_phase, _YEAR_PHASE_TOLERANCE),
    ):
        if is_applicable:
            # boxsize=1 makes the distance periodic.
            tree = KDTree(np.unique(compute_phase(target_times))[:, None], boxsize=1)
            phase_distances, _ = tree.query(compute_phase(times)[:, None])
            distances += np.maximum(phase_distances - tolerance, 0)
    return distances
