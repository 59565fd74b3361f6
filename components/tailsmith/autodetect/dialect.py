"""Infers a CSV file's encoding, delimiter, header position and number format from its first lines."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import chardet
import pandas as pd
from pydantic import ValidationError

from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.number_format import infer_number_format
from tailsmith.contracts import CsvDialect
from tailsmith.contracts.contract import MAX_CHANNELS
from tailsmith.contracts.document import convert_validation_error
from tailsmith.contracts.source_format import WHITESPACE_DELIMITER
from tailsmith.errors import InputError
from tailsmith.ingest.csv_blocks import collapse_whitespace
from tailsmith.ingest.readers import CsvReader
from tailsmith.ingest.source import Source, translate_read_errors

# In order of preference: a comma may also be a decimal separator, and a space may occur anywhere.
_DELIMITERS = ("\t", ";", "|", ",", " ", WHITESPACE_DELIMITER)
_COMMENT_PREFIX = "#"
# A table of numbers has too little text to tell other code pages from these, so they need --encoding.
_DETECTED_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Consecutive readings of one signal differ far less than the readings of different signals do.
_MAX_TRANSPOSED_CHANGE_RATIO = 0.2
_MAX_LINES = 2000
_MIN_CONSISTENT_FRACTION = 0.8  # Of the lines, that a delimiter must split into the same number of fields.
_MIN_CONSECUTIVE_DATA_ROWS = 3
_NUMBER_OR_TIME = re.compile(
    r"[+\-−]?\.?\d[\d.,:/+\- TZ]*([eE][+-]?\d+| ?[AP]M| UTC)?|\d\d?[ -]\w{3}[ -]\d[\d: ]+"
)


class _TransposedFileError(InputError):
    """Each line of a file is a series."""


def parse_dialect(csv_fields: dict[str, Any]) -> CsvDialect:
    """Validate `csv_fields`. An error has the invalid key, such as `delimiter`, as its field."""
    try:
        return CsvDialect(**csv_fields)
    except ValidationError as error:
        raise convert_validation_error(error.errors()[0]) from None


def infer_csv_fields(source: Source, csv_overrides: dict[str, Any]) -> dict[str, Any] | None:
    """Return the contract's `csv` section, or None if `source` is Parquet and there are no overrides."""
    # A transposed file, or a bare list of numbers, is no model for the others. Ingest reads or names it.
    if len(source.files) > 1:
        with suppress(_TransposedFileError):
            csv_fields = _infer_from_first_file(source, csv_overrides)
            if len((csv_fields or {}).get("columns", [])) != 1:
                return csv_fields
    return _infer_from_first_file(replace(source, files=source.files[-1:]), csv_overrides)


def _infer_from_first_file(source: Source, csv_overrides: dict[str, Any]) -> dict[str, Any] | None:
    if csv_overrides.get("thousands") == ".":
        csv_overrides = {"decimal": ","} | csv_overrides
    user_dialect = parse_dialect(csv_overrides)
    file_reader = source.create_first_reader(user_dialect if csv_overrides else None)
    if not isinstance(file_reader, CsvReader):
        # The number format also applies to the string columns of Parquet files.
        return {"delimiter": ","} | csv_overrides if csv_overrides else None
    overrides = user_dialect.model_dump(include=set(csv_overrides))
    with translate_read_errors(file_reader):
        if file_reader.is_workbook:
            overrides["delimiter"] = file_reader.dialect.delimiter
        elif "encoding" not in overrides:
            overrides["encoding"] = _detect_encoding(file_reader.head_bytes)
            file_reader = replace(file_reader, dialect=parse_dialect(overrides))
        csv_fields = infer_dialect(file_reader.head_lines, overrides, file_reader.path)
        _check_orientation(file_reader, csv_fields)
    return csv_fields


def _detect_encoding(head: bytes) -> str:
    """Return the contract's name for the encoding of the bytes `head`."""
    detected = chardet.detect(head, max_bytes=len(head) + 1, include_encodings=_DETECTED_ENCODINGS)
    encoding = parse_dialect({"encoding": detected["encoding"]}).encoding
    return "utf-8" if encoding == "ascii" else encoding  # The rest of the file need not be ASCII.


def infer_dialect(lines: list[str], overrides: dict[str, Any], path: str) -> dict[str, Any]:
    """Return the contract's `csv` section for a file.

    Args:
        lines: The first lines of the file.
        overrides: The keys of `csv` that the user set. They replace the inferred values, except that
            `skip_rows` only sets the line at which the search for the header starts.
        path: The file's path, for error messages.
    """
    lines = lines[:_MAX_LINES]
    uncommented_lines = [line for line in lines if not line.startswith(_COMMENT_PREFIX)]
    delimiter = overrides.get("delimiter") or _infer_delimiter(uncommented_lines or lines)
    rows = _split_lines(lines, delimiter)
    dialect: dict[str, Any] = {"delimiter": delimiter}
    if "skip_rows" not in overrides and _has_comment_lines(lines, rows):
        dialect["comment"] = _COMMENT_PREFIX
        rows = [row for line, row in zip(lines, rows, strict=True) if not line.startswith(_COMMENT_PREFIX)]
    if record_type := _infer_record_type(rows):
        dialect["record_type"] = record_type
        rows = [row for row in rows if row[:1] == [record_type]]
    data_start = _find_first_data_row(rows, overrides.get("skip_rows", 0))
    if data_start is None:
        return dialect | overrides

    dialect |= _infer_header(rows, data_start, overrides.get("skip_rows"))
    names = dialect.get("columns") or rows[dialect["skip_rows"]]
    column_by_cell = {cell: name for row in rows[data_start:] for name, cell in zip(names, row, strict=False)}
    dialect |= infer_number_format(column_by_cell, delimiter, overrides, path)
    return dialect | {key: value for key, value in overrides.items() if key != "skip_rows"}


def _split_lines(lines: list[str], delimiter: str) -> list[list[str]]:
    """Return the fields of the record that starts at each of `lines`, without outer whitespace.

    A line that continues a quoted field has none.
    """
    if delimiter == WHITESPACE_DELIMITER:
        lines = list(map(collapse_whitespace, lines))
        delimiter = " "
    rows: list[list[str]] = [[] for _ in lines]
    reader = csv.reader(lines, delimiter=delimiter)
    with suppress(csv.Error):  # Ingest reports the unclosed quote that makes a field too long.
        while (index := reader.line_num) < len(lines):
            rows[index] = [cell.strip() for cell in next(reader)]
    return rows


def _drop_preamble[T](rows: list[T]) -> list[T]:
    """Return the last three quarters of `rows`, which are assumed to hold no title or header."""
    return rows[len(rows) // 4 :]


def _is_number_or_time(cell: str) -> bool:
    return bool(_NUMBER_OR_TIME.fullmatch(cell))


def _infer_delimiter(lines: list[str]) -> str:
    """Return the first delimiter that splits nearly all lines into the same number of fields."""
    body = _drop_preamble([line for line in lines if line.strip()])
    if not body:
        return ","
    for delimiter in _DELIMITERS:
        field_count, row_fraction = _count_usual_fields(body, delimiter)
        if field_count <= 1 or row_fraction < _MIN_CONSISTENT_FRACTION:
            continue
        if delimiter == "," and _has_only_decimal_commas([lines[0], *body]):
            if " " in body[-1].strip():
                return WHITESPACE_DELIMITER
            # A single column with decimal commas has no delimiter, so any other character will do.
            if "," not in lines[0]:
                return ";"
        if delimiter == " " and _count_usual_fields(body, WHITESPACE_DELIMITER)[1] >= row_fraction:
            continue  # A single space delimits only where two spaces enclose an empty field.
        is_one_column = delimiter in (" ", WHITESPACE_DELIMITER) and len(lines[0].split()) == 1
        if not is_one_column or field_count > 2:  # A date and a time of day make two fields.
            return delimiter
    return ","


def _count_usual_fields(lines: list[str], delimiter: str) -> tuple[int, float]:
    """Return the most common number of fields in `lines`, and the fraction of the records that have it."""
    field_counts = Counter(len(row) for row in _split_lines(lines, delimiter) if row) or Counter([0])
    field_count, row_count = field_counts.most_common(1)[0]
    return field_count, row_count / field_counts.total()


def _has_only_decimal_commas(lines: list[str]) -> bool:
    """Return whether each whitespace-separated token in `lines` that has a comma is one number."""
    tokens = (token for line in lines for token in line.split() if "," in token)
    return all(re.fullmatch(r"[+-]?\d+,\d+([eE][+-]?\d+)?", token) for token in tokens)


def _has_comment_lines(lines: list[str], rows: list[list[str]]) -> bool:
    """Return whether some of `lines`, whose fields are `rows`, start with "#" and are no header or data.

    They are comments if the first line does and the others have a header of their own. Such lines may recur
    anywhere, as InfluxDB's annotations do, and their number may differ between files.
    """
    other_rows = [row for line, row in zip(lines, rows, strict=True) if not line.startswith(_COMMENT_PREFIX)]
    if len(other_rows) <= len(rows) // 2 or not lines[0].startswith(_COMMENT_PREFIX):
        return False
    data_start = _find_first_data_row(other_rows, 0)
    if data_start is None:
        return False
    return any(len(row) == len(other_rows[data_start]) for row in other_rows[:data_start])


def _infer_record_type(rows: list[list[str]]) -> str | None:
    """Return the most common first field of `rows`, if that field selects one of several interleaved tables.

    Data loggers write such files without a header. Each table's rows have their own number of fields.
    """
    rows = [row for row in rows if row]
    if not rows or not all(row[0].isdigit() for row in rows):
        return None
    shape_counts = Counter((row[0], len(row)) for row in rows)
    # A shape that occurs once is a truncated line.
    shapes = [shape for shape, count in shape_counts.most_common() if count > 1]
    record_types = {record_type for record_type, _ in shapes}
    field_counts = [field_count for _, field_count in shapes]
    if 1 < len(shapes) == len(record_types) and field_counts.count(field_counts[0]) == 1:
        return shapes[0][0]
    return None


def _check_orientation(file_reader: CsvReader, csv_fields: dict[str, Any]) -> None:
    """Raise InputError if the file has no header, and each of its lines is a series instead of a step."""
    column_count = len(csv_fields.get("columns", []))
    lines = file_reader.head_lines[csv_fields.get("skip_rows", 0) :]
    is_too_wide = column_count > MAX_CHANNELS
    if not (2 <= len(lines) < column_count and (file_reader.is_head_complete or is_too_wide)):
        return
    cells = pd.DataFrame(_split_lines(lines, csv_fields["delimiter"]))
    numbers = pd.to_numeric(pd.Series(cells.to_numpy().ravel()).str.replace(",", "."), errors="coerce")
    values = pd.DataFrame(numbers.to_numpy(float).reshape(cells.shape))
    change_along_lines = values.diff(axis="columns").abs().stack().median()
    change_between_lines = values.diff(axis="index").abs().stack().median()
    if change_along_lines < _MAX_TRANSPOSED_CHANGE_RATIO * change_between_lines:
        raise _TransposedFileError(
            f"{file_reader.path} seems to be transposed: each line is a series of {column_count:,} values; "
            "write one line for each step and one column for each signal"
        )


def _find_first_data_row(rows: list[list[str]], skip_rows: int) -> int | None:
    """Return the index in `rows` at which the data starts, or None if no rows look like data.

    A data row has the most common number of fields, and a number or time in the key column: the first column
    that nearly always has one.
    """
    row_indices = [index for index, row in enumerate(rows) if index >= skip_rows and any(row)]
    nonempty_rows = [rows[index] for index in row_indices]
    body = _drop_preamble(nonempty_rows)
    if not body:
        return None
    field_count = Counter(map(len, body)).most_common(1)[0][0]
    complete_rows = [row for row in body if len(row) == field_count]
    value_counts = [sum(map(_is_number_or_time, cells)) for cells in zip(*complete_rows, strict=True)]
    key_column = next(index for index, count in enumerate(value_counts) if count >= 0.98 * max(value_counts))

    is_data = [len(row) == field_count and _is_number_or_time(row[key_column]) for row in nonempty_rows]
    start = next((i for i in range(len(is_data)) if all(is_data[i : i + _MIN_CONSECUTIVE_DATA_ROWS])), None)
    if start is None:
        return None
    # The first rows of a series often lack the key column's reading. Unlike a header, they hold no words.
    while start > 0:
        previous_row = nonempty_rows[start - 1]
        if len(previous_row) != field_count or not _is_partial_data_row(previous_row, body[-1]):
            break
        start -= 1
    return row_indices[start]


def _is_partial_data_row(row: list[str], data_row: list[str]) -> bool:
    """Return whether the first nonempty cell of `row` in a numeric column of `data_row` is numeric too."""
    for cell, data_cell in zip(row, data_row, strict=False):
        if cell and _is_number_or_time(data_cell):
            return _is_number_or_time(cell)
    return False


def _infer_header(rows: list[list[str]], data_start: int, skip_rows: int | None) -> dict[str, Any]:
    """Return `skip_rows` and `skip_after_header`, or `skip_rows` and `columns` if no row is a full header."""
    field_count = len(rows[data_start])
    preamble = [index for index in range(skip_rows or 0, data_start) if any(rows[index])]
    searched = preamble if skip_rows is None else preamble[:1]
    candidates = [index for index in searched if len(rows[index]) == field_count]

    def score_header(index: int) -> tuple[int, bool]:
        # A row of units or group names has repeated cells, and a title row is mostly empty.
        distinct_count = len(set(rows[index]) - {""})
        return distinct_count, any(has_meaning(cell, "time") for cell in rows[index])

    if candidates:
        header_index = max(candidates, key=score_header)
        last_header_index = header_index + "".join(rows[header_index]).count("\n")
        return {"skip_rows": header_index, "skip_after_header": max(preamble[-1] - last_header_index, 0)}
    if preamble and (names := _align_header(rows[preamble[-1]], rows[data_start])):
        return {"skip_rows": preamble[-1] + 1, "columns": names}
    return {"skip_rows": data_start, "columns": [f"column_{index + 1}" for index in range(field_count)]}


def _align_header(names: list[str], data_row: list[str]) -> list[str] | None:
    """Return one name for each field of `data_row`, if the header `names` has one more or one fewer."""
    if len(names) == len(data_row) + 1 and names[0] == _COMMENT_PREFIX:
        return names[1:]
    if len(names) != len(data_row) - 1:
        return None
    if not data_row[-1]:  # Only the data rows end with a delimiter.
        return [*names, ""]
    for index, cell in enumerate(data_row[1:], start=1):
        if re.match(r"\d\d?:\d\d", cell):  # The delimiter also splits a timestamp into a date and a time.
            return [*names[:index], "time of day", *names[index:]]
    return None
