"""The cross-validated ridge regression with which `controllability` predicts a condition from the signals."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tailsmith.arrays import Array
from tailsmith.gate.config import CONTROLLABILITY


class _NormalEquations(NamedTuple):
    """XᵀWX and XᵀWy of centered data."""

    gram: Array
    moment: Array

    def solve(self, penalty: float) -> Array:
        """Return the coefficients for the ridge `penalty`, shape (features, targets)."""
        matrix = self.gram.copy().T  # symmetric, and in LAPACK's column-major order
        matrix[np.diag_indices_from(matrix)] += penalty
        _, coefficients, status = lapack.sposv(matrix, self.moment, lower=True, overwrite_a=True)
        if status:
            raise np.linalg.LinAlgError(f"the normal equations with penalty {penalty} are singular")
        return np.asarray(coefficients)


class _Predictions(NamedTuple):
    """The predictions with one ridge penalty, and their weighted squared error on the real windows."""

    error: float
    real: Array
    candidate: Array


def predict_out_of_fold(
    features: Array,
    targets: Array,
    weights: Array,
    blocks: Array,
    candidate_features: Array,
    summary_count: int,
) -> tuple[Array, Array]:
    """Return the predictions of a weighted ridge regression for the real windows and for the candidates.

    Each fold solves (XᵀWX + λI)β = XᵀWy. A real window is predicted by the fold that did not see its block,
    and a candidate by the mean β of all folds. λ is the penalty with the least out-of-fold error.

    Args:
        features: X, float32, shape (real windows, features).
        targets: y, shape (real windows, targets). Predictions are relative to its weighted mean.
        weights: The weight of each real window; they sum to 1.
        blocks: The time block of each real window.
        candidate_features: Shape (candidates, features).
        summary_count: The number of leading features to scale up, so that they are penalized less.
    """
    folds = _assign_folds(blocks, weights)
    weights = weights.astype(np.float32)  # float64 weights would convert the features in every product
    center = weights @ features
    deviation = np.sqrt(weights @ (features - center) ** 2)
    scale = deviation + CONTROLLABILITY.feature_scale_offset
    scale[:summary_count] /= CONTROLLABILITY.summary_weight
    features = (features - center) / scale
    candidate_features = (candidate_features - center) / scale
    targets = (targets - weights @ targets).astype(np.float32)

    fold_equations = _build_normal_equations(features, targets, weights, folds)
    results = []
    for penalty in CONTROLLABILITY.ridge_penalties:
        real_predictions = np.empty(targets.shape)
        fold_coefficients = []
        for fold, equations in zip(folds, fold_equations, strict=True):
            coefficients = equations.solve(penalty)
            real_predictions[fold] = features[fold] @ coefficients
            fold_coefficients.append(coefficients)
        error = weights @ ((real_predictions - targets) ** 2).sum(axis=1)
        candidate_predictions = candidate_features @ np.mean(fold_coefficients, axis=0)
        results.append(_Predictions(error, real_predictions, candidate_predictions))
    best = min(results, key=lambda result: result.error)
    return best.real, best.candidate


def _assign_folds(blocks: Array, weights: Array) -> list[Array]:
    """Return each fold's window indices.

    Blocks are assigned round-robin in order of weight, so that every fold gets some of a rare condition.
    """
    block_ranks = np.argsort(np.argsort(-np.bincount(blocks, weights), kind="stable"))
    window_folds = block_ranks[blocks] % CONTROLLABILITY.fold_count
    return [np.flatnonzero(window_folds == fold) for fold in range(CONTROLLABILITY.fold_count)]


def _build_normal_equations(
    features: Array, targets: Array, weights: Array, folds: list[Array]
) -> list[_NormalEquations]:
    """Return, for each fold, the float32 normal equations of all the other folds."""
    root_weights = np.sqrt(weights)[:, None]
    weighted_folds = [features[fold] * root_weights[fold] for fold in folds]
    grams = [weighted.T @ weighted for weighted in weighted_folds]
    moments = [features[fold].T @ (weights[fold, None] * targets[fold]) for fold in folds]
    total_gram = sum(grams)
    total_moment = sum(moments)
    equations = []
    for fold, fold_gram, fold_moment in zip(folds, grams, moments, strict=True):
        # Center on the other folds alone: the overall mean would leak this fold's mean.
        feature_sum = weights[fold] @ features[fold]
        target_sum = weights[fold] @ targets[fold]
        remaining_weight = 1 - weights[fold].sum() + 1e-9
        gram = total_gram - fold_gram
        gram -= np.outer(feature_sum, feature_sum / remaining_weight)
        moment = total_moment - fold_moment - np.outer(feature_sum, target_sum / remaining_weight)
        equations.append(_NormalEquations(gram, moment))
    return equations
