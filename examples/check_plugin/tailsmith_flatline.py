"""A gate check that rejects signals stuck at one value, which a downstream model would take for a fault."""

import numpy as np
from numpy.typing import NDArray

from tailsmith.gate import Check, CheckPart, GateContext

FLATLINE_STEPS = 4


class FlatlineCheck(Check):
    """Compares each signal's rate of flatlines with that of real windows, where some may be normal."""

    name = "flatline"
    description = "No signal is stuck at one value more often than in real data."

    def is_applicable(self, context: GateContext) -> bool:
        return context.schema.window_length >= FLATLINE_STEPS

    def measure(self, context: GateContext) -> list[CheckPart]:
        comparison = context.comparison
        return [
            comparison.measure_rate(
                name=context.schema.channels[index].name,
                real=has_flatline(comparison.real.values[:, :, index]),
                candidate=has_flatline(comparison.candidate.values[:, :, index]),
                predicate=f"repeat one value for {FLATLINE_STEPS} steps",
            )
            for index in context.schema.signal_channels
        ]


def has_flatline(readings: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Return whether each window of `readings`, shape (windows, steps), has a run of equal values."""
    runs = np.lib.stride_tricks.sliding_window_view(readings, FLATLINE_STEPS, axis=1)
    return np.asarray((np.ptp(runs, axis=2) == 0).any(axis=1))
