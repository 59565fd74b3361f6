"""Channels that are measured only every few steps and held in between, as an analyser's are.

The decoder learns such a period only approximately, and cannot know a window's phase. Sampling imposes both.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array

# A channel has a period if this fraction of its changes keep to their window's phase,
_MIN_SCHEDULED_FRACTION = 0.99
# and this fraction of the scheduled steps have a change. At the others, the same reading recurs.
_MIN_CHANGED_FRACTION = 0.8
_MIN_PERIODS_PER_WINDOW = 3  # in fewer, any one or two changes would appear scheduled
_MIN_PHASE_FREQUENCY = 0.1  # of a common phase, relative to the most common one
_MAX_STORED_WINDOWS = 1000


@dataclass(frozen=True, eq=False)
class UpdateSchedule:
    """When each channel gets a new reading. A window's *phase* is the step of its first, modulo the period.

    Attributes:
        periods: The steps between a channel's readings, or 1 if it has no schedule; shape (channels,).
        phases: Those of training windows, shape (windows, channels).
    """

    periods: Array
    phases: Array

    @classmethod
    def fit(cls, encoded: Array) -> Self | None:
        """Return the schedule of `encoded` (windows, steps, channels), or None if no channel has one."""
        encoded = encoded[np.random.default_rng(0).permutation(len(encoded))[:_MAX_STORED_WINDOWS]]
        periods = np.array([_find_period(series) for series in np.moveaxis(encoded, 2, 0)])
        return cls(periods, _find_phases(encoded, periods)) if (periods > 1).any() else None

    def sample_phases(self, window_count: int, rng: np.random.Generator) -> Array:
        """Return the phases of `window_count` training windows that `rng` draws, (windows, channels)."""
        return rng.choice(self.phases, window_count)

    def find_usual_windows(self, encoded: Array) -> Array:
        """Return which windows of `encoded` have, in every channel, a phase that is common in `phases`."""
        is_usual = np.ones(len(encoded), dtype=bool)
        for period, stored, actual in zip(
            self.periods, self.phases.T, _find_phases(encoded, self.periods).T, strict=True
        ):
            counts = np.bincount(stored, minlength=period)
            is_usual &= counts[actual] >= _MIN_PHASE_FREQUENCY * counts.max()
        return is_usual

    def continue_phases(self, previous: Array) -> Array:
        """Return the phases of the windows that follow `previous`, shape (windows, steps, channels)."""
        return np.asarray((_find_phases(previous, self.periods) - previous.shape[1]) % self.periods)


def _find_period(series: Array) -> int:
    """Return the steps between the readings of `series`, shape (windows, steps); 1 if it has no schedule."""
    windows, steps = np.nonzero(np.diff(series, axis=1))
    intervals = np.diff(steps)[np.diff(windows) == 0]
    period = int(np.bincount(intervals, minlength=1).argmax())
    if not 1 < period <= series.shape[1] // _MIN_PERIODS_PER_WINDOW:
        return 1
    scheduled_count = _count_changes_by_phase(series, period).max(axis=1).sum()
    possible_count = len(np.unique(windows)) * (series.shape[1] - 1) / period
    is_regular = scheduled_count >= _MIN_SCHEDULED_FRACTION * len(steps)
    return period if is_regular and scheduled_count >= _MIN_CHANGED_FRACTION * possible_count else 1


def _find_phases(encoded: Array, periods: Array) -> Array:
    """Return the phase of each window and channel of `encoded`, whose channels have `periods`."""
    return np.column_stack(
        [
            _count_changes_by_phase(series, period).argmax(axis=1)
            for series, period in zip(np.moveaxis(encoded, 2, 0), periods, strict=True)
        ]
    )


def _count_changes_by_phase(series: Array, period: int) -> Array:
    """Return the changes of `series` (windows, steps) into each step modulo `period`: (windows, period)."""
    has_phase = np.arange(1, series.shape[1])[:, None] % period == np.arange(period)
    return np.asarray((np.diff(series, axis=1) != 0) @ has_phase.astype(int))
