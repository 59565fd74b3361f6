"""Features of the step-to-step differences within each window."""

import numpy as np

from tailsmith.arrays import Array

_EPSILON = 0.01  # In standard deviations. It keeps the logarithms and ratios finite for a constant series.
_SQUARED_EPSILON = 1e-4


def compute_step_features(standardized: Array) -> dict[str, Array]:
    """Return six features by name, each of shape (windows, channels).

    `standardized` has shape (windows, steps, channels). Each of its series z has mean 0 and standard
    deviation 1, or is all 0. With Δ the first difference of z, the features are:

    - step size: ln mean |Δ|
    - jitter: ln(mean |second difference| / mean |Δ|)
    - largest step: ln(max |Δ| / mean |Δ|)
    - skew: asinh(mean z³)
    - step skewness: asinh(mean Δ³ / (mean Δ²)^1.5)
    - mean step sign: mean sign(Δ)
    """
    differences = np.diff(standardized, axis=1)
    mean_difference = np.abs(differences).mean(axis=1) + _EPSILON
    max_difference = np.abs(differences).max(axis=1) + _EPSILON
    mean_second_difference = (
        np.abs(np.diff(differences, axis=1)).sum(axis=1) / differences.shape[1] + _EPSILON
    )
    third_moment = (differences**2 * differences).mean(axis=1)
    second_moment = (differences**2).mean(axis=1) + _SQUARED_EPSILON
    return {
        "step size": np.log(mean_difference),
        "jitter": np.log(mean_second_difference / mean_difference),
        "largest step": np.log(max_difference / mean_difference),
        "skew": np.arcsinh((standardized**2 * standardized).mean(axis=1)),
        "step skewness": np.arcsinh(third_moment / second_moment**1.5),
        "mean step sign": np.sign(differences).mean(axis=1),
    }
