"""The single pass over a source, which parses and filters each batch and spills its columns to disk."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Contract, CsvDialect
from tailsmith.contracts.columns import MAX_LEVELS
from tailsmith.contracts.filters import Filter
from tailsmith.ingest.batches import BatchReader, RecordBatch
from tailsmith.ingest.columns.categorical import MISSING_CODE, CategoryParser, find_level_indices
from tailsmith.ingest.columns.names import find_column_indices
from tailsmith.ingest.columns.numeric import ColumnError, NumericParser
from tailsmith.ingest.columns.text import is_string_type
from tailsmith.ingest.filtering import (
    LevelMatcher,
    evaluate_column_filter,
    evaluate_time_filter,
    find_invalid_flags,
)
from tailsmith.ingest.parsed_times import ParsedTimes
from tailsmith.ingest.spill import SpillFile
from tailsmith.ingest.timeline import Timeline
from tailsmith.names import format_suggestion

MAX_ROWS = 200_000_000
_MIN_LINES_OF_FOREIGN_FILE = 10  # a file with fewer malformed lines may only be truncated


class IndexColumn(Enum):
    """Keys of the spilled per-row columns that are not source columns, whose keys are their names."""

    INSTANTS = auto()
    PARAMETER_INDICES = auto()  # long format: the row's index in `SourceScan.parameters`
    READING_INDICES = auto()  # long format: the row's index in its parameter's spilled column


class SourceScan:
    """Reads a source once, and holds what was learned about it.

    Attributes:
        entity_parsers: The parser of each entity column.
        numeric_parsers: The parser of each numeric signal or condition.
        category_parsers: The parser of each category that is not an entity column.
        value_parsers: The numeric and the category parsers together.
        parameters: In long format, the signals and conditions that have their own rows instead of a column.
        parameter_row_counts: The kept rows of each parameter.
        parameter_name_parser: The parser of the column that names each row's parameter.
        kept_row_count: The rows that were spilled.
        row_counters: The rows read, and those dropped for each reason, by their stored key.
        first_invalid_values: An example for the counters of malformed lines and unparsed times.
        remark_counts: Type conversions and absent columns, shown as "<count> <remark>".
        is_untyped: Whether any file stores all columns as strings, as CSV does.
    """

    def __init__(self, contract: Contract, spill: SpillFile, present_columns: list[str]) -> None:
        self.contract = contract
        self.spill = spill
        self.dialect = contract.csv or CsvDialect()
        self.filters = contract.parse_filters()
        self.timeline = Timeline(contract)
        self._filter_matchers = [LevelMatcher(row_filter.values) for row_filter in self.filters]
        self._quality_flags = contract.quality_flags or {}
        self._flag_matchers = {
            name: LevelMatcher(flag.invalid or flag.valid or []) for name, flag in self._quality_flags.items()
        }

        self.entity_parsers = {name: CategoryParser() for name in contract.entity}
        self.numeric_parsers = {
            name: NumericParser(
                spec, self.dialect, contract.get_sentinel_values(name), contract.get_default_value(name)
            )
            for name, spec in contract.numeric_columns.items()
        }
        # An entity's name is not a reading, even if it equals a sentinel value.
        self.category_parsers = {
            name: CategoryParser(
                contract.get_sentinel_values(name), MAX_LEVELS, contract.get_default_value(name)
            )
            for name in contract.category_columns
            if name not in contract.entity
        }
        self.value_parsers: dict[str, NumericParser | CategoryParser] = {
            **self.numeric_parsers,
            **self.category_parsers,
        }

        self.parameters = [
            name for name in self.value_parsers if contract.long and name not in present_columns
        ]
        self.parameter_row_counts = dict.fromkeys(self.parameters, 0)
        self.parameter_name_parser = CategoryParser()
        self._unit_parsers = {name: CategoryParser() for name in self.parameters}

        self.kept_row_count = 0
        self.row_counters: Counter[str] = Counter()
        self.first_invalid_values: dict[str, str] = {}
        self.remark_counts: Counter[str] = Counter()
        self.is_untyped = False
        self._last_path_with_rows = ""

    def add_batch(self, batch: RecordBatch) -> None:
        """Parse and filter `batch`, and append its kept rows to the spill file."""
        row_count = len(batch.table)
        self.row_counters["rows"] += row_count + len(batch.malformed_lines)
        self._count_invalid_values("rows_malformed", batch.malformed_lines, batch)
        self.remark_counts.update(batch.remark_counts)
        if not row_count:
            self._check_file_has_rows(batch)
            return
        self._last_path_with_rows = batch.path
        self._check_index_columns(batch)
        self.is_untyped |= batch.is_untyped
        entity_codes = {
            name: parser.parse_batch(self._get_column(batch, name))
            for name, parser in self.entity_parsers.items()
        }
        times = self._parse_batch_times(batch, list(entity_codes.values()))

        is_kept = np.ones(row_count, dtype=bool)
        has_entities = [codes != MISSING_CODE for codes in entity_codes.values()]
        self._drop_rows(
            is_kept, np.all([times.is_valid, *has_entities], axis=0), "rows_without_time_or_entity"
        )
        self.row_counters["rows_without_time_or_entity"] -= len(times.unparsed_values)  # counted separately
        # Filtered rows are never parsed as readings, so invalid values in them raise no error.
        self._apply_filters(batch, times, is_kept)
        self._check_label_columns(batch, is_kept)
        invalid_masks = self._evaluate_quality_flags(batch)
        if self.parameters:
            self._spill_parameters(batch, is_kept, invalid_masks)
        self.kept_row_count += int(np.count_nonzero(is_kept))
        _check_row_limit(self.kept_row_count, self.contract)
        self._spill_columns(batch, times, entity_codes, is_kept, invalid_masks)

    def _check_file_has_rows(self, final_batch: RecordBatch) -> None:
        """Raise InputError if every line in the file of `final_batch` is malformed."""
        has_rows = final_batch.path == self._last_path_with_rows
        if not has_rows and len(final_batch.malformed_lines) >= _MIN_LINES_OF_FOREIGN_FILE:
            problem = (
                f"each line must have the same number of fields as the header, but no line of "
                f"{final_batch.path} does; check the dialect and whether that file is transposed, "
                "or list it under 'exclude'"
            )
            raise self.contract.make_error("csv", problem)

    def _check_index_columns(self, batch: RecordBatch) -> None:
        """Raise InputError if the file of `batch` lacks a time or entity column."""
        for name in (*self.contract.source_time_columns, *self.contract.entity):
            if name not in batch.table.column_names:
                problem = (
                    f"{batch.path} has no column {name!r}; add the column, or remove the file from the source"
                )
                raise self.contract.make_error(self.contract.get_field_path(name), problem)

    def _check_label_columns(self, batch: RecordBatch, is_kept: Array) -> None:
        """Raise InputError if the rows where `is_kept` would all be lost for lack of a category column."""
        for name in self.category_parsers:
            is_absent = name not in batch.table.column_names and name not in self.parameters
            if is_absent and self.contract.get_default_value(name) is None and is_kept.any():
                if pattern := (self.contract.path_columns or {}).get(name):
                    problem = f"{pattern!r} does not match {batch.path}; correct it, or give a 'default'"
                    raise self.contract.make_error(f"path_columns.{name}", problem)
                problem = (
                    f"{batch.path} has no column {name!r}; give the level of its rows as 'default', such as "
                    "'default: 0', or remove the file from the source"
                )
                raise self.contract.make_error(self.contract.get_field_path(name), problem)

    def _evaluate_quality_flags(self, batch: RecordBatch) -> dict[str, Array]:
        """Return, for each channel that has a quality flag, the mask of its invalid rows in `batch`."""
        invalid_masks: dict[str, Array] = {}
        for flag_column, flag in self._quality_flags.items():
            column = self._get_column(batch, flag_column)
            with self._translate_column_errors(flag_column, batch):
                is_invalid = find_invalid_flags(column, flag, self._flag_matchers[flag_column])
            for name in flag.columns or self.parameters or self.numeric_parsers:
                invalid_masks[name] = invalid_masks.get(name, False) | is_invalid
        return invalid_masks

    def _parse_batch_times(self, batch: RecordBatch, entity_codes: list[Array]) -> ParsedTimes:
        names = self.contract.source_time_columns
        with self._translate_column_errors(" and ".join(names), batch, "time"):
            columns = [self._get_column(batch, name) for name in names]
            times = self.timeline.parse_batch(columns, entity_codes, len(batch.table))
        self._count_invalid_values("rows_with_unreadable_time", times.unparsed_values, batch)
        return times

    def _apply_filters(self, batch: RecordBatch, times: ParsedTimes, is_kept: Array) -> None:
        """Clear `is_kept` in place for the rows that fail `where` or come after `train_until`."""
        contract = self.contract
        for row_filter, matcher in zip(self.filters, self._filter_matchers, strict=True):
            with self._translate_column_errors(row_filter.column, batch, "where"):
                if row_filter.column == contract.time_column:
                    passes = evaluate_time_filter(times, row_filter)
                else:
                    column = self._get_column(batch, row_filter.column)
                    passes = evaluate_column_filter(column, row_filter, matcher, self.dialect)
            self._drop_rows(is_kept, passes, "rows_filtered")
        if contract.train_until is None:
            return
        with self._translate_column_errors(contract.time_column or "row order", batch, "train_until"):
            passes = evaluate_time_filter(times, Filter("", "<=", [contract.train_until]))
        self._drop_rows(is_kept, passes, "rows_hidden")

    def _spill_columns(
        self,
        batch: RecordBatch,
        times: ParsedTimes,
        entity_codes: dict[str, Array],
        is_kept: Array,
        invalid_masks: dict[str, Array],
    ) -> None:
        """Spill the times, the entity codes and the readings of the rows where `is_kept`."""
        keeps_all_rows = is_kept.all()  # the common case, which needs no copies
        kept_rows = slice(None) if keeps_all_rows else is_kept
        self.spill.append_values(IndexColumn.INSTANTS, times.instants[kept_rows])
        for name, codes in entity_codes.items():
            self.spill.append_values(name, codes[kept_rows])
        arrow_mask = None if keeps_all_rows else pa.array(is_kept)
        for name in self.value_parsers:
            if name in self.parameter_row_counts:
                continue
            column = self._get_column(batch, name)
            if arrow_mask is not None:
                column = column.filter(arrow_mask)
            is_invalid = invalid_masks[name][kept_rows] if name in invalid_masks else None
            self._spill_readings(name, column, is_invalid, batch, source_column=name)

    def _spill_parameters(self, batch: RecordBatch, is_kept: Array, invalid_masks: dict[str, Array]) -> None:
        """Spill the readings of a long-format `batch`, each parameter as a column of its own.

        `is_kept` is cleared in place for the rows of parameters that the contract does not name.
        """
        long_format = self.contract.long
        assert long_format is not None
        name_codes = self.parameter_name_parser.parse_batch(self._get_column(batch, long_format.name))
        index_by_code = find_level_indices(list(self.parameter_name_parser.code_by_level), self.parameters)
        parameter_indices = np.array([*index_by_code, -1], dtype=np.int16)[name_codes]
        self._drop_rows(is_kept, parameter_indices >= 0, "rows_of_other_parameters")
        kept_rows = np.flatnonzero(is_kept)
        parameter_indices = parameter_indices[is_kept]

        values = self._get_column(batch, long_format.value)
        units = self._get_column(batch, long_format.unit) if long_format.unit else pa.nulls(len(values))
        group_ends = np.cumsum(np.bincount(parameter_indices, minlength=len(self.parameters)))
        groups = np.split(np.argsort(parameter_indices, kind="stable"), group_ends[:-1])
        reading_indices = np.empty(len(kept_rows), dtype=np.int32)
        for name, group in zip(self.parameters, groups, strict=True):
            reading_indices[group] = self.parameter_row_counts[name] + np.arange(len(group))
            self.parameter_row_counts[name] += len(group)
            rows = kept_rows[group]
            is_invalid = invalid_masks[name][rows] if name in invalid_masks else None
            self._spill_readings(name, values.take(rows), is_invalid, batch, source_column=long_format.value)
            self._check_single_unit(name, units.take(rows))
        self.spill.append_values(IndexColumn.PARAMETER_INDICES, parameter_indices)
        self.spill.append_values(IndexColumn.READING_INDICES, reading_indices)

    def _check_single_unit(self, parameter: str, units: pa.Array) -> None:
        """Record the `units` of `parameter`, and raise InputError if it has had more than one."""
        parser = self._unit_parsers[parameter]
        parser.parse_batch(units)
        if len(parser.code_by_level) > 1:
            first_unit, second_unit, *_ = parser.code_by_level
            problem = f"{parameter} has the units {first_unit!r} and {second_unit!r}; select one with 'where'"
            raise self.contract.make_error("long.unit", problem)

    def _spill_readings(
        self, name: str, cells: pa.Array, is_invalid: Array | None, batch: RecordBatch, source_column: str
    ) -> None:
        """Parse and spill the `cells` of the channel `name`, which come from `source_column` of `batch`.

        The cells where `is_invalid` become gaps. They are not parsed, so they may contain anything.
        """
        remark = self._describe_conversion(name, cells.type, batch, source_column)
        if remark:
            self.remark_counts[remark] += len(cells)
        parser = self.value_parsers[name]
        with self._translate_column_errors(name, batch):
            if is_invalid is None or not is_invalid.any():
                self.spill.append_values(name, parser.parse_batch(cells))
                return
            valid_values = parser.parse_batch(cells.filter(~is_invalid))
        gap_value = np.nan if name in self.numeric_parsers else MISSING_CODE
        values = np.full(len(cells), gap_value, valid_values.dtype)
        values[~is_invalid] = valid_values
        self.spill.append_values(name, values)
        flagged_count = len(values) - len(valid_values)
        parser.cell_counts.missing += flagged_count
        parser.cell_counts.flagged += flagged_count

    def _describe_conversion(
        self, name: str, dtype: pa.DataType, batch: RecordBatch, source_column: str
    ) -> str | None:
        """Return a remark if `source_column` is absent from `batch`, or is not read in its stored type."""
        if source_column not in batch.table.column_names:
            default = self.contract.get_default_value(name)
            outcome = "" if default is None else f", and take the default {default!r}"
            return f"rows of {name} lie in files without that column{outcome}"
        if name in self.numeric_parsers and is_string_type(dtype) and not batch.is_untyped:
            return f"cells of {name} were stored as text and read as numbers"
        stored_dtype = batch.stored_dtypes.get(source_column, dtype)
        if pa.types.is_floating(dtype) and stored_dtype != dtype:
            return f"cells of {name} were read from {stored_dtype} as {dtype}"
        return None

    def _get_column(self, batch: RecordBatch, name: str) -> pa.Array:
        """Return the column `name` of `batch`, or nulls if its file lacks the column."""
        if name not in batch.table.column_names:
            return pa.nulls(len(batch.table))
        chunks = batch.table[name]
        column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()  # the latter copies
        if pa.types.is_nested(column.type):
            with self._translate_column_errors(name, batch):
                raise ColumnError(f"has the nested type {column.type}; put each reading in its own row")
        return column

    def _drop_rows(self, is_kept: Array, passes: Array, counter_key: str) -> None:
        """Clear `is_kept` in place where `passes` is false, and count those rows under `counter_key`."""
        self.row_counters[counter_key] += int(np.count_nonzero(is_kept & ~passes))
        is_kept &= passes

    def _count_invalid_values(self, counter_key: str, values: Sequence[str], batch: RecordBatch) -> None:
        """Count `values` under `counter_key`, and keep the first as an example for error messages."""
        if values:
            self.row_counters[counter_key] += len(values)
            location = f" in {batch.path}" if batch.path else ""
            self.first_invalid_values.setdefault(counter_key, f"{values[0]!r:.90}{location}")

    @contextmanager
    def _translate_column_errors(
        self, column_name: str, batch: RecordBatch, field: str | None = None
    ) -> Iterator[None]:
        """Convert a ColumnError to an InputError that names the column, the file and the contract `field`."""
        try:
            yield
        except ColumnError as error:
            location = f" (in {batch.path})" if batch.path else ""
            field = field or self.contract.get_field_path(column_name)
            raise self.contract.make_error(field, f"{column_name} {error}{location}") from None


def scan_source(reader: BatchReader, contract: Contract, spill: SpillFile, data_label: str) -> SourceScan:
    """Read the columns that a contract uses into a spill file.

    Args:
        reader: The source's batches.
        contract: The columns to read, and the rows to keep.
        spill: Receives the kept rows.
        data_label: The noun for the data in error messages, such as "source" or "file".

    Raises:
        InputError: A column is absent or cannot be parsed, or there are more than `MAX_ROWS` rows.
    """
    present_columns = list(find_column_indices(contract.source_columns, reader.column_names))
    scan = SourceScan(contract, spill, present_columns)
    for name in contract.source_columns:
        if name not in present_columns and name not in scan.parameters:
            suggestion = format_suggestion(name, reader.column_names)
            problem = f"the {data_label} has no column {name!r}; {suggestion}"
            if len(reader.column_names) == 1:
                problem += ". If it is CSV, give its dialect under 'csv', as 'tailsmith init' does"
            raise contract.make_error(contract.get_field_path(name), problem)
    if not scan.filters and contract.train_until is None:
        _check_row_limit(reader.row_count or 0, contract)  # fail before reading anything
    scan.remark_counts.update(reader.remark_counts)
    for batch in reader.read_batches(present_columns):
        scan.add_batch(batch)
    return scan


def _check_row_limit(row_count: int, contract: Contract) -> None:
    if row_count > MAX_ROWS:
        problem = f"it has over {MAX_ROWS:,} rows, which is the limit; select fewer with 'where' or a glob"
        raise contract.make_error("source", problem)
