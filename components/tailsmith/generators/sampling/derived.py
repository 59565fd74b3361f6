"""Channels that are functions of others at the same step, such as a power curve, humidity or a total.

A generator reproduces such a relation only approximately, so the channel is computed from the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Self

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

from tailsmith.arrays import Array
from tailsmith.generators.interface import flatten_array_groups, unflatten_array_groups
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.preprocessing.interpolation import Slope, interpolate_with_tails
from tailsmith.windows import Windows

_SAMPLE_ROW_COUNT = 6000
_MIN_ROW_COUNT = 400
_CURVE_KNOT_COUNT = 300
_TAIL_KNOT_FRACTION = 0.02  # the curve continues with its slope over this many of its outer knots
_PAIR_DEGREE = 7
_CANDIDATE_PREDICTOR_COUNT = 3  # the channels with the largest linear weights are tried alone and in pairs
# Rows that ingest has filled break a relation, so it is judged by this quantile of its errors, and fitted
# without the rows that are far above it.
_INLIER_QUANTILE = 0.9
_OUTLIER_FACTOR = 3
# Relative to the channel's mean absolute change. With larger errors, computing it would remove its own noise.
_MAX_INLIER_ERROR = 0.05
_MAX_RMS_ERROR = 0.5
_MIN_LINEAR_WEIGHT = 1e-3  # standardized; a channel with less is not a term of a sum
# A window is left as generated if a predictor leaves its training range by this fraction of its width.
_RANGE_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class DerivedChannel:
    """A channel as a piecewise-linear curve of one predictor, or a polynomial of several.

    Attributes:
        channels: The index of the derived channel, followed by those of its predictors.
        predictor_range: The predictors' minima and maxima in training, shape (2, predictors).
        parameters: For one predictor, the knots' x and y, shape (2, knots). Otherwise the coefficients of a
            polynomial, which is linear for more than two predictors.
    """

    channels: Array
    predictor_range: Array
    parameters: Array

    @classmethod
    def fit(cls, rows: Array, channels: list[int], value_range: Array) -> Self:
        """Return the relation of `channels` in `rows` (rows, channels), whose extremes are `value_range`."""
        target, predictors = rows[:, channels[0]], rows[:, channels[1:]]
        predictor_range = value_range[:, channels[1:]]
        if len(channels) == 2:
            low, high = predictor_range[:, 0]
            order = np.argsort(predictors[:, 0])
            # Knots at even ranks follow the bulk of the data, and knots at even values its sparse ends.
            ranks = np.linspace(0, len(order) - 1, _CURVE_KNOT_COUNT).astype(int)
            spaced = np.searchsorted(predictors[order, 0], np.linspace(low, high, _CURVE_KNOT_COUNT))
            knots = order[np.union1d(ranks, spaced.clip(max=len(order) - 1))]
            parameters = np.stack([predictors[knots, 0], target[knots]])
        else:
            parameters = np.linalg.lstsq(_build_design(predictors, predictor_range), target)[0]
        return cls(np.array(channels), predictor_range, parameters)

    def predict(self, rows: Array) -> Array:
        """Return the derived channel's value for each of `rows`, shape (rows, channels)."""
        predictors = rows[:, self.channels[1:]]
        if len(self.channels) == 2:
            # The knots come from a sample, so they end before the predictor's range does.
            x, y = self.parameters
            span = int(_TAIL_KNOT_FRACTION * len(x)) + 1
            lower, upper = (
                Slope(y[span] - y[0], x[span] - x[0]),
                Slope(y[-1] - y[-1 - span], x[-1] - x[-1 - span]),
            )
            return interpolate_with_tails(predictors[:, 0], x, y, lower, upper)
        return np.asarray(_build_design(predictors, self.predictor_range) @ self.parameters)

    def compute_errors(self, rows: Array) -> Array:
        """Return the absolute error of `predict` for each of `rows`."""
        return np.asarray(np.abs(self.predict(rows) - rows[:, self.channels[0]]))

    def apply(self, values: Array) -> None:
        """Compute the channel in place, in the windows of `values` whose predictors are in their range."""
        low, high = self.predictor_range
        margin = _RANGE_MARGIN * (high - low)
        predictors = values[:, :, self.channels[1:]]
        is_inside = ((predictors >= low - margin) & (predictors <= high + margin)).all(axis=(1, 2))
        if is_inside.any():
            predicted = self.predict(np.concatenate(values[is_inside]))
            values[is_inside, :, self.channels[0]] = predicted.reshape(-1, values.shape[1])


def find_derived_channels(training: Windows, rng: np.random.Generator) -> list[DerivedChannel]:
    """Return the exact relations in `training`. None derives a condition's column or another's predictor.

    `rng` samples the rows on which each is fitted, and the others on which it is tested.
    """
    schema = training.schema
    modelled = ChannelEncoder(schema).numeric_channels
    all_rows = training.values.reshape(-1, len(schema.channels))
    value_range = np.stack([all_rows.min(axis=0), all_rows.max(axis=0)])
    usable = [
        index
        for index in modelled
        if np.ptp(value_range[:, index]) and not schema.channels[index].is_circular
    ]
    windows = training.values[rng.permutation(np.flatnonzero(~training.is_overlapping))]
    # Whole windows go to one side, because adjacent rows are nearly equal.
    fit_rows, test_rows = (
        rng.permutation(half.reshape(-1, len(schema.channels)))[:_SAMPLE_ROW_COUNT]
        for half in np.array_split(windows[: 2 * _SAMPLE_ROW_COUNT], 2)
    )
    if len(test_rows) < _MIN_ROW_COUNT or len(usable) < 2:
        return []
    mean_change = np.abs(np.diff(windows[:_SAMPLE_ROW_COUNT], axis=1)).mean(axis=(0, 1))

    exact_relations = []
    for target in sorted(set(usable) - {condition.channel for condition in schema.conditions}):
        for predictors in _iter_predictor_sets(
            fit_rows, target, [index for index in usable if index != target]
        ):
            relation = _fit_robustly(fit_rows, [target, *predictors], value_range)
            errors = relation.compute_errors(test_rows) / (mean_change[target] + 1e-300)
            inlier_error = np.quantile(errors, _INLIER_QUANTILE)
            if (
                inlier_error < _MAX_INLIER_ERROR
                and np.linalg.norm(errors) < _MAX_RMS_ERROR * len(errors) ** 0.5
            ):
                exact_relations.append((inlier_error, relation))
                break

    selected: list[DerivedChannel] = []
    for _, relation in sorted(exact_relations, key=lambda pair: pair[0]):
        if not any(
            relation.channels[0] in other.channels or other.channels[0] in relation.channels
            for other in selected
        ):
            selected.append(relation)
    return selected


def get_derived_arrays(relations: Sequence[DerivedChannel]) -> dict[str, Array]:
    """Return the arrays that store `relations`."""
    return flatten_array_groups({str(number): asdict(relation) for number, relation in enumerate(relations)})


def load_derived_channels(arrays: dict[str, Array]) -> list[DerivedChannel]:
    """Return the relations whose `get_derived_arrays` gave `arrays`. Their order has no effect."""
    return [DerivedChannel(**group) for group in unflatten_array_groups(arrays).values()]


def _fit_robustly(rows: Array, channels: list[int], value_range: Array) -> DerivedChannel:
    """Return `DerivedChannel.fit` on those of `rows` that fits on the other half do not miss by far."""
    halves = np.array_split(rows, 2)
    errors = np.concatenate(
        [
            DerivedChannel.fit(other, channels, value_range).compute_errors(half)
            for half, other in (halves, halves[::-1])
        ]
    )
    max_error = _OUTLIER_FACTOR * np.quantile(errors, _INLIER_QUANTILE)
    return DerivedChannel.fit(rows[errors <= max_error], channels, value_range)


def _iter_predictor_sets(rows: Array, target: int, others: list[int]) -> Iterator[list[int]]:
    """Yield sets of `others` that may determine the column `target` of `rows`, the smallest first."""
    standardized = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-300)
    predictors = standardized[:, others]
    weights = np.abs(np.linalg.lstsq(predictors.T @ predictors, predictors.T @ standardized[:, target])[0])
    ranked = [others[index] for index in np.argsort(-weights)]
    for size in (1, 2):
        yield from map(list, combinations(ranked[:_CANDIDATE_PREDICTOR_COUNT], size))
    contributing = [
        index for index, weight in zip(others, weights, strict=True) if weight > _MIN_LINEAR_WEIGHT
    ]
    if len(contributing) > 2:
        yield contributing


def _build_design(predictors: Array, predictor_range: Array) -> Array:
    """Return the polynomial terms of `predictors` (rows, predictors), scaled from their range to ±1."""
    low, high = predictor_range
    degree = _PAIR_DEGREE if predictors.shape[1] == 2 else 1
    return np.asarray(PolynomialFeatures(degree).fit_transform((2 * predictors - low - high) / (high - low)))
