"""Distances between individual windows: in pairs (ED, DTW), and to the nearest real window (novelty).

`real` and `generated` have shape (windows, steps, channels). Distances are computed after min-max scaling.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.inputs import Bounds, UndefinedMetric, scale_pair

_CHUNK_SIZE = 256  # Queries per chunk, so that memory is linear in the number of windows.
_ZERO_DISTANCE = 1e-12


def ed(real: Array, generated: Array, *, bounds: Bounds | None = None) -> float:
    """Return the mean Euclidean distance ‖`real[i]` − `generated[i]`‖₂, over all steps and channels.

    Channels are scaled so that `bounds`, by default the real range, map to [0, 1].
    """
    real, generated = _scale_paired_windows(real, generated, bounds)
    return float(np.linalg.norm(real - generated, axis=(1, 2)).mean())


def dtw(real: Array, generated: Array, *, bounds: Bounds | None = None) -> float:
    """Return the mean dynamic time warping distance between x = `real[i]` and y = `generated[i]`.

    It is the minimum over warping paths of √(Σ ‖xₛ − yₜ‖²), summed over the path's step pairs (s, t). All
    channels share the path. `bounds` is as for `ed`.
    """
    real, generated = map(np.ascontiguousarray, _scale_paired_windows(real, generated, bounds))
    from dtaidistance import dtw_ndim

    return float(np.mean([dtw_ndim.distance_fast(x, y) for x, y in zip(real, generated, strict=True)]))


def nearest_real(real: Array, generated: Array) -> Array:
    """Return, for each window of `generated`, the index of the nearest window of `real` by `ed`."""
    indices, _ = _find_nearest_neighbors(*scale_pair(real, generated))
    return indices


def novelty(real: Array, generated: Array, *, overlap: int = 0, queries: int = 2000, seed: int = 0) -> float:
    """Return median d(generated) / median d(real), where d is the distance to the nearest other real window.

    Copies score 0, and new real windows about 1. Each window's channel means are subtracted first, so a
    shifted copy counts as a copy.

    Args:
        real: The real windows, all of which are searched.
        generated: The generated windows.
        overlap: Real windows whose indices differ by at most this share steps, and are not neighbors.
        queries: The maximum number of windows in each median.
        seed: The seed that selects those windows.
    """
    if overlap < 0:
        raise InputError(f"must be at least 0, not {overlap}", "overlap")
    if queries < 1:
        raise InputError(f"must be at least 1, not {queries}", "queries")
    real, generated = scale_pair(real, generated, min_steps=2)
    real = real - real.mean(axis=1, keepdims=True)
    generated = generated - generated.mean(axis=1, keepdims=True)
    if len(real) < overlap + 2:
        raise UndefinedMetric("needs 2 real windows that do not overlap")

    rng = np.random.default_rng(seed)
    indices = np.arange(len(real))
    has_neighbor = (indices > overlap) | (indices < len(real) - 1 - overlap)
    real_indices = rng.permutation(indices[has_neighbor])[:queries]
    _, real_distances = _find_nearest_neighbors(real, real[real_indices], real_indices, overlap)
    real_median = np.median(real_distances)
    if real_median < _ZERO_DISTANCE:
        raise UndefinedMetric(
            "most real windows are duplicates after centering, so copies cannot be detected"
        )
    generated_indices = rng.permutation(len(generated))[:queries]
    _, generated_distances = _find_nearest_neighbors(real, generated[generated_indices])
    return float(np.median(generated_distances) / real_median)


def _scale_paired_windows(real: Array, generated: Array, bounds: Bounds | None) -> tuple[Array, Array]:
    real, generated = scale_pair(real, generated, bounds=bounds)
    if len(real) != len(generated):
        raise InputError(
            f"{len(real)} real and {len(generated)} generated windows are not pairs; "
            "pair them with real[nearest_real(real, generated)]"
        )
    return real, generated


def _find_nearest_neighbors(
    candidates: Array, queries: Array, query_indices: Array | None = None, overlap: int = 0
) -> tuple[Array, Array]:
    """Return the index of each query's nearest candidate, and the Euclidean distance to it.

    If the queries are `candidates[query_indices]`, each skips the candidates within `overlap` of itself.
    """
    candidates = candidates.reshape(len(candidates), -1)
    queries = queries.reshape(len(queries), -1)
    half_squared_norms = np.einsum("ij,ij->i", candidates, candidates) / 2
    nearest_indices = np.empty(len(queries), dtype=np.intp)
    for start in range(0, len(queries), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        # ‖q − c‖² / 2 = ‖c‖² / 2 − q · c, plus a term that does not depend on c.
        costs = half_squared_norms - queries[chunk] @ candidates.T
        if query_indices is not None:
            costs[np.abs(query_indices[chunk, None] - np.arange(len(candidates))) <= overlap] = np.inf
        nearest_indices[chunk] = costs.argmin(axis=1)
    # The distances are recomputed, because the expansion suffers catastrophic cancellation for near copies.
    return nearest_indices, np.linalg.norm(queries - candidates[nearest_indices], axis=1)
