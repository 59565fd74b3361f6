"""Multivariate MiniRocket features (Dempster et al. 2021), from sktime.

This uses sktime's precompiled Cython build. Its numba build gives the same features after a minute of
compiling.
"""

from dataclasses import dataclass
from threading import Lock
from typing import Any, Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.metrics.inputs import validate_windows

DEFAULT_KERNEL_COUNT = 840
_KERNEL_LENGTH = 9
_MAX_MAGNITUDE = 1e30  # Far beyond any bias, and small enough that a kernel's sum fits in float32.
_GLOBAL_RNG_LOCK = Lock()  # sktime seeds numpy's global generator, whose state is saved and restored.


@dataclass(frozen=True, eq=False)
class Rocket:
    """A fitted MiniRocket transform.

    Attributes:
        window_shape: The (steps, channels) that it was fitted on.
        transformer: sktime's transformer.
    """

    window_shape: tuple[int, ...]
    transformer: Any

    @classmethod
    def fit(cls, windows: Array, *, kernels: int = DEFAULT_KERNEL_COUNT, seed: int = 0) -> Self:
        """Fit with `seed` on `windows`, whose channels must have similar scales.

        `kernels` is the number of features, and is rounded down to a multiple of 84.
        """
        from sktime.transformations.rocket import MiniRocketMultivariateCython

        windows = validate_windows(windows)
        transformer = MiniRocketMultivariateCython(num_kernels=kernels, random_state=seed % 2**31)
        with _GLOBAL_RNG_LOCK:
            rng_state = np.random.get_state()  # noqa: NPY002
            try:
                transformer.fit(_convert_to_panel(windows))
            finally:
                np.random.set_state(rng_state)  # noqa: NPY002
        return cls(windows.shape[1:], transformer)

    def transform(self, windows: Array) -> Array:
        """Return the fraction of steps at which each kernel's output on `windows` exceeds its bias.

        The result is float32 of shape (windows, features).
        """
        panel = _convert_to_panel(validate_windows(windows, window_shape=self.window_shape))
        return np.asarray(self.transformer.transform(panel), dtype=np.float32)


def _convert_to_panel(windows: Array) -> Array:
    """Return sktime's layout, (windows, channels, steps). Windows shorter than a kernel are edge-padded."""
    padding = max(_KERNEL_LENGTH - windows.shape[1], 0)
    padded = np.pad(windows, ((0, 0), (0, padding), (0, 0)), mode="edge")
    return np.ascontiguousarray(
        padded.transpose(0, 2, 1).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE), dtype=np.float32
    )
