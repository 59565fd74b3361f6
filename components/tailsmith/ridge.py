"""Ridge regression in NumPy, without an intercept.

X is the design matrix, Y the targets, and P the penalty matrix. A scalar `penalty` λ stands for P = λI.
"""

import numpy as np

from tailsmith.arrays import Array


def solve_normal_equations(gram: Array, moments: Array, penalty: float | Array) -> Array:
    """Return (G + P)⁻¹ M for the Gram matrix G = `gram`, M = `moments` and P = `penalty`."""
    penalty_matrix = penalty * np.eye(len(gram)) if np.ndim(penalty) == 0 else penalty
    return np.linalg.solve(gram + penalty_matrix, moments)


def solve_ridge(design: Array, targets: Array, penalty: float | Array) -> Array:
    """Return B = (XᵀX + P)⁻¹ XᵀY, which minimizes ‖Y − XB‖² + tr(BᵀPB).

    `design` has shape (rows, features), `targets` (rows, outputs), and the result (features, outputs).
    """
    return solve_normal_equations(design.T @ design, design.T @ targets, penalty)


def compute_ridge_projection(design: Array, penalty: float | Array) -> Array:
    """Return (XᵀX + P)⁻¹ Xᵀ, which maps any targets to their ridge coefficients.

    `design` has shape (rows, features), and the result (features, rows).
    """
    return solve_normal_equations(design.T @ design, design.T, penalty)
