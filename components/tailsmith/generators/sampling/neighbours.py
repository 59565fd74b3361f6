"""The steps common to the samplers that draw one of a point's nearest neighbours."""

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array

TIE_BREAK_SCALE = 1e-3  # of the noise that orders equidistant points, in standard deviations


def find_neighbours(
    points: Array, queries: Array, count: int, rng: np.random.Generator, *, noise_first: bool = False
) -> tuple[Array, Array]:
    """Return the distances and indices of each query's nearest `points`, both of shape (queries, count).

    Each point and query gets one more coordinate u, uniform below `TIE_BREAK_SCALE`, so the distance is
    √(‖p − q‖² + (uₚ − u_q)²). Without it, ties would always select the same points.

    Args:
        points: Shape (points, coordinates).
        queries: Shape (queries, coordinates).
        count: The number of neighbours, at least 2.
        rng: Draws u for the points, and then for the queries.
        noise_first: Make u the first coordinate instead of the last. This affects only rounding.
    """

    def add_noise_coordinate(coordinates: Array) -> Array:
        noise = TIE_BREAK_SCALE * rng.random((len(coordinates), 1))
        return np.hstack([noise, coordinates] if noise_first else [coordinates, noise])

    tree = KDTree(add_noise_coordinate(points))
    distances, indices = tree.query(add_noise_coordinate(queries), count)
    return distances, indices


def sample_categorical(logits: Array, rng: np.random.Generator) -> Array:
    """Return, for each row of `logits`, the column j with probability exp(logitⱼ) / Σₖ exp(logitₖ).

    This is the Gumbel-max trick: argmaxⱼ(logitⱼ + gⱼ), with standard Gumbel noise g from `rng`.
    """
    return np.asarray((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
