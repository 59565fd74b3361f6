"""The parts of the `dynamics` check that detect rare outliers, which would hardly change a mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import DYNAMICS
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import list_numeric_names
from tailsmith.gate.findings import select_findings, select_main_contributors
from tailsmith.verdict import OUT_OF_RANGE_PART, CheckPart, Finding

OUTLIER_WINDOWS_PART = "outlier windows"
SATURATION_PART = "saturated windows"


def measure_outlier_windows(comparison: Comparison) -> CheckPart:
    """Return the rate of candidates in `comparison` with an extreme z-score in a mean or an amplitude."""
    signals = slice(comparison.real.signal_count)
    real = np.hstack([comparison.real.means[:, signals], comparison.real.amplitudes[:, signals]])
    candidate = np.hstack(
        [comparison.candidate.means[:, signals], comparison.candidate.amplitudes[:, signals]]
    )
    difference = comparison.compute_difference(real, candidate)

    weights = comparison.match.weights
    _, blocks = np.unique(comparison.real_blocks, return_inverse=True)
    centers, variances = _compute_leave_out_moments(real, weights, blocks)
    # A new event may be in a state that none of the few matched ones was in, such as another wind direction.
    _, widened_variances = _compute_leave_out_moments(real, comparison.widened.match.weights, blocks)
    variances = np.maximum(variances, widened_variances) + difference.null.var(axis=0)
    max_distances = DYNAMICS.outlier_deviations * (np.sqrt(variances) + DYNAMICS.outlier_scale_offset)

    is_real_outlier = np.abs(real - centers[blocks + 1]) > max_distances[blocks + 1]
    is_candidate_outlier = np.abs(candidate - difference.expected) > max_distances[0]
    part = comparison.measure_rate(
        OUTLIER_WINDOWS_PART,
        is_real_outlier.any(axis=1),
        is_candidate_outlier.any(axis=1),
        "have a signal with an extreme mean or amplitude for their conditions",
        DYNAMICS.min_outlier_rate_margin,
    )
    names = list_numeric_names(comparison.reference.schema)
    real_rates = weights @ is_real_outlier
    candidate_rates = is_candidate_outlier.mean(axis=0)

    def build_finding(index: int) -> Finding:
        is_amplitude, signal = divmod(index, comparison.real.signal_count)
        return Finding(
            columns=(names[signal],),
            statistic=f"percentage of windows with an extreme {'amplitude' if is_amplitude else 'mean'}",
            generated=100 * candidate_rates[index],
            real=100 * real_rates[index],
        )

    return part.model_copy(
        update={"findings": select_main_contributors(candidate_rates - real_rates, build_finding)}
    )


def _compute_leave_out_moments(real: Array, weights: Array, blocks: Array) -> tuple[Array, Array]:
    """Return the weighted means and variances of `real`, (windows, features), as (1 + blocks, features).

    Row 0 is of all windows, and scores the candidates. Row 1 + b leaves out block b, and scores that block's
    windows: with few events, they would otherwise inflate their own standard deviation.
    """
    is_other_block = blocks != np.arange(blocks.max() + 1)[:, None]
    row_weights = np.vstack([weights, weights * is_other_block])
    row_weights /= row_weights.sum(axis=1, keepdims=True) + 1e-12
    centers = row_weights @ real
    return centers, np.maximum(row_weights @ real**2 - centers**2, 0)


def measure_saturated_windows(context: GateContext) -> CheckPart:
    """Return the fraction of candidates in which a signal stays at a bound, as it does in no real window.

    Clipping to the contract's bounds hides such windows from `measure_out_of_range_values`. The channel of a
    constrained condition is exempt, because the request may put it there.
    """
    schema = context.schema
    constrained = {schema.conditions[index].channel for index in context.request.constrained_conditions}
    indices = [index for index in schema.signal_channels if index not in constrained]
    lows = np.array([schema.channels[index].low for index in indices])
    highs = np.array([schema.channels[index].high for index in indices])

    def find_saturated(minima: Array, maxima: Array) -> Array:
        return np.stack([maxima[:, indices] <= lows, minima[:, indices] >= highs], axis=2)

    values = context.comparison.candidate.values
    occurs_in_source = find_saturated(*context.reference.window_bounds).any(axis=0)
    is_at_bound = find_saturated(values.min(axis=1), values.max(axis=1))
    is_saturated = np.asarray((is_at_bound & ~occurs_in_source).any(axis=2))
    rate = is_saturated.any(axis=1).mean()
    channel_rates = is_saturated.mean(axis=0)

    def build_finding(index: int) -> Finding:
        return Finding(
            columns=(schema.channels[indices[index]].name,),
            statistic="percentage of windows that stay at a bound",
            generated=100 * channel_rates[index],
            real=0,
        )

    return CheckPart(
        name=SATURATION_PART,
        value=rate,
        limit=DYNAMICS.max_saturated_fraction + 1 / len(values),
        detail=f"in {rate:.1%} of the windows, a signal stays at its 'min' or 'max' as in no real window",
        findings=select_findings(channel_rates, 0, build_finding),
    )


def measure_out_of_range_values(context: GateContext) -> CheckPart:
    """Return how far the most extreme reading of all candidates in `context` lies outside the real range.

    The unit is the width of that range.
    """
    excesses = [excess for excess in _iter_range_excesses(context) if excess.value > 0]
    if not excesses:
        detail = "no reading is outside the real range"
        return CheckPart(name=OUT_OF_RANGE_PART, value=0, limit=DYNAMICS.min_range_limit, detail=detail)
    ratios = np.array([excess.value / excess.limit for excess in excesses])
    value, limit, worst = excesses[ratios.argmax()]
    return CheckPart(
        name=OUT_OF_RANGE_PART,
        value=value,
        limit=limit,
        detail=f"{worst.columns[0]} reaches {worst.generated:.4g} (real {worst.statistic}: {worst.real:.4g})",
        findings=select_findings(ratios, 1, lambda index: excesses[index].finding),
    )


class _RangeExcess(NamedTuple):
    """How far a channel's most extreme reading is beyond one end of the real range, in widths of it."""

    value: float
    limit: float
    finding: Finding


def _find_channels_sent_out_of_range(context: GateContext) -> set[int]:
    """Return the channels of the conditions that the request asks to be beyond every real window's."""
    request = context.request
    real_conditions = context.reference.real.conditions
    channels = set()
    for index in request.constrained_conditions:
        requested = [request.row_targets.get(index, np.empty(0))]
        for constraints in request.constraint_sets:
            if constraint := constraints.get(index):
                is_open = np.array([constraint.is_open_below, constraint.is_open_above])
                requested.append(np.array(constraint.bounds)[~is_open])
        values = np.concatenate(requested)
        if ((values < real_conditions[:, index].min()) | (values > real_conditions[:, index].max())).any():
            channels.add(context.schema.conditions[index].channel)
    return channels


def _iter_range_excesses(context: GateContext) -> Iterator[_RangeExcess]:
    """Yield the excess at each end of the real range of each numeric channel that should stay inside it."""
    schema = context.schema
    real = context.reference.real
    _, blocks = np.unique(real.block, return_inverse=True)
    limit_factor = DYNAMICS.extrapolated_range_factor if context.is_extrapolated else 1
    window_bounds = np.stack(context.reference.window_bounds, axis=1)
    for channel_index in set(schema.numeric_channels) - _find_channels_sent_out_of_range(context):
        channel = schema.channels[channel_index]
        # Negating the readings turns the lower end into an upper one.
        for sign, bound_name in ((1, "maximum"), (-1, "minimum")):
            readings = sign * window_bounds[:, :, channel_index]
            block_maxima = np.full(blocks.max() + 1, -np.inf)
            np.maximum.at(block_maxima, blocks, readings.max(axis=1))
            second_maximum, maximum = np.sort(block_maxima)[-2:]
            minimum = readings.min()
            resolution = channel.resolution or DYNAMICS.relative_resolution * abs(maximum) + 1e-12
            # If one real block far exceeds all the others, a candidate may do so too.
            record_gap = (maximum - second_maximum) / (second_maximum - minimum + resolution)
            limit = max(DYNAMICS.min_range_limit, DYNAMICS.record_gap_factor * record_gap) * limit_factor
            candidate_maximum = (sign * context.inspection.extremes[:, channel_index]).max()
            excess = (candidate_maximum - maximum) / (maximum - minimum + resolution)
            finding = Finding(
                columns=(channel.name,),
                statistic=bound_name,
                generated=sign * candidate_maximum,
                real=sign * maximum,
            )
            yield _RangeExcess(excess, limit, finding)
