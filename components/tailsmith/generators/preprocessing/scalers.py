"""The two ways of scaling windows for the networks of `cts` and `padts`."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tailsmith.arrays import Array
from tailsmith.generators.interface import flatten_array_groups, unflatten_array_groups
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, decompose_series
from tailsmith.generators.preprocessing.quantile_transform import QuantileTransform

# Offsets that keep the logarithms finite for a constant series.
_STD_OFFSET_FRACTION = 0.05  # of the channel's mean within-window standard deviation
_ROUGHNESS_OFFSET = 0.1  # in the window's own standard deviations
_MAX_LOG_STD = 60  # prevents overflow
_SMOOTHING_SIGMA = 2.5  # in steps; what this Gaussian filter removes is the high-frequency component
_BISECTION_STEPS = 8
_MAX_ROUGHNESS_CORRECTION = 0.5
# A channel varies slowly if less than this fraction of its variance lies within windows.
_SLOW_VARIANCE_FRACTION = 0.1


class Scaler(Protocol):
    """An invertible map from windows to summary statistics and scaled series."""

    @classmethod
    def fit(cls, encoder: ChannelEncoder, values: Array) -> Self:
        """Return the scaler of `encoder`'s channels, fitted on `values` (windows, steps, channels)."""

    @property
    def summary_size(self) -> int:
        """The number of summary statistics of one window."""

    def transform(self, values: Array) -> tuple[Array, Array]:
        """Return the summary and the scaled series of `values` (windows, steps, channels).

        Their shapes are (windows, summary_size) and (windows, steps, encoded channels).
        """

    def inverse_transform(self, summary: Array, scaled: Array) -> Array:
        """Return the windows, in the source's units, whose `transform` is `summary` and `scaled`."""

    def get_arrays(self) -> dict[str, Array]:
        """Return the arrays to store."""

    @classmethod
    def from_arrays(cls, encoder: ChannelEncoder, arrays: dict[str, Array]) -> Self:
        """Return the scaler of `encoder`'s channels whose `get_arrays` gave `arrays`."""


@dataclass(frozen=True, eq=False)
class MinMaxScaler:
    """The `Scaler` of the CTS and PaD-TS papers: (x − low) / width, in [0, 1], with no summary statistics."""

    encoder: ChannelEncoder
    low: Array
    width: Array
    summary_size = 0

    @classmethod
    def fit(cls, encoder: ChannelEncoder, values: Array) -> Self:
        """Return the scaler that maps the range of each of `encoder`'s channels in `values` to [0, 1]."""
        encoded = encoder.encode(values)
        width = np.ptp(encoded, axis=(0, 1))
        return cls(encoder, encoded.min(axis=(0, 1)), np.where(width > 0, width, 1))

    def transform(self, values: Array) -> tuple[Array, Array]:
        """Return an empty summary, and `values` encoded and scaled."""
        return np.empty((len(values), 0)), (self.encoder.encode(values) - self.low) / self.width

    def inverse_transform(self, summary: Array, scaled: Array) -> Array:
        """Return the series `scaled` in the source's units. `summary` is ignored."""
        return self.encoder.decode(self.low + scaled * self.width)

    def get_arrays(self) -> dict[str, Array]:
        """Return the arrays to store."""
        return {"low": self.low, "width": self.width}

    @classmethod
    def from_arrays(cls, encoder: ChannelEncoder, arrays: dict[str, Array]) -> Self:
        """Return the scaler of `encoder`'s channels whose `get_arrays` gave `arrays`."""
        return cls(encoder, **arrays)


@dataclass(frozen=True, eq=False)
class SummaryScaler:
    """A `Scaler` that separates each channel's mean, log standard deviation and roughness from its shape.

    As separate numbers, they are neither smoothed by a network nor lost in its reconstruction error. The
    scaled series have mean 0 and standard deviation 1 in every window.

    Attributes:
        encoder: Encodes the channels.
        value_transform: Applied to the log-transformed values before they are decomposed.
        std_offset: Added to each channel's standard deviation before its logarithm.
        summary_transform: Applied to the summary statistics.
    """

    encoder: ChannelEncoder
    value_transform: QuantileTransform
    std_offset: Array
    summary_transform: QuantileTransform

    @classmethod
    def fit(cls, encoder: ChannelEncoder, values: Array) -> Self:
        """Return the scaler of `encoder`'s channels, with both quantile transforms fitted on `values`."""
        series = encoder.log_transform(encoder.encode(values))
        # A condition's column must reach the requested value, not saturate as a response may. A slowly
        # varying channel has no peaks to compress, and a nonlinear map would only distort its variation.
        is_slow = series.var(axis=1).mean(axis=0) < _SLOW_VARIANCE_FRACTION * series.var(axis=(0, 1))
        linear_columns = np.flatnonzero(encoder.is_condition | is_slow).tolist()
        value_transform = QuantileTransform.fit(series, linear_columns)
        mean, std, normalized = decompose_series(value_transform(series))
        std_offset = _STD_OFFSET_FRACTION * std.mean(axis=0) + 1e-12
        summary_transform = QuantileTransform.fit(_stack_summary(mean, std + std_offset, normalized))
        return cls(encoder, value_transform, std_offset, summary_transform)

    @property
    def summary_size(self) -> int:
        """Three statistics for each encoded channel."""
        return len(self.summary_transform.std)

    def transform(self, values: Array) -> tuple[Array, Array]:
        """Return the quantile-transformed summary statistics of `values`, and their z-normalized series."""
        series = self.encoder.log_transform(self.encoder.encode(values))
        mean, std, normalized = decompose_series(self.value_transform(series))
        return self.summary_transform(_stack_summary(mean, std + self.std_offset, normalized)), normalized

    def inverse_transform(self, summary: Array, scaled: Array) -> Array:
        """Return windows in the source's units with the statistics `summary` and the shapes of `scaled`."""
        mean, log_std, roughness = np.split(self.summary_transform.inverse(summary), 3, axis=1)
        std = np.maximum(np.exp(np.minimum(log_std, _MAX_LOG_STD)) - self.std_offset, 0)

        def build_windows(target_roughness: Array) -> Array:
            scores = mean[:, None] + std[:, None] * _match_roughness(scaled, target_roughness)
            return self.encoder.decode(
                self.encoder.inverse_log_transform(self.value_transform.inverse(scores))
            )

        # Quantization adds roughness, so the target is corrected by the error of a first attempt.
        _, first_attempt = self.transform(build_windows(roughness))
        error = _compute_roughness(first_attempt) - roughness
        return build_windows(
            roughness - np.clip(error, -_MAX_ROUGHNESS_CORRECTION, _MAX_ROUGHNESS_CORRECTION)
        )

    def get_arrays(self) -> dict[str, Array]:
        """Return the arrays to store."""
        groups = {
            "value_transform": vars(self.value_transform),
            "summary_transform": vars(self.summary_transform),
        }
        return {"std_offset": self.std_offset} | flatten_array_groups(groups)

    @classmethod
    def from_arrays(cls, encoder: ChannelEncoder, arrays: dict[str, Array]) -> Self:
        """Return the scaler of `encoder`'s channels whose `get_arrays` gave `arrays`."""
        groups = unflatten_array_groups(arrays)
        return cls(
            encoder,
            QuantileTransform(**groups["value_transform"]),
            arrays["std_offset"],
            QuantileTransform(**groups["summary_transform"]),
        )


# By the value of the option `scaling`.
SCALER_CLASSES: dict[str, type[Scaler]] = {"minmax": MinMaxScaler, "outline": SummaryScaler}


def _stack_summary(mean: Array, std: Array, normalized: Array) -> Array:
    """Return `mean`, log `std` and the roughness of `normalized`, shape (windows, 3 × channels)."""
    return np.hstack([mean, np.log(std), _compute_roughness(normalized)])


def _compute_roughness(normalized: Array) -> Array:
    """Return the log of the mean absolute second difference of `normalized`, shape (windows, channels)."""
    order = min(2, normalized.shape[1] - 1)
    differences = np.abs(np.diff(normalized, order, axis=1))
    return np.asarray(np.log(differences.mean(axis=1) + _ROUGHNESS_OFFSET))


def _match_roughness(series: Array, target: Array) -> Array:
    """Return `series` z-normalized, with its roughness as near to `target` as a gain in [1/e, e] brings it.

    The gain multiplies the high-frequency component, and is found by bisection.
    """
    smoothed = gaussian_filter1d(series, _SMOOTHING_SIGMA, axis=1)
    high_frequency = series - smoothed
    log_gain = np.zeros(target.shape)
    normalized = decompose_series(series).normalized
    for step in range(1, _BISECTION_STEPS + 1):
        deficit = target - _compute_roughness(normalized)
        log_gain += np.sign(deficit) * (np.abs(deficit) > 1e-6) / 2**step
        normalized = decompose_series(smoothed + np.exp(log_gain)[:, None] * high_frequency).normalized
    return normalized
