"""Parquet and CSV files, as real writers produce them, give the same windows as a clean frame."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailsmith import InputError
from tailsmith.ingest import ingest_source
from tests.support.ingest_inputs import (
    assert_equals_reference,
    ingest_reference_files,
    make_contract,
    make_frame,
)


def transform_column(name, transform):
    """Return a function that applies `transform` to the column `name` of a table."""
    return lambda table: table.set_column(table.column_names.index(name), name, transform(table[name]))


PARQUET_VARIANTS = {
    "decimal": transform_column("x", lambda x: pa.array([Decimal(str(value)) for value in x.to_pylist()])),
    "float16": transform_column("x", lambda x: x.cast(pa.float16())),
    "float32": transform_column("x", lambda x: x.cast(pa.float32())),
    "string": transform_column("x", lambda x: x.cast(pa.string())),
    "binary": transform_column("x", lambda x: x.cast(pa.string()).cast(pa.binary())),
    "dictionary entity": transform_column("site", lambda sites: sites.dictionary_encode()),
    "dictionary time": transform_column("t", lambda times: times.cast(pa.string()).dictionary_encode()),
    "upper-case names": lambda table: table.rename_columns(
        [f" {name.upper()} " for name in table.column_names]
    ),
    "decomposed accent": transform_column(
        "site", lambda sites: pa.array([site.replace("é", "e\u0301") for site in sites.to_pylist()])
    ),
    "unsorted rows": lambda table: table.take(np.random.default_rng(0).permutation(len(table))),
    "duplicate rows": lambda table: pa.concat_tables([table, table[100:300], table[200:250]]),
}


@pytest.mark.parametrize("variant", PARQUET_VARIANTS)
def test_parquet_variant_matches_reference(tmp_path, reference_frame, variant):
    table = PARQUET_VARIANTS[variant](pa.Table.from_pandas(reference_frame, preserve_index=False))
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=700)
    assert_equals_reference(ingest_reference_files(tmp_path))


def test_time_column_is_found_in_pandas_index(tmp_path):
    make_frame().set_index("t").to_parquet(tmp_path / "a.parquet")
    assert len(ingest_source(make_contract(source=str(tmp_path / "a.parquet")))) == 60


def test_unnamed_pandas_index_is_published_as_timestamp(tmp_path, reference_frame):
    reference_frame.set_index("t").rename_axis(None).to_parquet(tmp_path / "a.parquet")
    windows = ingest_reference_files(tmp_path, time="__index_level_0__")
    assert_equals_reference(windows)
    assert windows.schema.clock.column == "timestamp"


def test_decimals_and_int96_timestamps_keep_their_values(tmp_path):
    table = pa.table({"t": make_frame().t, "x": [Decimal(index) / 10 for index in range(1440)]})
    pq.write_table(table, tmp_path / "spark.parquet", use_deprecated_int96_timestamps=True)
    windows = ingest_source(make_contract(source=str(tmp_path / "spark.parquet")))
    assert (windows.values.ravel() == np.arange(1440) / 10).all()
    assert windows.ingest_statistics["remarks"] == [
        "1,440 cells of x were read from decimal128(4, 1) as double"
    ]
    assert pd.Timestamp(windows.start[0]) == pd.Timestamp("2024-01-01")


def test_int96_year_9999_is_missing_instead_of_overflowing(tmp_path, reference_frame):
    table = pa.Table.from_pandas(reference_frame.astype({"t": "M8[us]"}), preserve_index=False)
    undated_row = table[:1].set_column(0, "t", pa.array([np.datetime64("9999-12-31", "us")]))
    pq.write_table(
        pa.concat_tables([table, undated_row]), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True
    )
    windows = ingest_reference_files(tmp_path)
    assert_equals_reference(windows)
    assert windows.ingest_statistics["rows_without_time_or_entity"] == 1


@pytest.mark.parametrize(
    ("write_options", "dialect"),
    [
        ({}, None),
        ({"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"delimiter": ";", "decimal": ","}),
        ({"sep": "\t", "encoding": "utf-16"}, {"delimiter": "tab", "encoding": "utf-16"}),
        ({"encoding": "cp1252", "quoting": 1}, {"encoding": "cp1252"}),
        ({"encoding": "utf-8-sig"}, None),
        ({"header": False}, {"columns": ["t", "x", "site", "n", "state"]}),
    ],
)
def test_csv_matches_reference_in_declared_dialect(tmp_path, reference_frame, write_options, dialect):
    reference_frame.to_csv(tmp_path / "a.csv", index=False, **write_options)
    windows = ingest_reference_files(tmp_path, csv=dialect)
    assert_equals_reference(windows)
    assert [channel.dtype for channel in windows.schema.channels[:3]] == ["double", "int64", "int64"]


def test_csv_matches_reference_with_title_units_thousands_and_truncated_line(tmp_path, reference_frame):
    frame = reference_frame.assign(n=reference_frame.n.map("{:,}".format))
    header, *data_lines = frame.to_csv(index=False).splitlines()
    units_line = ",ppb,,,"
    truncated_line = "2024-03-01 00:0"
    lines = [
        "Export",
        "",
        header,
        units_line,
        *data_lines[:99],
        "  ",
        header,
        *data_lines[99:],
        truncated_line,
    ]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    windows = ingest_reference_files(tmp_path, csv={"skip_rows": 2, "skip_after_header": 1, "thousands": ","})
    assert_equals_reference(windows)
    assert windows.ingest_statistics["rows_malformed"] == 1
    assert not windows.ingest_statistics.get("rows_with_unreadable_time")


@pytest.mark.parametrize(
    ("write_options", "dialect", "message"),
    [
        ({"sep": ";"}, None, "no column 't'.*give its dialect under 'csv'"),
        ({"sep": ";", "decimal": ","}, {"delimiter": ";"}, r"x holds '0,6'.*set 'decimal'.*\(in .*a.csv\)"),
        ({"sep": ";"}, {"delimiter": ";", "decimal": ","}, r"x holds '0.6'.*set 'decimal'"),
        ({"encoding": "cp1252"}, None, "source: cannot read .*a.csv as CSV .*'encoding'"),
        ({"header": False}, {"columns": ["t", "x", "site", "n", "state", "z"]}, "csv: each line must have"),
    ],
)
def test_csv_is_rejected_in_undeclared_dialect(tmp_path, reference_frame, write_options, dialect, message):
    reference_frame.to_csv(tmp_path / "a.csv", index=False, **write_options)
    with pytest.raises(InputError, match=message):
        ingest_reference_files(tmp_path, csv=dialect)


@pytest.mark.parametrize("line_indices", [[2000], [2000, 2400]])
@pytest.mark.parametrize("field", [",b,", ",ok"])
def test_unclosed_quote_is_rejected_but_multiline_field_is_not(
    tmp_path, reference_frame, line_indices, field
):
    path = tmp_path / "a.csv"
    notes = np.where(reference_frame.index == 5, 'a,\n"b",\nc', "ok")
    reference_frame.assign(note=notes).to_csv(path, index=False)
    assert_equals_reference(ingest_reference_files(path))

    lines = path.read_text(encoding="utf-8").split("\n")
    for index in line_indices:
        lines[index] = lines[index].replace(field, f',"{field[1:]}')
    path.write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(InputError, match=r"a\.csv: line 2,001 opens a quote") as error:
        ingest_reference_files(path)
    assert error.value.field == "source"


def test_small_file_with_other_field_count_is_rejected_within_tolerance(tmp_path, reference_frame):
    reference_frame.to_csv(tmp_path / "a.csv", index=False, header=False)
    reference_frame.assign(extra=1)[:10].to_csv(tmp_path / "b.csv", index=False, header=False)
    with pytest.raises(InputError, match=r"no line of .*b\.csv does.*transposed"):
        ingest_reference_files(tmp_path, csv={"columns": list(reference_frame)})


def test_nul_padding_is_ignored(tmp_path, reference_frame):
    reference_frame.loc[:99, "site"] += "\0\0"
    reference_frame.to_parquet(tmp_path / "a.parquet")
    assert_equals_reference(ingest_reference_files(tmp_path / "a.parquet"))
    text = reference_frame.to_csv(index=False).replace("\n2024-01-09", "\n\0\0\0" + "2024-01-09")
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert_equals_reference(ingest_reference_files(tmp_path / "a.csv"))
