"""Conversion between windows and the arrays x₀ that the diffusion models."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, decompose_series
from tailsmith.generators.preprocessing.scalers import SCALER_CLASSES, Scaler

# Summary rows are scaled up relative to the series, so they are denoised first and weigh more in the loss.
_SUMMARY_SCALE = 2.0
# Lower exponents would mistake the zero differences of a coarse sensor for heavy tails.
_CANDIDATE_EXPONENTS = np.linspace(1, 0.8, 5)
_NORMAL_GEARY_RATIO = (2 / np.pi) ** 0.5  # E|d| / √E[d²] for normally distributed d
_EXPONENT_SAMPLE_SIZE = 1_000_000  # approximate number of values from which exponents are estimated


@dataclass(frozen=True, eq=False)
class DiffusionCodec:
    """Encodes windows as arrays of shape (windows, rows, encoded channels).

    With min-max scaling, the rows are the steps, scaled to [−1, 1]. With the summary scaler, rows of summary
    statistics precede the steps, and each channel's first differences d become sign(d) |d|^p, with the p that
    makes their tails closest to Gaussian. A small network generates too few jumps; inverting the power
    restores them.
    """

    scaler: Scaler
    difference_exponents: Array  # p, shape (encoded channels,)

    @classmethod
    def fit(cls, scaling: str, encoder: ChannelEncoder, values: Array) -> Self:
        """Fit the scaler named `scaling`, and the exponents, to the channels of `encoder` in `values`."""
        scaler = SCALER_CLASSES[scaling].fit(encoder, values)
        stride = 1 + values.size // _EXPONENT_SAMPLE_SIZE
        _, series = scaler.transform(values[::stride])
        absolute_differences = np.abs(np.diff(series, axis=1))
        ratios = np.array([_compute_geary_ratio(absolute_differences, p) for p in _CANDIDATE_EXPONENTS])
        best_indices = np.abs(ratios - _NORMAL_GEARY_RATIO).argmin(axis=0)
        return cls(scaler, _CANDIDATE_EXPONENTS[best_indices])

    @property
    def channel_count(self) -> int:
        """The number of encoded channels."""
        return len(self.difference_exponents)

    @property
    def summary_row_count(self) -> int:
        """The number of rows before the steps; 0 with min-max scaling."""
        return self.scaler.summary_size // self.channel_count

    def encode(self, values: Array) -> Array:
        """Return x₀ for `values`, which has shape (windows, steps, channels) and source units."""
        summary, series = self.scaler.transform(values)
        if not self.summary_row_count:
            return np.asarray(2 * series - 1)
        summary_rows = _SUMMARY_SCALE * summary.reshape(len(series), self.summary_row_count, -1)
        return np.concatenate(
            [summary_rows, _transform_differences(series, self.difference_exponents)], axis=1
        )

    def decode(self, encoded: Array) -> Array:
        """Invert `encode`: return the windows that `encoded` represents."""
        summary_rows, series = np.split(encoded, [self.summary_row_count], axis=1)
        if self.summary_row_count:
            series = _transform_differences(series, 1 / self.difference_exponents)
        else:
            series = (series + 1) / 2
        summary = summary_rows.reshape(len(encoded), -1) / _SUMMARY_SCALE
        return self.scaler.inverse_transform(summary, series)


def _compute_geary_ratio(absolute_differences: Array, exponent: float) -> Array:
    """Return mean / root mean square of |d|^`exponent` per channel; heavier tails give a lower ratio."""
    means = (absolute_differences**exponent).mean(axis=1)
    root_mean_squares = np.sqrt((absolute_differences ** (2 * exponent)).mean(axis=1))
    return np.asarray(means.sum(axis=0) / (root_mean_squares.sum(axis=0) + 1e-12))


def _transform_differences(series: Array, exponents: Array) -> Array:
    """Raise the first differences of `series` to signed `exponents`, then integrate and standardize."""
    differences = np.diff(series, axis=1, prepend=series[:, :1])
    integrated = (np.sign(differences) * np.abs(differences) ** exponents).cumsum(axis=1)
    return decompose_series(integrated).normalized
