"""Sampling one condition inside its constraint, from the data's distribution with an exponential tail."""

from dataclasses import dataclass

import numpy as np

from tailsmith.arrays import Array
from tailsmith.windows import Schema
from tailsmith.windows.condition_space import ConditionSpace
from tailsmith.windows.constraints import Constraint

_ROUNDING_TOLERANCE = 1e-9  # in units of the resolution
_UNSEEN_VALUE_WEIGHT = 0.25  # of a listed value that the data lacks, relative to a uniform weight
_MIN_SAMPLE_COUNT = 8  # to estimate a distribution or a tail from
_WINDOWS_PER_TAIL_SAMPLE = 200  # the tail is fitted on the most extreme 0.5% of the windows
_MIN_TAIL_SCALE = 0.02  # in standard deviations
_TAIL_START_QUANTILE = 0.9


def project_to_grid(schema: Schema, index: int, constraint: Constraint, values: Array) -> Array:
    """Return `values` of condition `index` of `schema` rounded to its resolution, inside `constraint`."""
    resolution = schema.get_resolution(index) if constraint.values is None else 0
    if not resolution:
        return constraint.project_values(values)
    min_quanta = np.ceil(constraint.low / resolution - _ROUNDING_TOLERANCE)
    max_quanta = np.floor(constraint.high / resolution + _ROUNDING_TOLERANCE)
    return np.asarray(np.clip(np.rint(values / resolution), min_quanta, max_quanta) * resolution)


@dataclass(frozen=True, eq=False)
class MarginalSampler:
    """Samples one condition.

    Attributes:
        space: Standardizes the condition.
        index: The condition's index in the schema.
        real_values: Its value in every training window.
        pool_size: The number of values inside a range that suffices to estimate their distribution.
    """

    space: ConditionSpace
    index: int
    real_values: Array
    pool_size: int

    def sample(
        self, constraint: Constraint, pool_values: Array, template_values: Array, rng: np.random.Generator
    ) -> Array:
        """Return a value that satisfies `constraint` for each of `template_values`.

        Args:
            constraint: A list of values, or a range.
            pool_values: The condition in the training windows that are nearest to all constraints.
            template_values: The condition in the training window that each result is based on.
            rng: The source of randomness.
        """
        if constraint.values is not None:
            return _sample_listed_values(constraint, constraint.values, pool_values, template_values, rng)
        count = len(template_values)
        if constraint.is_uniform:
            strata = rng.permutation(count) + rng.random(count)
            values = constraint.low + (constraint.high - constraint.low) * strata / count
        else:
            # Each value keeps its template's rank, which preserves the dependence between several ranges.
            sorted_pool = np.sort(pool_values)
            first_ranks = np.searchsorted(sorted_pool, template_values)
            last_ranks = np.searchsorted(sorted_pool, template_values, "right")
            probabilities = rng.uniform(first_ranks, last_ranks) / len(sorted_pool)
            quantiles = self._compute_quantiles(constraint, sorted_pool, probabilities)
            values = self.space.unstandardize(self.index, quantiles)
        return project_to_grid(self.space.schema, self.index, constraint, values)

    def _compute_quantiles(self, constraint: Constraint, sorted_pool: Array, probabilities: Array) -> Array:
        """Return the standardized quantiles at `probabilities` of the condition within `constraint`.

        The distribution is empirical if the range holds enough data. Otherwise it is uniform in the bulk of
        the data, and a truncated exponential in its tail.
        """
        real = self.space.standardize(self.index, self.real_values)
        low, high = self.space.standardize(self.index, np.array([constraint.low, constraint.high]))
        pool = self.space.standardize(self.index, sorted_pool)
        inside = pool[(pool >= low) & (pool <= high)]
        if len(inside) < self.pool_size:  # the other constraints leave too few values, so ignore them
            inside = np.sort(real[(real >= low) & (real <= high)])

        is_upper_tail = low + high > 2 * np.median(real)
        outward = real if is_upper_tail else -real
        tail_count = max(len(real) // _WINDOWS_PER_TAIL_SAMPLE, _MIN_SAMPLE_COUNT)
        tail = np.sort(outward)[-tail_count:]
        tail_scale = max(float(tail.mean() - tail[0]), _MIN_TAIL_SCALE)  # the mean excess

        if len(inside) >= max(self.pool_size // 4, _MIN_SAMPLE_COUNT):
            knots = np.r_[max(low, inside[0] - tail_scale), inside, min(high, inside[-1] + tail_scale)]
            return np.asarray(np.interp(probabilities * (len(knots) - 1), np.arange(len(knots)), knots))
        inner_end = low if is_upper_tail else -high
        if inner_end < np.quantile(outward, _TAIL_START_QUANTILE):
            return np.asarray(low + probabilities * (high - low))
        tail_probabilities = probabilities if is_upper_tail else 1 - probabilities
        excess = -tail_scale * np.log1p(tail_probabilities * np.expm1(-(high - low) / tail_scale))
        return np.asarray(low + excess if is_upper_tail else high - excess)


def _sample_listed_values(
    constraint: Constraint,
    allowed: Array,
    pool_values: Array,
    template_values: Array,
    rng: np.random.Generator,
) -> Array:
    """Return one of `allowed` for each template: in equal numbers if uniform, and otherwise the nearest.

    An allowed value that no pool value is nearest to still gets a fraction of the results.
    """
    count = len(template_values)
    if constraint.is_uniform:
        return rng.permutation(np.resize(rng.permutation(allowed), count))
    unseen = np.setdiff1d(allowed, constraint.project_values(pool_values))
    values = constraint.project_values(template_values)
    is_replaced = rng.random(count) < _UNSEEN_VALUE_WEIGHT * len(unseen) / len(allowed)
    if is_replaced.any():
        values[is_replaced] = rng.choice(unseen, is_replaced.sum())
    return values
