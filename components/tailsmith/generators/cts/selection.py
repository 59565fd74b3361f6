"""Data selection (Section 4.3): diverse condition selection (DCS), then nearest neighbour search (NNS)."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cts.config import CtsConfig


def select_clusters(centroid_distances: Array, config: CtsConfig, rng: np.random.Generator) -> Array:
    """Return the indices of the selected clusters, nearest first.

    DCS selects the k₁/2 nearest clusters, for relevance, and the k₁/2 furthest, for diversity.

    Args:
        centroid_distances: Distance from the input's conditions to each centroid, shape (clusters,).
        config: Provides the selection method and k₁.
        rng: Used only by the method "random".
    """
    by_distance = np.argsort(centroid_distances, kind="stable")
    if config.selection == "all":
        return by_distance
    cluster_count = len(centroid_distances)
    selected_count = min(max(round(config.cluster_fraction * cluster_count), 2), cluster_count)
    if config.selection == "random":
        return by_distance[np.sort(rng.choice(cluster_count, selected_count, replace=False))]
    far_count = selected_count // 2
    near_count = selected_count - far_count
    return np.concatenate([by_distance[:near_count], by_distance[cluster_count - far_count :]])


def select_examples(
    query: Array, latents: Array, cluster_members: list[Array], cluster_indices: Array, config: CtsConfig
) -> list[Array]:
    """Return, for each selected cluster, the sorted indices of its k₂ members nearest to `query` (NNS).

    Args:
        query: The input's latent vector, shape (latents,).
        latents: The latent vectors of all examples, shape (examples, latents).
        cluster_members: The example indices of every cluster.
        cluster_indices: The selected clusters.
        config: Provides k₂, and whether NNS is enabled.
    """
    mean_cluster_size = len(latents) / len(cluster_members)

    def find_nearest_members(members: Array) -> Array:
        base_size = len(members) if config.neighbour_fraction_base == "own" else mean_cluster_size
        neighbour_count = max(round(config.neighbour_fraction * base_size), 1)
        if not config.use_nearest_neighbours or len(members) <= neighbour_count:
            return members
        squared_distances = ((latents[members] - query) ** 2).sum(axis=1)
        return np.sort(members[np.argpartition(squared_distances, neighbour_count)[:neighbour_count]])

    return [find_nearest_members(cluster_members[index]) for index in cluster_indices]
