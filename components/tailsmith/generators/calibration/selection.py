"""Choosing each channel's corrections by two-fold cross-validation over the reference's time blocks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.calibration.adjustments import ADJUSTMENTS
from tailsmith.generators.calibration.corrections import (
    Correction,
    RealSeries,
    fit_range_correction,
    fit_record_correction,
    fit_shape_correction,
    fit_spectrum_correction,
    fit_value_correction,
)
from tailsmith.generators.calibration.correlations import CorrelationCorrection, compute_correlations
from tailsmith.generators.calibration.examples import Examples
from tailsmith.generators.calibration.repeats import find_resting_level, fit_repeat_correction
from tailsmith.generators.calibration.scoring import FeatureScorer, compute_features
from tailsmith.generators.calibration.tuning import CALIBRATION
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, decompose_series
from tailsmith.windows import Channel, Schema

# Corrections in the order in which they apply. Repeated readings are corrected before and after.
type Recipe = tuple[Callable[[Array, RealSeries], Correction], ...]
RECIPES: dict[str, Recipe] = {
    "range": (fit_range_correction,),
    "values": (fit_value_correction,),
    "spectrum": (fit_value_correction, fit_spectrum_correction, fit_value_correction),
    "shape": (fit_value_correction, fit_shape_correction, fit_value_correction),
}
_STRAIGHT_TOLERANCE = 1e-4  # relative to the change; two changes that differ by less lie on one line
_MIXING_RECIPE = "correlations"
_MAX_CORRELATED_CHANNELS = 3  # the other channels whose correlations with a channel are scored


@dataclass(frozen=True)
class Trial:
    """Each recipe's validation score on `channel`, relative to no correction; and the chosen `recipe`.

    `channel` is None for the recipe that applies to all channels together. `adjustments` follow the recipe.
    """

    channel: str | None
    score_ratios: dict[str, float]
    recipe: str | None
    adjustments: list[str] = field(default_factory=list)


class Selection(NamedTuple):
    """The chosen corrections, fitted on the whole reference, and the `trials` that chose them.

    `correlations` applies to whole windows, and before the `corrections` of single channels, by index.
    """

    correlations: CorrelationCorrection | None
    corrections: dict[int, Correction]
    trials: list[Trial]


def select_corrections(
    schema: Schema, pilot: Array, examples: Examples, reference: Array, max_score_ratio: float
) -> Selection:
    """Return the corrections that improve `pilot` in cross-validation.

    Args:
        schema: The windows' schema.
        pilot: Generated windows, shape (windows, steps, channels). Window i has the conditions of the
            reference window i modulo their number.
        examples: The stored training windows.
        reference: The indices of the reference windows among them, from at least four time blocks.
        max_score_ratio: The limit on a usable recipe's validation score, relative to no correction.
    """
    real = examples.values[reference]
    blocks = examples.block[reference]
    analogs = np.union1d(
        reference,
        np.arange(0, len(examples.block), 1 + len(examples.block) // CALIBRATION.max_analog_candidates),
    )
    channels = ChannelEncoder(schema).numeric_channels
    real_folds = np.unique(blocks, return_inverse=True)[1] % 2
    pilot_folds = np.resize(real_folds, len(pilot))
    is_finite = np.isfinite(pilot).all(axis=(1, 2))
    pilot, pilot_folds = pilot[is_finite], pilot_folds[is_finite]
    if not channels or len(np.unique(pilot_folds)) < 2:
        return Selection(None, {}, [])

    correlations = None
    trials = []
    correctable = [index for index in channels if _is_correctable(schema.channels[index], real[:, :, index])]
    if len(correctable) > 1:
        ratio = _score_correlation_correction(
            schema, correctable, pilot, pilot_folds, real, blocks, real_folds
        )
        trials.append(
            Trial(None, {_MIXING_RECIPE: ratio}, _MIXING_RECIPE if ratio < max_score_ratio else None)
        )
        if trials[0].recipe:
            correlations = CorrelationCorrection.fit(schema, correctable, pilot, real, len(np.unique(blocks)))
            pilot = correlations(pilot)

    pilot_normalized = decompose_series(pilot[:, :, channels]).normalized
    real_normalized = decompose_series(real[:, :, channels]).normalized
    association = np.abs(np.tensordot(real_normalized, real_normalized, ((0, 1), (0, 1))))
    np.fill_diagonal(association, -1)

    corrections = {}
    for index, strengths in zip(channels, association, strict=True):
        channel = schema.channels[index]
        if index not in correctable:
            continue
        partners = np.argsort(-strengths)[:-1][:_MAX_CORRELATED_CHANNELS]
        pilot_sample = _Sample(pilot[:, :, index], pilot_normalized[:, :, partners], pilot_folds)
        real_sample = _Sample(real[:, :, index], real_normalized[:, :, partners], real_folds)
        real_series = RealSeries(
            channel.log_transform(real_sample.series),
            blocks,
            channel.log_transform(examples.values[analogs, :, index]),
            examples.block[analogs],
        )
        ratios = _score_recipes(channel, pilot_sample, real_sample, real_series)
        best = _choose_recipe(ratios)
        recipe = best if ratios[best] < max_score_ratio else None
        steps = [_fit_recipe(RECIPES[recipe], channel, pilot_sample.series, real_series)] if recipe else []
        adjustments = _fit_adjustments(channel, _compose_corrections(steps), pilot_sample, real_sample)
        steps += adjustments.values()
        if not channel.is_circular:
            steps += [fit_record_correction(examples.values[:, :, index], examples.block), channel.quantize]
        corrections[index] = _compose_corrections(steps)
        trials.append(Trial(channel.name, ratios, recipe, list(adjustments)))
    return Selection(correlations, corrections, trials)


def _compose_corrections(steps: list[Correction]) -> Correction:
    """Return a correction that applies `steps` in order."""
    return lambda series: reduce(lambda corrected, correct: correct(corrected), steps, series)


def _choose_recipe(ratios: dict[str, float]) -> str:
    """Return the best recipe by its score in `ratios`, which is relative to no correction.

    Validation on half the reference favours recipes that estimate fewer statistics. So `spectrum` wins a tie,
    and `range` must clearly beat the others and no correction.
    """
    best = min(("values", "spectrum", "shape"), key=ratios.__getitem__)
    if ratios["range"] + CALIBRATION.min_range_advantage < min(ratios[best], 1):
        return "range"
    return "spectrum" if ratios["spectrum"] < ratios[best] + CALIBRATION.score_ratio_noise else best


def _is_correctable(channel: Channel, real: Array) -> bool:
    """Return whether `channel`, whose real series are `real`, is neither constant, discrete nor interpolated.

    The generator reproduces an interpolated channel's straight segments, and a correction would bend them.
    """
    changes = np.diff(real, axis=1)
    is_straight = np.abs(np.diff(changes, axis=1)) < _STRAIGHT_TOLERANCE * np.abs(changes[:, 1:])
    is_interpolated = is_straight.sum() > CALIBRATION.max_straight_fraction * is_straight.size
    return not (channel.steady or channel.states or is_interpolated)


def _score_correlation_correction(
    schema: Schema,
    channels: list[int],
    pilot: Array,
    pilot_folds: Array,
    real: Array,
    blocks: Array,
    real_folds: Array,
) -> float:
    """Return the validation score of the corrected correlations of `channels`, relative to no correction.

    The score includes each channel's own features, which mixing can damage.
    """

    def describe_windows(windows: Array) -> Array:
        own_features = [compute_features(windows[:, :, index], windows[:, :, :0]) for index in channels]
        return np.hstack([compute_correlations(schema, channels, windows), *own_features])

    def describe_corrected(pilot_rows: Array, real_rows: Array) -> Array:
        block_count = len(np.unique(blocks[~real_rows]))
        correct = CorrelationCorrection.fit(
            schema, channels, pilot[~pilot_rows], real[~real_rows], block_count
        )
        return describe_windows(correct(pilot[pilot_rows]))

    scorer = FeatureScorer(describe_windows(real), describe_windows(pilot))
    return scorer.cross_validate(describe_corrected, pilot_folds, real_folds)


@dataclass(frozen=True, eq=False)
class _Sample:
    """One channel's series (windows, steps), the channels to correlate them with, and each window's fold."""

    series: Array
    partners: Array
    folds: Array


def _fit_adjustments(
    channel: Channel, correct: Correction, pilot: _Sample, real: _Sample
) -> dict[str, Correction]:
    """Return, by name and in order, the adjustments that `channel` needs after `correct`.

    One that removes its own bias but worsens the score of the channel's features, as by bending a smooth
    curve, is left out. Correlations are not scored, because a partner usually gets the same adjustment.
    """

    def describe_series(values: Array) -> Array:
        return compute_features(values, np.empty((*values.shape, 0)))

    series = correct(pilot.series)
    scorer = FeatureScorer(describe_series(real.series), describe_series(series))

    def compute_score(candidate: Array) -> float:
        return scorer.compute_score(describe_series(candidate), np.ones(len(real.series), dtype=bool))

    adjustments = {}
    for name, fit_adjustment in ADJUSTMENTS.items():
        adjust = fit_adjustment(channel, series, pilot.folds, real.series, real.folds)
        if adjust is None:
            continue
        adjusted = adjust(series)
        if compute_score(adjusted) < CALIBRATION.max_adjusted_score_ratio * compute_score(series):
            adjustments[name] = adjust
            series = adjusted
    return adjustments


def _score_recipes(
    channel: Channel, pilot: _Sample, real: _Sample, real_series: RealSeries
) -> dict[str, float]:
    """Return the validation score of each recipe on `channel`, relative to no correction."""

    def describe_corrected(recipe: Recipe, pilot_rows: Array, real_rows: Array) -> Array:
        training_series = real_series.exclude_blocks(real_series.blocks[real_rows])
        correct = _fit_recipe(recipe, channel, pilot.series[~pilot_rows], training_series)
        return compute_features(correct(pilot.series[pilot_rows]), pilot.partners[pilot_rows])

    scorer = FeatureScorer(
        compute_features(real.series, real.partners), compute_features(pilot.series, pilot.partners)
    )
    return {
        name: scorer.cross_validate(partial(describe_corrected, recipe), pilot.folds, real.folds)
        for name, recipe in RECIPES.items()
    }


def _fit_recipe(recipe: Recipe, channel: Channel, pilot: Array, real: RealSeries) -> Correction:
    """Return `recipe`, fitted on `pilot` and `real`, as a function of `channel`'s series.

    `real` is log-transformed; `pilot` and the function's series are in the source's units.
    """
    # A new extreme may exceed the real one by as much as that exceeds a typical window's.
    minima, maxima = real.values.min(axis=1), real.values.max(axis=1)
    bounds = (2 * minima.min() - np.median(minima), 2 * maxima.max() - np.median(maxima))

    def to_readings(transformed: Array) -> Array:
        return channel.quantize(channel.inverse_log_transform(transformed.clip(*bounds)))

    real_readings = to_readings(real.values)
    # Before the recipe too, because no correction can give a constant window an amplitude.
    prepare_repeats = fit_repeat_correction(pilot, real_readings, channel)
    transformed = channel.log_transform(prepare_repeats(pilot))
    corrections = []
    for fit_correction in recipe:
        corrections.append(fit_correction(transformed, real))
        transformed = corrections[-1](transformed)
    correct_repeats = fit_repeat_correction(to_readings(transformed), real_readings, channel)
    resting_level = find_resting_level(real_readings)

    def apply_recipe(series: Array) -> Array:
        transformed = _compose_corrections(corrections)(channel.log_transform(prepare_repeats(series)))
        return np.where(series == resting_level, series, correct_repeats(to_readings(transformed)))

    return apply_recipe
