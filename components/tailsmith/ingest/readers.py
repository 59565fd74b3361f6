"""Reading one Parquet file, CSV file or workbook in record batches."""

import codecs
import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple, TextIO

import fsspec
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from tailsmith.contracts import CsvDialect
from tailsmith.contracts.source_format import WHITESPACE_DELIMITER
from tailsmith.ingest.batches import RecordBatch, compute_batch_size, decode_column
from tailsmith.ingest.columns.names import find_column_indices, normalize_column_names
from tailsmith.ingest.csv_blocks import CsvBlockReader, collapse_whitespace
from tailsmith.ingest.summary.counters import TRANSPOSED_FILES_REMARK
from tailsmith.ingest.workbooks import WORKBOOK_SUFFIXES, convert_sheet_to_csv

_COMPRESSION_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PARQUET_BUFFER_BYTES = 1 << 16
_CSV_HEAD_BYTES = 1 << 20  # read to find the header, and to infer the dialect
_MAX_MALFORMED_LINE_LENGTH = 80  # characters kept as an example


def get_format_suffix(path: str) -> str:
    """Return the lower-case suffix of `path`, ignoring compression: ".csv" for "a.CSV.gz"."""
    name = PurePosixPath(path.lower())
    if name.suffix in _COMPRESSION_BY_SUFFIX:
        name = name.with_suffix("")
    return name.suffix


@dataclass(frozen=True)
class FileReader:
    """A file on any fsspec file system, or a member of a zip archive there."""

    filesystem: fsspec.AbstractFileSystem
    file: str
    member: str | None  # the path inside `file`, if that is an archive

    @property
    def path(self) -> str:
        """The path of the file, followed by that of the member."""
        return f"{self.file}/{self.member}" if self.member else self.file

    @contextmanager
    def open_stream(self) -> Iterator[pa.NativeFile]:
        """Yield the raw bytes of the file or member as an Arrow stream."""
        if self.member:
            with (
                self.filesystem.open(self.file, "rb") as archive_stream,
                zipfile.ZipFile(archive_stream) as archive,
                pa.PythonFile(archive.open(self.member), mode="r") as stream,
            ):
                yield stream
        elif isinstance(self.filesystem, LocalFileSystem):
            with pa.OSFile(self.file) as stream:
                yield stream
        else:
            with pa.PythonFile(self.filesystem.open(self.file, "rb"), mode="r") as stream:
                yield stream


class _ParquetFooter(NamedTuple):
    raw_names: list[str]
    row_count: int


@dataclass(frozen=True)
class ParquetReader(FileReader):
    """Reads one Parquet file."""

    error_template = "as one Parquet table ({}); convert it to Parquet or CSV, or write it again"

    @cached_property
    def _footer(self) -> _ParquetFooter:
        with self.open_stream() as stream:
            file = pq.ParquetFile(stream)
            return _ParquetFooter(file.schema_arrow.names, file.metadata.num_rows)

    @property
    def column_names(self) -> list[str]:
        return normalize_column_names(self._footer.raw_names)

    @property
    def row_count(self) -> int:
        return self._footer.row_count

    def read_batches(self, requested_names: list[str]) -> Iterator[RecordBatch]:
        """Yield the rows, with those of the columns `requested_names` that the file has."""
        indices = find_column_indices(requested_names, self.column_names)
        raw_name_by_name = {name: self._footer.raw_names[index] for name, index in indices.items()}
        # At least one column is read, because otherwise the rows could not be counted.
        raw_names = list(raw_name_by_name.values()) or self._footer.raw_names[:1]
        with self.open_stream() as stream:
            # In nanoseconds, the year 9999 of Spark's INT96 timestamps would silently overflow to 1816.
            file = pq.ParquetFile(
                stream, coerce_int96_timestamp_unit="us", buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False
            )
            for batch in file.iter_batches(compute_batch_size(len(raw_names)), columns=raw_names):
                raw_table = pa.Table.from_batches([batch])
                raw_columns = {name: raw_table[raw_name] for name, raw_name in raw_name_by_name.items()}
                columns = {name: decode_column(column) for name, column in raw_columns.items()}
                stored_dtypes = {name: column.type for name, column in raw_columns.items()}
                table = pa.table(columns) if columns else raw_table.select([])
                yield RecordBatch(table, self.path, stored_dtypes=stored_dtypes)


class _CsvHeader(NamedTuple):
    raw_names: list[str]
    line_count: int  # of the lines above the first data row, other than comments
    line: str = ""  # the text of the header's last line


@dataclass(frozen=True)
class CsvReader(FileReader):
    """Reads one CSV file, which may be compressed, or one sheet of a workbook. Every column is a string."""

    dialect: CsvDialect
    row_count = None  # unknown until the file is parsed

    @property
    def is_workbook(self) -> bool:
        return get_format_suffix(self.path) in WORKBOOK_SUFFIXES

    @property
    def error_template(self) -> str:
        if self.is_workbook:
            return "as a workbook ({}); save it again, or export it as CSV"
        return "as CSV ({}); check its dialect, such as 'encoding' and 'delimiter'"

    @property
    def _encoding(self) -> str:
        """The codec, which drops a byte-order mark."""
        return "utf-8-sig" if self.is_workbook or self.dialect.encoding == "utf-8" else self.dialect.encoding

    @contextmanager
    def _open_csv_bytes(self) -> Iterator[pa.NativeFile]:
        compression = _COMPRESSION_BY_SUFFIX.get(PurePosixPath(self.path.lower()).suffix)
        with self.open_stream() as raw_stream, pa.input_stream(raw_stream, compression=compression) as stream:
            if not self.is_workbook:
                yield stream
                return
            text = convert_sheet_to_csv(stream.read(), self.dialect.sheet, self.dialect.separator)
            yield pa.BufferReader(text.encode())

    @cached_property
    def head_bytes(self) -> bytes:
        """The first mebibyte of the CSV text."""
        with self._open_csv_bytes() as stream:
            return bytes(stream.read(_CSV_HEAD_BYTES))

    @property
    def is_head_complete(self) -> bool:
        """Whether `head_bytes` is the whole file."""
        return len(self.head_bytes) < _CSV_HEAD_BYTES

    @cached_property
    def head_lines(self) -> list[str]:
        """The complete lines in `head_bytes`, other than comments."""
        text = codecs.getincrementaldecoder(self._encoding)().decode(self.head_bytes)
        lines = io.StringIO(text, newline=None).readlines()
        complete_lines = lines if self.is_head_complete else lines[:-1]
        if self.dialect.comment is None:
            return complete_lines
        return [line for line in complete_lines if not self._is_comment(line)]

    def _is_comment(self, line: str) -> bool:
        return self.dialect.comment is not None and line.startswith(self.dialect.comment)

    @cached_property
    def _header(self) -> _CsvHeader:
        dialect = self.dialect
        if dialect.columns:
            return _CsvHeader(dialect.columns, dialect.skip_rows)
        lines: Iterator[str] = islice(self.head_lines, dialect.skip_rows, None)
        if dialect.delimiter == WHITESPACE_DELIMITER:
            lines = map(collapse_whitespace, lines)
        reader = csv.reader(lines, delimiter=dialect.separator)
        raw_names: list[str] = next((row for row in reader if "".join(row).strip()), [])
        if not raw_names:
            raise csv.Error("it has no header line")
        line_count = dialect.skip_rows + reader.line_num
        return _CsvHeader(raw_names, line_count + dialect.skip_after_header, self.head_lines[line_count - 1])

    @property
    def column_names(self) -> list[str]:
        return normalize_column_names(self._header.raw_names)

    def read_batches(self, requested_names: list[str]) -> Iterator[RecordBatch]:
        """Yield the rows, with those of the columns `requested_names` that the file has.

        Malformed lines and remarks follow in a final batch that has no rows.
        """
        header = self._header
        indices = find_column_indices(requested_names, self.column_names)
        if columns := self._read_transposed_columns():
            table = pa.table(
                {name: pa.array(columns[index], pa.large_string()) for name, index in indices.items()}
            )
            yield RecordBatch(table, self.path, is_untyped=True, remark_counts={TRANSPOSED_FILES_REMARK: 1})
            return
        malformed_lines: list[str] = []
        with (
            self._open_csv_bytes() as stream,
            io.TextIOWrapper(stream, self._encoding, errors="surrogateescape") as text_stream,
        ):
            line_count = self._skip_header(text_stream)
            block_reader = CsvBlockReader(
                text_stream, self.dialect, header.line, len(header.raw_names), line_count
            )
            for block in block_reader.read_blocks():
                table = self._parse_block(block, list(indices.values()), malformed_lines)
                if len(table):
                    table = table.rename_columns(list(indices)) if indices else table.select([])
                    yield RecordBatch(table, self.path, is_untyped=True)
        yield RecordBatch(
            pa.table({}),
            self.path,
            is_untyped=True,
            malformed_lines=malformed_lines,
            remark_counts=block_reader.remark_counts,
        )

    def _read_transposed_columns(self) -> list[list[str]] | None:
        """Return the cells by column, if the file has one long line for each of `dialect.columns`."""
        column_count = len(self.dialect.columns)
        if not column_count or sum(map(bool, map(str.strip, self.head_lines))) > column_count:
            return None
        with self._open_csv_bytes() as stream, io.TextIOWrapper(stream, self._encoding) as text_stream:
            lines: Iterator[str] = islice(filter(str.strip, text_stream), column_count + 1)
            if self.dialect.delimiter == WHITESPACE_DELIMITER:
                lines = map(collapse_whitespace, lines)
            columns = list(csv.reader(lines, delimiter=self.dialect.separator))
        lengths = set(map(len, columns))
        return (
            columns
            if len(columns) == column_count and len(lengths) == 1 and min(lengths) > column_count
            else None
        )

    def _skip_header(self, text_stream: TextIO) -> int:
        """Advance `text_stream` to the first data row, and return the number of lines above it."""
        line_count = 0
        remaining_count = self._header.line_count
        while remaining_count and (line := text_stream.readline()):
            line_count += 1
            remaining_count -= not self._is_comment(line)
        return line_count

    def _parse_block(
        self, block: pa.Buffer, column_indices: list[int], malformed_lines: list[str]
    ) -> pa.Table:
        """Return the columns `column_indices` of `block`, or else its first, and extend `malformed_lines`."""
        separator = self.dialect.separator

        def skip_malformed_row(row: arrow_csv.InvalidRow) -> str:
            is_blank = not row.text.replace(separator, "").strip()
            if not is_blank:
                malformed_lines.extend(line[:_MAX_MALFORMED_LINE_LENGTH] for line in row.text.split("\n"))
            return "skip"

        # Arrow sees the columns by their indices, which are unique.
        parsed_keys = [str(index) for index in column_indices or [0]]
        read_options = arrow_csv.ReadOptions(
            column_names=[str(index) for index in range(len(self._header.raw_names))],
            block_size=len(block) + 1,
            use_threads=False,
        )
        parse_options = arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_malformed_row
        )
        # The contract determines the types. Arrow would infer them for each block separately.
        convert_options = arrow_csv.ConvertOptions(
            include_columns=parsed_keys, column_types=dict.fromkeys(parsed_keys, pa.large_string())
        )
        # Unlike the streaming reader, the serial one keeps the Python handler away from Arrow's I/O threads.
        return arrow_csv.read_csv(pa.BufferReader(block), read_options, parse_options, convert_options)
