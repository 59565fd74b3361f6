"""Assigning a time to each row, consistently across all batches of a source."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Contract, CsvDialect
from tailsmith.contracts.calendars import SECONDS_PER_DAY
from tailsmith.contracts.time_zones import find_zone_with_offsets
from tailsmith.ingest.columns.categorical import CategoryParser
from tailsmith.ingest.columns.numeric import ColumnError, find_common_type
from tailsmith.ingest.parsed_times import ParsedTimes, convert_utc_to_local
from tailsmith.ingest.timestamps import parse_times
from tailsmith.windows.clock import NANOSECONDS_PER_DAY, TimeKind

_CONVERSION_CHUNK_ROWS = 1 << 20  # bounds the temporary memory of a time zone conversion
# A time that no row uses is a placeholder, such as 2106, if it follows all others by more than this.
_MAX_DATE_GAP = 3653 * NANOSECONDS_PER_DAY
_MAX_RELATIVE_GAP = 100  # the same without dates, as a multiple of the time range
_MAX_LISTED_OFFSETS = 5
_MILESTONE_SPACING = 730 * NANOSECONDS_PER_DAY


class Timeline:
    """Parses the times of each batch, and checks that all batches agree in kind and time zone.

    Without dates, a row's time depends on the earlier rows of its entity, so state carries over from batch
    to batch.
    """

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._kinds: set[TimeKind] = set()
        self._dtypes: set[pa.DataType] = set()
        self._zones: set[str | None] = set()
        self._unit_nanoseconds: int | None = None
        # Pairs of a time and its UTC offset, in seconds. None once a zone other than UTC comes from a type.
        self._offset_observations: set[tuple[int, int]] | None = set()
        # The times of some rows, used or not, that include the last one before each long gap.
        self._milestones: set[int] = set()
        self._entity_encoder = CategoryParser()
        # By entity ID: the rows so far if there is no time column, or the days so far for times of day.
        self._running_totals = np.zeros(0, dtype=np.int64)
        self._last_times_of_day = np.zeros(0, dtype=np.int64)

    @property
    def kind(self) -> TimeKind:
        """The kind of the times so far. Dates mixed with timestamps are timestamps."""
        return "timestamp" if "timestamp" in self._kinds else next(iter(self._kinds))

    @property
    def dtype_name(self) -> str:
        """The type of times that are published as numbers, such as "int32", or else their unit: "us"."""
        dtype = find_common_type(self._dtypes)
        return str(dtype.unit) if pa.types.is_timestamp(dtype) else str(dtype)

    @property
    def has_dates(self) -> bool:
        """Whether the times include the calendar date."""
        return self.kind in ("timestamp", "date")

    @property
    def unit_nanoseconds(self) -> int | None:
        """The unit of elapsed times that are written as numbers."""
        return self._unit_nanoseconds

    @cached_property
    def zone(self) -> str | None:
        """The contract's time zone, or else the source's. Read it after the last batch.

        Several UTC offsets give the zone whose daylight saving time explains them, or raise InputError.
        """
        if self.kind != "timestamp":
            return None
        if self._contract.timezone:
            return self._contract.timezone
        if len(self._zones) == 1:
            return next(iter(self._zones))
        if self._offset_observations is None:
            return "UTC"
        if zone := find_zone_with_offsets(self._offset_observations):
            return zone
        columns = " and ".join(self._contract.source_time_columns)
        offsets = ", ".join(sorted(map(str, self._zones))[:_MAX_LISTED_OFFSETS])
        problem = (
            f"{columns} has the offsets {offsets}, which fit no single time zone; "
            "name the zone that windows follow, such as UTC or Europe/Rome"
        )
        raise self._contract.make_error("timezone", problem)

    def parse_batch(
        self, time_columns: list[pa.Array], entity_codes: list[Array], row_count: int
    ) -> ParsedTimes:
        """Return the times of the next batch, already in local time if the contract has a `timezone`.

        Args:
            time_columns: The contract's `time` columns. If there are none, each entity's rows are numbered.
            entity_codes: The codes of each entity column, shape (rows,).
            row_count: The number of rows in the batch.
        """
        contract = self._contract
        if time_columns:
            times = parse_times(time_columns, contract.time_format, contract.csv or CsvDialect())
        else:
            times = self._number_rows(self._assign_entity_ids(entity_codes, row_count))
        if not times.is_valid.any():
            return times
        if times.kind == "time":
            times = self._add_elapsed_days(times, self._assign_entity_ids(entity_codes, row_count))
        if contract.timezone:
            if times.kind in ("step", "elapsed"):
                content = "step numbers" if times.kind == "step" else "elapsed times"
                raise ColumnError(
                    f"contains {content}, which have no time zone; set 'time_format', or remove 'timezone'"
                )
            times = replace(times, instants=times.to_local_time(contract.timezone), zones=frozenset([None]))
        self._record_time_format(times)
        self._record_offsets(times)
        self._record_milestones(times.instants[times.is_valid])
        return times

    def find_last_time(self, first_used: int, last_used: int) -> int:
        """Return the source's last local time, given the range of the rows that are used.

        Rows count that `where` or `train_until` excludes, or that lack an entity, but placeholders do not.
        """
        last_time = last_used
        for time in sorted(self.convert_to_local_time(np.array(list(self._milestones))).tolist()):
            time_range = max(last_time - first_used, abs(last_time))
            if time - last_time <= (_MAX_DATE_GAP if self.has_dates else _MAX_RELATIVE_GAP * time_range):
                last_time = max(last_time, time)
        return last_time

    def _record_milestones(self, instants: Array) -> None:
        """Record the last of `instants`, and so on for those that are long before it."""
        while len(instants):
            last = int(instants.max())
            self._milestones.add(last)
            if not self.has_dates and last <= 0:
                return
            instants = instants[instants < (last - _MILESTONE_SPACING if self.has_dates else last // 2)]

    def _record_offsets(self, times: ParsedTimes) -> None:
        """Record, for each UTC offset of `times`, its first and last time on each day."""
        if None in times.zones or self._offset_observations is None:
            return
        if times.utc_offsets is None and times.zones != {"UTC"}:
            self._offset_observations = None
            return
        seconds = times.instants[times.is_valid] // 10**9
        offsets = np.zeros_like(seconds)
        if times.utc_offsets is not None:
            offsets = times.utc_offsets[times.is_valid] // 10**9
        if len(times.zones) == 1:  # the common case, which needs no grouping
            offset = int(offsets[0])
            self._offset_observations |= {(int(seconds.min()), offset), (int(seconds.max()), offset)}
            return
        by_day = pd.Series(seconds).groupby([seconds // SECONDS_PER_DAY, offsets])
        for extremes in (by_day.min(), by_day.max()):
            day_offsets = extremes.index.get_level_values(1).tolist()
            self._offset_observations.update(zip(extremes.tolist(), day_offsets, strict=True))

    def convert_to_local_time(self, instants: Array) -> Array:
        """Convert `instants` to wall-clock time in place, and return them. Call this after the last batch."""
        if None not in self._zones:
            for start in range(0, len(instants), _CONVERSION_CHUNK_ROWS):
                chunk = slice(start, start + _CONVERSION_CHUNK_ROWS)
                instants[chunk] = convert_utc_to_local(instants[chunk], self.zone)
        return instants

    def _record_time_format(self, times: ParsedTimes) -> None:
        """Record the kind, type and zones of `times`, and raise if they conflict with earlier batches."""
        if self._kinds == {"elapsed"} and times.unit_nanoseconds != self._unit_nanoseconds:
            raise ColumnError("mixes durations and numbers; write them all in one format")
        self._unit_nanoseconds = times.unit_nanoseconds
        self._kinds.add(times.kind)
        self._dtypes.add(times.dtype)
        self._zones |= times.zones
        if len(self._kinds) > 1 and self._kinds != {"date", "timestamp"}:
            kinds = " and ".join(sorted(self._kinds))
            raise ColumnError(f"mixes {kinds} values; write them all in one format")
        if None in self._zones and len(self._zones) > 1:
            raise ColumnError(
                "mixes times with and without a time zone; set 'timezone' to the zone of those without"
            )

    def _assign_entity_ids(self, entity_codes: list[Array], row_count: int) -> Array:
        """Return an ID for each row's combination of `entity_codes`, and extend the state to new IDs."""
        entity_ids = np.zeros(row_count, dtype=np.int64)
        for codes in entity_codes:
            packed_pairs = (entity_ids + 1) << 32 | (codes + 1)
            entity_ids = self._entity_encoder.parse_batch(pa.array(packed_pairs)).astype(np.int64)
        new_id_count = entity_ids.max() + 1 - len(self._running_totals)
        if new_id_count > 0:
            self._running_totals = np.pad(self._running_totals, (0, new_id_count))
            self._last_times_of_day = np.pad(self._last_times_of_day, (0, new_id_count))
        return entity_ids

    def _accumulate_by_entity(self, entity_ids: Array, increments: Array) -> Array:
        """Return each entity's cumulative sum of `increments`, continued from the earlier batches."""
        batch_totals = pd.Series(increments).groupby(entity_ids).cumsum().to_numpy()
        totals = batch_totals + self._running_totals[entity_ids]
        np.maximum.at(self._running_totals, entity_ids, totals)
        return np.asarray(totals)

    def _number_rows(self, entity_ids: Array) -> ParsedTimes:
        """Return each row's index within its entity as its step number."""
        steps = self._accumulate_by_entity(entity_ids, np.ones(len(entity_ids), dtype=np.int64)) - 1
        return ParsedTimes(steps, np.ones(len(entity_ids), dtype=bool), "step", pa.int64())

    def _add_elapsed_days(self, times: ParsedTimes, entity_ids: Array) -> ParsedTimes:
        """Return the times of day `times` plus one day for each time that they have decreased.

        Gaps therefore remain visible, except for whole days.
        """
        if self._contract.long:
            raise ColumnError("contains only times of day, but long format needs dates; add the date column")
        entity_ids = entity_ids[times.is_valid]
        times_of_day = times.instants[times.is_valid]
        by_entity = pd.Series(times_of_day).groupby(entity_ids)
        previous_times = by_entity.shift(fill_value=-1).to_numpy()
        previous_times = np.where(previous_times < 0, self._last_times_of_day[entity_ids], previous_times)
        last_times = by_entity.last()
        self._last_times_of_day[last_times.index] = last_times

        starts_new_day = times_of_day < previous_times
        elapsed_days = self._accumulate_by_entity(entity_ids, starts_new_day.astype(np.int64))
        instants = times.instants.copy()
        instants[times.is_valid] += elapsed_days * NANOSECONDS_PER_DAY
        return replace(times, instants=instants)
