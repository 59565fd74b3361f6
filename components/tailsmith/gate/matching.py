"""Nearest-neighbour matching: weights that give real windows the same conditions as the candidates."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from tailsmith.arrays import Array
from tailsmith.gate.config import MATCHING, Neighborhood
from tailsmith.gate.reference import Reference
from tailsmith.gate.subsampling import subsample_indices, subsample_weights
from tailsmith.ridge import solve_normal_equations, solve_ridge
from tailsmith.windows import Windows


@dataclass(frozen=True, eq=False)
class Match:
    """The matched real windows.

    Attributes:
        indices: Their indices in `Reference.real`.
        weights: Their weights, which sum to 1. A window that only serves `trend_weights` has weight 0.
        trend_weights: Signed weights for a regression adjustment. The matched conditions can still differ
            from the candidates', above all beyond the real data. `trend_weights @ feature` is how far a local
            linear fit expects the feature to move over that difference.
        effective_size: Kish's effective sample size, (Σw)² / Σw², before subsampling.
    """

    indices: Array
    weights: Array
    trend_weights: Array
    effective_size: float


def match_real_windows(
    reference: Reference,
    condition_indices: list[int],
    candidate_conditions: Array,
    meets_request: Array,
    required_indices: Array | None = None,
) -> Match:
    """Return the real windows whose conditions are nearest to the candidates', with weights.

    Args:
        reference: The real windows.
        condition_indices: The conditions to match on.
        candidate_conditions: Shape (candidates, conditions).
        meets_request: A mask over `reference.real`. If it covers enough blocks, only its windows get weight.
        required_indices: Real windows to include in the result, even with weight 0.
    """
    real = reference.real
    has_enough_blocks = len(np.unique(real.block[meets_request])) >= MATCHING.min_blocks_inside_request
    is_eligible = meets_request if has_enough_blocks else np.ones_like(meets_request)
    if condition_indices:
        distances = compute_condition_distances(reference, condition_indices, candidate_conditions)
        fit_weights = compute_neighbor_weights(distances, real, slice(None), MATCHING.trend_neighborhood)
        fit_weights = subsample_weights(fit_weights, MATCHING.max_trend_windows)
        weights = np.zeros(len(real))
        weights[is_eligible] = compute_neighbor_weights(
            distances[:, is_eligible], real, is_eligible, MATCHING.neighborhood
        )
    else:
        weights = real.weights.astype(float) * is_eligible
        fit_weights = subsample_weights(weights, 1)  # there is no trend to fit
    effective_size = float(weights.sum() ** 2 / (weights**2).sum())
    weights = subsample_weights(weights, MATCHING.max_matched_windows)

    indices = np.flatnonzero(weights + fit_weights)
    if required_indices is not None:
        indices = np.union1d(indices, required_indices)
    weights = weights[indices]
    real_points = reference.condition_space.encode_conditions(real.conditions[indices], condition_indices)
    candidate_points = reference.condition_space.encode_conditions(candidate_conditions, condition_indices)
    condition_gap = candidate_points.mean(axis=0) - weights @ real_points
    trend_weights = _compute_trend_weights(real_points, fit_weights[indices], condition_gap)
    return Match(indices, weights, trend_weights, effective_size)


def compute_condition_distances(
    reference: Reference, condition_indices: list[int], candidate_conditions: Array
) -> Array:
    """Return float32 distances from a sample of the candidates to each real window: (sample, real windows).

    The distance is Mahalanobis, d² = Δᵀ(I + λBBᵀ / m)Δ. B holds the ridge coefficients of m signal statistics
    on the conditions, so a condition that moves the signals more counts more.

    Args:
        reference: The real windows.
        condition_indices: The conditions to measure the distance in.
        candidate_conditions: Shape (candidates, conditions).
    """
    space = reference.condition_space
    points = space.encode_conditions(reference.baseline_conditions, condition_indices)
    points = points - points.mean(axis=0)
    summary = reference.baseline.summary
    summary = (summary - summary.mean(axis=0)) / (summary.std(axis=0) + 1e-9)
    effects = solve_ridge(points, summary, MATCHING.ridge_penalty * len(points))
    metric = np.eye(len(effects)) + MATCHING.effect_weight * effects @ effects.T / summary.shape[1]
    metric_root = np.linalg.cholesky(metric)

    anchor_budget = MATCHING.min_anchors + MATCHING.max_distance_values // len(reference.real)
    anchor_count = min(MATCHING.max_anchors, anchor_budget)
    anchors = candidate_conditions[subsample_indices(np.arange(len(candidate_conditions)), anchor_count)]
    anchor_points = space.encode_conditions(anchors, condition_indices) @ metric_root
    real_points = space.encode_conditions(reference.real.conditions, condition_indices) @ metric_root
    return np.asarray(cdist(anchor_points, real_points), dtype=np.float32)


def compute_neighbor_weights(
    distances: Array, real: Windows, selection: Array | slice, neighborhood: Neighborhood
) -> Array:
    """Return a weight for each selected real window; the weights sum to 1.

    Each candidate divides an equal weight among its neighbours, in proportion to their sampling weights.

    Args:
        distances: Shape (candidates, selected real windows).
        real: The real windows.
        selection: The windows of `real` that the columns of `distances` refer to.
        neighborhood: Which windows count as a candidate's neighbours.
    """
    blocks = real.block[selection]
    sampling_weights = real.weights[selection].astype(float)
    order = np.argsort(blocks, kind="stable")
    _, block_starts = np.unique(blocks[order], return_index=True)
    block_distances = np.minimum.reduceat(distances[:, order], block_starts, axis=1)
    block_count = min(neighborhood.min_blocks, block_distances.shape[1])
    radius = np.sort(block_distances, axis=1)[:, block_count - 1, None]
    is_neighbor = distances <= np.maximum(radius * MATCHING.radius_tolerance, neighborhood.min_radius)
    candidate_weights = 1 / (is_neighbor @ sampling_weights) / len(is_neighbor)
    return np.asarray(candidate_weights @ is_neighbor * sampling_weights)


def _compute_trend_weights(points: Array, fit_weights: Array, condition_gap: Array) -> Array:
    """Return t such that t @ y is `condition_gap` times the weighted ridge slope of any y on `points`.

    With X the centered points and W the `fit_weights`, t = WX(XᵀWX + λI)⁻¹ gap.
    """
    centered = points - fit_weights @ points
    gram = (centered.T * fit_weights) @ centered
    direction = solve_normal_equations(gram, condition_gap, MATCHING.ridge_penalty)
    return np.asarray(fit_weights * (centered @ direction))
