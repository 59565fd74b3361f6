"""Finding the readings of a counter that are faults of the meter, and not consumption.

A dropout leaves the sequence of totals, for 0 or any other value, and then returns to it. A jump is an
increase that never returns and is unlike any other, as when the meter is swapped. A jump that
is small enough to be a real extreme, such as a cloudburst, is ambiguous.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array

_HIGH_RATE_QUANTILE = 0.99  # of the ordinary increases per step; a dropout returns with a larger one
_MAX_DROPOUT_VALUES = 3  # successive different values in one dropout, and the readings in a short one
_HIGH_RATE_MARGIN = 2  # the factor on the high rate that separates an ordinary increase from a return
# Rare consumption is what users want to generate, so a jump must be an order of magnitude beyond all of it.
_MIN_JUMP_RATIO = 10
# Up to these ratios a jump is ambiguous. A meter that mostly rests, as a rain gauge does, has a heavier tail.
_MAX_AMBIGUOUS_RATIO = 100
_MAX_INTERMITTENT_AMBIGUOUS_RATIO = 1000
_MIN_INCREASES_FOR_JUMP = 20
_MAX_JUMP_COUNT = 3  # for each entity, plus one for each decrease and each `_INCREASES_PER_JUMP` increases
_INCREASES_PER_JUMP = 1000


class CounterFaults(NamedTuple):
    """Masks of a counter's readings, shape (readings,)."""

    is_invalid: Array
    is_jump: Array  # the valid readings that follow a jump
    is_ambiguous: Array  # those of them whose jump may be real consumption


def find_counter_faults(
    totals: Array, ticks: Array, entity_ids: Array, *, keep_ambiguous: bool
) -> CounterFaults:
    """Return the faults of a counter. If `keep_ambiguous`, an ambiguous jump is none.

    `totals`, `ticks` and `entity_ids` have the shape (readings,), and are sorted by entity and time.
    """
    is_invalid, is_jump, is_ambiguous = np.zeros((3, len(totals)), dtype=bool)
    for entity in _find_suspect_entities(totals, ticks, entity_ids):
        is_invalid[entity] = _find_dropouts(totals[entity], ticks[entity])
        valid = entity.start + np.flatnonzero(~is_invalid[entity])
        jumps = _find_jumps(totals[valid], ticks[valid])
        may_be_real = _may_be_consumption(totals[valid], ticks[valid], jumps)
        if keep_ambiguous:
            jumps = jumps[~may_be_real]
        else:
            is_ambiguous[valid[jumps[may_be_real]]] = True
        # A total that stands still and then jumps was stale. Only its first reading is kept.
        stale_starts = _find_previous_changes(totals[valid], jumps) + 1
        for stale_start, jump in zip(stale_starts, jumps, strict=True):
            is_invalid[valid[stale_start:jump]] = True
        is_jump[valid[jumps]] = True
    return CounterFaults(is_invalid, is_jump, is_ambiguous)


def _find_previous_changes(totals: Array, jumps: Array) -> Array:
    """Return the index of the first of `totals` with the value that each of the indices `jumps` leaves."""
    change_indices = np.r_[0, np.flatnonzero(np.diff(totals)) + 1]
    return np.asarray(change_indices[np.searchsorted(change_indices, jumps) - 1])


def _may_be_consumption(totals: Array, ticks: Array, jumps: Array) -> Array:
    """Return whether each of the `jumps` in one entity's `totals`, read at `ticks`, is ambiguous."""
    if not len(jumps):
        return np.zeros(0, dtype=bool)
    rates = np.diff(totals) / np.diff(ticks)
    jump_rates = rates[jumps - 1]
    max_ordinary_rate = rates[rates < jump_rates.min()].max()
    if np.median(rates) == 0:
        return np.asarray(jump_rates < _MAX_INTERMITTENT_AMBIGUOUS_RATIO * max_ordinary_rate)
    # A meter that seldom rests was stale, if its jump is only the ordinary increase since it last changed.
    changes = _find_previous_changes(totals, jumps)
    is_stale = totals[jumps] - totals[changes] <= max_ordinary_rate * (ticks[jumps] - ticks[changes])
    return np.asarray((jump_rates < _MAX_AMBIGUOUS_RATIO * max_ordinary_rate) & ~is_stale)


def _find_suspect_entities(totals: Array, ticks: Array, entity_ids: Array) -> list[slice]:
    """Return the readings of each entity that has a decrease, or few increases near its largest one."""
    if not len(totals):
        return []
    bounds = np.flatnonzero(np.diff(entity_ids, prepend=-1, append=-1))
    starts = bounds[:-1]
    reading_counts = np.diff(bounds)
    rates = np.r_[0, np.diff(totals) / np.maximum(np.diff(ticks), 1)]
    rates[starts] = 0
    is_near_maximum = _MIN_JUMP_RATIO * rates > np.repeat(np.maximum.reduceat(rates, starts), reading_counts)
    near_maximum_counts = np.add.reduceat(is_near_maximum, starts, dtype=np.int64)
    is_suspect = np.minimum.reduceat(rates, starts) < 0
    is_suspect |= near_maximum_counts <= _MAX_JUMP_COUNT + reading_counts // _INCREASES_PER_JUMP
    return [slice(*pair) for pair, suspect in zip(pairwise(bounds), is_suspect, strict=True) if suspect]


def _find_dropouts(totals: Array, ticks: Array) -> Array:
    """Return the mask of one entity's `totals`, read at `ticks`, that are in a dropout."""
    is_dropout = np.zeros(len(totals), dtype=bool)
    rates = np.diff(totals) / np.diff(ticks)
    change_indices = np.flatnonzero(rates) + 1  # each first reading of a new value
    change_rates = rates[change_indices - 1]
    is_decrease = np.r_[False, change_rates < 0, False]
    is_ordinary = ~(is_decrease[:-2] | is_decrease[1:-1] | is_decrease[2:])
    if not is_decrease.any() or not is_ordinary.any():
        return is_dropout
    high_rate = float(np.quantile(change_rates[is_ordinary], _HIGH_RATE_QUANTILE))

    candidates: list[tuple[int, int]] = []
    first_changes = np.flatnonzero(~is_ordinary)
    for value_count in range(1, _MAX_DROPOUT_VALUES + 1):
        first_changes = first_changes[first_changes + value_count < len(change_indices)]
        starts = change_indices[first_changes]
        ends = change_indices[first_changes + value_count]
        is_match = _is_dropout(totals, ticks, starts, ends, high_rate)
        candidates += zip(starts[is_match].tolist(), ends[is_match].tolist(), strict=True)
    # The valid readings between two dropouts look like a dropout from those, so the earliest candidate wins.
    previous_end = 0
    for start, end in sorted(candidates):
        if start > previous_end:
            is_dropout[start:end] = True
            previous_end = end
    return is_dropout


def _is_dropout(totals: Array, ticks: Array, starts: Array, ends: Array, high_rate: float) -> Array:
    """Return whether the `totals` from each of `starts` to the exclusive `ends` are a dropout."""
    before, first, last, after = totals[starts - 1], totals[starts], totals[ends - 1], totals[ends]
    max_increase = _HIGH_RATE_MARGIN * high_rate * (ticks[ends] - ticks[starts - 1])
    is_resumed = (after >= before) & (after - before <= max_increase)
    # A counter that is reset daily, rests and then increases sharply must not pass for a long dropout.
    is_long_return = (after - last > _HIGH_RATE_MARGIN * high_rate) & (after - before <= before - last)
    is_return = np.where(ends - starts <= _MAX_DROPOUT_VALUES, after - last > high_rate, is_long_return)
    is_small_reset = (before - last <= high_rate) & (last <= high_rate)
    is_below = (first < before) & (last < before) & is_return & ~is_small_reset
    # A decrease to nearly 0 is a reset, and so does not end a dropout to a high value.
    is_above = (first - before > high_rate) & (np.minimum(first, last) > after) & (before > high_rate)
    return np.asarray(is_resumed & (is_below | is_above))


def _find_jumps(totals: Array, ticks: Array) -> Array:
    """Return the indices of one entity's `totals`, read at `ticks`, that follow a jump."""
    rates = np.diff(totals) / np.diff(ticks)
    descending = np.sort(rates[rates > 0])[::-1]
    max_count = _MAX_JUMP_COUNT + int((rates < 0).sum()) + len(descending) // _INCREASES_PER_JUMP
    largest = descending[: max(min(max_count, len(descending) - _MIN_INCREASES_FOR_JUMP), 0) + 1]
    outliers = largest[:-1][largest[:-1] > _MIN_JUMP_RATIO * largest[1:]]
    is_outlier = np.r_[False, rates >= outliers.min(initial=np.inf), False]
    # Consumption that stays high for several steps, such as a burst pipe, is real.
    return np.flatnonzero(is_outlier[1:-1] & ~is_outlier[:-2] & ~is_outlier[2:]) + 1
