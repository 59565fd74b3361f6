"""Detects sentinels: numbers such as -999, and words such as "ERR", that stand for a missing reading."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import CsvDialect
from tailsmith.ingest.columns.numeric import NULL_TOKENS, convert_to_floats, parse_numbers
from tailsmith.ingest.columns.text import is_string_type, normalize_text

COMMON_SENTINELS = np.array(
    [
        *(
            sign * nines
            for sign in (1, -1)
            for nines in (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999)
        ),
        *(-99, -99.9, -99.99, -200, -888, -8888, -6999, 6999, -7999, 7999, -32767, -32768, 32767, 65535),
        *(-127, -(2**31), 2**31 - 1, 2**32 - 1),
    ]
)
_MIN_FILL_VALUE = 1e30  # No reading is this large, but floating-point fill values are.
_MAX_SENTINEL_WORDS = 10  # A column with more distinct words is text.
_MAX_DISCRETE_VALUES = 30  # With at most this many distinct values, -1 may be an ordinary level.
# A number in another dialect, or with a sign or a unit attached: "1.234,5", "<0.5", "15 ppb".
_MALFORMED_NUMBER = re.compile(r"[<>(+-]?\d+([,.' ]\d{3})*([,.]\d+)?([eE][+-]?\d+)?([)%-]| [^\d\s]{1,8})?")


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A column parsed as numbers.

    Attributes:
        values: Shape (rows,), with NaN where a cell is not a finite number.
        sentinel_words: The words that appear in place of numbers.
        has_malformed_numbers: Whether it has cells such as "<0.5". They are never treated as sentinels, so
            that ingest reports them.
    """

    values: Array
    sentinel_words: list[str] = field(default_factory=list)
    has_malformed_numbers: bool = False


def parse_numeric_column(column: pa.Array, dialect: CsvDialect) -> NumericColumn | None:
    """Parse `column` with the number format of `dialect`. Return None if the column is not numeric."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_null(column.type):
        values = convert_to_floats(column, dialect)[0]
        return NumericColumn(np.where(np.isinf(values), np.nan, values))
    return _parse_string_column(column, dialect) if is_string_type(column.type) else None


def _parse_string_column(column: pa.Array, dialect: CsvDialect) -> NumericColumn | None:
    """Parse each distinct string once. Return None if text cells outnumber numeric ones two to one."""
    encoded = column.dictionary_encode()
    distinct_count = len(encoded.dictionary)
    numbers = parse_numbers(encoded.dictionary, dialect).cast(pa.float64(), safe=False)
    is_unparsed = numbers.is_null().to_numpy(zero_copy_only=False)
    row_counts = np.bincount(encoded.indices.drop_null().to_numpy(), minlength=distinct_count)

    unparsed = zip(encoded.dictionary.filter(is_unparsed).to_pylist(), row_counts[is_unparsed], strict=True)
    text_counts = {
        text: count for text, count in unparsed if normalize_text(text).lower() not in {"", *NULL_TOKENS}
    }
    malformed_count = sum(
        count for text, count in text_counts.items() if _MALFORMED_NUMBER.fullmatch(normalize_text(text))
    )
    # Spreadsheet errors such as #DIV/0! are words although they contain a digit.
    words = {
        normalize_text(text) for text in text_counts if not re.search(r"\d", text) or text.startswith("#")
    }

    numeric_count = row_counts[~is_unparsed].sum()
    if distinct_count > _MAX_SENTINEL_WORDS:  # A few distinct values such as "10 kV" are a category.
        numeric_count += malformed_count
    if sum(text_counts.values()) > 2 * numeric_count or len(words) > _MAX_SENTINEL_WORDS:
        return None
    values = numbers.take(encoded.indices).to_numpy(zero_copy_only=False, writable=True)
    return NumericColumn(values, sorted(words), bool(malformed_count))


def detect_sentinels(values: Array) -> list[float]:
    """Return the common sentinels in `values`, shape (rows,), that lie far outside the other values.

    Far means by more than half of their range, or negative when no other value is.
    """
    distinct = np.unique(values[~np.isnan(values)])
    is_candidate = np.isin(distinct, COMMON_SENTINELS) | (np.abs(distinct) >= _MIN_FILL_VALUE)
    if _is_minus_one_sentinel(values, distinct):
        is_candidate[0] = True
    candidates = distinct[is_candidate]
    readings = distinct[~is_candidate]
    if not len(readings):
        return [float(sentinel) for sentinel in candidates]

    low = readings[0]
    high = readings[-1]
    distances = np.maximum(low - candidates, candidates - high)
    is_distant = (distances > (high - low) / 2) & (len(readings) > 2)
    is_only_negative = (candidates < 0) & (low >= 0)
    return [float(sentinel) for sentinel in candidates[is_distant | is_only_negative]]


def _is_minus_one_sentinel(values: Array, sorted_distinct: Array) -> bool:
    """Return whether -1 is the only negative value, and too frequent to be the tail of the distribution."""
    if len(sorted_distinct) <= _MAX_DISCRETE_VALUES or sorted_distinct[0] != -1 or sorted_distinct[1] < 0:
        return False
    neighbor_count = ((values >= 0) & (values <= 1)).sum()
    return bool((values == -1).sum() > 2 * neighbor_count + 2)


def find_sentinel_candidates(values: Array) -> set[float]:
    """Return the common sentinels that occur in `values`, whether as sentinels or as valid readings."""
    return {float(candidate) for candidate in (*COMMON_SENTINELS, -1) if (values == candidate).any()}
