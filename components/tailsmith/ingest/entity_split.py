"""Splitting windows into a training and a held-out set by whole entities, stratified by condition."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.ingest.entity_layout import MIN_RUNS_FOR_SPLIT
from tailsmith.ingest.split import assign_blocks, split_windows
from tailsmith.windows import Schema

_TAIL_FRACTIONS = (0.1, 0.02)  # of the windows at each end of a numeric condition, which form strata
_MIN_ENTITIES_PER_LEVEL = 3  # with fewer, holding one out would take half of the level or all of it


class EntitySplit(NamedTuple):
    """Each window's set and block. Arrays have the shape (windows,)."""

    is_held_out: Array
    is_kept: Array
    blocks: Array


def split_entities(
    entity_ids: Array, positions: Array, conditions: Array, is_overlapping: Array, schema: Schema
) -> EntitySplit:
    """Hold out whole entities, with about the contract's `holdout` fraction of each stratum's windows.

    `entity_ids` holds each window's entity, ascending. The other arguments are as for `split_windows`.
    Unless the contract sets `split`, the entities with a level that too few others have are split by time.
    """
    contract = schema.contract
    _, entity_indices = np.unique(entity_ids, return_inverse=True)
    level_counts, other_counts = _count_strata(entity_indices, conditions, ~is_overlapping, schema)
    is_scarce_level = (level_counts > 0).sum(axis=0) < _MIN_ENTITIES_PER_LEVEL
    is_whole = ~level_counts[:, is_scarce_level].any(axis=1) | (contract.split == "entity")
    is_whole &= other_counts[:, 0] > 0
    is_held_out_entity = np.zeros(len(is_whole), dtype=bool)
    if contract.holdout and is_whole.any():
        is_held_out_entity[is_whole] = _select_held_out_entities(
            level_counts[is_whole], other_counts[is_whole], contract.holdout
        )

    is_held_out = is_held_out_entity[entity_indices]
    is_kept = ~(is_held_out & is_overlapping)
    is_divided = ~is_whole[entity_indices]
    if (is_divided & ~is_overlapping).any():
        is_held_out[is_divided], is_kept[is_divided] = split_windows(
            positions[is_divided],
            conditions[is_divided],
            is_overlapping[is_divided],
            schema,
            is_concatenated=True,
        )

    # An entity is one block, unless it is divided or there are too few entities.
    has_time_blocks = is_divided | (len(is_whole) < MIN_RUNS_FOR_SPLIT)
    time_blocks = assign_blocks(positions, schema.window_length) * has_time_blocks
    starts_block = (np.diff(entity_indices) != 0) | (np.diff(time_blocks) != 0)
    return EntitySplit(is_held_out, is_kept, np.r_[0, np.cumsum(starts_block)])


def _count_strata(
    entity_indices: Array, conditions: Array, is_anchored: Array, schema: Schema
) -> tuple[Array, Array]:
    """Return each entity's anchored windows in each level, and in each other stratum: (entities, strata).

    The first of the other strata is all windows, and the rest are the tails of the numeric conditions.
    """
    entity_count = entity_indices[-1] + 1
    entity_indices = entity_indices[is_anchored]
    level_counts = [np.zeros((entity_count, 0), dtype=np.int64)]
    other_masks = [np.ones(len(entity_indices), dtype=bool)]
    for values, condition in zip(conditions[is_anchored].T, schema.conditions, strict=True):
        if condition.kind == "numeric":
            for fraction in _TAIL_FRACTIONS:
                low, high = np.quantile(values, [fraction, 1 - fraction])
                other_masks += [values < low, values > high]
            continue
        level_indices, levels = pd.factorize(values)
        counts = np.bincount(
            entity_indices * len(levels) + level_indices, minlength=entity_count * len(levels)
        )
        counts = counts.reshape(entity_count, len(levels))
        # A level that names one entity cannot be in both sets.
        level_counts.append(counts[:, (counts > 0).sum(axis=0) > 1] if condition.is_entity else counts)
    other_counts = [np.bincount(entity_indices[mask], minlength=entity_count) for mask in other_masks]
    return np.hstack(level_counts), np.column_stack(other_counts)


def _select_held_out_entities(level_counts: Array, other_counts: Array, holdout_fraction: float) -> Array:
    """Return the mask of the entities to hold out, given their windows by stratum from `_count_strata`.

    In order, an entity is held out if that reduces Σ (holdout_fraction * n - h)² / n over the strata, for n
    windows so far, of which h are held out. The last entity of a level in the training set stays there.
    """
    counts = np.hstack([level_counts, other_counts])
    level_count = level_counts.shape[1]
    level_totals = level_counts.sum(axis=0)
    seen_counts = np.zeros(counts.shape[1])
    held_out_counts = np.zeros(counts.shape[1])
    is_held_out = np.zeros(len(counts), dtype=bool)

    def can_hold_out(entity: int) -> bool:
        is_exhausted = held_out_counts[:level_count] + level_counts[entity] == level_totals
        return not (is_exhausted & (level_totals > 0)).any()

    def hold_out(entity: int) -> None:
        is_held_out[entity] = True
        held_out_counts[:] += counts[entity]

    for entity, entity_counts in enumerate(counts):
        seen_counts += entity_counts
        deficits = holdout_fraction * seen_counts - held_out_counts
        gain = (entity_counts * (2 * deficits - entity_counts) / np.maximum(seen_counts, 1)).sum()
        if gain > 0 and can_hold_out(entity):
            hold_out(entity)

    # A level without a held-out window, and then the whole source, gets the entity nearest to its share.
    for stratum in range(level_count + 1):
        members = np.flatnonzero(counts[:, stratum])
        if len(members) > 1 and not held_out_counts[stratum]:
            errors = np.abs(counts[members, stratum] - holdout_fraction * seen_counts[stratum])
            nearest = next(filter(can_hold_out, members[np.argsort(errors, kind="stable")]), None)
            if nearest is not None:
                hold_out(nearest)
    return is_held_out
