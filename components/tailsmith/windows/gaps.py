"""What is kept of a source's gaps: its partial windows, and the patterns that a scenario can copy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.arrays import Array
from tailsmith.windows.schema import Schema
from tailsmith.windows.tables import encode_column


@dataclass(frozen=True, eq=False)
class PartialWindows:
    """Training windows in which some of `Schema.optional_channels` have a gap that is too long to fill.

    Attributes:
        values: Shape (windows, steps, channels). A channel with such a gap is NaN at every step.
        start: Each window's start time on the schema's clock.
    """

    values: Array
    start: Array


@dataclass(frozen=True, eq=False)
class GapPatterns:
    """Which readings real training windows lack before any gap is filled, by entity and in time order.

    Attributes:
        is_missing: Shape (patterns, steps, `Schema.optional_channels`). A pattern may have no gap.
        entity_levels: Each pattern's `Schema.entity_conditions`, shape (patterns, entity conditions).
    """

    is_missing: Array
    entity_levels: Array

    def insert_gaps(self, table: pa.Table, schema: Schema, seed: int) -> pa.Table:
        """Return the published `table` of `schema`, with nulls in a pattern for each of its windows.

        The pattern depends only on `seed`, the `window_id` and the entity. A series takes consecutive ones.
        """
        window_numbers, steps = np.divmod(table["window_step"].to_numpy(), schema.window_length)
        seed_hash = pd.util.hash_array(np.array([seed], dtype=np.uint64))
        id_hashes = pd.util.hash_array(table["window_id"].to_numpy().astype(np.uint64) + seed_hash)
        offsets = (id_hashes >> 2).astype(np.int64) + window_numbers  # the shift prevents an overflow

        entity_levels = np.empty((len(table), len(schema.entity_conditions)))
        for column, channel in enumerate(map(schema.get_channel, schema.entity_conditions)):
            entity_levels[:, column] = encode_column(table[channel.name].to_pandas(), channel)
        pattern_indices = offsets % len(self.is_missing)  # kept for an entity that has no pattern
        for levels in np.unique(entity_levels[table["window_step"].to_numpy() == 0], axis=0):
            own_patterns = np.flatnonzero((self.entity_levels == levels).all(axis=1))
            if len(own_patterns):
                rows = (entity_levels == levels).all(axis=1)
                pattern_indices[rows] = own_patterns[offsets[rows] % len(own_patterns)]

        masks = self.is_missing[pattern_indices, steps].T
        for channel_index, is_missing in zip(schema.optional_channels, masks, strict=True):
            name = schema.channels[channel_index].name
            column = pc.if_else(is_missing, None, table[name])
            table = table.set_column(table.column_names.index(name), name, column)
        return table
