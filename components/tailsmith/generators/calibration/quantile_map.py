"""A monotone map from the distribution of a generated statistic to that of the real one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.calibration.tuning import CALIBRATION

_TAIL_KNOT_FRACTION = 0.15  # the mean spacing of this outer fraction of the real knots is extrapolated


@dataclass(frozen=True, eq=False)
class QuantileMap:
    """Piecewise linear from the increasing knots `source` to `target`, and constant beyond them.

    Without knots it is the identity.
    """

    source: Array
    target: Array

    @classmethod
    def fit(
        cls,
        generated: Array,
        real: Array,
        block_count: int | None = None,
        min_distance: float = CALIBRATION.min_scaled_distance,
    ) -> Self:
        """Return the map from the sample `generated` to the sample `real`; both may have any shape.

        With `block_count`, the number of independent time blocks in `real`, it is the identity unless the
        samples' Kolmogorov–Smirnov distance, times √`block_count`, exceeds `min_distance`.
        """
        generated = np.sort(generated, axis=None)
        real = np.sort(real, axis=None)
        if block_count is not None:
            distance = _compute_kolmogorov_distance(generated, real)
            if distance * block_count**0.5 <= min_distance:
                return cls(np.empty(0), np.empty(0))

        # A new value exceeds the largest of n with probability 1 / (n + 1).
        ranks = np.linspace(0, len(real) - 1, min(len(real), CALIBRATION.max_quantile_knots))
        target = np.interp(ranks, np.arange(len(real)), real)
        probabilities = np.r_[0, (ranks + 1) / (len(real) + 1), 1]
        tail_size = max(int(_TAIL_KNOT_FRACTION * len(real)), 1) if len(real) > 1 else 0
        lower_spacing = (real[tail_size] - real[0]) / max(tail_size, 1)
        upper_spacing = (real[-1] - real[-1 - tail_size]) / max(tail_size, 1)
        target = np.r_[real[0] - lower_spacing, target, real[-1] + upper_spacing]
        source = np.interp(probabilities * (len(generated) - 1), np.arange(len(generated)), generated)

        # A point mass of `generated` takes the middle one of its targets.
        source, first_indices, counts = np.unique(source, return_index=True, return_counts=True)
        return cls(source, target[first_indices + counts // 2])

    def __call__(self, values: Array) -> Array:
        """Return `values`, of any shape, mapped."""
        return np.interp(values, self.source, self.target) if len(self.source) else values


def _compute_kolmogorov_distance(first: Array, second: Array) -> float:
    """Return the largest difference between the distribution functions of two sorted samples."""
    points = np.concatenate([first, second])
    first_fractions = np.searchsorted(first, points, "right") / len(first)
    second_fractions = np.searchsorted(second, points, "right") / len(second)
    return float(np.abs(first_fractions - second_fractions).max())
