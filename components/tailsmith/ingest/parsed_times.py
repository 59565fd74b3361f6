"""The times of one batch, as integers."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.windows.clock import TimeKind


@dataclass(frozen=True, eq=False)
class ParsedTimes:
    """The times of one batch.

    Attributes:
        instants: int64, shape (rows,). Step numbers for the kind "step", nanoseconds since midnight for
            "time", since the start for "elapsed", and otherwise since 1970, in UTC if the times have a zone.
        is_valid: Whether each row has a time. Other rows' `instants` are arbitrary.
        dtype: The type of the source column, for timestamps, elapsed times and step numbers.
        unit_nanoseconds: The unit of elapsed times that are written as numbers.
        zones: The time zones of the rows. None stands for naive times.
        utc_offsets: Each row's offset from UTC in nanoseconds, if the times were parsed from strings.
        unparsed_values: The cells that are neither blank nor a time.
    """

    instants: Array
    is_valid: Array
    kind: TimeKind = "timestamp"
    dtype: pa.DataType = field(default_factory=lambda: pa.timestamp("us"))
    unit_nanoseconds: int | None = None
    zones: frozenset[str | None] = frozenset([None])
    utc_offsets: Array | None = None
    unparsed_values: list[str] = field(default_factory=list)

    def to_local_time(self, zone: str | None = None) -> Array:
        """Return `instants` as wall-clock time in `zone`, or by default as the source wrote them."""
        if None in self.zones:
            return self.instants
        if zone is None and self.utc_offsets is not None:
            return np.asarray(self.instants + self.utc_offsets)
        return convert_utc_to_local(self.instants, zone or next(iter(self.zones)))


def convert_utc_to_local(instants: Array, zone: str | None) -> Array:
    """Return the UTC `instants` as wall-clock time in `zone`. Both are nanoseconds since 1970."""
    if zone in (None, "UTC"):
        return instants
    timestamps = pd.DatetimeIndex(instants.view("M8[ns]"), tz="UTC")
    return np.asarray(timestamps.tz_convert(zone).tz_localize(None).asi8)
