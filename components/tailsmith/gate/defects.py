"""The parts of the `dynamics` check that test for known defects, each with a classifier of its own.

A test of each feature needs many real events, because every feature varies between them. A defect moves many
features at once, in a combination that hardly varies in real data. A ridge regression that separates real
windows from corrupted copies of them finds that combination (Fisher's linear discriminant).
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import CONTROLLABILITY, DEFECTS
from tailsmith.gate.cross_validation import predict_out_of_fold
from tailsmith.gate.features import WindowFeatures, compute_pair_leads
from tailsmith.gate.subsampling import scale_sample_budget, subsample_weights
from tailsmith.verdict import CheckPart
from tailsmith.windows import Schema


def shuffle_channels(values: Array, rng: np.random.Generator) -> Array:
    """Return windows that take each channel from a different random window of `values`."""
    channels = [values[rng.permutation(len(values)), :, index] for index in range(values.shape[2])]
    return np.stack(channels, axis=2)


def _add_noise(values: Array, rng: np.random.Generator, schema: Schema) -> Array:
    """Return `values` with white noise in the signals, in proportion to each window's standard deviation."""
    noisy = values.copy()
    for index in schema.signal_channels:
        channel = schema.channels[index]
        readings = noisy[:, :, index]
        deviations = DEFECTS.noise_fraction * readings.std(axis=1, keepdims=True)
        readings += deviations * rng.standard_normal(readings.shape)
        if not channel.is_circular:  # angles are unwrapped, so they leave their bounds
            readings.clip(channel.low, channel.high, out=readings)
    return noisy


def _list_step_correlations(features: WindowFeatures) -> list[Array]:
    """Return the step correlations, (windows, pairs), in a list that is empty for a single channel."""
    return list(features.dynamics.get("correlation", {}).values())


def _list_texture_features(features: WindowFeatures) -> list[Array]:
    """Return the features that noise or a wrong order of steps changes, each (windows, channels or pairs)."""
    step_sizes = np.abs(np.diff(features.normalized.astype(np.float32), axis=1)) + 1e-9
    # The geometric mean is low where a signal rests between large steps; noise raises it.
    relative_sizes = step_sizes / step_sizes.mean(axis=1, keepdims=True)
    evenness = np.log(relative_sizes + DEFECTS.step_size_offset).mean(axis=1)
    roughness = features.dynamics["roughness"].values()
    return [features.amplitudes, evenness, *roughness, *_list_step_correlations(features)]


def _list_dependence_features(features: WindowFeatures) -> list[Array]:
    """Return the features that measure how well the channels predict one another."""
    residuals = (features.dynamics["mean"]["residual_mean"], features.residual_amplitudes)
    residual_sizes = [np.log(np.abs(residual) + DEFECTS.residual_offset) for residual in residuals]
    correlations = _list_step_correlations(features)
    return [*residual_sizes, *correlations, *map(np.abs, correlations)]


def _list_direction_features(features: WindowFeatures) -> list[Array]:
    """Return the features that change sign when time is reversed: asymmetry, drift, and leads of channels."""
    levels = features.normalized.astype(np.float32)
    steps = np.diff(levels, axis=1)
    # arcsinh keeps one large step from deciding a window's features.
    steps = np.arcsinh(steps / (np.sqrt((steps**2).mean(axis=1, keepdims=True)) + DEFECTS.step_size_offset))
    return [
        *features.dynamics["asymmetry"].values(),
        levels[:, -1] - levels[:, 0],
        compute_pair_leads(levels[:, 1:] + levels[:, :-1], steps),
        compute_pair_leads(steps[:, :-1], steps[:, 1:]),
    ]


class _Defect(NamedTuple):
    """A defect: its part's name, how to give it to real windows, and the features that it changes."""

    name: str
    corrupt: Callable[[Array, np.random.Generator, Schema], Array]
    list_features: Callable[[WindowFeatures], list[Array]]


_DEFECTS = (
    _Defect("added noise", _add_noise, _list_texture_features),
    _Defect(
        "shuffled steps",
        lambda values, rng, schema: np.stack([rng.permutation(window) for window in values]),
        _list_texture_features,
    ),
    _Defect(
        "independent columns",
        lambda values, rng, schema: shuffle_channels(values, rng),
        _list_dependence_features,
    ),
    _Defect("reversed time", lambda values, rng, schema: values[:, ::-1], _list_direction_features),
)
DEFECT_PARTS = tuple(defect.name for defect in _DEFECTS)


def measure_defects(comparison: Comparison) -> Iterator[CheckPart]:
    """Yield a part for each defect that a classifier can detect in the real windows of `comparison`.

    Its value is 0 for candidates that score as real windows do, and 1 for those that score as corrupted ones.
    """
    schema = comparison.reference.schema
    weights = comparison.widened.match.weights
    block_count = len(np.unique(comparison.real_blocks[weights > 0]))
    if schema.window_length < DEFECTS.min_window_length or block_count < CONTROLLABILITY.fold_count:
        return
    corrupted_weights = subsample_weights(weights, scale_sample_budget(DEFECTS.corrupted_windows, schema))
    originals = np.flatnonzero(corrupted_weights)
    corrupted_weights = corrupted_weights[originals]
    is_corrupted = np.arange(len(weights) + len(originals)) >= len(weights)

    @cache
    def stack_features(
        list_features: Callable[[WindowFeatures], list[Array]], features: WindowFeatures
    ) -> Array:
        return np.hstack(list_features(features), dtype=np.float32)

    for name, corrupt, list_features in _DEFECTS:
        values = corrupt(comparison.real.values[originals], np.random.default_rng(0), schema)
        corrupted = comparison.reference.compute_features(values)
        predictions = predict_out_of_fold(
            features=np.vstack(
                [stack_features(list_features, side) for side in (comparison.real, corrupted)]
            ),
            targets=is_corrupted[:, None],
            weights=np.concatenate([weights, corrupted_weights]) / 2,
            blocks=np.concatenate([comparison.real_blocks, comparison.real_blocks[originals]]),
            candidate_features=stack_features(list_features, comparison.candidate),
            summary_count=0,
        )
        # The centered targets are ±0.5. Clipping to them bounds the influence of any one window.
        scores, candidate_scores = (prediction[:, 0].clip(-0.5, 0.5) for prediction in predictions)
        real_scores = scores[~is_corrupted]
        separation = corrupted_weights @ scores[is_corrupted] - weights @ real_scores
        if separation < DEFECTS.min_separation:
            continue
        excess, null = comparison.compute_excess(real_scores / separation, candidate_scores / separation)
        limit = max(comparison.widened.compute_limit(np.abs(null)), DEFECTS.min_limit)
        yield CheckPart(
            name=name,
            value=max(excess, 0),
            limit=limit,
            typical=np.median(np.abs(null)),
            informative=limit < 1,
            detail=f"a classifier scores these windows {excess:.2f}, where real windows score 0 and real "
            f"windows with {name} score 1",
        )
