"""How well generated series of one channel forecast real ones, by a proper scoring rule on features."""

from collections.abc import Callable

import numpy as np

from tailsmith.arrays import Array

_SEGMENT_COUNT = 6  # a window's course is described by the means of this many segments
_LOW_FREQUENCY_COUNT = 4
_SCALE_OFFSET = 0.05  # of a feature's spread in the uncorrected pilot, for one that real windows all share


def compute_features(series: Array, others: Array) -> Array:
    """Return features (windows, features) of `series` (windows, steps).

    `others`, of shape (windows, steps, channels), holds the z-normalized channels to correlate with.
    """
    mean = series.mean(axis=1, keepdims=True)
    centred = series - mean
    std = centred.std(axis=1, keepdims=True)
    normalized = centred / np.where(np.ptp(series, axis=1, keepdims=True) > 0, std, np.inf)
    changes = np.abs(np.diff(series, axis=1))
    second_changes = np.abs(np.diff(series, 2, axis=1)).sum(axis=1)
    segments = np.array_split(centred, min(_SEGMENT_COUNT, series.shape[1]), axis=1)
    return np.column_stack(
        [
            mean,
            std,
            series.min(axis=1),
            series.max(axis=1),
            (normalized**2 * normalized).mean(axis=1),
            changes.mean(axis=1),
            changes.max(axis=1, initial=0),
            (changes == 0).mean(axis=1),
            np.sign(np.diff(series, axis=1)).mean(axis=1),
            (np.diff(normalized, axis=1) ** 3).mean(axis=1),
            second_changes,
            second_changes / (changes.sum(axis=1) + 1e-300),
            np.abs(np.diff(normalized, axis=1)).mean(axis=1),
            np.abs(np.fft.rfft(centred)[:, 1 : _LOW_FREQUENCY_COUNT + 1]),
            *(segment.mean(axis=1) for segment in segments),
            np.arctanh(0.999 * np.einsum("wt,wtc->wc", normalized, others) / series.shape[1]),
        ]
    )


class FeatureScorer:
    """The continuous ranked probability score of features, which are compressed by arcsinh(x / real spread).

    Args:
        real: The features of the reference windows, shape (windows, features).
        pilot: Those of the uncorrected pilot windows.
    """

    def __init__(self, real: Array, pilot: Array) -> None:
        self.centre = np.median(real, axis=0)
        real_spread = np.median(np.abs(real - self.centre), axis=0)
        self.scale = real_spread + _SCALE_OFFSET * np.abs(pilot - self.centre).mean(axis=0) + 1e-12
        self.real = self._compress(real)
        self.pilot = pilot

    def cross_validate(
        self, describe_corrected: Callable[[Array, Array], Array], pilot_folds: Array, real_folds: Array
    ) -> float:
        """Return the score of a correction over two folds, relative to that of no correction.

        `pilot_folds` and `real_folds` give each window's fold. `describe_corrected` takes a fold's masks of
        pilot and real rows, fits on the other rows, and returns the features of the corrected pilot rows.
        """
        score = uncorrected_score = 0.0
        for fold in range(2):
            pilot_rows, real_rows = pilot_folds == fold, real_folds == fold
            score += self.compute_score(describe_corrected(pilot_rows, real_rows), real_rows)
            uncorrected_score += self.compute_score(self.pilot[pilot_rows], real_rows)
        return score / uncorrected_score if uncorrected_score > 0 else 1.0

    def compute_score(self, generated: Array, real_rows: Array) -> float:
        """Return the sum over `real_rows` of the mean over features of E|X − y| − E|X − X'| / 2.

        X is distributed as the features `generated`, and y is a real window's feature. Lower is better.
        """
        draws = np.sort(self._compress(generated), axis=0)
        count = len(draws)
        half_pair_distance = (2 * np.arange(count) - count + 1) @ draws / max(count * (count - 1), 1)
        real = self.real[real_rows]
        cumulative = np.vstack([np.zeros(draws.shape[1]), draws.cumsum(axis=0)])
        ranks = np.column_stack([np.searchsorted(*columns) for columns in zip(draws.T, real.T, strict=True)])
        distances = (2 * ranks - count) * real + cumulative[-1] - 2 * np.take_along_axis(cumulative, ranks, 0)
        return float((distances / count - half_pair_distance).mean(axis=1).sum())

    def _compress(self, features: Array) -> Array:
        return np.asarray(np.arcsinh((features - self.centre) / self.scale))
