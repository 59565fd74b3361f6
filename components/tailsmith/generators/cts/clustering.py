"""Condition clustering (Section 4.2): k-means, k-modes or k-prototypes, depending on the condition types.

Throughout `cts`, `points` has shape (examples, conditions). An ordered condition is a standardized number,
and a nominal one is a level index. `level_counts` has shape (conditions,) and holds the number of levels of
each nominal condition, and 0 for each ordered one.
"""

import numpy as np
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, kmeans_plusplus

from tailsmith.arrays import Array

# k-prototypes' γ, the squared distance between different levels: Huang's choice for standardized numbers.
_LEVEL_MISMATCH_COST = 0.5
_MIN_MEAN_CLUSTER_SIZE = 20
# kmodes loops over points in Python, so it is fitted to a subsample, for few iterations.
_KMODES_SAMPLE_SIZE = 3000
_KMODES_MAX_ITERATIONS = 8


def encode_one_hot(points: Array, level_counts: Array) -> Array:
    """Return `points` with each nominal condition (nonzero in `level_counts`) as scaled one-hot columns.

    The scale makes the squared Euclidean distance between rows equal to the k-prototypes distance.
    """
    if not len(level_counts):
        return np.zeros((len(points), 1))
    columns = []
    for values, level_count in zip(points.T, level_counts, strict=True):
        if level_count:
            columns.append((values[:, None] == np.arange(level_count)) * np.sqrt(_LEVEL_MISMATCH_COST / 2))
        else:
            columns.append(values[:, None])
    return np.hstack(columns)


def compute_squared_distances(points: Array, centroids: Array, level_counts: Array) -> Array:
    """Return the k-prototypes distances from `points` to `centroids`, shape (points, centroids).

    Each is Σ (x − y)² over ordered conditions, plus γ for each nominal one in `level_counts` that differs.
    """
    encoded_points = encode_one_hot(points, level_counts)
    encoded_centroids = encode_one_hot(centroids, level_counts)
    return np.asarray(cdist(encoded_points, encoded_centroids, "sqeuclidean"))


def find_centroids(points: Array, level_counts: Array, max_clusters: int, seed: int) -> Array:
    """Cluster the conditions.

    Args:
        points: Shape (examples, conditions).
        level_counts: Levels of each nominal condition, 0 for an ordered one.
        max_clusters: Upper bound on the number of clusters; small data sets get fewer.
        seed: Seed of the initialization.

    Returns:
        The centroids of the non-empty clusters, shape (clusters, conditions).
    """
    cluster_count = min(max_clusters, max(len(points) // _MIN_MEAN_CLUSTER_SIZE, 2))
    distinct_points = np.unique(points, axis=0) if len(level_counts) else points[:1]
    if len(distinct_points) <= cluster_count:
        centroids = distinct_points
    elif (level_counts > 0).any():
        centroids = _cluster_nominal_conditions(points, level_counts, cluster_count, seed)
    else:
        centroids = KMeans(cluster_count, random_state=seed).fit(points).cluster_centers_
    assignments = compute_squared_distances(points, centroids, level_counts).argmin(axis=1)
    return np.asarray(centroids[np.unique(assignments)])


def _cluster_nominal_conditions(points: Array, level_counts: Array, cluster_count: int, seed: int) -> Array:
    """Return the centroids of k-modes if all conditions are nominal, and of k-prototypes otherwise."""
    is_nominal = level_counts > 0
    # k-means++ runs on all points, so that a rare level gets a cluster even if the subsample would miss it.
    _, initial_indices = kmeans_plusplus(
        encode_one_hot(points, level_counts), cluster_count, random_state=seed
    )
    other_indices = np.delete(np.arange(len(points)), initial_indices)
    other_indices = np.random.default_rng(seed).permutation(other_indices)
    sample = points[np.r_[initial_indices, other_indices[:_KMODES_SAMPLE_SIZE]]]
    distinct_points = np.unique(sample, axis=0)
    if len(distinct_points) <= cluster_count:
        return distinct_points

    # kmodes expects initial levels as ranks among the levels that occur in the sample.
    initial_ranks = np.column_stack(
        [np.unique(column, return_inverse=True)[1][:cluster_count] for column in sample.T[is_nominal]]
    )
    options = {
        "n_clusters": cluster_count,
        "max_iter": _KMODES_MAX_ITERATIONS,
        "n_init": 1,
        "random_state": seed,
    }
    if is_nominal.all():
        return np.asarray(KModes(init=initial_ranks, **options).fit(sample).cluster_centroids_, dtype=float)

    initial_numbers = sample[:cluster_count, ~is_nominal]
    estimator = KPrototypes(init=[initial_numbers, initial_ranks], gamma=_LEVEL_MISMATCH_COST, **options)
    estimator.fit(sample, categorical=np.flatnonzero(is_nominal).tolist())
    centroids = np.empty((cluster_count, len(level_counts)))
    # kmodes returns the numeric columns first.
    centroids[:, np.argsort(is_nominal, kind="stable")] = estimator.cluster_centroids_
    return centroids
