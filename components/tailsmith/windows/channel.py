"""One column of a source as ingest found it, and the transforms of its values."""

from types import ModuleType
from typing import Any, cast

import numpy as np
from pydantic import Field

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.windows.angles import unwrap_angles, wrap_angles
from tailsmith.windows.frozen_model import FrozenModel

FLOAT_TOLERANCE = 1e-9  # absorbs float64 rounding error in comparisons

_MAX_LOG_VALUE = 60  # keeps the exponential of an extreme model output finite
_DECIMALS_BEYOND_RESOLUTION = 6


class Channel(FrozenModel):
    """One column of the source, as a channel of the windows array.

    Attributes:
        dtype: The Arrow type in which the column is published.
        low: The lower bound on a reading.
        high: The upper bound on a reading.
        resolution: The quantization step of readings, or None if they are continuous.
        states: The sorted values of a numeric column that takes only a few, such as a state code.
        log_offset: Set for a skewed positive channel, which is modelled on a log scale.
        copy_of: The name of the channel that this one duplicates.
        levels: The levels of a category or an ordinal, whose values in windows are indices into this list.
            None for a numeric channel.
        baseline: The index of the level that means "no event" to the summaries `any` and `all`.
        steady: Whether the channel is constant within every window.
        turn_from: For a circular channel, the lowest angle in the source's convention: 0 or -180 degrees.
            Windows hold unwrapped angles. None for any other channel.
        counter: Whether the column is a running total. Windows hold its increase in each step.
        slope: For a *ramp*, such as remaining life or age, its change in each step. A ramp is not modelled:
            its condition is its value at a window's last step, and fixes the others. None for other channels.
    """

    name: str
    dtype: str
    unit: str | None = None
    low: float = -np.inf
    high: float = np.inf
    resolution: float | None = None
    states: list[float] | None = None
    log_offset: float | None = None
    copy_of: str | None = None
    levels: list[Level] | None = None
    baseline: int = 0
    steady: bool = False
    turn_from: float | None = None
    counter: bool = False
    slope: float | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def is_circular(self) -> bool:
        """Whether the channel is an angle in degrees, such as a wind direction."""
        return self.turn_from is not None

    @property
    def is_compass(self) -> bool:
        """Whether the source writes this circular channel as compass points, such as "NNE"."""
        return self.is_circular and "string" in self.dtype

    def to_window_values(self, source_values: Array) -> Array:
        """Return `source_values`, shape (windows, steps), with angles unwrapped or a counter differenced."""
        if self.turn_from is not None:
            return unwrap_angles(source_values, self.turn_from)
        if self.counter:
            return np.diff(source_values, axis=1, prepend=0)
        return source_values

    def to_source_values(self, window_values: Array) -> Array:
        """Invert `to_window_values` for `window_values`, shape (windows, steps). Counters start from 0."""
        if self.turn_from is not None:
            return wrap_angles(window_values, self.turn_from)
        if not self.counter:
            return window_values
        totals = window_values.cumsum(axis=1)
        return self.quantize(totals) if self.resolution else totals

    def advance_ramp(self, values: Array, step_counts: Array) -> Array:
        """Return this ramp `step_counts` after each of `values`, within its bounds; (values, step counts).

        `step_counts` may be negative, and may have a row for each of `values`.
        """
        assert self.slope is not None
        return self.quantize(self.quantize(values)[:, None] + self.slope * step_counts)

    def log_transform[Values](self, values: Values, xp: ModuleType = np) -> Values:
        """Return `values` on a variance-stabilizing scale, or unchanged if `log_offset` is None.

        With c = `log_offset`, x maps to log(1 + x / c) for x >= 0, and linearly to x / c below 0. Here and in
        the methods below, `xp` is the array library of `values`: NumPy or torch.
        """
        if self.log_offset is None:
            return values
        scaled = xp.divide(values, self.log_offset)
        return cast(Values, xp.log1p(scaled.clip(0, None)) + scaled.clip(None, 0))

    def inverse_log_transform[Values](self, transformed: Values, xp: ModuleType = np) -> Values:
        """Return the `transformed` values, which are on the scale of `log_transform`, in source units."""
        if self.log_offset is None:
            return transformed
        positive_part = xp.expm1(xp.clip(transformed, 0, _MAX_LOG_VALUE))
        negative_part = xp.clip(transformed, None, 0)
        return cast(Values, (positive_part + negative_part) * self.log_offset)

    def quantize[Values](self, values: Values, xp: ModuleType = np) -> Values:
        """Return `values` rounded to the nearest state, or multiple of the resolution within the bounds."""
        if self.states:
            return round_to_states(values, xp.asarray(self.states, dtype=xp.float64), xp)
        if self.resolution is None:
            return cast(Values, xp.clip(values, self.low, self.high))
        min_multiple = np.ceil(self.low / self.resolution - FLOAT_TOLERANCE)
        max_multiple = np.floor(self.high / self.resolution + FLOAT_TOLERANCE)
        multiples = xp.divide(values, self.resolution).round().clip(min_multiple, max_multiple)
        # Rounding removes the floating-point error of the product; adding 0.0 turns -0.0 into 0.0.
        decimals = _DECIMALS_BEYOND_RESOLUTION - int(np.floor(np.log10(self.resolution)))
        return cast(Values, (multiples * self.resolution).round(decimals=decimals) + 0.0)


def round_to_states[Values](values: Values, states: Any, xp: ModuleType = np) -> Values:
    """Return the nearest of the sorted `states` to each of `values`. Both are arrays of the library `xp`."""
    midpoints = (states[1:] + states[:-1]) / 2
    return cast(Values, states[xp.searchsorted(midpoints, values)])
