"""Editing latent vectors: condition clustering, data selection and condition mapping combined.

The editor sees only conditions and latent vectors, so it works for any modality. See `clustering` for
`points` and `level_counts`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from tailsmith.arrays import Array
from tailsmith.generators.cts.clustering import compute_squared_distances, find_centroids
from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.mapping import ConditionMapping
from tailsmith.generators.cts.selection import select_clusters, select_examples
from tailsmith.generators.cts.trend import Trend


@dataclass(frozen=True, eq=False)
class Selection:
    """The training examples selected for an input, and the mapping fitted to them."""

    cluster_indices: Array  # nearest first
    example_indices: list[Array]  # one array per selected cluster
    mapping: ConditionMapping


@dataclass(frozen=True, eq=False)
class LatentEditor:
    """Predicts an input's latent vector under other conditions, from the latents of training examples."""

    config: CtsConfig
    level_counts: Array  # (conditions,)
    points: Array  # (examples, conditions)
    latents: Array  # (examples, latents)
    centroids: Array  # (clusters, conditions)
    cell_centroids: Array  # (latent cells, latents): k-means centroids of the trend's residuals
    # By (cluster index, cell index).
    _selection_cache: dict[tuple[int, int], Selection] = field(default_factory=dict, init=False)

    @classmethod
    def fit(
        cls, points: Array, level_counts: Array, latents: Array, config: CtsConfig, seed: int = 0
    ) -> Self:
        """Cluster the training examples by condition and by latent residual.

        Args:
            points: Their conditions, shape (examples, conditions).
            level_counts: Levels of each nominal condition, 0 for an ordered one.
            latents: Their latent means, shape (examples, latents).
            config: The hyperparameters.
            seed: Seed of both clusterings.
        """
        trend = Trend.fit(points, level_counts, latents, is_constant=not config.use_trend)
        residuals = latents - trend.predict(points)
        cell_count = min(config.latent_cell_count, len(np.unique(residuals, axis=0)))
        if cell_count:
            cell_centroids = KMeans(cell_count, random_state=seed).fit(residuals).cluster_centers_
        else:
            cell_centroids = residuals[:0]
        centroids = find_centroids(points, level_counts, config.max_clusters, seed)
        return cls(config, level_counts, points, latents, centroids, cell_centroids)

    def get_arrays(self) -> dict[str, Array]:
        """Return the arrays to save, keyed by constructor parameter."""
        return {
            "level_counts": self.level_counts,
            "points": self.points,
            "latents": self.latents,
            "centroids": self.centroids,
            "cell_centroids": self.cell_centroids,
        }

    @cached_property
    def trend(self) -> Trend:
        """The global regression of the latents on the conditions."""
        return Trend.fit(self.points, self.level_counts, self.latents, is_constant=not self.config.use_trend)

    @cached_property
    def residuals(self) -> Array:
        """The training latents minus the trend, shape (examples, latents)."""
        return np.asarray(self.latents - self.trend.predict(self.points))

    @cached_property
    def cluster_members(self) -> list[Array]:
        """The example indices of each condition cluster."""
        assignments = self.compute_centroid_distances(self.points).argmin(axis=1)
        return [np.flatnonzero(assignments == index) for index in range(len(self.centroids))]

    def compute_centroid_distances(self, points: Array) -> Array:
        """Return the squared distances from `points` to the centroids, shape (points, clusters)."""
        return compute_squared_distances(points, self.centroids, self.level_counts)

    def edit(self, latents: Array, points: Array, target_points: Array) -> Array:
        """Return the latent means μ' that the inputs would have under the target conditions.

        Args:
            latents: The inputs' latent means μ, shape (inputs, latents).
            points: Their conditions c, shape (inputs, conditions).
            target_points: The target conditions c', same shape.
        """
        edited = np.empty(latents.shape)
        for rows, selection in self.group_by_selection(latents, points):
            edited[rows] = self.apply_mapping(
                selection.mapping, latents[rows], points[rows], target_points[rows]
            )
        return edited

    def apply_mapping(
        self, mapping: ConditionMapping, latents: Array, points: Array, target_points: Array
    ) -> Array:
        """Like `edit` on `latents`, `points` and `target_points`, but with one given `mapping`.

        With f the sum of the trend and `mapping`, the paper's result is μ' = f(c'). With `keep_residual` it
        is μ' = f(c') + r (μ − f(c)), where r is the ratio of the residual scales at c' and at c.
        """
        is_changed = target_points != points
        if not self.config.keep_residual:
            return np.asarray(
                self.trend.predict(target_points) + mapping.interpolate(target_points, is_changed)
            )
        stacked_points = np.vstack([target_points, points])
        stacked_is_changed = np.vstack([is_changed, is_changed])
        means = self.trend.predict(stacked_points) + mapping.interpolate(stacked_points, stacked_is_changed)
        target_means, original_means = np.split(means, 2)
        scale_ratio = self.trend.compute_scale_ratio(points, target_points)
        return np.asarray(target_means + scale_ratio * (latents - original_means))

    def group_by_selection(self, latents: Array, points: Array) -> Iterator[tuple[Array, Selection]]:
        """Yield (input indices, their selection) for inputs with the given `latents` and `points`.

        An input's selection does not depend on the other inputs.
        """
        centroid_distances = self.compute_centroid_distances(points)
        residuals = latents - self.trend.predict(points)
        if not len(self.cell_centroids):
            for index in range(len(points)):
                yield np.array([index]), self._fit_selection(centroid_distances[index], residuals[index])
            return

        cluster_indices = centroid_distances.argmin(axis=1)
        cell_indices = cdist(residuals, self.cell_centroids).argmin(axis=1)
        keys, key_indices = np.unique(
            np.column_stack([cluster_indices, cell_indices]), axis=0, return_inverse=True
        )
        for key_index, (cluster_index, cell_index) in enumerate(keys.tolist()):
            yield (
                np.flatnonzero(key_indices == key_index),
                self._get_shared_selection(cluster_index, cell_index),
            )

    def _get_shared_selection(self, cluster_index: int, cell_index: int) -> Selection:
        """Return the cached selection for an input at the centroids of the given cluster and latent cell."""
        key = (cluster_index, cell_index)
        if key not in self._selection_cache:
            distances = self.compute_centroid_distances(self.centroids[[cluster_index]])[0]
            self._selection_cache[key] = self._fit_selection(distances, self.cell_centroids[cell_index])
        return self._selection_cache[key]

    def _fit_selection(self, centroid_distances: Array, residual: Array) -> Selection:
        # Seeded by the input, so that random selection is reproducible and independent of the batch.
        rng = np.random.default_rng(np.argsort(centroid_distances, kind="stable"))
        cluster_indices = select_clusters(centroid_distances, self.config, rng)
        example_indices = select_examples(
            residual, self.residuals, self.cluster_members, cluster_indices, self.config
        )
        rows = np.concatenate(example_indices)
        mapping = ConditionMapping.fit(
            self.points[rows],
            self.residuals[rows],
            self.level_counts,
            self.centroids[cluster_indices],
            self.config,
        )
        return Selection(cluster_indices, example_indices, mapping)
