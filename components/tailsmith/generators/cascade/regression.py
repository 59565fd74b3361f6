"""Ridge regressions that choose their penalties by leave-one-out cross-validation."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import CONTINUATION


def fit_two_stage_ridge(design: Array, targets: Array, preferred_columns: list[Array]) -> tuple[Array, Array]:
    """Regress each target on its preferred columns, then the residual on all columns as far as that helps.

    This suits many columns and few rows.

    Args:
        design: Centred, shape (rows, columns).
        targets: Centred, shape (rows, targets).
        preferred_columns: For each target, the indices of the columns of its first stage.

    Returns:
        The slopes, shape (columns, targets), and the second stage's leave-one-out residuals.
    """
    first_slopes = np.zeros((design.shape[1], targets.shape[1]))
    for target, columns in enumerate(preferred_columns):
        slopes, _ = _fit_ridge_leave_one_out(design[:, columns], targets[:, target, None])
        first_slopes[columns, target] = slopes[:, 0]
    second_slopes, residuals = _fit_ridge_leave_one_out(design, targets - design @ first_slopes)
    return first_slopes + second_slopes, residuals


def _fit_ridge_leave_one_out(design: Array, targets: Array) -> tuple[Array, Array]:
    """Return the slopes and leave-one-out residuals under each target's best penalty; 0 slopes if none helps.

    One eigendecomposition serves every penalty. A leave-one-out residual is residual / (1 − leverage).
    """
    eigenvalues, eigenvectors = np.linalg.eigh(design.T @ design)
    rotated = design @ eigenvectors
    moments = rotated.T @ targets
    squares = rotated**2
    best_slopes = np.zeros_like(moments)
    best_residuals = targets
    for penalty in CONTINUATION.ridge_penalties:
        inverse = 1 / (eigenvalues + penalty * len(design))[:, None]
        slopes = inverse * moments
        leverage = squares @ inverse
        residuals = (targets - rotated @ slopes) / np.maximum(
            1 - leverage, CONTINUATION.min_leverage_complement
        )
        is_better = (residuals**2).sum(axis=0) < (best_residuals**2).sum(axis=0)
        best_slopes = np.where(is_better, slopes, best_slopes)
        best_residuals = np.where(is_better, residuals, best_residuals)
    return eigenvectors @ best_slopes, best_residuals
