"""The `diversity` check: candidates vary as much as real windows do, in their signals and conditions."""

from collections.abc import Iterator

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import CALIBRATION, DIVERSITY
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import WindowFeatures, list_numeric_names
from tailsmith.gate.findings import select_findings, select_main_contributors
from tailsmith.gate.inspection import compute_duplicate_fraction, hash_windows
from tailsmith.gate.neighbors import Distances, compute_nearest_distances
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.verdict import CheckPart, Finding
from tailsmith.windows.constraints import satisfies_constraints

_EXACT_DUPLICATES_PART = "exact duplicates"


class DiversityCheck(Check):
    """Measures duplicates, loss of variance, coverage of the request and the frequencies of categories."""

    name = "diversity"
    description = BUILTIN_DESCRIPTIONS[name]
    auxiliary_parts = (_EXACT_DUPLICATES_PART,)

    def measure(self, context: GateContext) -> list[CheckPart]:
        comparison = context.comparison
        real = comparison.real
        candidate = comparison.candidate
        candidate_conditions = context.schema.compute_conditions(candidate.values)
        parts = [
            _measure_near_duplicates(context),
            _measure_exact_duplicates(context),
            _measure_variance_loss(comparison, "means", real.means, candidate.means),
            _measure_variance_loss(comparison, "amplitudes", real.amplitudes, candidate.amplitudes),
            _measure_variance_loss(comparison, "shapes", real.profiles, candidate.profiles),
            *_measure_conditions(context, candidate_conditions),
            *_measure_alternative_coverage(context, candidate_conditions),
            *_measure_category_timing(comparison),
        ]
        return [part for part in parts if part is not None]


def _measure_near_duplicates(context: GateContext) -> CheckPart:
    """Return the rate of windows that are much nearer to one another than to the training windows."""
    comparison = context.comparison
    distances = context.training_distances["shape"]

    def is_near_duplicate(features: WindowFeatures, training: Distances) -> Array:
        # Neighbours get nearer as windows are added, so no more candidates than real windows are searched.
        indices = subsample_indices(np.arange(len(features)), len(comparison.real))
        nearest = compute_nearest_distances(features.vectors["shape"][indices])
        # A repeated training window is as near to its original as to its duplicate, so the scale
        # leaves out the nearest training window.
        # It is at most a real window's, so that windows far from the training data are not duplicates.
        scale = np.minimum(training.next_line[indices], distances.real.next_line.max())
        return np.asarray(nearest + distances.rounding < DIVERSITY.duplicate_distance_ratio * scale)

    return comparison.measure_rate(
        "near-duplicates",
        is_near_duplicate(context.unseen_windows.features, distances.real),
        is_near_duplicate(comparison.candidate, distances.candidate),
        "are nearly identical to another one",
        # Duplicates come in pairs, so the margin in windows is doubled.
        CALIBRATION.min_rate_margin + CALIBRATION.rate_margin_windows / len(comparison.candidate),
    )


def _measure_exact_duplicates(context: GateContext) -> CheckPart | None:
    """Return the fraction of exact duplicates among all candidates, or None if real windows have them too."""
    real_hashes = hash_windows(context.comparison.real.values, context.schema)
    if compute_duplicate_fraction(real_hashes) >= DIVERSITY.max_real_duplicate_fraction:
        return None
    fraction = context.inspection.duplicate_fraction
    return CheckPart(
        name=_EXACT_DUPLICATES_PART,
        value=fraction,
        limit=DIVERSITY.max_exact_duplicate_fraction,
        detail=f"{fraction:.1%} of the windows have exactly the same signals as an earlier one",
    )


def _measure_variance_loss(
    comparison: Comparison, label: str, real: Array, candidate: Array
) -> CheckPart | None:
    """Return the fraction of a feature's real variance that the candidates lack, or None if it has none.

    `real` and `candidate` have the shape (windows, channels, ...), and only the signals are used. With real
    mean μ and differences Δ₁ and Δ₂ in the first two moments, the lost variance is Δ₁² + 2μΔ₁ − Δ₂.
    """
    signal_count = comparison.real.signal_count
    real = real[:, :signal_count].reshape(len(real), -1)
    candidate = candidate[:, :signal_count].reshape(len(candidate), -1)
    center = comparison.match.weights @ real
    deviation = np.sqrt(comparison.match.weights @ (real - center) ** 2)
    scale = deviation + DIVERSITY.scale_shrinkage * deviation.mean() + CALIBRATION.sensor_tolerance
    # arcsinh compresses the tails, so that a few extreme windows do not supply the variance.
    real = np.arcsinh((real - center) / scale)
    candidate = np.arcsinh((candidate - center) / scale)
    first_moment = comparison.compute_difference(real, candidate)
    second_moment = comparison.compute_difference(real**2, candidate**2)
    real_variance = (second_moment.expected - first_moment.expected**2).sum()
    if not real_variance > DIVERSITY.min_feature_variance:
        return None

    def compute_loss(first_difference: Array, second_difference: Array) -> Array:
        lost_variance = first_difference**2 + 2 * first_difference * first_moment.expected - second_difference
        return np.asarray(lost_variance.sum(axis=-1) / real_variance)

    null = compute_loss(first_moment.null, second_moment.null)
    loss = float(compute_loss(first_moment.observed, second_moment.observed))
    limit = max(comparison.compute_limit(null), DIVERSITY.min_variance_loss_limit)
    real_variances, candidate_variances = (
        variances.reshape(signal_count, -1).sum(axis=1)
        for variances in (
            comparison.match.weights @ (real - comparison.match.weights @ real) ** 2,
            candidate.var(axis=0),
        )
    )

    def build_finding(signal: int) -> Finding:
        return Finding(
            columns=(list_numeric_names(comparison.reference.schema)[signal],),
            statistic=f"variance of window {label}, relative to the real one",
            generated=candidate_variances[signal] / real_variances[signal],
            real=1,
        )

    return CheckPart(
        name=f"variance of {label}",
        value=loss,
        limit=limit,
        typical=np.median(null),
        informative=limit < 1,  # identical windows have the value 1
        detail=f"from window to window, the signals' {label} vary {1 - loss:.0%} as much as in real data "
        "(only too little fails)",
        findings=select_main_contributors(real_variances - candidate_variances, build_finding),
    )


def _measure_conditions(context: GateContext, candidate_conditions: Array) -> Iterator[CheckPart | None]:
    """Yield the coverage of each requested range or list, and the frequencies of each other category."""
    request = context.request
    schema = context.schema
    real_conditions = schema.compute_conditions(context.comparison.real.values)
    for index, condition in enumerate(schema.conditions):
        constraint = request.shared_constraints.get(index)
        if request.series and (constraint or condition.is_entity):
            continue  # a few series may well stay in one category, or in one part of a range
        if constraint and (constraint.values is None or len(constraint.values) > 1):
            yield _measure_range_coverage(context, index, candidate_conditions[:, index])
        elif index not in request.constrained_conditions and schema.get_levels(index):
            levels = np.arange(len(schema.get_levels(index)))
            yield _measure_frequency_gap(
                context.comparison,
                f"frequencies of {condition.name}",
                real_conditions[:, index, None] == levels,
                candidate_conditions[:, index, None] == levels,
                f"the fraction of windows with each value of {condition.name}",
                schema.get_channel(index).name,
                [
                    f"percentage of windows with {condition.name} {level}"
                    for level in schema.get_levels(index)
                ],
            )


def _measure_range_coverage(
    context: GateContext, condition_index: int, candidate_values: Array
) -> CheckPart | None:
    """Return the fraction of a condition's real variance inside the request that the candidates lack.

    The result is None if there are too few windows, or if the real ones hardly vary.
    """
    meets_request = context.support.meets_request
    if min(len(candidate_values), meets_request.sum()) < DIVERSITY.min_coverage_windows:
        return None
    space = context.reference.condition_space
    real_values = context.reference.real.conditions[meets_request, condition_index]
    real_variance = space.encode_condition(condition_index, real_values).var(axis=0).sum()
    candidate_variance = space.encode_condition(condition_index, candidate_values).var(axis=0).sum()
    if not real_variance > DIVERSITY.min_condition_variance:
        return None
    variance_ratio = candidate_variance / real_variance
    condition_name = context.schema.conditions[condition_index].name
    return CheckPart(
        name=f"coverage of requested {condition_name}",
        value=1 - variance_ratio,
        limit=DIVERSITY.max_coverage_loss,
        detail=f"{condition_name} has {variance_ratio:.0%} of its variance in real windows that meet the "
        "request (only too little fails)",
    )


def _measure_alternative_coverage(context: GateContext, candidate_conditions: Array) -> Iterator[CheckPart]:
    """Yield 1 − candidate frequency / real frequency for each common `any_of` alternative."""
    alternatives = context.request.stages[0]
    has_enough_windows = len(candidate_conditions) >= DIVERSITY.min_coverage_windows
    if len(alternatives) < 2 or context.request.series or not has_enough_windows:
        return
    real_conditions = context.reference.real.conditions[context.support.meets_request]
    for number, alternative in enumerate(alternatives, start=1):
        is_met = satisfies_constraints(context.schema, alternative, real_conditions)
        if (
            is_met.sum() < DIVERSITY.min_alternative_windows
            or is_met.mean() <= DIVERSITY.min_alternative_fraction
        ):
            continue
        real_fraction = is_met.mean()
        candidate_fraction = satisfies_constraints(context.schema, alternative, candidate_conditions).mean()
        yield CheckPart(
            name=f"coverage of alternative {number}",
            value=1 - candidate_fraction / real_fraction,
            limit=DIVERSITY.max_coverage_loss,
            detail=f"{candidate_fraction:.0%} of the windows meet this alternative of the request "
            f"(real windows that meet the request: {real_fraction:.0%})",
        )


def _measure_category_timing(comparison: Comparison) -> Iterator[CheckPart]:
    """Yield a part for each categorical channel that can change inside a window."""
    for index, channel in enumerate(comparison.reference.schema.channels):
        if channel.levels and not channel.steady:
            yield _measure_frequency_gap(
                comparison,
                f"timing of {channel.name}",
                _compute_timing_features(comparison.real.values[:, :, index], len(channel.levels)),
                _compute_timing_features(comparison.candidate.values[:, :, index], len(channel.levels)),
                f"how often {channel.name} changes, or takes each value early, midway or late in a window,",
                channel.name,
                _list_timing_statistics(channel.levels, comparison.reference.schema.window_length),
            )


def _list_timing_statistics(levels: list[Level], window_length: int) -> list[str]:
    """Return a description of each column of `_compute_timing_features`."""
    segments = np.array_split(np.arange(window_length), min(DIVERSITY.category_segments, window_length))
    frequencies = [
        f"percentage of {level} in steps {steps[0]} to {steps[-1]}" for steps in segments for level in levels
    ]
    return [*frequencies, "percentage of windows with a change", "percentage of steps with a change"]


def _compute_timing_features(categories: Array, level_count: int) -> Array:
    """Return each level's frequency in each third of a window, whether it changes at all, and how often.

    `categories` holds level indices, shape (windows, steps).
    """
    one_hot = categories[:, :, None] == np.arange(level_count)
    segments = np.array_split(one_hot, min(DIVERSITY.category_segments, categories.shape[1]), axis=1)
    is_change = np.diff(categories, axis=1) != 0
    frequencies = [segment.mean(axis=1) for segment in segments]
    return np.column_stack([*frequencies, is_change.any(axis=1), is_change.mean(axis=1)])


def _measure_frequency_gap(
    comparison: Comparison,
    name: str,
    real: Array,
    candidate: Array,
    subject: str,
    column: str,
    statistics: list[str],
) -> CheckPart:
    """Return the largest difference between the column means of `real` and `candidate`, which are in [0, 1].

    `subject` says what they measure, and begins the part's detail. They are the `statistics` of `column`.
    """
    difference = comparison.compute_difference(real.astype(float), candidate)
    null = np.abs(difference.null).max(axis=1)
    gap = np.abs(difference.observed).max()
    limit = max(comparison.compute_limit(null), DIVERSITY.min_frequency_limit)

    def build_finding(index: int) -> Finding:
        return Finding(
            columns=(column,),
            statistic=statistics[index],
            generated=100 * candidate[:, index].mean(),
            real=100 * comparison.match.weights @ real[:, index],
        )

    return CheckPart(
        name=name,
        value=gap,
        limit=limit,
        typical=np.median(null),
        informative=limit < CALIBRATION.max_informative_rate_limit,
        detail=f"{subject} differs from real windows by up to {100 * gap:.0f} percentage points",
        findings=select_findings(np.abs(difference.observed), limit, build_finding),
    )
