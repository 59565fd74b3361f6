"""The `seams` check: series cross window boundaries without jumps, and keep the real autocorrelation.

A *step size* is the absolute difference between two consecutive log-transformed readings.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.breaks import measure_boundary_breaks
from tailsmith.gate.calibration import Comparison, build_unmeasured_part
from tailsmith.gate.config import SEAMS
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import list_numeric_names
from tailsmith.gate.findings import select_findings
from tailsmith.gate.jumps import compute_log_jumps
from tailsmith.gate.reference import Reference
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.gate.window_pairs import (
    WindowPairs,
    compute_mean_step_sizes,
    compute_pair_difference,
    compute_steps,
    find_pairs,
)
from tailsmith.verdict import CheckPart, Finding
from tailsmith.windows import Schema

_CONTINUATION_PART = "continuation jump"
_SMOOTHING_PART = "boundary smoothing"
_SMOOTHING_STEPS = 3  # the readings on each side of a boundary that its curvatures are computed from


class SeamsCheck(Check):
    """Compares pairs of windows from the same series with pairs of real windows at the same lag."""

    name = "seams"
    description = BUILTIN_DESCRIPTIONS[name]
    auxiliary_parts = (_CONTINUATION_PART, _SMOOTHING_PART)

    def is_applicable(self, context: GateContext) -> bool:
        series = context.request.series
        return series is not None and (series.windows_per_series > 1 or series.history is not None)

    def measure(self, context: GateContext) -> list[CheckPart]:
        comparison = context.comparison
        real = LinkedWindows(context.reference.real.values, context.reference.real.previous_indices)
        candidate = context.linked_windows
        candidate_count = len(candidate.values)
        parts = []
        if context.request.series and context.request.series.history is not None:
            parts.append(_measure_continuation_jump(context))
        for lag in range(1, SEAMS.max_window_lag + 1):
            real_pairs = find_pairs(real, comparison.match.indices, comparison.match.weights, lag)
            candidate_pairs = find_pairs(candidate, np.arange(candidate_count), np.ones(candidate_count), lag)
            pair_count = min(int(np.count_nonzero(real_pairs.weights)), len(candidate_pairs.weights))
            if pair_count < SEAMS.min_pairs:
                break
            if lag == 1:
                parts.append(_measure_boundary_jump(comparison, real_pairs, candidate_pairs))
                parts.extend(measure_boundary_breaks(comparison, real_pairs, candidate_pairs))
                if context.schema.window_length >= _SMOOTHING_STEPS:
                    parts.append(_measure_boundary_smoothing(comparison, real_pairs, candidate_pairs))
            parts.append(_measure_autocorrelation(context, real_pairs, candidate_pairs, lag))
        reason = f"fewer than {SEAMS.min_pairs} pairs of consecutive windows, in this data or the real data"
        return parts or [build_unmeasured_part(self.name, reason)]


def _measure_boundary_jump(comparison: Comparison, real: WindowPairs, candidate: WindowPairs) -> CheckPart:
    """Return how much the mean log jump of `candidate` exceeds that of `real`, in the worst channel."""
    reference = comparison.reference
    difference = compute_pair_difference(
        comparison, real, _compute_log_jumps(reference, real), _compute_log_jumps(reference, candidate)
    )
    null = difference.null.max(axis=1)
    limit = max(comparison.compute_limit(null), SEAMS.min_jump_limit)
    worst_index = int(difference.observed.argmax())
    excess = difference.observed[worst_index]
    return CheckPart(
        name="boundary jump",
        value=max(excess, 0),
        limit=limit,
        typical=max(np.median(null), 0),
        informative=limit < 1,
        detail=f"where two windows join, {list_numeric_names(reference.schema)[worst_index]} changes "
        f"{np.exp(excess):.2f} times as much as in real series",
        findings=_list_findings(
            reference.schema,
            "change between windows, relative to the adjacent changes",
            difference.observed / limit,
            np.exp(difference.expected + difference.observed),
            np.exp(difference.expected),
        ),
    )


def _compute_log_jumps(reference: Reference, pairs: WindowPairs) -> Array:
    """Return how abruptly each of `pairs` of consecutive windows joins, shape (pairs, channels).

    The log jump is log(step size across the boundary / geometric mean of the two adjacent step sizes).
    """
    step_sizes = np.abs(compute_steps(reference.schema, pairs.extract_boundaries(2)))
    return compute_log_jumps(step_sizes, compute_mean_step_sizes(reference))[:, 0]


def _measure_boundary_smoothing(
    comparison: Comparison, real: WindowPairs, candidate: WindowPairs
) -> CheckPart:
    """Return how much straighter `candidate` is across window boundaries than `real`, pooled over signals.

    Interpolation hides the jump between unrelated windows from `_measure_boundary_jump`, and leaves this.
    """
    reference = comparison.reference
    signal_count = comparison.real.signal_count
    offsets = SEAMS.curvature_offset * compute_mean_step_sizes(reference)

    def compute_straightness(pairs: WindowPairs) -> Array:
        """Return log(curvature one step from the boundary / curvature at it), shape (pairs, signals)."""
        steps = compute_steps(reference.schema, pairs.extract_boundaries(_SMOOTHING_STEPS))
        curvatures = np.log(np.abs(np.diff(steps, axis=1)) + offsets)[:, :, :signal_count]
        return np.asarray(curvatures[:, [0, 3]].mean(axis=1) - curvatures[:, 1:3].mean(axis=1))

    difference = compute_pair_difference(
        comparison, real, compute_straightness(real), compute_straightness(candidate)
    )
    excess = difference.observed.mean()
    null = np.abs(difference.null.mean(axis=1))
    limit = max(comparison.compute_limit(null), SEAMS.min_jump_limit)
    return CheckPart(
        name=_SMOOTHING_PART,
        value=max(excess, 0),
        limit=limit,
        typical=np.median(null),
        detail=f"where two windows join, the signals have {np.exp(-excess):.0%} of the real curvature",
        findings=_list_findings(
            reference.schema,
            "curvature between windows, relative to the adjacent curvature",
            difference.observed / limit,
            np.exp(-difference.expected - difference.observed),
            np.exp(-difference.expected),
        ),
    )


def _measure_autocorrelation(
    context: GateContext, real: WindowPairs, candidate: WindowPairs, lag: int
) -> CheckPart:
    """Return the root mean square, over channels, of the difference in autocorrelation of window means."""
    comparison = context.comparison
    difference = compute_pair_difference(
        comparison,
        real,
        _compute_residual_products(context, real),
        _compute_residual_products(context, candidate),
    )
    real_correlations = difference.expected
    channel_count = max(np.count_nonzero(real_correlations), 1)

    def pool_channels(correlations: Array) -> Array:
        return np.asarray(np.sqrt((correlations**2).sum(axis=-1) / channel_count))

    null = pool_channels(difference.null)
    limit = max(comparison.compute_limit(null), SEAMS.min_autocorrelation_limit)
    worst_index = int(np.abs(difference.observed).argmax())
    real_correlation = real_correlations[worst_index]
    candidate_correlation = real_correlation + difference.observed[worst_index]
    return CheckPart(
        name=f"autocorrelation at {lag} {'window' if lag == 1 else 'windows'}",
        value=pool_channels(difference.observed),
        limit=limit,
        typical=np.median(null),
        informative=pool_channels(real_correlations) > limit,  # independent windows would fail
        detail=f"largest difference: the window means of {list_numeric_names(context.schema)[worst_index]} "
        f"have autocorrelation {candidate_correlation:.2f} (real series: {real_correlation:.2f})",
        findings=_list_findings(
            context.schema,
            "autocorrelation of window means",
            np.abs(difference.observed) / limit,
            real_correlations + difference.observed,
            real_correlations,
        ),
    )


def _list_findings(
    schema: Schema, statistic: str, ratios: Array, candidate: Array, real: Array
) -> list[Finding]:
    """Return the `candidate` and `real` values of `statistic` for numeric channels with `ratios` above 1."""
    names = list_numeric_names(schema)
    return select_findings(
        ratios,
        1,
        lambda index: Finding(
            columns=(names[index],), statistic=statistic, generated=candidate[index], real=real[index]
        ),
    )


def _compute_residual_products(context: GateContext, pairs: WindowPairs) -> Array:
    """Return the product of the two standardized window means of each of `pairs`, shape (pairs, channels).

    The weighted mean of these products is the autocorrelation at the lag of `pairs`. The constrained
    conditions are regressed out first and their channels are 0, because the request determines those.
    """
    schema = context.schema
    weights = pairs.weights / pairs.weights.sum()
    later = _standardize_residuals(context, pairs.values[pairs.later_indices], weights)
    earlier = _standardize_residuals(context, pairs.values[pairs.earlier_indices], weights)
    constrained_channels = {
        schema.conditions[index].channel for index in context.request.constrained_conditions
    }
    is_unconstrained = [index not in constrained_channels for index in schema.numeric_channels]
    return np.asarray(later * earlier * is_unconstrained)


def _standardize_residuals(context: GateContext, values: Array, weights: Array) -> Array:
    """Return the standardized residuals of the window means, given the constrained conditions."""
    conditions = context.schema.compute_conditions(values)
    encoded = context.reference.condition_space.encode_conditions(
        conditions, context.request.constrained_conditions
    )
    design = np.column_stack([encoded, np.ones(len(values))])
    means = context.reference.compute_features(values).means
    root_weights = np.sqrt(weights)[:, None]
    coefficients = np.linalg.lstsq(design * root_weights, means * root_weights)[0]
    residuals = means - design @ coefficients
    return np.asarray(residuals / np.sqrt(weights @ residuals**2 + SEAMS.residual_scale_floor**2))


def _measure_continuation_jump(context: GateContext) -> CheckPart:
    """Return how abruptly series that continue real data start; above 1 is more than real data allows.

    For a numeric channel, it is the median step size from the last real reading to the first generated one,
    over the `SEAMS.large_step_quantile` of real step sizes. For an unconstrained category, it is the fraction
    of series that change level there, over the real rate. The value is the root mean square over channels.
    """
    schema = context.schema
    series = context.request.series
    assert series is not None
    assert series.history is not None
    real_values = context.comparison.real.values
    series_ids, first_readings = context.inspection.series_starts
    start_indices = series.get_start_indices(series_ids)
    last_readings = series.history[start_indices, schema.window_length + series.offsets[start_indices] - 1]

    large_steps = np.quantile(
        np.abs(compute_steps(schema, real_values)), SEAMS.large_step_quantile, axis=(0, 1)
    )
    first_steps = np.abs(compute_steps(schema, np.stack([last_readings, first_readings], axis=1))[:, 0])
    numeric_jumps = np.median(first_steps, axis=0) / (
        large_steps + compute_mean_step_sizes(context.reference)
    )
    jump_by_channel = dict(zip(schema.numeric_channels, numeric_jumps, strict=True))
    category_channels = {
        condition.channel
        for index, condition in enumerate(schema.conditions)
        if schema.get_levels(index) and index not in context.request.constrained_conditions
    }
    for index in category_channels:
        real_change_rate = (np.diff(real_values[:, :, index]) != 0).mean()
        change_rate = (last_readings[:, index] != first_readings[:, index]).mean()
        jump_by_channel[index] = change_rate / (real_change_rate + SEAMS.category_change_margin)

    worst_index = max(jump_by_channel, key=lambda index: jump_by_channel[index])
    return CheckPart(
        name=_CONTINUATION_PART,
        value=np.sqrt(np.mean(np.square(list(jump_by_channel.values())))),
        limit=1,
        detail=f"from the last real reading to the first generated one, {schema.channels[worst_index].name} "
        f"changes by {jump_by_channel[worst_index]:.2f} times a large real step",
        findings=_list_findings(
            schema,
            "first step, in large real steps",
            numeric_jumps,
            numeric_jumps,
            np.ones_like(numeric_jumps),
        ),
    )
