"""Condition clustering, against planted centroids and distances computed by hand."""

import numpy as np
import pytest

from tailsmith.generators.cts.clustering import compute_squared_distances, find_centroids
from tailsmith.generators.cts.config import CtsConfig


@pytest.mark.parametrize(
    ("level_counts", "expected"),
    [
        ([0, 0], [[-3, 0], [0, 3], [3, 0]]),
        ([3, 0], [[0, -3], [1, 3], [2, 0]]),
        ([3, 3, 3, 3], [[0, 0, 0, 0], [1, 1, 2, 2], [2, 2, 1, 1]]),
    ],
    ids=["k-means", "k-prototypes", "k-modes"],
)
def test_clustering_recovers_planted_centroids(rng, level_counts, expected):
    level_counts = np.array(level_counts)
    points = np.repeat(expected, 200, axis=0).astype(float)
    points += 0.2 * rng.normal(size=points.shape) * (level_counts == 0)
    is_mislabelled = (level_counts > 0) & (rng.random(points.shape) < 0.02)
    points = np.where(is_mislabelled, (points + 1) % 3, points)
    centroids = find_centroids(points, level_counts, 3, seed=0)
    np.testing.assert_allclose(centroids[centroids[:, 0].argsort()], expected, atol=0.1)


@pytest.mark.parametrize(("point_count", "expected_count"), [(2000, 50), (200, 10)])
def test_default_cluster_count_shrinks_for_small_data(rng, point_count, expected_count):
    points = rng.normal(size=(point_count, 2))
    assert len(find_centroids(points, np.zeros(2, int), CtsConfig().max_clusters, 0)) == expected_count


def test_nominal_distance_is_independent_of_level_index():
    centroids = np.array([[1, 1], [7, 1], [0, 3]])
    distances = compute_squared_distances(np.array([[0.0, 1.0]]), centroids, np.array([8, 0]))
    np.testing.assert_allclose(distances, [[0.5, 0.5, 4]])
