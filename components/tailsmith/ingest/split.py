"""Splitting windows into a training and a held-out set by blocks of time, stratified by condition.

Blocks start at the first window and are assigned in time order, from their past alone, so a complete block
keeps its set when data is appended. If a rare condition then occurs in only one set, its windows are
reassigned. Only those windows can change sets once more data arrives.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.windows import Condition, Schema

# In windows. The first blocks are short, so that a short source still has enough blocks.
_INITIAL_BLOCK_LENGTHS = [2] * 8 + [4] * 8
_BLOCK_LENGTH = 7
_EXTREME_BLOCK_FRACTIONS = (0.15, 0.04)  # the tails of the blocks so far that form strata
_MIN_BLOCKS_FOR_QUANTILE = 5
_RARE_TAIL_FRACTION = 0.01  # of windows at each end of a numeric condition, which must be in both sets
# A stratum's deficit is the number of blocks by which it is short of the held-out fraction. A block is held
# out if its strata's mean deficit exceeds the threshold, as long as the overall deficit stays in bounds.
_DEFICIT_THRESHOLD = 0.5
_MIN_OVERALL_DEFICIT = -1.5
_MAX_OVERALL_DEFICIT = 2.5


def assign_blocks(positions: Array, window_length: int) -> Array:
    """Return the block of each of `positions`, which are steps since the start of the first window.

    Block lengths are multiples of `window_length`.
    """
    block_ends = np.cumsum(_INITIAL_BLOCK_LENGTHS) * window_length
    later_blocks = len(block_ends) + (positions - block_ends[-1]) // (_BLOCK_LENGTH * window_length)
    initial_blocks = np.searchsorted(block_ends, positions, side="right")
    return np.where(positions < block_ends[-1], initial_blocks, later_blocks)


def split_windows(
    positions: Array, conditions: Array, is_overlapping: Array, schema: Schema, *, is_concatenated: bool
) -> tuple[Array, Array]:
    """Hold out the contract's `holdout` fraction of the windows.

    Args:
        positions: Each window's first step, shape (windows,).
        conditions: Shape (windows, conditions).
        is_overlapping: Whether each window starts between two anchored ones. Those are for training only.
        schema: The conditions, the window length and the contract.
        is_concatenated: Whether the entities follow one another. Each then needs only training windows:
            holding out the last third of every run would hold out nearly every failure.

    Returns:
        The masks `is_held_out` and `is_kept`. No kept training window shares a step with a held-out one.
    """
    is_kept = np.ones(len(positions), dtype=bool)
    if not schema.contract.holdout:
        return np.zeros(len(positions), dtype=bool), is_kept
    window_length = schema.window_length
    is_anchored = ~is_overlapping
    blocks = assign_blocks(positions, window_length)
    strata = _find_block_strata(blocks[is_anchored], conditions[is_anchored], schema)
    held_out_blocks = _select_held_out_blocks(strata, schema.contract.holdout)
    is_held_out = np.isin(blocks, held_out_blocks) & is_anchored

    held_out_positions = np.unique(positions[is_held_out])
    for condition, all_indices in _iter_rare_window_sets(conditions, is_overlapping, schema):
        rare_indices = all_indices[is_kept[all_indices]]
        # Training windows that overlap a held-out one will be purged, so they do not count.
        overlaps_held_out = _is_near(positions[rare_indices], held_out_positions, window_length)
        surviving_indices = rare_indices[is_held_out[rare_indices] | ~overlaps_held_out]
        is_in_one_set = is_held_out[surviving_indices].all() or not is_held_out[surviving_indices].any()
        if condition.is_entity and is_concatenated:
            is_in_one_set = is_held_out[surviving_indices].all()
        if len(rare_indices) and is_in_one_set:
            _split_rare_windows(rare_indices, positions, is_held_out, is_kept, window_length)
            held_out_positions = np.unique(positions[is_held_out & is_kept])
    return is_held_out, purge_overlapping_windows(positions, is_held_out, is_kept, window_length)


def purge_overlapping_windows(
    positions: Array, is_held_out: Array, is_kept: Array, window_length: int
) -> Array:
    """Return the mask `is_kept` without the training windows that share a step with a kept held-out one.

    `positions` are the first steps of windows of `window_length` steps, and `is_held_out` is their split.
    """
    held_out_positions = np.unique(positions[is_held_out & is_kept])
    return np.asarray(is_kept & (is_held_out | ~_is_near(positions, held_out_positions, window_length)))


def _is_near(positions: Array, sorted_targets: Array, radius: int) -> Array:
    """Return whether each of `positions` is less than `radius` from any of `sorted_targets`."""
    first_inside = np.searchsorted(sorted_targets, positions - radius, side="right")
    first_beyond = np.searchsorted(sorted_targets, positions + radius)
    return np.asarray(first_beyond > first_inside)


def _find_block_strata(blocks: Array, conditions: Array, schema: Schema) -> pd.DataFrame:
    """Return which strata each block belongs to, as booleans with a row per block and a column per stratum.

    The first stratum is all blocks. Each level of a category is a stratum, and so is each tail of a numeric
    condition, measured against the blocks so far.
    """
    distinct_blocks, block_indices = np.unique(blocks, return_inverse=True)
    strata = [np.ones(len(distinct_blocks), dtype=bool)]
    for condition_index, condition in enumerate(schema.conditions):
        values = pd.Series(conditions[:, condition_index])
        if condition.kind == "numeric":
            by_block = values.groupby(block_indices)
            for peaks in (by_block.max(), -by_block.min()):
                for fraction in _EXTREME_BLOCK_FRACTIONS:
                    thresholds = peaks.expanding(_MIN_BLOCKS_FOR_QUANTILE).quantile(1 - fraction)
                    strata.append((peaks > thresholds).to_numpy())
        else:
            level_indices, levels = pd.factorize(values)
            has_level = np.zeros((len(levels), len(distinct_blocks)), dtype=bool)
            has_level[level_indices, block_indices] = True
            strata.extend(has_level)
    return pd.DataFrame(np.column_stack(strata), index=distinct_blocks)


def _select_held_out_blocks(strata: pd.DataFrame, holdout_fraction: float) -> list[int]:
    """Return the blocks to hold out, by greedy stratification in time order.

    The deficit of a stratum is d = holdout_fraction * n - h, for n blocks so far, of which h are held out.
    A block's deficits are averaged with the weights 1 / sqrt(n), so that rare strata count for more.
    """
    seen_counts = np.zeros(strata.shape[1])
    held_out_counts = np.zeros(strata.shape[1])
    held_out_blocks = []
    for block, is_member in zip(strata.index, strata.to_numpy(), strict=True):
        seen_counts += is_member
        deficits = holdout_fraction * seen_counts - held_out_counts
        overall_deficit = deficits[0]
        weights = 1 / np.sqrt(seen_counts[is_member])
        mean_deficit = (deficits[is_member] * weights).sum() / weights.sum()
        is_due = overall_deficit > _MIN_OVERALL_DEFICIT and mean_deficit > _DEFICIT_THRESHOLD
        if is_due or overall_deficit > _MAX_OVERALL_DEFICIT:
            held_out_counts += is_member
            held_out_blocks.append(block)
    # A fraction too small to amount to one block still holds out the last.
    return held_out_blocks or [strata.index[-1]]


def _iter_rare_window_sets(
    conditions: Array, is_overlapping: Array, schema: Schema
) -> Iterator[tuple[Condition, Array]]:
    """Yield a condition with the indices of the anchored windows of each of its levels, or of each tail."""
    anchored = np.flatnonzero(~is_overlapping)
    for condition_index, condition in enumerate(schema.conditions):
        values = conditions[anchored, condition_index]
        if condition.kind == "numeric":
            low, high = np.quantile(values, [_RARE_TAIL_FRACTION, 1 - _RARE_TAIL_FRACTION])
            yield condition, anchored[values < low]
            yield condition, anchored[values > high]
        else:
            for level in np.unique(values):
                yield condition, anchored[values == level]


def _split_rare_windows(
    rare_indices: Array, positions: Array, is_held_out: Array, is_kept: Array, window_length: int
) -> None:
    """Update `is_held_out` and `is_kept` in place, to hold out the last third of the rare windows.

    The training windows adjacent to that third are dropped. If none would remain, all go to training.
    """
    rare_positions = np.unique(positions[rare_indices])
    held_out_count = max(len(rare_positions) // 3, 1) if len(rare_positions) > 1 else 0
    training_count = len(rare_positions) - held_out_count
    training_positions = rare_positions[:training_count]
    held_out_positions = rare_positions[training_count:]
    dropped_positions = training_positions[
        _is_near(training_positions, held_out_positions, window_length + 1)
    ]
    if len(dropped_positions) == len(training_positions):
        held_out_positions = rare_positions[:0]
        dropped_positions = rare_positions[:0]
    is_held_out[np.isin(positions, rare_positions)] = False
    is_held_out[np.isin(positions, held_out_positions)] = True
    is_kept[np.isin(positions, dropped_positions)] = False
    # Drop the held-out windows that overlap these training windows, which would otherwise be purged.
    training_positions = np.setdiff1d(training_positions, dropped_positions)
    is_kept[is_held_out & _is_near(positions, training_positions, window_length)] = False
