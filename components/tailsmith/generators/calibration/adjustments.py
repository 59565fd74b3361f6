"""Adjustments of one channel's noise, jumps and amplitude. Series have the shape (windows, steps).

Each has one parameter, which is the same for every window. So it can remove a small bias, where the quantile
maps of a recipe would add more error than they remove.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tailsmith.arrays import Array
from tailsmith.generators.calibration.corrections import Correction
from tailsmith.generators.calibration.repeats import find_resting_level, find_sensor_limits, restore_repeats
from tailsmith.generators.calibration.tuning import CALIBRATION
from tailsmith.windows import Channel

_JUMP_SIGMA = 2.5  # in steps; a rescaled jump is compensated within about this distance
_MIN_WINDOW_LENGTH = 5
_MIN_VARYING_WINDOWS = 10  # in each fold
_STATISTIC_OFFSET = 0.01  # keeps its logarithm finite


@dataclass(frozen=True)
class Adjustment:
    """A change to series that keeps each window's mean and amplitude, and the statistic that it controls.

    Attributes:
        transform: Maps log-transformed series and a strength to series. A strength of 0 changes nothing.
        measure: Maps the changes between their steps to a number for each window, in the same unit.
    """

    transform: Callable[[Array, float], Array]
    measure: Callable[[Array], Array]

    def fit(
        self, channel: Channel, pilot: Array, pilot_folds: Array, real: Array, real_folds: Array
    ) -> Correction | None:
        """Return the correction that gives `pilot` the mean statistic of `real`, or None if it is not biased.

        Both are series of `channel` in the source's units. `pilot_folds` and `real_folds` assign each to one
        of two folds, and a bias must have the same sign in both.
        """
        if pilot.shape[1] < _MIN_WINDOW_LENGTH:
            return None
        generated = self._compute_statistics(channel, pilot)
        expected = self._compute_statistics(channel, real)
        if not _is_biased(generated, pilot_folds, expected, real_folds):
            return None
        fixed_levels = _find_fixed_levels(real)
        bias = np.nanmean(generated) - np.nanmean(expected)
        strengths = -np.sign(bias) * np.array(CALIBRATION.adjustment_strengths)
        means = np.array(
            [
                np.nanmean(
                    self._compute_statistics(channel, self._apply(channel, pilot, strength, fixed_levels))
                )
                for strength in strengths
            ]
        )
        removed_fractions, indices = np.unique(
            np.maximum.accumulate((means[0] - means) / bias), return_index=True
        )
        strength = float(np.interp(1, removed_fractions, strengths[indices]))
        return lambda series: self._apply(channel, series, strength, fixed_levels)

    def _compute_statistics(self, channel: Channel, series: Array) -> Array:
        """Return each window's log statistic, relative to its mean change; NaN for a constant window."""
        changes = np.diff(channel.log_transform(series), axis=1)
        unit = np.abs(changes).mean(axis=1)
        return np.asarray(
            np.log(self.measure(changes) / np.where(unit > 0, unit, np.nan) + _STATISTIC_OFFSET)
        )

    def _apply(self, channel: Channel, series: Array, strength: float, fixed_levels: list[float]) -> Array:
        """Return `series` adjusted by `strength`. Repeats stay equal, and `fixed_levels` stay."""
        transformed = channel.log_transform(series)
        adjusted = restore_repeats(series, self.transform(transformed, strength))
        adjusted -= adjusted.mean(axis=1, keepdims=True)
        adjusted *= transformed.std(axis=1, keepdims=True) / (adjusted.std(axis=1, keepdims=True) + 1e-300)
        readings = channel.inverse_log_transform(adjusted + transformed.mean(axis=1, keepdims=True))
        is_kept = np.isin(series, fixed_levels) | (np.ptp(series, axis=1, keepdims=True) == 0)
        return np.where(is_kept, series, channel.quantize(readings))


def fit_amplitude_correction(channel: Channel, pilot: Array, real: Array) -> Correction | None:
    """Return the gain around each window's mean that gives `pilot` the mean log amplitude of `real`.

    Both are series of `channel` in the source's units. The result is None unless the amplitude varies so
    little between windows, as that of sensor noise does, that a small bias can be measured.
    """
    stds = [channel.log_transform(series).std(axis=1) for series in (pilot, real)]
    if not all((np.ptp(series, axis=1) > 0).all() for series in (pilot, real)):
        return None
    generated, expected = map(np.log, stds)
    bias = generated.mean() - expected.mean()
    error_variance = generated.var() / len(generated) + expected.var() / len(expected)
    if error_variance**0.5 > CALIBRATION.max_amplitude_standard_error or bias**2 <= error_variance:
        return None
    gain = np.exp(-bias * bias**2 / (bias**2 + error_variance))  # shrunk toward no correction
    fixed_levels = _find_fixed_levels(real)

    def correct_amplitude(series: Array) -> Array:
        transformed = channel.log_transform(series)
        mean = transformed.mean(axis=1, keepdims=True)
        # Plain rounding would undo a small gain on a coarse sensor. One offset per window keeps its repeats.
        dither = (channel.resolution or 0) * np.random.default_rng(0).uniform(-0.5, 0.5, mean.shape)
        readings = channel.quantize(
            channel.inverse_log_transform(mean + gain * (transformed - mean)) + dither
        )
        return np.where(np.isin(series, fixed_levels), series, readings)

    return correct_amplitude


def _find_fixed_levels(real: Array) -> list[float]:
    """Return the readings of `real` that no adjustment moves: its sensor's limits and its resting level."""
    return [*find_sensor_limits(real), find_resting_level(real)]


def _is_biased(generated: Array, generated_folds: Array, expected: Array, expected_folds: Array) -> bool:
    """Return whether the mean of `generated` differs from that of `expected` beyond chance, in both folds."""
    fold_biases = []
    for fold in range(2):
        samples = [
            values[(folds == fold) & ~np.isnan(values)]
            for values, folds in ((generated, generated_folds), (expected, expected_folds))
        ]
        if min(map(len, samples)) < _MIN_VARYING_WINDOWS:
            return False
        fold_biases.append(samples[0].mean() - samples[1].mean())
    standard_error = (
        sum(np.nanvar(values) / np.isfinite(values).sum() for values in (generated, expected)) ** 0.5
    )
    min_bias = max(CALIBRATION.min_adjusted_bias, CALIBRATION.min_adjusted_standard_errors * standard_error)
    return bool(np.prod(fold_biases) > 0 and abs(np.nanmean(generated) - np.nanmean(expected)) > min_bias)


def _scale_noise(series: Array, strength: float) -> Array:
    """Return `series` with its highest frequency multiplied by 1 + `strength`, and lower ones by far less."""
    padded = np.pad(series, ((0, 0), (2, 2)), "reflect", reflect_type="odd")
    return np.asarray(series + strength * np.diff(padded, 4, axis=1) / 2**4)


def _scale_jumps(series: Array, strength: float) -> Array:
    """Return `series` with each change of r > 1 times the window's mean change multiplied by r^`strength`."""
    changes = np.diff(series, axis=1, prepend=series[:, :1])
    ratios = np.abs(changes) / (np.abs(changes).mean(axis=1, keepdims=True) + 1e-300)
    offsets = (changes * (ratios.clip(1) ** strength - 1)).cumsum(axis=1)
    return np.asarray(series + offsets - gaussian_filter1d(offsets, _JUMP_SIGMA, mode="nearest"))


JUMPS = Adjustment(_scale_jumps, lambda changes: np.abs(changes).max(axis=1))
NOISE = Adjustment(_scale_noise, lambda changes: np.abs(np.diff(changes, axis=1)).mean(axis=1))
# In the order in which they apply. Each takes the arguments of `Adjustment.fit`.
ADJUSTMENTS: dict[str, Callable[[Channel, Array, Array, Array, Array], Correction | None]] = {
    "jumps": JUMPS.fit,
    "noise": NOISE.fit,
    "amplitude": lambda channel, pilot, _, real, __: fit_amplitude_correction(channel, pilot, real),
}
