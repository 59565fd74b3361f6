"""Decoding again the windows whose statistics are far from their targets.

One unlikely value can take the decoder outside its training distribution, and it may not return. Only the
values are sampled again. The target summary stays, so that difficult summaries do not become rarer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import RESAMPLING

# Maps window indices to newly decoded windows, and their summary errors of shape (windows, columns).
type DecodeFunction = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Resampler:
    """Keeps the best of several attempts for each window whose error score exceeds a threshold.

    Attributes:
        error_scale: The typical error of each summary column.
        threshold: One number: the largest accepted score.
    """

    error_scale: Array
    threshold: Array

    @classmethod
    def fit(cls, errors: Array, resampled_fraction: float) -> Self:
        """Return the resampler that rejects `resampled_fraction` of first attempts with these `errors`."""
        squares = errors**2
        winsorized = squares.clip(max=np.quantile(squares, RESAMPLING.winsorize_quantile, axis=0))
        error_scale = np.sqrt(winsorized.mean(axis=0)) + RESAMPLING.min_error_scale
        return cls(error_scale, np.quantile(_compute_scores(errors, error_scale), [1 - resampled_fraction]))

    def sample(self, decode: DecodeFunction, window_count: int, round_count: int) -> Array:
        """Return `window_count` windows from `decode`, after `round_count` rounds of resampling."""
        windows, errors = decode(np.arange(window_count))
        return self.resample(windows, errors, decode, round_count)

    def sample_prefetched(self, decode: DecodeFunction, window_count: int, round_count: int) -> Array:
        """Return the same as `sample`, but call `decode` once for every attempt that may be needed.

        That is faster for a small `window_count`, where a call's cost hardly depends on its size. A diverged
        window gets one more attempt after the `round_count` rounds.
        """
        attempt_count = count_prefetched_attempts(round_count)
        all_windows, all_errors = decode(np.tile(np.arange(window_count), attempt_count))
        attempts = list(
            zip(np.split(all_windows, attempt_count), np.split(all_errors, attempt_count), strict=True)
        )

        def pop_attempt(indices: Array) -> tuple[Array, Array]:
            attempt_windows, attempt_errors = attempts.pop()
            return attempt_windows[indices], attempt_errors[indices]

        windows, errors = pop_attempt(np.arange(window_count))
        return self.resample(windows, errors, pop_attempt, round_count, divergence_attempts=1)

    def resample(
        self,
        windows: Array,
        errors: Array,
        decode: DecodeFunction,
        round_count: int,
        divergence_attempts: int = RESAMPLING.divergence_attempts,
    ) -> Array:
        """Return `windows`, with each one whose `errors` are too large replaced in place by its best attempt.

        Each of `round_count` rounds calls `decode` for one more attempt. Windows that are still far above
        the threshold get `divergence_attempts` more.
        """
        best_scores = _compute_scores(errors, self.error_scale)
        rounds = [(self.threshold, 1)] * round_count
        rounds.append((RESAMPLING.divergence_factor * self.threshold, divergence_attempts))
        for threshold, attempt_count in rounds:
            rejected = np.flatnonzero(best_scores > threshold)
            if not len(rejected):
                continue
            attempts, attempt_errors = decode(rejected.repeat(attempt_count))
            scores = _compute_scores(attempt_errors, self.error_scale)
            best = scores.reshape(-1, attempt_count).argmin(axis=1) + attempt_count * np.arange(len(rejected))
            is_better = scores[best] < best_scores[rejected]
            windows[rejected[is_better]] = attempts[best[is_better]]
            best_scores[rejected[is_better]] = scores[best[is_better]]
        return windows


def count_prefetched_attempts(round_count: int) -> int:
    """Return the attempts per window: the first, one for each of `round_count`, and one for divergence."""
    return round_count + 2


def _compute_scores(errors: Array, error_scale: Array) -> Array:
    """Return each window's mean fourth power of `errors` / `error_scale`, dominated by the largest."""
    return np.asarray(np.square(np.square(errors / error_scale)).mean(axis=1))
