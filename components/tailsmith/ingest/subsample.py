"""Subsampling a large source: its readings for statistics, and its windows for storage."""

from functools import lru_cache

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.ingest.runs import expand_runs
from tailsmith.windows import Schema
from tailsmith.windows.windows import WINDOWS_PER_SEGMENT

MAX_STORED_VALUES = 32_000_000  # windows × steps × channels
_MAX_STORED_WINDOWS = 100_000
_MIN_STORED_WINDOWS = 128  # takes precedence over MAX_STORED_VALUES
_RARE_FRACTION = 0.01  # a level, or a tail of a numeric condition, with at most this fraction is rare
_MIN_SEGMENTS_PER_ENTITY = 4  # in the sample, for the entities to be sampled separately
_PRIORITY_TABLE_SIZE = 1 << 20
_PRIORITY_OFFSET_PER_ENTITY = 7919  # a prime, so that entities use different parts of the table
_STATISTICS_SAMPLE_SIZE = 500_000


def sample_for_statistics(values: Array) -> Array:
    """Return `values` if there are at most 500,000, and else a fixed-seed sample of that size, in order."""
    if len(values) <= _STATISTICS_SAMPLE_SIZE:
        return values
    return np.asarray(values[_draw_sample_indices(len(values))])


@lru_cache(maxsize=2)  # every column of a source has the same length, and its intervals have another
def _draw_sample_indices(value_count: int) -> Array:
    return np.sort(np.random.default_rng(0).integers(value_count, size=_STATISTICS_SAMPLE_SIZE))


def compute_max_windows(schema: Schema) -> int:
    """Return the number of windows of `schema` that are stored at most."""
    window_count = MAX_STORED_VALUES // schema.values_per_window
    return int(np.clip(window_count, _MIN_STORED_WINDOWS, _MAX_STORED_WINDOWS))


def compute_sample_weights(
    entity_ids: Array,
    positions: Array,
    conditions: Array,
    is_overlapping: Array,
    schema: Schema,
    max_windows: int,
) -> Array:
    """Draw a stratified sample of windows that keeps every rare one.

    The common windows are sampled in segments of `WINDOWS_PER_SEGMENT` consecutive windows. Overlapping
    windows only fill the capacity that the anchored ones leave.

    Args:
        entity_ids: Each window's entity. The windows are sorted by entity and then by time.
        positions: Each window's first step.
        conditions: Shape (windows, conditions).
        is_overlapping: Whether each window starts between two anchored ones.
        schema: Describes the conditions.
        max_windows: The largest size of the sample.

    Returns:
        The number of windows that each one represents, or 0 if it is not in the sample. Shape (windows,).
    """
    weights = np.ones(len(is_overlapping), dtype=np.int64)
    if len(weights) <= max_windows:
        return weights
    anchored = np.flatnonzero(~is_overlapping)
    overlapping = np.flatnonzero(is_overlapping)
    weights[overlapping] = 0
    if len(anchored) <= max_windows:
        evenly_spaced = np.linspace(0, len(overlapping) - 1, max_windows - len(anchored)).astype(int)
        weights[overlapping[evenly_spaced]] = 1
        return weights

    is_common = ~_find_rare_windows(conditions[anchored], schema, max_windows // 2)
    max_group_count = max_windows // (_MIN_SEGMENTS_PER_ENTITY * WINDOWS_PER_SEGMENT)
    groups = _group_by_entity_conditions(conditions[anchored], schema, max_group_count)
    segment_ranks, segment_offsets = _assign_segments(entity_ids[anchored], positions[anchored], groups)
    common = anchored[is_common]
    groups = groups[is_common]
    segment_ranks = segment_ranks[is_common]
    segment_offsets = segment_offsets[is_common]

    rare_count = len(anchored) - len(common)
    strata = _assign_strata(groups, segment_ranks, segment_offsets, max_windows - rare_count)
    # Each stratum keeps its window of lowest priority. Priorities are random, because every k-th segment
    # would always fall on the same weekday or hour, and fixed per segment, so that appending data leaves
    # most of the sample unchanged.
    priority_table = np.random.default_rng(0).random(_PRIORITY_TABLE_SIZE)
    priorities = priority_table[(segment_ranks + _PRIORITY_OFFSET_PER_ENTITY * groups) % _PRIORITY_TABLE_SIZE]
    by_stratum = pd.Series(priorities, common).groupby(strata)
    weights[common] = 0
    weights[by_stratum.idxmin().to_numpy()] = by_stratum.size().to_numpy()
    return weights


def _find_rare_windows(conditions: Array, schema: Schema, max_count: int) -> Array:
    """Return the mask of the windows that are rare in any condition: at most the rarest `max_count`."""
    # The windows that share a window's level, or are at least as extreme, in its rarest condition.
    frequencies = np.full(len(conditions), len(conditions))
    for condition_index, condition in enumerate(schema.conditions):
        _, inverse, counts = np.unique(
            conditions[:, condition_index], return_inverse=True, return_counts=True
        )
        if condition.kind == "numeric":
            counts = np.minimum(np.cumsum(counts), np.cumsum(counts[::-1])[::-1])
        frequencies = np.minimum(frequencies, counts[inverse])
    is_rare = frequencies <= max(_RARE_FRACTION * len(conditions), 1)
    is_among_rarest = frequencies < np.partition(frequencies, max_count)[max_count]
    return np.asarray(is_rare & is_among_rarest)


def _group_by_entity_conditions(conditions: Array, schema: Schema, max_group_count: int) -> Array:
    """Return each window's entity group, or 0 for all if there are more than `max_group_count` groups."""
    single_group = np.zeros(len(conditions), dtype=np.int64)
    entity_conditions = [index for index, condition in enumerate(schema.conditions) if condition.is_entity]
    if not entity_conditions:
        return single_group
    groups = pd.DataFrame(conditions).groupby(entity_conditions).ngroup().to_numpy()
    return np.asarray(groups) if groups.max() < max_group_count else single_group


def _assign_segments(entity_ids: Array, positions: Array, groups: Array) -> tuple[Array, Array]:
    """Return the rank in time of each window's segment within its group, and its offset in the segment."""
    _, offsets = expand_runs(np.bincount(entity_ids))
    offsets %= WINDOWS_PER_SEGMENT
    starts_segment = offsets == 0
    positions_by_group = pd.Series(positions[starts_segment]).groupby(groups[starts_segment])
    ranks = positions_by_group.rank(method="first").to_numpy(np.int64) - 1
    return ranks[np.cumsum(starts_segment) - 1], offsets


def _assign_strata(groups: Array, segment_ranks: Array, segment_offsets: Array, max_count: int) -> Array:
    """Return each window's stratum, of at most `max_count` strata.

    A stratum is the windows at one offset in k consecutive segments of one group. It has fewer than k if a
    segment is short or has rare windows. k is a power of two, so it seldom changes when data is appended.
    """
    segments_per_stratum = 2 ** int(np.ceil(np.log2(len(groups) / max_count)))
    group_count = groups.max() + 1
    while True:
        strata = (segment_ranks // segments_per_stratum * group_count + groups) * WINDOWS_PER_SEGMENT
        strata += segment_offsets
        if len(pd.unique(strata)) <= max_count:
            return np.asarray(strata)
        segments_per_stratum *= 2
