"""Parsing times that count from an arbitrary start, as numbers or as text such as "26:30:00"."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsmith.durations import parse_duration_ns
from tailsmith.ingest.columns.casts import cast_to_floats, list_non_null_values
from tailsmith.ingest.columns.numeric import ColumnError
from tailsmith.ingest.parsed_times import ParsedTimes
from tailsmith.windows.tables import widen_to_float64

_MAX_ELAPSED_NANOSECONDS = 2**61  # 73 years, which leaves room to shift generated times
ELAPSED_TEXT_PATTERN = (
    r"^(?:(?P<d>[0-9]{1,5}) days?,? )?(?P<h>[0-9]{1,6}):(?P<min>[0-5][0-9]):(?P<s>[0-5][0-9](?:\.[0-9]+)?)$"
)


def parse_elapsed_operand(text: str, times: ParsedTimes) -> int:
    """Return `text`, a duration or a number in the unit of the elapsed `times`, in nanoseconds."""
    with suppress(ValueError, OverflowError):
        if text[-1:].isalpha():
            return parse_duration_ns(text)
        if times.unit_nanoseconds:
            return round(float(text) * times.unit_nanoseconds)
    raise ColumnError(f"is an elapsed time, and cannot be compared with {text!r}; write it like 90s or 6h")


def parse_elapsed_numbers(numbers: pa.Array, unit_nanoseconds: int) -> ParsedTimes:
    """Return `numbers`, in units of `unit_nanoseconds` since an arbitrary start, as elapsed times."""
    floats = cast_to_floats(numbers)
    is_valid = np.abs(floats) < _MAX_ELAPSED_NANOSECONDS / unit_nanoseconds
    if pa.types.is_integer(numbers.type):
        instants = np.where(is_valid, numbers.fill_null(0).to_numpy(), 0).astype(np.int64) * unit_nanoseconds
    else:
        decimals = widen_to_float64(numbers.to_numpy(zero_copy_only=False))
        instants = np.rint(np.where(is_valid, decimals, 0) * unit_nanoseconds).astype(np.int64)
    return ParsedTimes(instants, is_valid, "elapsed", numbers.type, unit_nanoseconds)


def parse_elapsed_strings(text: pa.Array) -> ParsedTimes:
    """Parse the cells of `text` that match `ELAPSED_TEXT_PATTERN`."""
    matches = pc.extract_regex(text, ELAPSED_TEXT_PATTERN)
    microseconds = np.zeros(len(text))
    for unit, digits in zip(matches.type.names, matches.flatten(), strict=True):
        counts = cast_to_floats(pc.utf8_lpad(digits, 1, "0"))  # absent days are an empty string
        microseconds += counts * (parse_duration_ns(f"1{unit}") // 1000)
    times = parse_elapsed_numbers(pa.array(np.rint(microseconds)), 1000)
    unparsed_values = list_non_null_values(text, ~times.is_valid)
    return ParsedTimes(times.instants, times.is_valid, "elapsed", unparsed_values=unparsed_values)
