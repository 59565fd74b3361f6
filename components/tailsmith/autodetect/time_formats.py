"""Derives candidate `time_format` values from examples of a column."""

import re

import numpy as np
from pandas.tseries.api import guess_datetime_format

from tailsmith.arrays import Array
from tailsmith.contracts.source_format import EPOCH_UNIT_NANOSECONDS, EXCEL_DAYS_FORMAT
from tailsmith.ingest.zone_suffixes import TIME_ZONE_PATTERN

_DATETIME = (
    r"(?P<first>\d{1,4})(?P<separator>[/.\- ])(?P<middle>\d\d?|[A-Za-z]{3})(?P=separator)(?P<last>\d{1,4})"
    r"(?:(?P<time_separator>,? +|T|_|:)(?P<time>.+?))?"
    rf"( ?(?:{TIME_ZONE_PATTERN}))?"
)
_TIME_OF_DAY = (
    r"\d\d?(?P<separator>[:.]|hh?)\d\d(?P<minute_unit>mm|m|min)?"
    r"(?P<seconds>(?P=separator)\d\d(?P<fraction>[.,]\d+)?)?(?P<am_pm> ?[AaPp][Mm])?"
)
# The last word of a column's name, for the units of elapsed time other than seconds.
_ELAPSED_UNIT_PATTERNS = {
    "elapsed_us": "us|µs|usec|microseconds?",
    "elapsed_ms": "ms|msec|millis|milliseconds?",
    "elapsed_min": "mins?|minutes?",
    "elapsed_h": "h|hrs?|hours?",
    "elapsed_d": "d|days?",
}
_FORMATS_BY_DIGIT_COUNT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Numbers are plausible as dates from about 1989 to 2100.
_MIN_EPOCH_NANOSECONDS = 0.6e18
_MAX_EPOCH_NANOSECONDS = 4.1e18
_MIN_EXCEL_DAYS = 32_000
_MAX_EXCEL_DAYS = 73_000


def infer_time_of_day_format(text: str) -> str | None:
    """Return the strptime format of `text`, such as "%I:%M %p", or None if it is not a time of day."""
    match = re.fullmatch(_TIME_OF_DAY, text)
    if not match:
        return None
    time_format = "%I" if match["am_pm"] else "%H"
    time_format += f"{match['separator']}%M{match['minute_unit'] or ''}"
    if match["seconds"]:
        time_format += f"{match['separator']}%S"
    if match["fraction"]:
        time_format += f"{match['fraction'][0]}%f"
    if match["am_pm"]:
        time_format += " %p" if match["am_pm"].startswith(" ") else "%p"
    return time_format


def infer_elapsed_format(name: str) -> str:
    """Return the format of the elapsed times in the column `name`, such as "Time (ms)". Default: seconds."""
    last_word = "".join(re.findall(r"[^\W_]+", name.lower())[-1:])
    formats = (key for key, pattern in _ELAPSED_UNIT_PATTERNS.items() if re.fullmatch(pattern, last_word))
    return next(formats, "elapsed_s")


def list_date_formats(text: str) -> list[str]:
    """Return a strptime format for each order of day, month and year that the date `text` may have."""
    match = re.fullmatch(_DATETIME, text)
    if not match:
        return _list_month_name_formats(text)
    time_suffix = ""
    if match["time"]:
        time_format = infer_time_of_day_format(match["time"])
        if not time_format:
            return _list_month_name_formats(text)
        time_suffix = match["time_separator"] + time_format

    year = "%Y" if 4 in (len(match["first"]), len(match["last"])) else "%y"
    month = "%m" if match["middle"].isdigit() else "%b"
    if len(match["first"]) == 4:
        orders = [(year, month, "%d")]
    else:
        orders = [("%d", month, year)]
        if month == "%m":
            orders.append((month, "%d", year))
        if month == "%m" and year == "%y":
            orders.append((year, month, "%d"))
    return [match["separator"].join(order) + time_suffix for order in orders]


def _list_month_name_formats(text: str) -> list[str]:
    """Return the one format of a date such as "January 5, 2024", or an empty list."""
    if not re.search(r"[A-Za-z]{3}.*\d{4}", text):
        return []
    date_format = guess_datetime_format(text)
    return [date_format] if date_format and "%Z" not in date_format and "%d" in date_format else []


def list_numeric_date_formats(numbers: Array) -> list[str]:
    """Return the formats in which `numbers` are plausible dates: digits like 20240105, epoch, Excel days."""
    median = float(np.quantile(numbers, 0.5, method="lower"))
    digits = f"{median:.0f}"
    formats = []
    if digits[:2] in ("19", "20") and len(digits) in _FORMATS_BY_DIGIT_COUNT:
        formats.append(_FORMATS_BY_DIGIT_COUNT[len(digits)])
    for epoch_format, unit_nanoseconds in EPOCH_UNIT_NANOSECONDS.items():
        if _MIN_EPOCH_NANOSECONDS < median * unit_nanoseconds < _MAX_EPOCH_NANOSECONDS:
            formats.append(epoch_format)
    if numbers.min() > _MIN_EXCEL_DAYS and numbers.max() < _MAX_EXCEL_DAYS:
        formats.append(EXCEL_DAYS_FORMAT)
    return formats
