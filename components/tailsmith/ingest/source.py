"""Finding a source's files, and reading them as one stream."""

import csv
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import dirname
from typing import NamedTuple, Self
from urllib.parse import unquote

import fsspec
import pyarrow as pa
from python_calamine import CalamineError

from tailsmith.contracts import Contract, CsvDialect
from tailsmith.errors import InputError
from tailsmith.ingest.batches import BatchReader, RecordBatch
from tailsmith.ingest.columns.categorical import has_colliding_fractions
from tailsmith.ingest.columns.names import find_column_indices
from tailsmith.ingest.columns.numeric import cast_to_inferred_type
from tailsmith.ingest.columns.text import get_natural_sort_key, normalize_text
from tailsmith.ingest.csv_blocks import UnclosedQuoteError
from tailsmith.ingest.readers import CsvReader, ParquetReader, get_format_suffix
from tailsmith.ingest.summary.counters import EXCLUDED_FILES_REMARK, SKIPPED_FILES_REMARK
from tailsmith.ingest.workbooks import WORKBOOK_SUFFIXES, SheetError
from tailsmith.locations import open_location

SOURCE_FILE_COLUMN = "source_file"  # a virtual column with the name of each row's file
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_CSV_SUFFIXES = (".csv", ".tsv")
_TEXT_SUFFIXES = (".dat", ".txt")  # read as CSV; a directory supplies them only if it has nothing else
_ARCHIVE_SUFFIX = ".zip"
# What an archive supplies: the first of these formats that it has.
_MEMBER_FORMATS = (_PARQUET_SUFFIXES, _CSV_SUFFIXES, WORKBOOK_SUFFIXES, _TEXT_SUFFIXES)
# zipfile raises RuntimeError for an encrypted member, and its subclass for an unsupported compression.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_HASH_BLOCK_BYTES = 1 << 22
_HIVE_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"
_INT32_PATTERN = r"0|-?[1-9][0-9]{0,8}"  # no leading zeros: "007" is a name


class UnreadableFileError(InputError):
    """A file does not have the format that its suffix or the CSV dialect implies."""


class _TableLocation(NamedTuple):
    """A file that holds one table."""

    file: str
    member: str | None  # the path inside `file`, if that is an archive


@dataclass(frozen=True)
class Source:
    """The data files that a path, a directory or a glob pattern names."""

    filesystem: fsspec.AbstractFileSystem
    root: str  # the directory that partition directories and file names are relative to
    files: list[str]  # in natural sort order
    has_file_column: bool = False  # whether the source provides `SOURCE_FILE_COLUMN`
    skipped_file_count: int = 0  # files of the other format
    excluded_file_count: int = 0  # files that `exclude_files` removed

    @classmethod
    def from_location(cls, location: str, *, prefer_csv: bool = False, by_file: bool = False) -> Self:
        """Find the files at a location.

        Args:
            location: A file, directory or glob pattern, as a local path or a URL.
            prefer_csv: Whether to select the CSV files where there are Parquet files too.
            by_file: Whether to provide the column `SOURCE_FILE_COLUMN`.

        Raises:
            InputError: There is no Parquet or CSV file.
        """
        filesystem, path = open_location(location)
        if filesystem.isfile(path):
            return cls(filesystem, dirname(path), [path], by_file)
        if filesystem.isdir(path):
            root = path
            matches = [path]
        else:
            literal_prefix = re.split(r"[*?[]", path)[0]
            root = dirname(literal_prefix)
            matches = filesystem.glob(path)
        # A pattern with an explicit ending selects files of any suffix. A directory yields one format.
        explicit_matches = set() if path.endswith("*") else set(matches)
        candidates = {
            file for match in matches for file in filesystem.find(match) if not _is_hidden(file, root)
        }

        formats = (_CSV_SUFFIXES, _PARQUET_SUFFIXES) if prefer_csv else (_PARQUET_SUFFIXES, _CSV_SUFFIXES)
        for suffixes in (*formats, WORKBOOK_SUFFIXES, (_ARCHIVE_SUFFIX,), *zip(_TEXT_SUFFIXES)):
            files = [
                file for file in candidates if file in explicit_matches or get_format_suffix(file) in suffixes
            ]
            if files:
                other_suffixes = map(get_format_suffix, candidates.difference(files))
                skipped_count = sum(suffix in _CSV_SUFFIXES + _PARQUET_SUFFIXES for suffix in other_suffixes)
                return cls(filesystem, root, sorted(files, key=get_natural_sort_key), by_file, skipped_count)
        raise InputError(f"no Parquet file at {location}, and no CSV file; check the path")

    @classmethod
    def from_contract(cls, contract: Contract, location: str) -> Self:
        """Find the files at `location` in the format, and with the columns, that `contract` expects."""
        by_file = SOURCE_FILE_COLUMN in contract.source_columns or bool(contract.path_columns)
        return cls.from_location(location, prefer_csv=contract.csv is not None, by_file=by_file)

    @property
    def relative_paths(self) -> list[str]:
        """The paths of `files` below `root`."""
        return [str(PurePosixPath(file).relative_to(self.root)) for file in self.files]

    def exclude_files(self, patterns: Sequence[str]) -> Self:
        """Return the source without the files that match the glob `patterns`, unless it has only one file."""
        files = [
            file
            for file, path in zip(self.files, self.relative_paths, strict=True)
            if len(self.files) == 1 or not any(fnmatchcase(path, pattern) for pattern in patterns)
        ]
        if not files:
            raise InputError(f"every file in {self.root} matches 'exclude'; correct it")
        return replace(self, files=files, excluded_file_count=len(self.files) - len(files))

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the files' bytes, and of the parts of their paths that can supply columns."""
        digest = hashlib.sha256(b"\0" * self.skipped_file_count)
        for file in self.files:
            relative_path = PurePosixPath(file).relative_to(self.root)
            digest.update(str(relative_path if self.has_file_column else relative_path.parent).encode())
            with self.filesystem.open(file, "rb") as stream:
                while block := stream.read(_HASH_BLOCK_BYTES):
                    digest.update(block)
        return digest.hexdigest()

    @cached_property
    def _tables(self) -> list[_TableLocation]:
        """The files, with each archive replaced by its members."""
        tables = []
        for file in self.files:
            if get_format_suffix(file) == _ARCHIVE_SUFFIX:
                tables += [_TableLocation(file, member) for member in self._list_members(file)]
            else:
                tables.append(_TableLocation(file, None))
        return tables

    def _list_members(self, archive_path: str) -> list[str]:
        """Return the data files in the zip archive at `archive_path`, in natural sort order."""
        try:
            with self.filesystem.open(archive_path, "rb") as stream, zipfile.ZipFile(stream) as archive:
                names = [name for name in archive.namelist() if not _is_hidden(name.lstrip("/"), "")]
        except (OSError, *_ARCHIVE_ERRORS) as error:
            problem = f"cannot read {archive_path} as a zip archive ({error}); write it again"
            raise UnreadableFileError(problem) from None
        for suffixes in _MEMBER_FORMATS:
            if members := [name for name in names if get_format_suffix(name) in suffixes]:
                return sorted(members, key=get_natural_sort_key)
        raise UnreadableFileError(f"{archive_path} has no Parquet file, CSV file or workbook; check the path")

    def create_first_reader(self, dialect: CsvDialect | None) -> ParquetReader | CsvReader:
        """Return a reader of the first file, which parses CSV in `dialect`."""
        return self._create_file_reader(self._tables[0], dialect)

    def _create_file_reader(
        self, table: _TableLocation, dialect: CsvDialect | None
    ) -> ParquetReader | CsvReader:
        """Return the reader for the suffix of `table`. An unknown one means CSV if there is a `dialect`."""
        suffix = get_format_suffix(table.member or table.file)
        is_text = suffix in _CSV_SUFFIXES + _TEXT_SUFFIXES + WORKBOOK_SUFFIXES
        if is_text or (dialect and suffix not in _PARQUET_SUFFIXES):
            default_dialect = CsvDialect(delimiter="\t" if suffix == ".tsv" else ",")
            return CsvReader(self.filesystem, table.file, table.member, dialect or default_dialect)
        return ParquetReader(self.filesystem, table.file, table.member)

    def create_batch_reader(self, dialect: CsvDialect | None = None) -> BatchReader:
        """Return a reader of all the files, which parses CSV in `dialect`.

        The files may differ in their columns, and in the order and types of those columns.
        """
        column_names: list[str] = []
        row_counts = []
        for location in self._tables:
            file_reader = self._create_file_reader(location, dialect)
            with translate_read_errors(file_reader):
                column_names += file_reader.column_names
                row_counts.append(file_reader.row_count)
        path_columns = self._parse_path_columns()
        return BatchReader(
            column_names=list(dict.fromkeys([*column_names, *path_columns])),
            read_batches=lambda requested_names: self._read_batches(requested_names, dialect, path_columns),
            row_count=None if None in row_counts else sum(count or 0 for count in row_counts),
            remark_counts={
                SKIPPED_FILES_REMARK: self.skipped_file_count,
                EXCLUDED_FILES_REMARK: self.excluded_file_count,
            },
        )

    def _read_batches(
        self, requested_names: list[str], dialect: CsvDialect | None, path_columns: dict[str, pa.Array]
    ) -> Iterator[RecordBatch]:
        """Yield every file's batches, adding the requested `path_columns` that the file does not store."""
        path_values = list(path_columns.values())
        path_column_indices = find_column_indices(requested_names, list(path_columns))
        for file_index, location in enumerate(self._tables):
            file_reader = self._create_file_reader(location, dialect)
            with translate_read_errors(file_reader):
                for batch in file_reader.read_batches(requested_names):
                    table = batch.table
                    for name in path_column_indices.keys() - table.column_names:
                        value = path_values[path_column_indices[name]][file_index]
                        table = table.append_column(name, pa.repeat(value, len(table)))
                    yield replace(batch, table=table)

    def _parse_path_columns(self) -> dict[str, pa.Array]:
        """Return the columns that the paths supply, each with one value per file.

        These are Hive partitions, such as `station=Dongsi`, and `SOURCE_FILE_COLUMN`.
        """
        relative_paths = list(map(self._get_relative_path, self._tables))
        file_partitions = [
            dict(part.split("=", 1) for part in path.parent.parts if "=" in part) for path in relative_paths
        ]
        columns = {}
        for key in dict.fromkeys(key for partitions in file_partitions for key in partitions):
            values = [
                unquote(partitions.get(key, "")).replace(_HIVE_NULL_VALUE, "") or None
                for partitions in file_partitions
            ]
            is_integer = all(re.fullmatch(_INT32_PATTERN, value or "0") for value in values)
            dtype = pa.int32() if is_integer else pa.string()
            columns[normalize_text(unquote(key))] = pa.array(values, pa.string()).cast(dtype)
        if self.has_file_column:
            columns[SOURCE_FILE_COLUMN] = pa.array([_remove_suffixes(str(path)) for path in relative_paths])
        return columns

    def _get_relative_path(self, table: _TableLocation) -> PurePosixPath:
        """Return the path of `table` below `root`. An archive is a directory, or the root if it is alone."""
        file_path = PurePosixPath(table.file).relative_to(self.root)
        if table.member is None:
            return file_path
        return PurePosixPath(table.member) if len(self.files) == 1 else file_path / table.member

    def read_table(self) -> pa.Table:
        """Return all rows and columns in memory, for sources that are known to be small."""
        reader = self.create_batch_reader()
        tables = []
        for batch in reader.read_batches(reader.column_names):
            if batch.malformed_lines:
                raise UnreadableFileError(
                    f"{batch.path}: {batch.malformed_lines[0]!r} has too few or too many fields; correct it"
                )
            if not batch.table.num_columns:
                continue
            columns = dict(zip(batch.table.column_names, batch.table.columns, strict=True))
            if batch.is_untyped:
                columns = {name: _infer_column_type(text) for name, text in columns.items()}
            tables.append(pa.table(columns))
        try:
            return pa.concat_tables(tables or [pa.table({})], promote_options="permissive")
        except pa.ArrowException as error:
            problem = f"cannot read {self.root} as one table ({error}); write it again"
            raise UnreadableFileError(problem) from None


def _infer_column_type(text: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return the CSV column `text` as numbers or booleans, unless that would merge labels such as 3.10."""
    return text if has_colliding_fractions(text, CsvDialect()) else cast_to_inferred_type(text, CsvDialect())


def find_source(contract: Contract) -> Source:
    """Return the files that `contract` names, or raise InputError with the field "source"."""
    try:
        source = Source.from_contract(contract, contract.resolve_path(contract.source))
        return source.exclude_files(contract.exclude or [])
    except InputError as error:
        raise contract.make_error("source", f"{error.problem}, or name the data with --source") from None


def create_table_reader(table: pa.Table) -> BatchReader:
    """Return a reader of `table` as a source of one file named "frame", with `SOURCE_FILE_COLUMN`."""
    if SOURCE_FILE_COLUMN not in table.column_names:
        table = table.append_column(SOURCE_FILE_COLUMN, pa.repeat("frame", len(table)))
    return BatchReader.from_table(table)


@contextmanager
def translate_read_errors(file_reader: ParquetReader | CsvReader) -> Iterator[None]:
    """Convert I/O and parser errors to an UnreadableFileError that names the file of `file_reader`."""
    try:
        yield
    except (UnclosedQuoteError, SheetError) as error:
        raise UnreadableFileError(f"{file_reader.path}: {error}") from None
    except (
        OSError,
        KeyError,
        ValueError,
        csv.Error,
        pa.ArrowException,
        CalamineError,
        *_ARCHIVE_ERRORS,
    ) as error:
        details = file_reader.error_template.format(f"{error!s:.300}")
        raise UnreadableFileError(f"cannot read {file_reader.path} {details}") from None


def _is_hidden(file: str, root: str) -> bool:
    """Return whether a name between `root` and `file` starts with ".", "_" or "~$".

    Writers keep their incomplete output, metadata and locks under such names.
    """
    return any(part.startswith((".", "_", "~$")) for part in PurePosixPath(file).relative_to(root).parts)


def _remove_suffixes(path: str) -> str:
    """Return `path` without its format and compression suffixes: "a.v2" for "a.v2.csv.gz"."""
    return path[: path.lower().rindex(get_format_suffix(path))]
