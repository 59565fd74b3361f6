"""A quantile transform that makes each column nearly normal, and extrapolates linearly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import norm

from tailsmith.arrays import Array
from tailsmith.generators.preprocessing.interpolation import Slope, interpolate_with_tails

_KNOT_SCORES = np.linspace(-3, 3, 25)
_TAIL_KNOT_COUNT = 6  # the slope over this many outer knots is extrapolated
# Pure normal scores would compress the ends of a uniform column, and so prevent extrapolation.
_NORMAL_SCORE_WEIGHT = 0.7


class _Knots(NamedTuple):
    """One column's piecewise-linear map. Slopes are in values per score."""

    values: Array
    scores: Array
    lower_slope: float
    upper_slope: float


@dataclass(frozen=True, eq=False)
class QuantileTransform:
    """The monotone map score = w · Φ⁻¹(F(x)) + (1 − w) · (x − median) / std, with w = 0.7, for each column.

    Equal steps in score are about equally likely everywhere. So a response that saturates in the data
    saturates in an edit, and a tied value, such as a detection floor, covers an interval of scores.

    Attributes:
        quantiles: The columns' values at the knots, shape (knots, columns).
        std: The columns' standard deviations; 1 for a constant column.
    """

    quantiles: Array
    std: Array

    @classmethod
    def fit(cls, values: Array, linear_columns: Sequence[int] = ()) -> Self:
        """Return the transform of `values`, shape (..., columns). `linear_columns` are only standardized."""
        rows = values.reshape(-1, values.shape[-1])
        std = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        quantiles = np.quantile(rows, norm.cdf(_KNOT_SCORES), axis=0)
        normal_quantiles = rows.mean(axis=0) + _KNOT_SCORES[:, None] * std
        quantiles[:, linear_columns] = normal_quantiles[:, linear_columns]
        return cls(quantiles, std)

    def __call__(self, values: Array) -> Array:
        """Return the scores of `values`, shape (..., columns)."""
        scores = np.empty(values.shape)
        for column in range(values.shape[-1]):
            knots = self._compute_knots(column)
            x = values[..., column]
            # Interpolating from both ends gives a tied value the midpoint of its interval of scores.
            ascending = interpolate_with_tails(
                x, knots.values, knots.scores, Slope(1, knots.lower_slope), Slope(1, knots.upper_slope)
            )
            descending = np.interp(-x, -knots.values[::-1], knots.scores[::-1])
            is_in_tail = (x < knots.values[0]) | (x > knots.values[-1])
            scores[..., column] = np.where(is_in_tail, ascending, (ascending + descending) / 2)
        return scores

    def inverse(self, scores: Array) -> Array:
        """Return the values that have `scores`, shape (..., columns)."""
        values = np.empty(scores.shape)
        for column in range(scores.shape[-1]):
            knots = self._compute_knots(column)
            tails = Slope(knots.lower_slope, 1), Slope(knots.upper_slope, 1)
            values[..., column] = interpolate_with_tails(
                scores[..., column], knots.scores, knots.values, *tails
            )
        return values

    def _compute_knots(self, column: int) -> _Knots:
        """Return the map of `column`. A flat tail gets the slope `std`, so that it stays invertible."""
        values = self.quantiles[:, column]
        std = self.std[column]
        linear_term = (1 - _NORMAL_SCORE_WEIGHT) * (values - np.median(values)) / std
        scores = _NORMAL_SCORE_WEIGHT * _KNOT_SCORES + linear_term

        def compute_slope(first: int, last: int) -> float:
            return float((values[last] - values[first]) / (scores[last] - scores[first]) or std)

        return _Knots(
            values, scores, compute_slope(0, _TAIL_KNOT_COUNT), compute_slope(-1 - _TAIL_KNOT_COUNT, -1)
        )
