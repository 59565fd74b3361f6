"""Infers which columns hold the time, by parsing candidates with candidate formats."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.row_sample import ColumnsByName
from tailsmith.autodetect.time_formats import (
    infer_elapsed_format,
    infer_time_of_day_format,
    list_date_formats,
    list_numeric_date_formats,
)
from tailsmith.contracts import CsvDialect
from tailsmith.contracts.source_format import (
    ELAPSED_TEXT_FORMAT,
    EPOCH_UNIT_NANOSECONDS,
    EXCEL_DAYS_FORMAT,
    TIME_OF_DAY_UNIT_NANOSECONDS,
)
from tailsmith.errors import InputError, Setting
from tailsmith.ingest.columns.numeric import ColumnError, parse_numbers
from tailsmith.ingest.columns.text import is_string_type
from tailsmith.ingest.elapsed_times import ELAPSED_TEXT_PATTERN
from tailsmith.ingest.parsed_times import ParsedTimes
from tailsmith.ingest.resample.frequency import estimate_step
from tailsmith.ingest.timestamps import is_period_type, parse_times
from tailsmith.windows.clock import NANOSECONDS_PER_DAY

_DATE_COMPONENTS = ("year", "month", "day")
_TIME_COMPONENTS = ("hour", "minute", "second")
_EXAMPLE_COUNT = 9  # Values of a column from which its candidate formats are derived.
_MAX_EXAMPLE_LENGTH = 100  # Longer than any time. Guessing a format is slow on long text.
_PROBE_ROW_COUNT = 1000  # Parsed first, so that a wrong candidate is rejected cheaply.
_MAX_PAIRED_COLUMNS = 4  # Columns that are also tried in pairs against a user's format.
_MIN_DISTINCT_TIMES = 20  # A time column that is recognized by one kind of evidence must have more.
_YEAR_PATTERN = r"(19[5-9]\d|20\d\d)(\.0)?"
# The column counts and formats of a date whose parts follow a year. None is month, day, hour and so on.
_DATE_LAYOUTS = (
    (2, "%Y %j"),
    (3, None),
    (3, "%Y %j %H"),
    (3, "%Y %j %H%M"),
    (4, None),
    (4, "%Y %j %H %M"),
    (5, None),
    (6, None),
)
_MIN_REGULAR_FRACTION = 0.8  # Of intervals that are equal, for columns to be a date by their values alone.


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """The contract's `time` and `time_format`, and the time of each sampled row."""

    column_names: list[str]
    time_format: str | None
    times: ParsedTimes

    @property
    def valid_instants(self) -> Array:
        """The nanoseconds or step numbers of the rows that have a time."""
        return np.asarray(self.times.instants[self.times.is_valid])

    @property
    def is_time_of_day(self) -> bool:
        """Whether the times have no date, and so repeat every day."""
        return self.times.kind == "time"

    @property
    def has_dates(self) -> bool:
        return self.times.kind in ("timestamp", "date")

    @property
    def is_date_only(self) -> bool:
        """Whether every time is at local midnight."""
        return not (self.times.to_local_time()[self.times.is_valid] % NANOSECONDS_PER_DAY).any()


def infer_time_axis(
    columns: ColumnsByName, dialect: CsvDialect, user_columns: list[str] | None, user_format: str | None
) -> TimeAxis | None:
    """Return the time axis: dates if there are any, else a time of day, else a step number, else None.

    Args:
        columns: The sampled columns.
        dialect: The number format of string columns.
        user_columns: The time columns if the user set them. An empty list means that there is no time.
        user_format: The time format if the user set it.
    """
    if user_columns == []:
        return None

    def rank_column(name: str) -> tuple[bool, bool]:
        return not has_meaning(name, "time"), not pa.types.is_timestamp(columns[name].type)

    names = sorted(user_columns or columns, key=rank_column)
    search = _TimeSearch(columns, dialect, names, is_user_choice=user_columns is not None)
    if user_columns and user_format:
        return search.parse_required_columns(user_columns, user_format)
    if user_columns and len(user_columns) > 2:
        layouts = [layout for layout in _DATE_LAYOUTS if layout[0] == len(user_columns)]
        return search.select_date_layout(user_columns, layouts) or search.parse_required_columns(
            user_columns, None
        )
    if user_format:
        return search.find_by_format(user_format)

    times_of_day = list(search.iter_times_of_day())
    axis = (
        search.find_date_column(times_of_day)
        or search.find_date_components(times_of_day)
        or search.find_unnamed_date_components()
        or search.find_epoch_column()
        or search.find_duration_column()
        or next(filter(_is_usable_without_date, times_of_day), None)
        or search.find_step_column()
    )
    if axis:
        return axis
    if user_columns:
        return search.parse_required_columns(user_columns, None)
    search.check_no_unparsed_time_column()
    return None


@dataclass(frozen=True, eq=False)
class _TimeSearch:
    """The strategies for finding a time axis. Each `find_*` method returns None if it does not apply."""

    columns: ColumnsByName
    dialect: CsvDialect
    names: list[str]  # The candidate columns, the most likely first.
    is_user_choice: bool  # Whether the user set `names`, which then need not look like time columns.

    def parse_columns(self, names: list[str], time_format: str | None) -> TimeAxis | None:
        """Parse the columns `names` as one time. Return None if over a tenth of the nonblank cells fail."""
        try:
            for rows in (slice(_PROBE_ROW_COUNT), slice(None)):
                times = parse_times([self.columns[name][rows] for name in names], time_format, self.dialect)
                if len(times.unparsed_values) > times.is_valid.sum() / 9:
                    return None
        except ColumnError:
            return None
        return TimeAxis(names, time_format, times) if times.is_valid.any() else None

    def parse_required_columns(self, names: list[str], time_format: str | None) -> TimeAxis:
        """Parse the columns `names` as one time, and leave it to ingest to report the cells that fail."""
        try:
            times = parse_times([self.columns[name] for name in names], time_format, self.dialect)
        except ColumnError as error:
            raise InputError(f"{' and '.join(names)} {error}", "time") from None
        return TimeAxis(names, time_format, times)

    def _iter_parsed(self, names: list[str], time_formats: Iterable[str | None]) -> Iterator[TimeAxis]:
        """Yield the axis of the columns `names` for each of `time_formats` that parses them."""
        return filter(None, (self.parse_columns(names, time_format) for time_format in time_formats))

    def find_by_format(self, time_format: str) -> TimeAxis:
        """Return the first column, or pair of columns, that matches `time_format`; raise if none does."""
        singles = [[name] for name in self.names]
        pairs = [list(pair) for pair in permutations(self.names[:_MAX_PAIRED_COLUMNS], 2)]
        for names in singles + pairs:
            if axis := self.parse_columns(names, time_format):
                return axis
        raise InputError(f"no column matches {time_format!r}", "time_format", settings=[Setting("time")])

    def find_date_column(self, times_of_day: list[TimeAxis]) -> TimeAxis | None:
        """Return the first date column that has, or can be joined with, a time of day; else the first."""
        first_date_only = None
        for name in self.names:
            is_time_name = has_meaning(name, "time")
            if first_date_only and not is_time_name:
                continue
            dates = self._parse_date_column(name, allow_numbers=self.is_user_choice or is_time_name)
            if not dates:
                continue
            axis = self._join_time_of_day(dates, times_of_day)
            if not axis.is_date_only:
                return axis
            first_date_only = first_date_only or axis
        return first_date_only

    def find_date_components(self, times_of_day: list[TimeAxis]) -> TimeAxis | None:
        """Return a date that is split into year, month and day columns, or into year and day of year."""
        names = _find_component_columns(self.names, _DATE_COMPONENTS + _TIME_COMPONENTS)
        has_full_date = len(names) >= len(_DATE_COMPONENTS)
        if has_full_date and not self.is_user_choice and (axis := self.parse_columns(names, None)):
            return axis
        names = [
            name for meaning in ("year", "day of year") for name in self.names if has_meaning(name, meaning)
        ]
        if len(names) == 2 and (dates := self.parse_columns(names, "%Y %j")):
            return self._join_time_of_day(dates, times_of_day)
        return None

    def find_unnamed_date_components(self) -> TimeAxis | None:
        """Return a date in adjacent columns of any names, the first of which holds years."""
        names = [name for name in self.columns if name in self.names]
        for index, name in enumerate(names):
            examples = _select_examples(self.columns[name])
            is_year = examples and all(re.fullmatch(_YEAR_PATTERN, text) for text in examples)
            if is_year and (axis := self.select_date_layout(names[index:], _DATE_LAYOUTS)):
                return axis
        return None

    def select_date_layout(
        self, names: list[str], layouts: Iterable[tuple[int, str | None]]
    ) -> TimeAxis | None:
        """Parse the first columns of `names` in the one of `layouts` that gives the most regular times."""
        best_axis = None
        best_count = _MIN_DISTINCT_TIMES
        for column_count, time_format in layouts:
            if column_count > len(names) or not (
                axis := self.parse_columns(names[:column_count], time_format)
            ):
                continue
            intervals = np.diff(np.unique(axis.valid_instants))
            regular_count = np.unique_counts(intervals).counts.max(initial=0)
            if regular_count > best_count and regular_count >= _MIN_REGULAR_FRACTION * len(intervals):
                best_axis = axis
                best_count = regular_count
        return best_axis

    def find_duration_column(self) -> TimeAxis | None:
        """Return a column of increasing durations: of that type, or text that cannot be a time of day."""
        for name in self.names:
            column = self.columns[name]
            axis = None
            if pa.types.is_duration(column.type):
                axis = self.parse_columns([name], None)
            elif is_string_type(column.type) and _has_duration_strings(column):
                axis = self.parse_columns([name], ELAPSED_TEXT_FORMAT)
            if axis and (self.is_user_choice or _is_step_sequence(name, axis.valid_instants)):
                return axis
        return None

    def find_epoch_column(self) -> TimeAxis | None:
        """Return a column of any name whose numbers are plausible epoch times at a regular interval."""
        for name in self.names:
            if has_meaning(name, "metadata"):
                continue
            axis = self._parse_date_column(name, allow_numbers=True)
            if not axis or axis.time_format not in EPOCH_UNIT_NANOSECONDS:
                continue
            intervals = np.diff(np.unique(axis.valid_instants))
            if len(intervals) > _MIN_DISTINCT_TIMES and estimate_step(intervals, is_temporal=True).is_regular:
                return axis
        return None

    def find_step_column(self) -> TimeAxis | None:
        """Return a column of step numbers, or of elapsed times if it has fractions."""
        for name in self.names:
            if self.is_user_choice or has_meaning(name, "step"):
                axis = next(self._iter_parsed([name], [None, infer_elapsed_format(name)]), None)
                if axis and (self.is_user_choice or _is_step_sequence(name, axis.valid_instants)):
                    return axis
        return None

    def iter_times_of_day(self) -> Iterator[TimeAxis]:
        """Yield every way to read a time of day from the candidate columns."""
        components = _find_component_columns(self.names, _TIME_COMPONENTS)
        if len(components) > 1:
            yield from self._iter_parsed(components, [" ".join(["%H", "%M", "%S"][: len(components)])])
        for name in self.names:
            yield from self._iter_parsed([name], _list_time_of_day_formats(name, self.columns[name]))

    def check_no_unparsed_time_column(self) -> None:
        """Raise `InputError` if a column is named like a time and has many distinct non-numeric strings."""
        for name in self.names:
            column = self.columns[name]
            if not (has_meaning(name, "time") and is_string_type(column.type)):
                continue
            if parse_numbers(column.unique(), self.dialect).null_count > _MIN_DISTINCT_TIMES:
                problem = (
                    f"{name}: {_select_examples(column)[0]!r} is in no recognized time format "
                    "(a 'time' without a value uses the row order)"
                )
                raise InputError(problem, settings=[Setting("time_format")])

    def _parse_date_column(self, name: str, *, allow_numbers: bool) -> TimeAxis | None:
        """Parse the column `name` as dates: native, ISO 8601, other text or, if `allow_numbers`, numbers."""
        column = self.columns[name]
        dtype = column.type
        if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype) or is_period_type(dtype):
            return self.parse_columns([name], None)
        if not (is_string_type(dtype) or pa.types.is_integer(dtype) or pa.types.is_floating(dtype)):
            return None

        examples = _select_examples(column)
        has_iso_date = any(re.match(r"\d{4}-\d\d-\d\d", text) for text in examples)
        if has_iso_date and (axis := self.parse_columns([name], None)):
            return axis
        if not all(map(infer_time_of_day_format, examples)):  # "18.00.00" also matches the date pattern.
            formats = dict.fromkeys(
                date_format for text in examples for date_format in list_date_formats(text)
            )
            if candidates := list(self._iter_parsed([name], formats)):
                return _select_date_order(candidates, examples[0])

        numbers = parse_numbers(pa.array(examples, pa.string()), self.dialect).drop_null().to_numpy()
        if not len(numbers) or not allow_numbers:
            return None
        return next(self._iter_parsed([name], list_numeric_date_formats(numbers)), None)

    def _join_time_of_day(self, dates: TimeAxis, times_of_day: list[TimeAxis]) -> TimeAxis:
        """Return `dates` joined with the first of `times_of_day` that parses with it, or else unchanged."""
        if not dates.is_date_only or dates.time_format in (*EPOCH_UNIT_NANOSECONDS, EXCEL_DAYS_FORMAT):
            return dates
        for time_of_day in times_of_day:
            if time_of_day.time_format in TIME_OF_DAY_UNIT_NANOSECONDS:
                continue
            joined_format = None
            if dates.time_format or time_of_day.time_format:
                joined_format = f"{dates.time_format or '%Y-%m-%d'} {time_of_day.time_format or '%H:%M:%S'}"
            if axis := self.parse_columns(dates.column_names + time_of_day.column_names, joined_format):
                return axis
        return dates


def _select_examples(column: pa.Array) -> list[str]:
    """Return evenly spaced nonblank values of `column`, as strings."""
    values = column.drop_null()
    examples = values.take(np.linspace(0, len(values) - 1, min(len(values), _EXAMPLE_COUNT)).astype(int))
    if pa.types.is_temporal(examples.type):  # Python's datetime cannot represent years after 9999.
        examples = examples.cast(pa.string())
    texts = [str(value).strip()[:_MAX_EXAMPLE_LENGTH] for value in examples.to_pylist()]
    return [text for text in texts if text]


def _has_duration_strings(column: pa.Array) -> bool:
    """Return whether the strings of `column` include durations with days, or with over 24 hours."""
    matches = (re.match(ELAPSED_TEXT_PATTERN, text) for text in _select_examples(column))
    return any(match and (match["d"] or int(match["h"]) > 24) for match in matches)


def _list_time_of_day_formats(name: str, column: pa.Array) -> list[str | None]:
    """Return the formats in which `column`, called `name`, may be a time of day. None is Arrow's own type."""
    examples = _select_examples(column)
    snake_case_name = re.sub(r"\W+", "_", name.lower())
    formats: list[str | None] = [snake_case_name] if snake_case_name in TIME_OF_DAY_UNIT_NANOSECONDS else []
    if pa.types.is_time(column.type):
        formats = [None]
    elif is_string_type(column.type):
        # "12.30" is a number, unless the column is named like a time.
        texts = [
            text for text in examples if text.count(".") != 1 or ":" in text or has_meaning(name, "time")
        ]
        formats += filter(None, dict.fromkeys(map(infer_time_of_day_format, texts)))
    if has_meaning(name, "hour"):
        formats.append("%H")
    if has_meaning(name, "time", "hour") and any(
        text.isdecimal() and len(text) in (3, 4) for text in examples
    ):
        formats.append("%H%M")
    return formats


def _is_usable_without_date(time_of_day: TimeAxis) -> bool:
    """Return whether `time_of_day` alone can order the rows."""
    if time_of_day.time_format == "%H%M":  # Without a date, 130 is as likely to be a step number.
        return False
    if time_of_day.time_format == "%H":  # An hour alone orders only hourly rows.
        instants = time_of_day.times.instants
        return bool(np.count_nonzero(np.diff(instants)) > 0.9 * len(instants))
    return True


def _select_date_order(candidates: list[TimeAxis], example: str) -> TimeAxis:
    """Return the candidate that parses most rows and spans clearly the least time; raise if several do.

    With day and month swapped, some dates do not exist and the others lie far apart.
    """
    max_valid_count = max(axis.times.is_valid.sum() for axis in candidates)
    candidates = [axis for axis in candidates if axis.times.is_valid.sum() == max_valid_count]
    spans = [int(np.ptp(axis.valid_instants)) for axis in candidates]
    plausible = [axis for axis, span in zip(candidates, spans, strict=True) if span <= 2 * min(spans)]
    if len(plausible) > 1:
        settings = [Setting("time_format", axis.time_format) for axis in plausible]
        problem = f"{plausible[0].column_names[0]}: the date {example!r} is ambiguous"
        raise InputError(problem, settings=settings)
    return plausible[0]


def _find_component_columns(names: list[str], components: tuple[str, ...]) -> list[str]:
    """Return the column of `names` for each of `components`, up to the first component that has none."""
    component_names: list[str] = []
    for component in components:
        matches = [name for name in names if has_meaning(name, component)]
        # "MM" is the month after "YY", and the minute after "HH".
        if component_names and component_names[-1].lower().endswith(("yy", "hh")):
            later_names = names[names.index(component_names[-1]) :]
            matches += [name for name in later_names if name.lower() == "mm"]
        if not matches:
            break
        component_names.append(matches[0])
    return component_names


def _is_step_sequence(name: str, steps: Array) -> bool:
    """Return whether `steps`, the values of the column `name`, increase and only rarely restart.

    A step number repeats when series are interleaved, so few increases suffice. A name such as "cycle" may
    also identify an entity, which repeats too, so that column must increase in half of the rows.
    """
    differences = np.diff(steps)
    increase_count = (differences > 0).sum()
    decrease_count = (differences < 0).sum()
    min_increase_fraction = 0.5 if has_meaning(name, "entity") else 0.001
    is_increasing = increase_count >= min_increase_fraction * len(differences)
    return bool(is_increasing and decrease_count <= 0.25 * increase_count)
