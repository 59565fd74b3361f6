"""Adjustment of generated windows to the request and to the source's bounds, rules and resolutions."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Rule
from tailsmith.windows import Channel, Schema

_RAMP_SLOPE = 3  # a continuation's adjustment reaches its full weight after a third of the window
_MIN_HELD_FRACTION = 0.4  # of a window's readings, that repeat the one before
_FIRST_HELD_WEIGHT = 1e-12
_ROUNDING_TOLERANCE = 1e-9  # in units of the resolution
_TOTAL_TOLERANCE = 1e-11  # relative
_EXTREMES: tuple[str, ...] = ("min", "max")


def enforce_constraints(
    values: Array,
    target_conditions: Array,
    constrained_conditions: list[int],
    schema: Schema,
    *,
    is_continuation: bool = False,
) -> Array:
    """Adjust windows in place so that they have the target conditions and are values the source could hold.

    Channels are adjusted one by one, those with a constrained condition first. Each is limited by its bounds
    and by the rules that relate it to channels already adjusted.

    Args:
        values: The windows in the source's units, shape (windows, steps, channels).
        target_conditions: Shape (windows, conditions). Ramps, and channels that are constant within a
            window, are always filled from it.
        constrained_conditions: The indices of the conditions that must be met.
        schema: The windows' schema.
        is_continuation: The windows follow earlier ones, so their first steps are adjusted least.

    Returns:
        Whether each window is finite and satisfies the contract's rules, shape (windows,).
    """
    _fill_determined_channels(values, target_conditions, schema)
    targets_by_channel: dict[int, dict[str, Array]] = {}
    for index, condition in enumerate(schema.conditions):
        if index in constrained_conditions:
            targets_by_channel.setdefault(condition.channel, {})[condition.summary] = target_conditions[
                :, index
            ]
    step_weights = None
    if is_continuation:
        step_weights = np.minimum(
            _RAMP_SLOPE * (np.arange(schema.window_length) + 0.5) / schema.window_length, 1
        )

    def get_sort_key(index: int) -> tuple[bool, bool]:
        """Order constrained channels first, and then original channels before their copies."""
        return index not in targets_by_channel, schema.channels[index].copy_of is not None

    rules = schema.contract.parse_rules()
    adjusted: dict[str, Array] = {}
    for index in sorted(schema.numeric_channels, key=get_sort_key):
        channel = schema.channels[index]
        series = adjusted[channel.copy_of] if channel.copy_of else values[:, :, index]
        low, high = _compute_step_bounds(channel, series.shape, rules, adjusted)
        if index in targets_by_channel and not channel.steady and channel.slope is None:
            series = _match_targets(series, targets_by_channel[index], low, high, channel, step_weights)
        adjusted[channel.name] = channel.quantize(np.clip(series, low, high))
        values[:, :, index] = adjusted[channel.name]
    is_valid = np.isfinite(values).all(axis=(1, 2))
    for rule in rules:
        is_valid &= rule.is_satisfied(adjusted).all(axis=1)
    return np.asarray(is_valid)


def force_conditions(
    values: Array,
    target_conditions: Array,
    constrained_conditions: list[int],
    schema: Schema,
    rng: np.random.Generator,
) -> None:
    """Overwrite `values` in place where `enforce_constraints` alone cannot reach the target conditions.

    A categorical channel with the wrong condition value is set to the target level at every step. An all-zero
    numeric channel, which scaling cannot change, gets one nonzero step, chosen with `rng`. The other
    arguments are as in `enforce_constraints`.
    """
    for index in constrained_conditions:
        channel_index = schema.conditions[index].channel
        channel = schema.channels[channel_index]
        series = values[:, :, channel_index]
        if channel.levels:
            is_wrong = schema.compute_condition(index, series) != target_conditions[:, index]
            series[is_wrong] = target_conditions[is_wrong, index, None]
        else:
            zero_rows = np.flatnonzero(~channel.quantize(series).any(axis=1))
            steps = rng.integers(schema.window_length, size=len(zero_rows))
            series[zero_rows, steps] = channel.resolution or target_conditions[zero_rows, index]


def _fill_determined_channels(values: Array, conditions: Array, schema: Schema) -> None:
    """Set, in place, each channel that is a ramp or is constant within a window from `conditions`."""
    for index, condition in enumerate(schema.conditions):
        channel = schema.channels[condition.channel]
        if channel.slope is not None:
            steps_after_last = np.arange(1 - schema.window_length, 1)
            values[:, :, condition.channel] = channel.advance_ramp(conditions[:, index], steps_after_last)
        elif channel.steady:
            divisor = schema.window_length if condition.summary == "sum" else 1
            values[:, :, condition.channel] = conditions[:, index, None] / divisor


def _compute_step_bounds(
    channel: Channel, shape: tuple[int, ...], rules: list[Rule], adjusted: dict[str, Array]
) -> tuple[Array, Array]:
    """Return the lower and upper bound of `channel` at each step, given the `adjusted` channels."""
    low = np.full(shape, channel.low)
    high = np.full(shape, channel.high)
    for rule in rules:
        if channel.name not in rule.columns:
            continue
        is_lesser_side = rule.lesser == channel.name
        other_side = rule.greater if is_lesser_side else rule.lesser
        if isinstance(other_side, str) and other_side not in adjusted:
            continue
        limit = adjusted[other_side] if isinstance(other_side, str) else other_side
        is_strict = rule.comparison == "<"
        margin = (channel.resolution or 1e-6) * 1e-3 + 1e-6 * np.abs(limit) if is_strict else 0
        if is_lesser_side or rule.comparison == "==":
            high = np.minimum(high, limit - margin)
        if not is_lesser_side or rule.comparison == "==":
            low = np.maximum(low, limit + margin)
    if channel.resolution:
        low = np.ceil(low / channel.resolution - _ROUNDING_TOLERANCE) * channel.resolution
        high = np.floor(high / channel.resolution + _ROUNDING_TOLERANCE) * channel.resolution
    return low, high


def _match_targets(
    series: Array,
    targets: dict[str, Array],
    low: Array,
    high: Array,
    channel: Channel,
    step_weights: Array | None,
) -> Array:
    """Return `series` (windows, steps) adjusted so that its summaries equal `targets`, keyed by summary name.

    The adjustment is distributed in proportion to `step_weights`. `low` and `high` are narrowed
    in place to preserve a target minimum or maximum.
    """
    # Skewed non-negative channels, such as rain, are scaled, so that zeros stay zero. Others are shifted.
    is_multiplicative = channel.log_offset is not None and channel.low >= 0
    if is_multiplicative:
        series = np.where(channel.quantize(series) > 0, series, 0)
    extremes = {name: channel.quantize(targets[name])[:, None] for name in _EXTREMES if name in targets}
    adjusted = _match_extremes(series, extremes, low, high, is_multiplicative)
    if step_weights is not None:
        adjusted = series + (adjusted - series) * step_weights
        step_weights = _share_weights_among_repeats(step_weights, series)
    if "sum" not in targets and "mean" not in targets:
        return adjusted
    total = (targets["sum"] if "sum" in targets else targets["mean"] * series.shape[1])[:, None]
    adjusted = _match_total(adjusted, total, low, high, is_multiplicative, step_weights)
    return _quantize_preserving_total(adjusted, total, channel.resolution) if channel.resolution else adjusted


def _share_weights_among_repeats(step_weights: Array, series: Array) -> Array:
    """Return `step_weights` for each window of `series`, such that held readings stay equal.

    A window with few repeats keeps the weights, because sharing them would put a kink in a smooth curve.
    """
    steps = np.arange(series.shape[1])
    is_repeat = np.diff(series, axis=1, prepend=np.nan) == 0
    is_held = is_repeat.mean(axis=1, keepdims=True) > _MIN_HELD_FRACTION
    first_steps = np.maximum.accumulate(np.where(is_repeat, 0, steps), axis=1)
    # The first reading may repeat the previous window's last, so it moves only if no other can.
    shared_weights = np.where(first_steps > 0, step_weights[first_steps], _FIRST_HELD_WEIGHT)
    return np.where(is_held, shared_weights, step_weights)


def _match_extremes(
    series: Array, extremes: dict[str, Array], low: Array, high: Array, is_multiplicative: bool
) -> Array:
    """Return `series` shifted or scaled so that each row has the "min" and "max" in `extremes`.

    `low` and `high` are narrowed in place to those values, and made equal at the step of each extreme, so
    that later adjustments preserve it. If `is_multiplicative`, the maximum is reached by scaling.
    """
    rows = np.arange(len(series))
    if len(extremes) == 2:
        value_range = np.maximum(np.ptp(series, axis=1, keepdims=True), 1e-300)
        unit_series = (series - series.min(axis=1, keepdims=True)) / value_range
        series = extremes["min"] + unit_series * (extremes["max"] - extremes["min"])
    for name, target in extremes.items():
        steps = series.argmax(axis=1) if name == "max" else series.argmin(axis=1)
        current = series[rows, steps, None]
        if is_multiplicative and name == "max":
            series = series * target / np.where(current > 0, current, 1)
        else:
            series = series + target - current
        if name == "max":
            np.minimum(high, target, out=high)
        else:
            np.maximum(low, target, out=low)
        fixed_value = np.clip(target[:, 0], low[rows, steps], high[rows, steps])
        low[rows, steps] = fixed_value
        high[rows, steps] = fixed_value
    return series


def _match_total(
    series: Array, total: Array, low: Array, high: Array, is_multiplicative: bool, step_weights: Array | None
) -> Array:
    """Return `series` with each row summing to `total`, as far as `low` and `high` allow.

    The difference is distributed in proportion to `step_weights` and, if `is_multiplicative`, to the values.
    Steps that reach a bound stay there, and the next iteration distributes the remainder over the others.
    """
    for _ in range(series.shape[1]):
        series = np.clip(series, low, high)
        deficit = total - series.sum(axis=1, keepdims=True)
        is_movable = np.where(deficit > 0, series < high, series > low)
        weights = is_movable * (series if is_multiplicative else 1)
        if step_weights is not None:
            weights = weights * step_weights
        weight_sum = weights.sum(axis=1, keepdims=True)
        can_move = weight_sum > 0
        if (np.abs(deficit[can_move]) <= _TOTAL_TOLERANCE * (1 + np.abs(total[can_move]))).all():
            break
        series = series + deficit * weights / np.where(can_move, weight_sum, 1)
    return series


def _quantize_preserving_total(series: Array, total: Array, resolution: float) -> Array:
    """Round `series` to multiples of `resolution` that sum to `total`, by the largest remainder method."""
    quanta = np.floor(series / resolution + _ROUNDING_TOLERANCE)
    missing_quanta = np.rint(total / resolution) - quanta.sum(axis=1, keepdims=True)
    remainders = series / resolution - quanta
    remainder_ranks = (-remainders).argsort(axis=1).argsort(axis=1)
    rounds_up = (remainder_ranks < missing_quanta) & (remainders > _ROUNDING_TOLERANCE)
    return np.asarray((quanta + rounds_up) * resolution)
