"""Exact nearest-neighbour distances between windows, for the `novelty` and `diversity` checks.

The windows of a nearly deterministic source, such as a trend or an oscillation, lie along a curve. Every new
window of that curve is near some training window, so nearness alone does not prove copying. Distances to the
line through two neighbours (Li and Lu 1999, "nearest feature line") do not depend on where along the curve a
window lies.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.config import NOVELTY

NO_POSITION = -np.inf  # of a window that is not part of the source, and so overlaps no training window
_NEIGHBOR_COUNT = 3


class Distances(NamedTuple):
    """Distances from queries to their three nearest training vectors, each of shape (queries,).

    Attributes:
        nearest: To the nearest one.
        nearest_line: To the line through the nearest two.
        next_line: To the line through the second and the third: how well the training data explains the
            query without its nearest neighbour.
    """

    nearest: Array
    nearest_line: Array
    next_line: Array


@dataclass(frozen=True, eq=False)
class NeighborIndex:
    """Training windows or segments, to search for neighbours that do not overlap one another in time.

    Attributes:
        vectors: float32, shape (items, size), sorted by position.
        positions: Each item's first step, on the axis of `Windows.position`.
        length: The number of steps in an item.
        rounding: Distances below this are rounding error.
    """

    vectors: Array
    positions: Array
    length: int
    rounding: float

    @classmethod
    def from_vectors(cls, vectors: Array, positions: Array, length: int) -> Self:
        """Return the index of `vectors`, whose `length` steps start at `positions`, in any order."""
        order = np.argsort(positions, kind="stable")
        typical_norm = float(np.sqrt(np.einsum("ij,ij->i", vectors, vectors).mean()))
        rounding = NOVELTY.rounding_distance_fraction * typical_norm + 1e-9
        return cls(vectors[order], positions[order], length, rounding)

    def compute_distances(self, queries: Array, query_positions: Array) -> Distances:
        """Return the distances of `queries`, shape (queries, size), from the training data.

        A query ignores the items that overlap its entry of `query_positions` in time, in any entity. A
        training window is then as new to the other ones as an independent window of the same source.
        """
        neighbors = np.empty((_NEIGHBOR_COUNT, len(queries)), dtype=int)
        for rows, scores in _iter_distance_scores(queries, self.vectors):
            excluded_positions = query_positions[rows]
            for rank in range(_NEIGHBOR_COUNT):
                self._exclude_overlaps(scores, excluded_positions)
                neighbors[rank, rows] = scores.argmin(axis=1)
                excluded_positions = self.positions[neighbors[rank, rows]]
        first, second, third = self.vectors[neighbors] - queries
        return Distances(
            nearest=np.linalg.norm(first, axis=1),
            nearest_line=_compute_line_distances(first, second),
            next_line=_compute_line_distances(second, third),
        )

    def _exclude_overlaps(self, scores: Array, positions: Array) -> None:
        """Set `scores`, shape (queries, items), to infinity for the items that overlap `positions`."""
        starts = np.searchsorted(self.positions, positions - self.length, side="right")
        stops = np.searchsorted(self.positions, positions + self.length)
        for row, start, stop in zip(scores, starts.tolist(), stops.tolist(), strict=True):
            row[start:stop] = np.inf


class TrainingDistances(NamedTuple):
    """The distances of the matched real windows and of the candidates, and `NeighborIndex.rounding`."""

    real: Distances
    candidate: Distances
    rounding: float


def compute_nearest_distances(vectors: Array) -> Array:
    """Return the distance from each of `vectors`, shape (windows, size), to the nearest other one."""
    neighbors = np.empty(len(vectors), dtype=int)
    for rows, scores in _iter_distance_scores(vectors, vectors):
        np.fill_diagonal(scores[:, rows], np.inf)
        neighbors[rows] = scores.argmin(axis=1)
    distances = np.linalg.norm(vectors - vectors[neighbors], axis=1)
    return np.where(neighbors == np.arange(len(vectors)), np.inf, distances)


def _compute_line_distances(first: Array, second: Array) -> Array:
    """Return the distance from the origin to the line through each row of `first` and of `second`."""
    direction = second - first
    along = (first * direction).sum(axis=1) / ((direction**2).sum(axis=1) + np.finfo(np.float32).tiny)
    return np.asarray(np.linalg.norm(first - along[:, None] * direction, axis=1))


def _iter_distance_scores(queries: Array, others: Array) -> Iterator[tuple[slice, Array]]:
    """Yield batches of rows of `queries` with |b|² − 2a·b, which ranks `others` b by their distance to a."""
    other_norms = np.einsum("ij,ij->i", others, others)
    batch_size = max(1, NOVELTY.distance_batch_values // len(others))
    for start in range(0, len(queries), batch_size):
        rows = slice(start, start + batch_size)
        scores = (-2 * queries[rows]) @ others.T
        scores += other_norms
        yield rows, scores
