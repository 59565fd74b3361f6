"""Condition mapping (Section 4.3): a regression f from conditions to latent means.

A tree is constant between its splits and outside its data, so f is evaluated at knots, and interpolated
(Lemma 4.1) or extrapolated (Lemma 4.2) linearly from them.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from tailsmith.arrays import Array
from tailsmith.generators.cts.clustering import encode_one_hot
from tailsmith.generators.cts.config import CtsConfig

_FOREST_TREE_COUNT = 12
_MIN_LEAF_SIZE = 5  # examples; does not apply when `min_leaf_fraction` is 0
# Negligible; it only resolves the collinearity of one-hot columns, which sum to a constant.
_RIDGE_PENALTY = 1e-3


@dataclass(frozen=True, eq=False)
class ConditionMapping:
    """The fitted regression f and its knots. See `clustering` for `points` and `level_counts`."""

    regressor: Any
    level_counts: Array
    # For each condition, the sorted values at which f is reliable: centroids and the examples' extremes.
    knots: list[Array]

    @classmethod
    def fit(
        cls, points: Array, latents: Array, level_counts: Array, centroids: Array, config: CtsConfig
    ) -> Self:
        """Fit f* = argmin ‖μ − f(c)‖² to the selected examples.

        Args:
            points: Their conditions c, shape (examples, conditions).
            latents: Their latent means μ, shape (examples, latents).
            level_counts: Levels of each nominal condition, 0 for an ordered one.
            centroids: Centroids of the selected clusters, which are the candidate knots.
            config: Provides the regressor type, the leaf size and the knot spacing.
        """
        regressor = _build_regressor(config, len(points))
        # scikit-learn expects a single output as a 1-D array.
        targets = latents if latents.shape[1] > 1 else latents[:, 0]
        regressor.fit(encode_one_hot(points, level_counts), targets)
        knots = [
            _select_knots(candidates, values.min(), values.max(), config.min_knot_spacing)
            for candidates, values in zip(centroids.T, points.T, strict=True)
        ]
        return cls(regressor, level_counts, knots)

    def predict(self, points: Array) -> Array:
        """Return f(`points`) without interpolation, shape (points, latents)."""
        predictions = self.regressor.predict(encode_one_hot(points, self.level_counts))
        return np.asarray(predictions).reshape(len(points), -1)

    def find_knot_pairs(self, points: Array, is_changed: Array) -> tuple[Array, Array]:
        """Return the two knots from which each condition of each point is interpolated.

        Args:
            points: Shape (points, conditions).
            is_changed: Which conditions the edit changes, same shape.

        Returns:
            The nearer knots c₁ and the further knots c₂, each shaped like `points`. Both equal the point's
            own value for a nominal or unchanged condition.
        """
        near_knots = points.copy()
        far_knots = points.copy()
        for index, knots in enumerate(self.knots):
            if self.level_counts[index] or len(knots) < 2:
                continue
            rows = is_changed[:, index]
            values = points[rows, index]
            upper_indices = np.clip(np.searchsorted(knots, values), 1, len(knots) - 1)
            lower = knots[upper_indices - 1]
            upper = knots[upper_indices]
            is_lower_nearer = values < (lower + upper) / 2
            near_knots[rows, index] = np.where(is_lower_nearer, lower, upper)
            far_knots[rows, index] = np.where(is_lower_nearer, upper, lower)
        return near_knots, far_knots

    def interpolate(self, points: Array, is_changed: Array) -> Array:
        """Return μ' = f(c₁) + α (f(c₂) − f(c₁)), with α = (c' − c₁) / (c₂ − c₁); shape (points, latents).

        c' is `points`, and α is negative outside the data. Each condition marked in `is_changed` adds one
        such term (Corollaries 4.1 and 4.2), so a linear f is reproduced exactly.
        """
        near_knots, far_knots = self.find_knot_pairs(points, is_changed)
        near_latents = self.predict(near_knots)
        latents = near_latents.copy()
        is_interpolated = near_knots != far_knots
        for index in np.flatnonzero(is_interpolated.any(axis=0)):
            rows = is_interpolated[:, index]
            near = near_knots[rows, index]
            far = far_knots[rows, index]
            far_points = near_knots[rows]
            far_points[:, index] = far
            alpha = (points[rows, index] - near) / (far - near)
            latents[rows] += alpha[:, None] * (self.predict(far_points) - near_latents[rows])
        return latents


def _build_regressor(config: CtsConfig, example_count: int) -> Any:
    if config.regressor_type == "linear":
        return Ridge(_RIDGE_PENALTY)
    leaf_size = 1
    if config.min_leaf_fraction:
        leaf_size = max(round(config.min_leaf_fraction * example_count), _MIN_LEAF_SIZE)
    if config.regressor_type == "forest":
        return RandomForestRegressor(_FOREST_TREE_COUNT, min_samples_leaf=leaf_size, random_state=0)
    return DecisionTreeRegressor(min_samples_leaf=leaf_size, random_state=0)


def _select_knots(candidates: Array, low: float, high: float, min_spacing: float) -> Array:
    """Return `low`, `high` and a greedy selection of `candidates` between them, `min_spacing` apart."""
    min_spacing = max(min_spacing, 1e-6)
    knots = [low]
    for candidate in np.sort(candidates):
        if knots[-1] + min_spacing <= candidate <= high - min_spacing:
            knots.append(candidate)
    return np.unique([*knots, high])
