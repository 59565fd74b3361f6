"""Constraints on the conditions of a window. Conditions are encoded: a level is its index."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.windows.channel import FLOAT_TOLERANCE
from tailsmith.windows.schema import Schema

# The pairs (f, g) of summaries for which x <= y at every step implies f(x) <= g(y).
_ORDERED_SUMMARIES = {*combinations_with_replacement(("min", "mean", "max"), 2), ("sum", "sum")}
_FLOAT32_TOLERANCE = 1e-6  # relative rounding error of a channel that is published as float32


@dataclass(frozen=True, eq=False)
class Constraint:
    """The allowed values of one condition: those in `values`, or else the interval [low, high].

    `Request.digest` hashes the fields in this order.

    Attributes:
        is_uniform: Whether targets are drawn uniformly, instead of following the training distribution.
        is_open_below: The scenario gave no `min`, so `low` is the end of the supported range. Targets are
            drawn down to `low`, but a window below it does not violate the constraint.
        is_open_above: The same for `max` and `high`.
    """

    low: float = -np.inf
    high: float = np.inf
    values: Array | None = None
    is_uniform: bool = False
    is_open_below: bool = False
    is_open_above: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest allowed value."""
        return (self.low, self.high) if self.values is None else (self.values.min(), self.values.max())

    def project_values(self, values: Array) -> Array:
        """Return the nearest allowed value to each of `values`, in the same shape."""
        if self.values is None:
            return np.asarray(np.clip(values, self.low, self.high))
        nearest_indices = np.abs(values[..., None] - self.values).argmin(axis=-1)
        return np.asarray(self.values[nearest_indices])

    def is_violated(self, schema: Schema, condition_index: int, actual: Array) -> Array:
        """Return a mask of the `actual` values of `schema`'s condition `condition_index` that are disallowed.

        NaN is disallowed.
        """
        if self.values is not None:
            return differs_from_target(schema, condition_index, actual, self.project_values(actual))
        low = -np.inf if self.is_open_below else self.low
        high = np.inf if self.is_open_above else self.high
        excess = np.maximum(low - actual, actual - high)
        return np.asarray(~(excess <= _compute_rounding_tolerance(schema, condition_index, actual)))


# Constraints by condition index, all of which must hold.
ConstraintSet = dict[int, Constraint]


class OrderedPair(NamedTuple):
    """The indices of two conditions for which lesser <= greater holds in every window."""

    lesser: int
    greater: int
    reason: str  # for messages: " under the rule '...'", or empty for two summaries of one column


def differs_from_target(schema: Schema, condition_index: int, actual: Array, target: Array) -> Array:
    """Return a mask of where `actual` is NaN or further from `target` than half the resolution.

    Both are values of `schema`'s condition `condition_index`.
    """
    excess = np.abs(actual - target) - schema.get_resolution(condition_index) / 2
    return np.asarray(~(excess <= _compute_rounding_tolerance(schema, condition_index, actual)))


def satisfies_constraints(schema: Schema, constraints: ConstraintSet, conditions: Array) -> Array:
    """Return whether `conditions`, shape (..., conditions of `schema`), meet all `constraints`: (...)."""
    is_satisfied = np.ones(conditions.shape[:-1], dtype=bool)
    for condition_index, constraint in constraints.items():
        is_satisfied &= ~constraint.is_violated(schema, condition_index, conditions[..., condition_index])
    return is_satisfied


def iter_ordered_pairs(schema: Schema, condition_indices: list[int]) -> Iterator[OrderedPair]:
    """Yield the pairs among `schema`'s `condition_indices` in which one can never exceed the other.

    These are summaries of one column, such as its mean and its maximum, or of two columns that a rule of
    the contract orders.
    """
    reason_by_columns = {(channel.name, channel.name): "" for channel in schema.channels}
    for rule in schema.contract.parse_rules():
        reason_by_columns[str(rule.lesser), str(rule.greater)] = f" under the rule {rule.text!r}"
    for lesser, greater in permutations(condition_indices, 2):
        columns = (schema.get_channel(lesser).name, schema.get_channel(greater).name)
        summaries = (schema.conditions[lesser].summary, schema.conditions[greater].summary)
        if columns in reason_by_columns and summaries in _ORDERED_SUMMARIES:
            yield OrderedPair(lesser, greater, reason_by_columns[columns])


def _compute_rounding_tolerance(schema: Schema, condition_index: int, actual: Array) -> Array:
    """Return the absolute floating-point error to allow for each of the `actual` values."""
    is_float32 = schema.get_channel(condition_index).dtype == "float"  # Arrow's name for float32
    relative_tolerance = _FLOAT32_TOLERANCE if is_float32 else FLOAT_TOLERANCE
    return np.asarray(relative_tolerance * np.maximum(np.abs(actual), 1))
