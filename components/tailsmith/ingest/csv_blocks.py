"""Splitting the text below a CSV file's header into blocks of whole records, without its other lines."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TextIO

import numpy as np
import pyarrow as pa

from tailsmith.contracts import CsvDialect
from tailsmith.contracts.source_format import WHITESPACE_DELIMITER

_BLOCK_BYTES = 1 << 23  # parsed into one batch
_CHUNK_CHARS = 1 << 16  # decoded and checked at once; copies of this size stay in the CPU cache
_MAX_FOOTER_LINES = 20
_MIN_ROWS_ABOVE_FOOTER = 10  # show how a data row starts
_STARTS_WITH_DIGIT = re.compile(r'[\s"]*[+-]?\.?\d')
_STARTS_WITH_WORD = re.compile(r"[\W_]*[^\W\d_]")


def collapse_whitespace(text: str) -> str:
    """Return `text` with one space between the fields of each line, and none at either end of a line."""
    return "\n".join([" ".join(line.split()) for line in text.split("\n")])


@dataclass
class CsvBlockReader:
    """Reads the data lines of one file. Other lines become blank, so that line numbers stay correct.

    Attributes:
        stream: The file's text with universal newlines, positioned below the header.
        dialect: The file's format.
        header_line: The header, with its line break, which concatenated exports repeat; or "".
        column_count: The number of fields in a record.
        line_count: The lines before the position of `stream`.
        remark_counts: The skipped lines, shown as "<count> <remark>".
    """

    stream: TextIO
    dialect: CsvDialect
    header_line: str
    column_count: int
    line_count: int
    remark_counts: Counter[str] = field(default_factory=Counter)

    def read_blocks(self) -> Iterator[pa.Buffer]:
        """Yield UTF-8 blocks that end between records, or raise UnclosedQuoteError.

        The blocks are in Arrow's memory. An Arrow I/O thread that owns a Python object needs the GIL to
        release it, and waits forever if the interpreter is exiting.
        """
        block = pa.BufferOutputStream()
        final_chunks: deque[bytes] = deque()  # two, because the last may be shorter than the footer
        while chunk := self._read_chunk():
            final_chunks.append(chunk)
            if len(final_chunks) > 2:
                block.write(final_chunks.popleft())
            if block.tell() >= _BLOCK_BYTES:
                yield block.getvalue()
                block = pa.BufferOutputStream()
        final_text = b"".join(final_chunks).decode("utf-8", "surrogateescape")
        block.write(_encode_utf8(self._remove_footer(final_text)))
        if block.tell():
            yield block.getvalue()

    def _read_chunk(self) -> bytes:
        """Return the next whole records as UTF-8, or nothing at the end of the file."""
        text = self._clean_lines(self.stream.read(_CHUNK_CHARS) + self.stream.readline())
        chunk = _encode_utf8(text)
        if _has_quoted_line_break(chunk):
            chunk += _encode_utf8(self._read_rest_of_record(text))
        self.line_count += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        return chunk

    def _clean_lines(self, text: str) -> str:
        """Return the whole lines `text` without repeated headers, comments, padding or other record types."""
        dialect = self.dialect
        text = text.replace("\0", "")  # pads fixed-width fields, and fills a log after a power failure
        if self.header_line and self.header_line in text:
            text = f"\n{text}".replace(f"\n{self.header_line}", "\n\n")[1:]
        if dialect.comment and dialect.comment in text:
            text = re.sub(f"\n{re.escape(dialect.comment)}.*", "\n", f"\n{text}")[1:]
        if dialect.delimiter == WHITESPACE_DELIMITER:
            text = collapse_whitespace(text)
        if dialect.record_type:
            prefix = re.escape(dialect.record_type + dialect.separator)
            text, skipped_count = re.subn(f"(?m)^(?!{prefix}).+", "", text)
            self.remark_counts[f"lines of record types other than {dialect.record_type} were skipped"] += (
                skipped_count
            )
        return text

    def _read_rest_of_record(self, text: str) -> str:
        """Return the further lines of the last record in `text`, whose quoted field may span lines.

        Raises UnclosedQuoteError where a parser would read data rows as one field. A free-text
        field may span lines legitimately, but its lines do not have `column_count` fields.
        """
        lines = io.StringIO(text).readlines()
        further_lines: list[str] = []

        def read_further_lines() -> Iterator[str]:
            while line := self.stream.readline():
                further_lines.append(self._clean_lines(line))
                yield further_lines[-1]

        reader = csv.reader(chain(lines, read_further_lines()), delimiter=self.dialect.separator)
        while (lines_read := reader.line_num) < len(lines):
            try:
                row = next(reader)
                is_unclosed = reader.line_num > lines_read + 1 and self._contains_data_rows(row)
            except csv.Error:  # the field exceeds the csv module's size limit, which no free text does
                is_unclosed = True
            if is_unclosed:
                raise UnclosedQuoteError(
                    f"line {self.line_count + lines_read + 1:,} opens a quote that is not closed before the "
                    "next rows; close or remove it"
                )
        return "".join(further_lines)

    def _contains_data_rows(self, row: list[str]) -> bool:
        """Return whether most lines inside the quoted fields of `row` have the fields of a record."""
        quoted_lines = [line for cell in row for line in cell.split("\n")[1:-1]]
        field_counts = [line.count(self.dialect.separator) + 1 for line in quoted_lines]
        return field_counts.count(self.column_count) > len(quoted_lines) / 2

    def _remove_footer(self, text: str) -> str:
        """Return `text` without final lines such as "End" or "Mean,12.5".

        A footer line starts with a word. Either the rows above it start with a number or a time, or it has
        one field and they have several.
        """
        lines = text.rstrip().rsplit("\n", _MAX_FOOTER_LINES + _MIN_ROWS_ABOVE_FOOTER)
        separator = self.dialect.separator

        def count_final_lines(*, only_single_fields: bool) -> int:
            for count, line in enumerate(reversed(lines[1:])):
                is_footer = _STARTS_WITH_WORD.match(line.split(separator)[0]) and not (
                    only_single_fields and separator in line
                )
                if not is_footer and line.strip(separator + " "):
                    return count
            return 0

        footer_length = count_final_lines(only_single_fields=False)
        rows_above = lines[-footer_length - _MIN_ROWS_ABOVE_FOOTER : len(lines) - footer_length]
        if sum(bool(_STARTS_WITH_DIGIT.match(row)) for row in rows_above) < _MIN_ROWS_ABOVE_FOOTER:
            footer_length = count_final_lines(only_single_fields=True) if self.column_count > 1 else 0
        footer = lines[len(lines) - footer_length :]
        if not footer or "".join(footer).count('"') % 2:  # an odd quote ends a field that began above
            return text
        self.remark_counts["footer lines were skipped"] += len(footer)
        return "\n".join(lines[:-footer_length])


class UnclosedQuoteError(csv.Error):
    """A quoted field runs on over data rows."""


def _encode_utf8(text: str) -> bytes:
    """Return `text` as UTF-8. Undecodable bytes are restored, and are rejected in the columns in use."""
    return text.encode("utf-8", "surrogateescape")


def _has_quoted_line_break(chunk: bytes) -> bool:
    """Return whether any line of `chunk` has an odd number of quotes. This is much faster than parsing."""
    if b'"' not in chunk:
        return False
    chars = np.frombuffer(chunk, np.uint8)
    quote_indices = np.flatnonzero(chars == ord('"'))
    line_break_indices = np.flatnonzero(chars == ord("\n"))
    return bool((np.searchsorted(quote_indices, line_break_indices) % 2).any())
