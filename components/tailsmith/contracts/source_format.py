"""The contract's keys for the format of a source: CSV dialect, long format, quality flags, time format."""

import codecs
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tailsmith.contracts.document import LevelList, Section, StringList
from tailsmith.durations import NANOSECONDS_PER_UNIT

# The values of `time_format` for times that are written as numbers.
EPOCH_UNIT_NANOSECONDS = {"epoch_s": 10**9, "epoch_ms": 10**6, "epoch_us": 10**3, "epoch_ns": 1}
TIME_OF_DAY_UNIT_NANOSECONDS = {
    "hour_of_day": 3600 * 10**9,
    "minute_of_day": 60 * 10**9,
    "second_of_day": 10**9,
}
EXCEL_DAYS_FORMAT = "excel_days"  # days since 1899-12-30
ELAPSED_UNIT_NANOSECONDS = {
    f"elapsed_{unit}": NANOSECONDS_PER_UNIT[unit] for unit in ("us", "ms", "s", "min", "h", "d")
}
ELAPSED_TEXT_FORMAT = "elapsed"  # such as "26:30:00" or "1 days 02:30:00"
_NUMERIC_TIME_FORMATS = (
    *EPOCH_UNIT_NANOSECONDS,
    EXCEL_DAYS_FORMAT,
    *TIME_OF_DAY_UNIT_NANOSECONDS,
    *ELAPSED_UNIT_NANOSECONDS,
    ELAPSED_TEXT_FORMAT,
)
_SUPPORTED_STRPTIME_DIRECTIVES = set("YymdjbBaAHIpMSfz")

MAX_SKIPPED_ROWS = 1_000
WHITESPACE_DELIMITER = "whitespace"  # any run of spaces and tabs


def _parse_delimiter(text: str) -> str:
    if text == WHITESPACE_DELIMITER:
        return text
    delimiter = "\t" if text in ("tab", "\\t") else text
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '\0\r\n"':
        raise ValueError(f"{text!r} must be one character, such as ';', or 'tab' or 'whitespace'")
    return delimiter


def _normalize_encoding(name: str) -> str:
    """Return the canonical name of a text encoding. UTF-8 with a byte-order mark counts as UTF-8."""
    try:
        "a".encode(name)  # unlike `codecs.lookup`, rejects codecs that are not text encodings
    except LookupError:
        raise ValueError(f"{name!r} is not a known encoding; try utf-8, utf-16 or cp1252") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _validate_time_format(time_format: str) -> str:
    """Accept the name of a numeric format, or a `strptime` pattern of distinct, supported directives."""
    if time_format in _NUMERIC_TIME_FORMATS:
        return time_format
    directives = re.findall("%(.?)", time_format.replace("%%", ""))
    has_duplicates = len(set(directives)) < len(directives)
    if not directives or has_duplicates or not _SUPPORTED_STRPTIME_DIRECTIVES.issuperset(directives):
        names = ", ".join(_NUMERIC_TIME_FORMATS)
        raise ValueError(f"{time_format!r} must be a pattern such as '%d/%m/%Y %H:%M', or one of {names}")
    return time_format


def _validate_path_pattern(pattern: str) -> str:
    try:
        group_count = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression ({error}); correct it") from None
    if group_count != 1:
        raise ValueError(f"{pattern!r} must have exactly one group in parentheses, around the value")
    return pattern


TimeFormat = Annotated[str, AfterValidator(_validate_time_format)]
PathPattern = Annotated[str, AfterValidator(_validate_path_pattern)]


class CsvDialect(Section):
    """The format of CSV files. `decimal` and `thousands` also apply to numbers stored as text in Parquet."""

    delimiter: Annotated[str, AfterValidator(_parse_delimiter)] = Field(
        default=",", description="One character, 'tab', or 'whitespace' for any run of spaces and tabs."
    )
    decimal: Literal[".", ","] = Field(default=".", description="The decimal separator.")
    thousands: Literal[",", ".", " ", "'"] | None = Field(
        default=None, description="The thousands separator."
    )
    encoding: Annotated[str, AfterValidator(_normalize_encoding)] = Field(
        default="utf-8", description="The text encoding, such as cp1252 or utf-16."
    )
    skip_rows: int = Field(default=0, ge=0, le=MAX_SKIPPED_ROWS, description="Lines above the header.")
    skip_after_header: int = Field(
        default=0, ge=0, le=MAX_SKIPPED_ROWS, description="Lines between the header and the data."
    )
    columns: StringList = Field(default=[], description="The column names, for files without a header.")
    comment: str | None = Field(
        default=None, min_length=1, description="Lines that start with this are skipped, before skip_rows."
    )
    record_type: str | None = Field(
        default=None, description="The first field of the lines to read, in files that mix several tables."
    )
    sheet: str | None = Field(
        default=None, description="The sheet of a workbook. Default: the only one with data."
    )

    @property
    def separator(self) -> str:
        """The one character between fields, once runs of whitespace are collapsed."""
        return " " if self.delimiter == WHITESPACE_DELIMITER else self.delimiter

    @model_validator(mode="after")
    def _validate_separators(self) -> Self:
        if self.decimal == self.thousands:
            raise ValueError(f"decimal and thousands are both {self.decimal!r}; change one")
        return self


class LongFormat(Section):
    """The columns of a source that has one row for each reading of each signal or condition."""

    name: str = Field(description="The column that names the signal or condition.")
    value: str = Field(description="The column that holds the reading.")
    unit: str | None = Field(default=None, description="The column that holds the reading's unit.")

    @property
    def columns(self) -> list[str]:
        """The names of the source columns that this format reads."""
        return [self.name, self.value, self.unit] if self.unit else [self.name, self.value]


class QualityFlag(Section):
    """The meaning of a column that marks readings as valid or invalid. An empty flag marks nothing."""

    columns: StringList | None = Field(
        default=None, description="The columns or parameters that it marks. Default: every numeric one."
    )
    valid: LevelList | None = Field(default=None, description="The only flags that keep a reading.")
    invalid: LevelList | None = Field(default=None, description="The flags that make a reading a gap.")

    @model_validator(mode="after")
    def _validate_one_list(self) -> Self:
        if bool(self.valid) == bool(self.invalid):
            raise ValueError("list the flags under either 'valid' or 'invalid'")
        return self
