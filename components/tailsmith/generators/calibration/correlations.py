"""Correcting how the channels of a window move together. Windows have the shape (windows, steps, channels).

A pair of channels has two correlations: that of its values, and that of its changes between steps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tailsmith.arrays import Array, split_into_batches
from tailsmith.generators.calibration.quantile_map import QuantileMap
from tailsmith.generators.calibration.repeats import restore_repeats
from tailsmith.generators.calibration.tuning import CALIBRATION
from tailsmith.generators.preprocessing.encoder import decompose_series
from tailsmith.metrics.dependence import compute_pair_products
from tailsmith.windows import Schema

_SHRINKAGE = 0.995  # keeps arctanh finite at a correlation of ±1
_COMPARED_QUANTILES = np.linspace(0.1, 0.9, 9)
_SPREAD_OFFSET = 0.05  # of a transformed correlation; for one that all real windows share
_MIN_STD = 1e-6  # of z-normalized values or their changes; below it they are constant
_VALUES_PER_CHUNK = 1_000_000  # of the correlation matrices; bounds memory


@dataclass(frozen=True, eq=False)
class CorrelationCorrection:
    """Moves each window's correlations to the real ones of the same rank, by mixing its channels.

    Attributes:
        schema: The windows' schema.
        channels: The indices of the channels that may be mixed.
        pairs: The two positions in `channels` of each corrected pair, shape (2, pairs).
        maps: The map of each pair's Fisher-transformed correlation of values, and then of changes.
        step_sizes: How much of channel i is added to channel j for a unit error, shape (channels, channels).
        limits: Each channel's real minimum and maximum, shape (2, channels). A reading there stays.
    """

    schema: Schema
    channels: list[int]
    pairs: Array
    maps: list[QuantileMap]
    step_sizes: Array
    limits: Array

    @classmethod
    def fit(cls, schema: Schema, channels: list[int], pilot: Array, real: Array, block_count: int) -> Self:
        """Return the correction of the pairs of `channels` that differ most between `pilot` and `real`.

        `block_count`, the time blocks in `real`, decides which differences are beyond chance.
        """
        generated = compute_correlations(schema, channels, pilot).reshape(len(pilot), 2, -1)
        expected = compute_correlations(schema, channels, real).reshape(len(real), 2, -1)
        differences = np.quantile(generated, _COMPARED_QUANTILES, 0) - np.quantile(
            expected, _COMPARED_QUANTILES, 0
        )
        errors = (np.abs(differences) / (expected.std(axis=0) + _SPREAD_OFFSET)).sum(axis=(0, 1))
        maps_by_pair = {}
        for index in np.argsort(-errors)[: CALIBRATION.pairs_per_channel * len(channels)]:
            pair_maps = [
                QuantileMap.fit(
                    generated[:, kind, index],
                    expected[:, kind, index],
                    block_count,
                    CALIBRATION.min_correlation_distance,
                )
                for kind in range(2)
            ]
            if any(len(function.source) for function in pair_maps):
                maps_by_pair[index] = pair_maps
        pairs = np.array(np.triu_indices(len(channels), 1))[:, list(maps_by_pair)]
        maps = [pair_maps[kind] for kind in range(2) for pair_maps in maps_by_pair.values()]

        # The rougher channel of a pair moves more, because it would add visible noise to the smoother one.
        normalized = decompose_series(schema.log_transform(real, channels)).normalized
        roughness = np.square(np.diff(normalized, 2, axis=1)).sum(axis=(0, 1)) + 1e-12
        shares = 2 * roughness / (roughness[:, None] + roughness)
        pair_counts = np.bincount(pairs.ravel(), minlength=len(channels)).clip(1)
        step_sizes = CALIBRATION.correlation_step_size * shares / pair_counts**0.5
        limits = np.stack([real.min(axis=(0, 1)), real.max(axis=(0, 1))])[:, channels]
        return cls(schema, channels, pairs, maps, step_sizes, limits)

    def __call__(self, windows: Array) -> Array:
        """Return `windows` corrected. A channel keeps about its mean and amplitude, and its repeats."""
        corrected = windows.copy()
        if not self.maps:
            return corrected
        mean, std, normalized = decompose_series(self.schema.log_transform(windows, self.channels))
        mixed = np.concatenate([self._mix_channels(chunk) for chunk in _split_windows(normalized)])
        for position in np.unique(self.pairs):
            index = self.channels[position]
            channel = self.schema.channels[index]
            series = windows[:, :, index]
            transformed = mean[:, position, None] + std[:, position, None] * mixed[:, position]
            readings = channel.quantize(restore_repeats(series, channel.inverse_log_transform(transformed)))
            corrected[:, :, index] = np.where(np.isin(series, self.limits[:, position]), series, readings)
        return corrected

    def _mix_channels(self, normalized: Array) -> Array:
        """Return a chunk from `_split_windows` after gradient steps toward its mapped correlations.

        An error in the correlation of changes mixes only the high frequencies, which dominate the changes.
        """
        first, second = self.pairs
        current = _correlate_pairs(normalized, self.pairs)
        targets = np.column_stack([function(x) for function, x in zip(self.maps, current.T, strict=True)])
        errors = np.zeros((len(normalized), 2, *self.step_sizes.shape), np.float32)
        step_sizes = self.step_sizes.T.astype(np.float32)
        is_varying = normalized.any(axis=2, keepdims=True)
        change_std = np.diff(normalized).std(axis=2, keepdims=True) + _MIN_STD
        for _ in range(CALIBRATION.correlation_steps):
            pair_errors = (targets - _correlate_pairs(normalized, self.pairs)).clip(-1, 1)
            errors[..., first, second] = errors[..., second, first] = pair_errors.reshape(len(errors), 2, -1)
            value_weights, change_weights = (errors * step_sizes).swapaxes(0, 1)
            high_frequencies = normalized - gaussian_filter1d(normalized, CALIBRATION.high_pass_steps)
            step = value_weights @ normalized + change_std * (
                change_weights @ (high_frequencies / change_std)
            )
            normalized = _normalize_rows((normalized + step) * is_varying)
        return normalized


def compute_correlations(schema: Schema, channels: list[int], windows: Array) -> Array:
    """Return the Fisher-transformed correlations of the pairs of `channels`, shape (windows, 2 × pairs)."""
    pairs = np.array(np.triu_indices(len(channels), 1))
    normalized = decompose_series(schema.log_transform(windows, channels)).normalized
    return np.concatenate([_correlate_pairs(chunk, pairs) for chunk in _split_windows(normalized)])


def _correlate_pairs(normalized: Array, pairs: Array) -> Array:
    """Return the transformed correlations of `pairs` in a chunk from `_split_windows`."""
    correlations = [
        compute_pair_products(rows.mT, rows.mT, pairs)
        for rows in (normalized, _normalize_rows(np.diff(normalized)))
    ]
    return np.asarray(np.arctanh(_SHRINKAGE * np.hstack(correlations)), dtype=float)


def _normalize_rows(rows: Array) -> Array:
    """Return `rows` z-normalized along the last axis; much faster than `decompose_series`, and less exact."""
    centred = rows - np.einsum("...t->...", rows)[..., None] / rows.shape[-1]
    return np.asarray(centred / (np.sqrt(np.vecdot(centred, centred) / rows.shape[-1])[..., None] + _MIN_STD))


def _split_windows(windows: Array) -> list[Array]:
    """Return `windows` as float32 chunks of shape (windows, channels, steps)."""
    rows = np.ascontiguousarray(windows.mT, np.float32)
    return split_into_batches(rows, windows.shape[2] ** 2, _VALUES_PER_CHUNK)
