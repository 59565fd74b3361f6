"""Sorting a source's rows by entity and time, while their readings stay in the spill file."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.ingest.columns.categorical import CategoryParser, find_level_indices
from tailsmith.ingest.columns.text import get_natural_sort_key
from tailsmith.ingest.scan import IndexColumn, SourceScan
from tailsmith.ingest.time_outliers import find_time_outliers


@dataclass(frozen=True, eq=False)
class ObservedLevels:
    """The levels that occur in a category or entity column, with each one's code and row count."""

    codes: Array
    levels: list[Any]  # may repeat, if files store the same level in different types
    row_counts: Array
    dtype: pa.DataType


@dataclass(frozen=True, eq=False)
class SortedRows:
    """The usable rows of a scan, sorted by entity and then by time. Arrays have the shape (rows,)."""

    scan: SourceScan
    observed_levels: dict[str, ObservedLevels]  # by column name
    instants: Array  # nanoseconds in local time, or step numbers
    entity_ids: Array  # numbered in the natural sort order of the entity columns
    sort_order: Array | slice  # each row's index in the spilled columns
    parameter_indices: Array | None  # long format only; see `IndexColumn`
    reading_indices: Array | None
    time_outlier_count: int  # rows dropped for a time far from all others

    @classmethod
    def from_scan(cls, scan: SourceScan) -> Self:
        """Sort the rows of `scan`, and drop those whose time is an outlier."""
        spill = scan.spill
        instants = scan.timeline.convert_to_local_time(spill.read_column(IndexColumn.INSTANTS))
        is_outlier = find_time_outliers(
            instants, map(spill.read_column, scan.entity_parsers), scan.contract.window
        )
        entity_ids = np.zeros(len(instants), dtype=np.int32)
        observed_levels = {}
        for name, parser in (scan.entity_parsers | scan.category_parsers).items():
            codes = spill.read_column(name)
            # A parameter's column is shorter than `is_outlier`, so all of its rows are counted.
            excluded_codes = codes[:0] if name in scan.parameters else codes[is_outlier]
            observed_levels[name] = _count_levels(codes, excluded_codes, parser, scan)
            if name in scan.entity_parsers:
                entity_ids = _refine_entity_ids(entity_ids, codes, observed_levels[name])

        sort_order = _compute_sort_order(entity_ids, instants)
        if is_outlier.any():
            sort_order = np.arange(len(instants))[sort_order][~is_outlier[sort_order]]
        parameter_indices = None
        reading_indices = None
        if scan.parameters:
            parameter_indices = spill.read_column(IndexColumn.PARAMETER_INDICES)[sort_order]
            reading_indices = spill.read_column(IndexColumn.READING_INDICES)[sort_order]
        return cls(
            scan=scan,
            observed_levels=observed_levels,
            instants=instants[sort_order],
            entity_ids=entity_ids[sort_order],
            sort_order=sort_order,
            parameter_indices=parameter_indices,
            reading_indices=reading_indices,
            time_outlier_count=int(is_outlier.sum()),
        )

    def select_rows(self, name: str) -> Array | slice:
        """Return the rows that have readings of the column `name`: all, unless it is a parameter."""
        if name not in self.scan.parameters:
            return slice(None)
        return np.flatnonzero(self.parameter_indices == self.scan.parameters.index(name))

    def read_values(self, name: str) -> Array:
        """Return the column `name` at the rows `select_rows(name)`. The next call overwrites the result."""
        rows = self.select_rows(name)
        if isinstance(rows, slice) or self.reading_indices is None:
            return self.scan.spill.read_into_shared_buffer(name, self.sort_order)
        return self.scan.spill.read_into_shared_buffer(name, self.reading_indices[rows])

    def read_entity_values(self, name: str, entity_ids: Array) -> Array:
        """Return as text the value that the entity column `name` has in each of `entity_ids`."""
        observed = self.observed_levels[name]
        codes = self.read_values(name)[np.searchsorted(self.entity_ids, entity_ids)]
        return np.asarray(np.array(list(map(str, observed.levels)))[np.searchsorted(observed.codes, codes)])

    def read_level_indices(self, name: str, levels: list[Level]) -> Array:
        """Return the category column `name` as float indices into `levels`, with NaN where it is missing.

        `levels` must include every observed level.
        """
        observed = self.observed_levels[name]
        index_by_code = np.full(observed.codes.max() + 2, np.nan)  # the last entry is for the code -1
        index_by_code[observed.codes] = find_level_indices(observed.levels, levels)
        return np.asarray(index_by_code[self.read_values(name)])


def _count_levels(
    codes: Array, excluded_codes: Array, parser: CategoryParser, scan: SourceScan
) -> ObservedLevels:
    """Return the levels that occur in `codes` once the rows `excluded_codes` are subtracted."""
    # Adding 1 moves the missing code, -1, to the first bin, which is dropped.
    row_counts = np.bincount(codes + 1)[1:]
    row_counts -= np.bincount(excluded_codes + 1, minlength=len(row_counts) + 1)[1:]
    used_codes = np.flatnonzero(row_counts)
    levels, dtype = parser.decode(used_codes, scan.dialect, is_untyped=scan.is_untyped)
    return ObservedLevels(used_codes, levels, row_counts[used_codes], dtype)


def _refine_entity_ids(entity_ids: Array, codes: Array, observed: ObservedLevels) -> Array:
    """Return IDs for the pairs of `entity_ids` and one more entity column's `codes`, in sort order."""
    sorted_levels = sorted(set(observed.levels), key=get_natural_sort_key)
    rank_by_level = {level: rank for rank, level in enumerate(sorted_levels)}
    rank_by_code = np.zeros(codes.max() + 1, dtype=np.int32)
    rank_by_code[observed.codes] = [rank_by_level[level] for level in observed.levels]
    ranks = rank_by_code[codes]
    if not entity_ids.any():
        return np.asarray(ranks)
    pair_ids, _ = pd.factorize(entity_ids.astype(np.int64) * len(sorted_levels) + ranks, sort=True)
    return np.asarray(pair_ids, dtype=np.int32)


def _compute_sort_order(entity_ids: Array, instants: Array) -> Array | slice:
    """Return the indices that sort the rows by `entity_ids` and then by `instants`.

    Most sources are sorted already, or need only be grouped by entity, so those cases come first.
    """
    if _is_sorted(entity_ids, instants):
        return slice(None)
    narrow_ids = entity_ids.astype(np.min_scalar_type(entity_ids.max()))  # numpy radix-sorts small integers
    order = np.argsort(narrow_ids, kind="stable")
    if _is_sorted(narrow_ids[order], instants[order]):
        return order
    order = np.argsort(instants)
    return np.asarray(order[np.argsort(narrow_ids[order], kind="stable")])


def _is_sorted(entity_ids: Array, instants: Array) -> bool:
    is_in_order = (entity_ids[1:] == entity_ids[:-1]) & (instants[1:] >= instants[:-1])
    is_in_order |= entity_ids[1:] > entity_ids[:-1]
    return bool(is_in_order.all())
