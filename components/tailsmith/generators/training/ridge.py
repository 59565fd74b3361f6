"""Ridge regression on float32 tensors, for the parts of networks that are fitted in closed form.

`tailsmith.ridge` is the NumPy counterpart.
"""

import torch
from torch import Tensor


def solve_ridge(design: Tensor, targets: Tensor, penalty: float | Tensor) -> Tensor:
    """Return B = (XᵀX + diag(λ))⁻¹ XᵀY, shape (features, outputs).

    XᵀX and the solution are computed in float64. XᵀY, which may be much larger, stays in float32.

    Args:
        design: X, on the CPU, shape (rows, features).
        targets: Y, shape (rows, outputs).
        penalty: λ, one number or one for each feature.
    """
    precise_design = design.double()
    gram = precise_design.T @ precise_design + (penalty * torch.ones(design.shape[1])).diag()
    coefficients: Tensor = torch.linalg.solve(gram, (design.T @ targets).double())
    return coefficients.float()


def solve_ridge_with_intercept(design: Tensor, targets: Tensor, penalty: float | Tensor) -> Tensor:
    """Return the slopes B of `solve_ridge` on the centred `design`, and the unpenalized intercept ȳ − x̄B.

    The result has shape (features + 1, outputs). Its last row is the intercept.
    """
    design_mean = design.mean(0)
    slopes = solve_ridge(design - design_mean, targets, penalty)
    intercept = targets.mean(0) - design_mean @ slopes
    return torch.cat([slopes, intercept[None]])
