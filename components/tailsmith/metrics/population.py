"""The PaD-TS paper's population-level metrics, VDS and FDDS. Lower is better."""

from typing import Literal

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.dependence import correlations, mutual_informations
from tailsmith.metrics.inputs import Bounds, UndefinedMetric, scale_pair, validate_pair
from tailsmith.metrics.mmd import compute_squared_mmd

_DEPENDENCY_FUNCTIONS = {"correlation": correlations, "mutual_information": mutual_informations}


def vds(
    real: Array,
    generated: Array,
    *,
    bounds: Bounds | None = None,
    subsample: int | None = None,
    seed: int = 0,
) -> float:
    """Return the value distribution shift: the mean over channels of MMD²(real values, generated values).

    Args:
        real: Shape (windows, steps, channels).
        generated: Shape (windows, steps, channels).
        bounds: The values of each channel that are scaled to 0 and 1; by default the real range.
        subsample: The number of values to keep per channel and set; by default all. The paper keeps 10,000.
        seed: The seed of the subsample.
    """
    if subsample is not None and subsample < 1:
        raise InputError(f"must be at least 1, not {subsample}", "subsample")
    real, generated = scale_pair(real, generated, bounds=bounds)
    rng = np.random.default_rng(seed)

    def select_values(windows: Array, channel: int) -> Array:
        values = windows[..., channel].ravel()
        return values if subsample is None else rng.choice(values, min(subsample, len(values)), replace=False)

    shifts = [
        compute_squared_mmd(select_values(real, channel), select_values(generated, channel))
        for channel in range(real.shape[2])
    ]
    return float(np.mean(shifts))


def fdds(
    real: Array,
    generated: Array,
    *,
    lag: int = 0,
    dependency: Literal["correlation", "mutual_information"] = "correlation",
) -> float:
    """Return the functional dependency distribution shift: the mean of MMD² over channel pairs.

    A pair's real and generated samples have one dependency value from each window.

    Args:
        real: Shape (windows, steps, channels).
        generated: Shape (windows, steps, channels).
        lag: The offset between a pair's channels, in steps. Unless it is 0, each pair counts in both orders.
        dependency: The measure of dependence.
    """
    if dependency not in _DEPENDENCY_FUNCTIONS:
        raise InputError(
            f"unknown value {dependency!r}; choose from {', '.join(_DEPENDENCY_FUNCTIONS)}", "dependency"
        )
    real, generated = validate_pair(real, generated)
    if real.shape[2] < 2:
        raise UndefinedMetric("needs at least 2 channels to make a pair")
    compute_dependencies = _DEPENDENCY_FUNCTIONS[dependency]
    samples = zip(compute_dependencies(real, lag).T, compute_dependencies(generated, lag).T, strict=True)
    return float(np.mean([compute_squared_mmd(x, y) for x, y in samples]))
