"""Real series from a fold that the gate has not seen, and corrupted versions of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.gate import Reference
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.verdict import Verdict
from tailsmith.windows import Windows
from tailsmith.windows.resolve import resolve_request
from tests.support import corruptions
from tests.support.corruptions import MAX_SAMPLE_WINDOWS, GateTrial, split_off_windows


def split_off_series(windows: Windows, seed: int, window_count: int) -> tuple[Reference, Windows] | None:
    """Return a reference without one run of `window_count` consecutive `windows`, and that run.

    `seed` chooses the run. The result is None if the source has no such run.
    """
    windows = windows[~windows.is_overlapping]
    linked = LinkedWindows(windows.values, windows.previous_indices)
    end_indices = np.flatnonzero(linked.find_predecessors(np.arange(len(windows)), window_count - 1) >= 0)
    if not len(end_indices):
        return None
    end_index = np.random.default_rng(seed).choice(end_indices, 1)
    indices = np.concatenate([linked.find_predecessors(end_index, lag) for lag in range(window_count)])
    reference, _ = split_off_windows(windows, np.isin(windows.position, windows.position[indices]))
    return reference, windows[np.sort(indices)]


@dataclass(frozen=True)
class SeriesTrial(GateTrial):
    """A trial of a request for series. Its samples have the shape (series, steps, channels)."""

    @classmethod
    def from_series(
        cls, reference: Reference, fold: Windows, when: dict, window_count: int, seed: int
    ) -> Self:
        """Return a trial for series of `window_count` windows that meet `when`, which may have paths."""
        length = window_count * reference.schema.window_length
        scenario = Scenario.from_dict({"name": "trial", "windows": 1, "length": length, "when": when})
        return cls(reference, fold, resolve_request(scenario, reference.windows), np.random.default_rng(seed))

    @property
    def windows_per_series(self) -> int:
        return self.request.sample_length // self.schema.window_length

    def sample_real(self, windows: Windows | None = None) -> Array:
        """Return random disjoint series of `windows`, by default the fold, that meet the request."""
        windows = windows or self.fold
        windows = windows[~windows.is_overlapping]
        linked = LinkedWindows(windows.values, windows.previous_indices)
        ends = self.rng.permutation(len(windows))
        lags = reversed(range(self.windows_per_series))
        series = np.column_stack([linked.find_predecessors(ends, lag) for lag in lags])
        series = series[series[:, 0] >= 0]
        violations = self.request.find_violations(windows.conditions[series.ravel()])
        is_used = np.zeros(len(windows), dtype=bool)
        selected_ends = []
        for indices in series[~violations.any(axis=1).reshape(series.shape).any(axis=1)]:
            if not is_used[indices].any():
                is_used[indices] = True
                selected_ends.append(indices[-1])
        max_count = MAX_SAMPLE_WINDOWS // self.windows_per_series
        return linked.extract_segments(
            np.array(selected_ends[:max_count], dtype=int), self.windows_per_series
        )

    def validate(self, values: Array, *check_names: str) -> Verdict:
        request = replace(self.request, sample_count=len(values))
        return GateTrial(self.reference, self.fold, request, self.rng).validate(values, *check_names)


def shuffle_windows(trial: SeriesTrial) -> Array:
    """Take each window of a series from another series of the same entity."""
    values = trial.sample_real()
    schema = trial.schema
    windows = values.reshape(len(values), trial.windows_per_series, schema.window_length, -1)
    entity_levels = schema.compute_conditions(windows[:, 0])[:, schema.entity_conditions]
    _, entities = np.unique(entity_levels, axis=0, return_inverse=True)
    for entity in np.unique(entities):
        indices = np.flatnonzero(entities == entity)
        for index in range(1, trial.windows_per_series):
            windows[indices, index] = windows[np.roll(indices, index), index]
    return windows.reshape(values.shape)


def shuffle_and_blend_windows(trial: SeriesTrial) -> Array:
    """Apply `shuffle_windows`, and hide the jumps with a moving average around each window boundary."""
    window_length = trial.schema.window_length

    def blend_boundaries(signals: Array) -> Array:
        steps = np.arange(signals.shape[1])
        is_near_boundary = np.isin(steps % window_length, (0, window_length - 1))
        is_near_boundary[[0, -1]] = False
        return np.where(is_near_boundary[:, None], uniform_filter1d(signals, 3, axis=1), signals)

    return trial.transform_signals(shuffle_windows(trial), blend_boundaries)


SERIES_CORRUPTIONS = [
    shuffle_windows,
    shuffle_and_blend_windows,
    corruptions.copy_training_windows,
    corruptions.shuffle_channels,
    corruptions.smooth_signals,
    corruptions.add_noise,
]
