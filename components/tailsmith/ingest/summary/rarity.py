"""Counting the real windows and the distinct events that support each rare value of a condition."""

from dataclasses import dataclass

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.windows import Windows
from tailsmith.windows.channel import FLOAT_TOLERANCE
from tailsmith.windows.windows import MIN_OBSERVED_EVENTS

_TAIL_FRACTIONS = (0.1, 0.05, 0.01)
# Ties can put far more windows beyond a quantile. Zero rainfall is the minimum, but it is not a tail.
_MAX_TAIL_FRACTION = 0.25


@dataclass(frozen=True)
class ConditionSupport:
    """The real data that satisfies one level or one tail of a condition.

    The field names are keys in the output of `inspect --json`.
    """

    condition: str
    when: Level | dict[str, float]  # as under a scenario's `when`: a level, {"min": x} or {"max": x}
    share: float  # the fraction of all windows
    windows: int
    events: int  # uninterrupted episodes
    held_out_events: int

    @property
    def is_observed(self) -> bool:
        """Whether the gate would rate the evidence as observed rather than sparse."""
        return self.events >= MIN_OBSERVED_EVENTS or self.share > 0.5


def measure_condition_support(windows: Windows, condition_index: int) -> list[ConditionSupport]:
    """Return the support in `windows` for the values of the condition `condition_index`.

    A category gives each level, rarest first. A numeric condition gives its upper and then its lower tails.
    """
    is_anchored = ~windows.is_overlapping
    values = windows.conditions[:, condition_index]
    weights = windows.weights * is_anchored

    def measure_support(when: Level | dict[str, float], is_match: Array) -> ConditionSupport:
        window_count = int(weights[is_match].sum())
        return ConditionSupport(
            condition=windows.schema.conditions[condition_index].name,
            when=when,
            share=float(window_count / weights.sum()),
            windows=window_count,
            events=windows.count_events(is_match & is_anchored),
            held_out_events=windows.count_events(is_match & is_anchored, windows.held_out),
        )

    levels = windows.schema.get_levels(condition_index)
    if levels:
        supports = [measure_support(level, values == index) for index, level in enumerate(levels)]
        return sorted(supports, key=lambda support: support.windows)

    population = values[windows.population_indices]
    tails = []
    for bound_name, sign in (("min", 1), ("max", -1)):  # a lower tail is an upper tail of the negated values
        quantiles = np.quantile(sign * population, 1 - np.array(_TAIL_FRACTIONS), method="higher")
        for threshold in np.unique(round_down(quantiles, float(np.ptp(population)))):
            bound = float(sign * threshold) + 0.0  # adding 0.0 converts -0.0 to 0.0
            tail = measure_support({bound_name: bound}, sign * values >= threshold - FLOAT_TOLERANCE)
            if tail.share <= _MAX_TAIL_FRACTION:
                tails.append(tail)
    return tails


def round_down(values: Array, value_range: float) -> Array:
    """Return `values` rounded down to the decimal place of the third significant digit of `value_range`."""
    decimals = 2 - int(np.floor(np.log10(value_range or 1)))
    scale = 10.0**decimals
    return np.asarray(np.round(np.floor(values * scale + FLOAT_TOLERANCE) / scale, decimals))
