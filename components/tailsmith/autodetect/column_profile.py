"""Parses a sampled column, and computes the statistics from which its role is inferred."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import WEATHER_MEANINGS, extract_unit, has_meaning
from tailsmith.autodetect.sentinels import (
    NumericColumn,
    detect_sentinels,
    find_sentinel_candidates,
    parse_numeric_column,
)
from tailsmith.contracts import CsvDialect, Level
from tailsmith.contracts.columns import MAX_LEVELS
from tailsmith.ingest.columns.numeric import NULL_TOKENS, canonicalize_value
from tailsmith.ingest.columns.text import is_string_type, normalize_text
from tailsmith.windows.angles import COMPASS_BEARINGS, FULL_CIRCLE_DEGREES

MAX_CATEGORY_LEVELS = 20
_MIN_COUNTER_VALUES = 50  # A counter has more distinct values than this.
_MAX_DROPOUT_FRACTION = 0.12  # Of a counter's changes. Ingest makes gaps of them.
_MIN_DROPOUT_DEPTH = 3  # In typical increases. A shallower dip is noise on a trend.
_MIN_STATE_DURATION = 24  # In rows. A number that changes more often than this is a reading.
_MIN_SCALE_LEVELS = 5  # This many values, visited in order, are the scale of a coarse sensor.
_MAX_EVENT_FRACTION = 0.25  # A switch that is on more often than this is part of normal operation.


@dataclass
class ColumnProfile:
    """One sampled column, or one parameter in long format, with its rows sorted by entity and time.

    Attributes:
        name: The column's name.
        dtype: Its Arrow type in the source.
        rows: The index of each of its rows in the sample, shape (rows,).
        entity_ids: The entity of each row, shape (rows,).
        unit: Its unit, if the name or a unit column gives one.
        values: Numbers, or indices into `levels`, with NaN where missing; shape (rows,). Empty if `dtype` is
            unsupported.
        levels: The distinct values of a text or boolean column; None for other columns.
        is_compass: Whether `levels` are compass points such as "NNW".
        has_malformed_numbers: Whether it has numbers that cannot be parsed, such as "<0.5".
        sentinels: The values that were inferred to mean a missing reading.
        sentinel_candidates: The common numeric sentinels that occur in it, as sentinels or as readings.
        default: The level that replaced its empty cells, if it is a label that has one.
        is_parameter: Whether it is a parameter in long format, rather than a column.
    """

    name: str
    dtype: pa.DataType
    rows: Array
    entity_ids: Array
    unit: str | None
    values: Array = field(default_factory=lambda: np.zeros(0))
    levels: list[str] | None = None
    is_compass: bool = False
    has_malformed_numbers: bool = False
    sentinels: list[Level] = field(default_factory=list)
    sentinel_candidates: set[float] = field(default_factory=set)
    default: Level | None = None
    is_parameter: bool = False

    @classmethod
    def from_cells(
        cls,
        name: str,
        cells: pa.Array,
        rows: Array,
        entity_ids: Array,
        dialect: CsvDialect,
        user_sentinels: list[Level] | None,
        unit: str | None = None,
    ) -> "ColumnProfile":
        """Parse `cells` with the number format of `dialect`; the other arguments are attributes.

        Sentinels are inferred only if `user_sentinels` is None.
        """
        profile = cls(name, cells.type, rows, entity_ids, unit or extract_unit(name))
        if numeric_column := parse_numeric_column(cells, dialect):
            profile._set_numbers(numeric_column, user_sentinels)
        elif is_string_type(cells.type) or pa.types.is_boolean(cells.type):
            profile._set_levels(cells, user_sentinels)
        return profile

    def _set_numbers(self, column: NumericColumn, user_sentinels: list[Level] | None) -> None:
        self.values = column.values
        self.sentinel_candidates = find_sentinel_candidates(column.values)
        if user_sentinels is None:
            self.sentinels = [*detect_sentinels(column.values), *column.sentinel_words]
            self.has_malformed_numbers = column.has_malformed_numbers
        sentinels = (*self.sentinels, *map(canonicalize_value, user_sentinels or []))
        numeric_sentinels = [sentinel for sentinel in sentinels if isinstance(sentinel, int | float)]
        self.values[np.isin(self.values, numeric_sentinels)] = np.nan

    def _set_levels(self, cells: pa.Array, user_sentinels: list[Level] | None) -> None:
        canonical_sentinels = set(map(canonicalize_value, user_sentinels or []))
        null_tokens = {"", *NULL_TOKENS} - {"none"}  # In a text column, "none" is a valid level.

        def is_missing(text: str) -> bool:
            return text.lower() in null_tokens or canonicalize_value(text) in canonical_sentinels

        encoded = cells.dictionary_encode()
        texts = [normalize_text(str(value)) for value in encoded.dictionary.to_pylist()]
        self.levels = list(dict.fromkeys(text for text in texts if not is_missing(text)))
        level_indices = {level: index for index, level in enumerate(self.levels)}
        # The last entry is for null cells, whose dictionary index is -1.
        lookup = np.array([*(level_indices.get(text, np.nan) for text in texts), np.nan])
        self.values = lookup[encoded.indices.fill_null(-1).to_numpy()]

        non_compass_levels = [level for level in self.levels if level.upper() not in COMPASS_BEARINGS]
        self.is_compass = len(self.levels) > 3 and len(non_compass_levels) <= len(self.levels) // 4
        if user_sentinels is None:
            # In a compass column, a level such as "calm" means that there is no direction.
            null_texts = [text for text in texts if text and is_missing(text)]
            self.sentinels = [*(non_compass_levels if self.is_compass else null_texts)]

    def mask_rows(self, is_masked: Array) -> "ColumnProfile":
        """Return a copy without the readings where `is_masked`, which has one entry for each sampled row."""
        if self.levels is not None or not len(self.values):
            return self
        return replace(self, values=np.where(is_masked[self.rows], np.nan, self.values))

    @cached_property
    def readings(self) -> Array:
        """The values that are not missing."""
        return np.asarray(self.values[~np.isnan(self.values)])

    @cached_property
    def distinct_readings(self) -> Array:
        return np.asarray(pd.unique(self.readings))

    @cached_property
    def differences(self) -> Array:
        """The differences between consecutive readings of the same entity."""
        is_same_entity = np.diff(self.entity_ids[~np.isnan(self.values)]) == 0
        return np.asarray(np.diff(self.readings)[is_same_entity])

    @property
    def is_constant_per_entity(self) -> bool:
        return not self.differences.any()

    @cached_property
    def is_integer(self) -> bool:
        """Whether all readings are integers, as the indices of `levels` are."""
        return not (self.distinct_readings % 1).any()

    @cached_property
    def is_row_index(self) -> bool:
        """Whether it changes by a fixed amount in over 95% of the rows, or counts rows and restarts."""
        changes = self.differences[self.differences != 0]
        if self.levels is not None or not len(changes):
            return False
        step = np.quantile(changes, 0.5, method="lower")
        step_count = (changes == step).sum()
        if abs(step) == 1 and self.is_integer and step_count > 0.6 * len(self.differences):
            step_count += (self.differences * step < -1).sum()
        return bool(step_count > 0.95 * len(self.differences))

    @cached_property
    def is_counter(self) -> bool:
        """Whether it is a cumulative total: it increases in over 2% of the rows, and rarely resets.

        A dropout, which is a deep decrease that the next change undoes, is no reset.
        """
        if self.levels is not None or len(self.distinct_readings) <= _MIN_COUNTER_VALUES:
            return False
        changes = self.differences[self.differences != 0]
        increases = changes[changes > 0]
        if len(increases) <= 0.02 * len(self.differences):
            return False
        is_deep = changes[:-1] < -_MIN_DROPOUT_DEPTH * np.median(increases)
        dropout_count = (is_deep & (changes[:-1] + changes[1:] >= 0)).sum()
        reset_count = (changes < 0).sum() - dropout_count
        has_few_dropouts = dropout_count <= _MAX_DROPOUT_FRACTION * len(changes)
        return bool(has_few_dropouts and reset_count <= 0.01 * len(increases))

    @property
    def varies_like_reading(self) -> bool:
        """Whether it has many values, which both rise and fall, and are not unique integers like IDs."""
        distinct_count = len(self.distinct_readings)
        if self.levels is not None or distinct_count <= MAX_CATEGORY_LEVELS // 2:
            return False
        if self.is_integer and distinct_count > 0.95 * len(self.readings):
            return False
        rarer_direction_count = min((self.differences > 0).sum(), (self.differences < 0).sum())
        return bool(rarer_direction_count > 0.05 * len(self.differences))

    @property
    def is_direction(self) -> bool:
        """Whether it holds compass points, or is named like a direction and spans over 180 degrees."""
        if self.levels is not None or not len(self.readings):
            return self.is_compass
        low, high = np.quantile(self.readings, [0.001, 0.999])
        half_circle = FULL_CIRCLE_DEGREES / 2
        is_in_degrees = low >= -half_circle and high <= FULL_CIRCLE_DEGREES and high - low > half_circle
        return has_meaning(self.name, "direction") and bool(is_in_degrees)

    @cached_property
    def is_fault(self) -> bool:
        return has_meaning(self.name, "fault")

    @cached_property
    def is_named_label(self) -> bool:
        return has_meaning(self.name, "fault", "label")

    @property
    def is_event_indicator(self) -> bool:
        """Whether it is 0, and occasionally 1."""
        is_binary = self.levels is None and len(self.distinct_readings) == 2
        if not is_binary or set(self.distinct_readings) != {0, 1}:
            return False
        return bool(self.readings.mean() <= _MAX_EVENT_FRACTION)

    @cached_property
    def is_state(self) -> bool:
        """Whether it holds each of a few values for long, and does not step through them like a sensor."""
        distinct_count = len(self.distinct_readings)
        if not 1 < distinct_count <= MAX_CATEGORY_LEVELS:
            return False
        ranks = np.unique(self.readings, return_inverse=True)[1]
        is_run_start = np.r_[True, np.diff(ranks) != 0]
        if np.median(np.bincount(ranks) / np.bincount(ranks[is_run_start])) < _MIN_STATE_DURATION:
            return False
        is_adjacent = np.abs(np.diff(ranks[is_run_start])) == 1
        return bool(distinct_count < _MIN_SCALE_LEVELS or is_adjacent.mean() < 0.8)

    @property
    def is_categorical(self) -> bool:
        """Whether it holds text, or a few numbers that behave like a label or are named like one."""
        if self.levels is not None:
            return not self.is_compass
        is_run_label = self.is_named_label and self.is_constant_per_entity
        max_level_count = MAX_LEVELS if is_run_label else MAX_CATEGORY_LEVELS
        if self.has_malformed_numbers or len(self.distinct_readings) > max_level_count:
            return False
        if not self.is_integer:
            return self.is_named_label and self.is_state  # Codes such as 3.1
        if self.is_named_label or self.is_constant_per_entity:
            return True
        is_measured = bool(self.unit) or has_meaning(self.name, *WEATHER_MEANINGS)
        return not is_measured and (self.is_event_indicator or self.is_state)
