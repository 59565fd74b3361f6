"""The features that the checks compute for each window."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import sparse

from tailsmith.arrays import Array, split_into_batches
from tailsmith.gate.config import FEATURES
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.metrics.dependence import compute_pair_products
from tailsmith.metrics.inputs import standardize_values
from tailsmith.metrics.step_features import compute_step_features
from tailsmith.windows import Schema


@dataclass(frozen=True, eq=False)
class FeatureScaling:
    """Statistics of the log-transformed numeric channels, which make features comparable across channels.

    Attributes:
        center: The mean of each channel.
        scale: The standard deviation of each channel.
        within_window_scale: The typical standard deviation inside one window, in units of `scale`.
        mean_precision: (channels, channels), the inverse covariance of the window means with normalized
            columns. It maps window means to each one's residual given the others.
        amplitude_center: The mean of `WindowFeatures.amplitudes`, for each channel.
        amplitude_precision: Like `mean_precision`, for the amplitudes. Its residuals keep their unit, so that
            `CalibrationConfig.sensor_tolerance` applies to them.
    """

    center: Array
    scale: Array
    within_window_scale: Array
    mean_precision: Array
    amplitude_center: Array
    amplitude_precision: Array

    @classmethod
    def fit(cls, values: Array, schema: Schema) -> Self:
        """Return the scaling of `values`, shape (windows, steps, channels of `schema`)."""
        transformed = schema.log_transform(values, schema.numeric_channels)
        center = transformed.mean(axis=(0, 1))
        is_varying = np.ptp(transformed, axis=(0, 1)) > 0
        constant_scale = FEATURES.constant_channel_scale * np.abs(center) + 1e-9
        scale = np.where(is_varying, transformed.std(axis=(0, 1)), constant_scale)
        deviations = transformed.std(axis=1) / scale
        within_window_scale = np.sqrt((deviations**2).mean(axis=0))
        within_window_scale = np.where(within_window_scale > 1e-9, within_window_scale, 1.0)
        amplitudes = _compute_amplitudes(deviations / within_window_scale)
        amplitude_center = amplitudes.mean(axis=0)
        amplitude_precision = _invert_covariance(amplitudes - amplitude_center)
        mean_precision = _invert_covariance((transformed.mean(axis=1) - center) / scale)
        return cls(
            center=center,
            scale=scale,
            within_window_scale=within_window_scale,
            mean_precision=mean_precision / np.sqrt(mean_precision.diagonal()),
            amplitude_center=amplitude_center,
            amplitude_precision=amplitude_precision / amplitude_precision.diagonal(),
        )


def _compute_amplitudes(deviations: Array) -> Array:
    """Return the logarithm of within-window standard `deviations`, which are in units of the typical one."""
    return np.asarray(np.log(deviations + FEATURES.amplitude_offset))


def _invert_covariance(centered: Array) -> Array:
    """Return the inverse of the regularized covariance of `centered`, shape (windows, channels)."""
    covariance = centered.T @ centered / len(centered)
    return np.linalg.inv(covariance + FEATURES.covariance_ridge * np.eye(len(covariance)))


@dataclass(frozen=True, eq=False)
class WindowFeatures:
    """A set of windows and their features, each computed on first use.

    Attributes:
        values: (windows, steps, channels), in the source's units.
        standardized: (windows, steps, numeric channels), log-transformed where the schema says so, in
            standard deviations of the source. The features are computed from these channels.
        scaling: The statistics that gave `standardized`.
        signal_count: The number of signals, which come first among the channels.
    """

    values: Array
    standardized: Array
    scaling: FeatureScaling
    signal_count: int

    @classmethod
    def from_values(cls, values: Array, schema: Schema, scaling: FeatureScaling) -> Self:
        """Return the features of `values`, shape (windows, steps, channels of `schema`), under `scaling`.

        Values are first rounded to the sensor's resolution, so that extra digits alone decide nothing.
        """
        # In memory the step is the outermost axis, which makes reductions over steps several times faster.
        transformed = np.empty((values.shape[1], len(values), len(scaling.center))).swapaxes(0, 1)
        for numeric_index, channel_index in enumerate(schema.numeric_channels):
            channel = schema.channels[channel_index]
            readings = values[:, :, channel_index]
            if channel.resolution:
                readings = np.rint(readings / channel.resolution) * channel.resolution
            transformed[:, :, numeric_index] = channel.log_transform(readings)
        bound = FEATURES.max_standardized_value
        standardized = np.clip((transformed - scaling.center) / scaling.scale, -bound, bound)
        return cls(values, standardized, scaling, len(schema.signal_channels))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def means(self) -> Array:
        """The mean of each window, shape (windows, channels)."""
        return np.asarray(self.standardized.mean(axis=1))

    @cached_property
    def centered(self) -> Array:
        """Each window minus its mean, in typical within-window deviations; (windows, steps, channels)."""
        is_constant = np.ptp(self.standardized, axis=1, keepdims=True) == 0
        centered = np.where(is_constant, 0, self.standardized - self.means[:, None])
        return np.asarray(centered / self.scaling.within_window_scale)

    @cached_property
    def amplitudes(self) -> Array:
        """The logarithm of each window's standard deviation, shape (windows, channels)."""
        return _compute_amplitudes(self.centered.std(axis=1))

    @cached_property
    def residual_amplitudes(self) -> Array:
        """The arcsinh of each amplitude's residual given the other channels', shape (windows, channels)."""
        centered = self.amplitudes - self.scaling.amplitude_center
        return np.asarray(np.arcsinh(centered @ self.scaling.amplitude_precision))

    @cached_property
    def normalized(self) -> Array:
        """Each window scaled to mean 0 and standard deviation 1, shape (windows, steps, channels)."""
        return np.asarray(self.centered / (self.centered.std(axis=1, keepdims=True) + 1e-9))

    @cached_property
    def profiles(self) -> Array:
        """The piecewise means of `normalized`, shape (windows, channels, points)."""
        point_count = min(self.normalized.shape[1], FEATURES.profile_points)
        segments = np.array_split(self.normalized, point_count, axis=1)
        return np.stack([segment.mean(axis=1) for segment in segments], axis=2)

    @cached_property
    def dynamics(self) -> dict[str, dict[str, Array]]:
        """The features of the `dynamics` check, by group and name.

        Each has the shape (windows, channels), except the step correlation, (windows, channel pairs), and
        the profile, (windows, channels, points).
        """
        steps = np.diff(self.normalized, axis=1)
        step_features = compute_step_features(self.normalized)
        groups = {}
        if steps.shape[1] > 2 and steps.shape[2] > 1:
            groups["correlation"] = {"step_correlation": compute_pair_correlations(steps)}
        groups["mean"] = {
            "mean": np.arcsinh(self.means),
            "residual_mean": np.arcsinh(self.means @ self.scaling.mean_precision),
        }
        groups["profile"] = {"profile": self.profiles}
        groups["amplitude"] = {"amplitude": self.amplitudes, "skewness": step_features["skew"]}
        if steps.shape[2] > 1:
            groups["relative_amplitude"] = {"residual_amplitude": self.residual_amplitudes}
        groups["roughness"] = {
            "step_size": step_features["step size"],
            "jitter": step_features["jitter"],
            "largest_step": step_features["largest step"],
        }
        groups["asymmetry"] = {
            "step_skewness": step_features["step skewness"],
            "rise_fraction": step_features["mean step sign"],
        }
        return groups

    @cached_property
    def summary(self) -> Array:
        """Each signal's mean, amplitude and step size, shape (windows, 3 × signals)."""
        features = (self.means, self.amplitudes, self.dynamics["roughness"]["step_size"])
        return np.hstack([feature[:, : self.signal_count] for feature in features])

    @cached_property
    def vectors(self) -> dict[str, Array]:
        """The signals as (windows, size) for nearest-neighbour search, in two representations.

        "values" keeps each window's mean, and "shape" has it removed.
        """
        representations = {"values": self.standardized, "shape": self.centered}
        return {
            name: reduce_dimension(windows[:, :, : self.signal_count].reshape(len(windows), -1))
            for name, windows in representations.items()
        }


def list_numeric_names(schema: Schema) -> list[str]:
    """Return the names of the numeric channels of `schema`, in the order of the features' channel axis."""
    return [schema.channels[index].name for index in schema.numeric_channels]


def list_pair_names(channel_names: list[str]) -> list[tuple[str, ...]]:
    """Return the names of each pair of `channel_names` that `compute_pair_correlations` returns."""
    return [(channel_names[i], channel_names[j]) for i, j in _select_pairs(len(channel_names)).T]


def compute_pair_correlations(windows: Array) -> Array:
    """Return the correlations inside `windows`, shape (windows, steps, channels), as (windows, pairs).

    They are 0 where a channel is constant.
    """
    pairs = _select_pairs(windows.shape[2])
    scores = (standardize_values(batch, axis=1) for batch in _split_windows(windows))
    return np.concatenate([compute_pair_products(batch, batch, pairs) for batch in scores]).clip(-1, 1)


def compute_pair_leads(earlier: Array, later: Array) -> Array:
    """Return the mean over steps of aᵢbⱼ − aⱼbᵢ for each pair (i, j) of channels, shape (windows, pairs).

    a is `earlier` and b is `later`, both of shape (windows, steps, channels). The result is positive where
    channel i leads channel j.
    """
    pairs = _select_pairs(earlier.shape[2])
    batches = zip(_split_windows(earlier), _split_windows(later), strict=True)
    leads = [compute_pair_products(a, b, pairs) - compute_pair_products(b, a, pairs) for a, b in batches]
    return np.concatenate(leads)


def _split_windows(windows: Array) -> list[Array]:
    return split_into_batches(windows, windows[0].size, FEATURES.pair_batch_values)


@cache
def _select_pairs(channel_count: int) -> Array:
    """Return the indices i < j of the channel pairs that are compared, shape (2, pairs)."""
    pairs = np.array(np.triu_indices(channel_count, 1))
    return np.asarray(pairs[:, subsample_indices(np.arange(pairs.shape[1]), FEATURES.max_channel_pairs)])


def reduce_dimension(vectors: Array, max_size: int = FEATURES.max_vector_size) -> Array:
    """Return float32 `vectors`, shortened to `max_size` by a count sketch, which preserves distances."""
    size = vectors.shape[1]
    if size > max_size:
        rng = np.random.default_rng(0)
        entries = (np.arange(size) * max_size // size, rng.permutation(size))
        signs = rng.choice([-1, 1], size).astype(vectors.dtype)
        vectors = (sparse.csr_array((signs, entries)) @ vectors.T).T
    return vectors.astype(np.float32, order="C")
