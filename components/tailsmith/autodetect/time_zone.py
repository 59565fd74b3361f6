"""Infers the time zone of a source from the columns beside its time column."""

from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa

from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.autodetect.time_columns import TimeAxis
from tailsmith.contracts import CsvDialect
from tailsmith.contracts.time_zones import find_zone_with_offsets
from tailsmith.ingest.columns.numeric import ColumnError
from tailsmith.ingest.columns.text import is_string_type, normalize_text
from tailsmith.ingest.timestamps import parse_times

_PROBE_ROW_COUNT = 200  # Evenly spaced rows, which are enough to show the rules of daylight saving.
_NANOSECONDS_PER_SECOND = 10**9


def infer_time_zone(columns: ColumnsByName, time_axis: TimeAxis, dialect: CsvDialect) -> str | None:
    """Return the zone that one of `columns` names or shows local times in, if all times have a UTC offset."""
    if None in time_axis.times.zones:
        return None
    for name, column in columns.items():
        if has_meaning(name, "time zone") and is_string_type(column.type):
            zones = {normalize_text(zone) for zone in column.unique().drop_null().to_pylist()} - {""}
            if len(zones) == 1 and zones <= available_timezones():
                return zones.pop()
    if time_axis.times.zones != {"UTC"}:
        return None
    local_zones = (_find_local_zone(column, time_axis, dialect) for column in columns.values())
    return next(filter(None, local_zones), None)


def _find_local_zone(column: pa.Array, time_axis: TimeAxis, dialect: CsvDialect) -> str | None:
    """Return the zone of `column` if it repeats the times of `time_axis` with the offsets of one zone."""
    if not (is_string_type(column.type) or pa.types.is_timestamp(column.type)):
        return None
    valid_rows = np.flatnonzero(time_axis.times.is_valid)
    rows = valid_rows[:: len(valid_rows) // _PROBE_ROW_COUNT + 1]
    try:
        local = parse_times([column.take(rows)], None, dialect)
    except ColumnError:
        return None
    if None in local.zones or not np.array_equal(local.instants, time_axis.times.instants[rows]):
        return None
    if len(local.zones) == 1:
        return next(iter(local.zones - {"UTC"}), None)
    offsets = (local.to_local_time() - local.instants) // _NANOSECONDS_PER_SECOND
    seconds = local.instants // _NANOSECONDS_PER_SECOND
    return find_zone_with_offsets(list(zip(seconds.tolist(), offsets.tolist(), strict=True)))
