"""Exports of many writers are read as the same table, in the dialect that is inferred for them."""

import io
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailsmith import InputError
from tailsmith.autodetect.dialect import infer_csv_fields, parse_dialect
from tailsmith.ingest import Source, csv_blocks
from tailsmith.ingest.columns.numeric import parse_numbers

ROW_COUNT = 80
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "time": pd.date_range("2024-03-01", periods=ROW_COUNT, freq="h"),
        "o3 (µg/m³)": RNG.uniform(5, 120, ROW_COUNT).round(1),
        "temp °C": RNG.uniform(-9, 30, ROW_COUNT).round(2),
    }
)
NAMES = list(FRAME)
VALUES = FRAME.to_numpy()[:, 1:].tolist()
HEADER, *DATA_LINES = FRAME.to_csv(index=False).splitlines()


def read_inferred(path, **overrides):
    """Return the column names at `path`, and the numbers in the last two columns of each row."""
    source = Source.from_location(str(path))
    dialect = parse_dialect(infer_csv_fields(source, overrides))
    reader = source.create_batch_reader(dialect)
    rows = []
    for batch in reader.read_batches(reader.column_names):
        assert not batch.malformed_lines
        columns = [parse_numbers(column, dialect).to_pylist() for column in batch.table.columns[-2:]]
        rows += map(list, zip(*columns, strict=True))
    return reader.column_names, rows


def write_lines(directory, lines, name="a.csv"):
    path = directory / name
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encoding_is_detected(tmp_path, encoding):
    FRAME.to_csv(tmp_path / "a.csv", index=False, encoding=encoding)
    assert read_inferred(tmp_path / "a.csv") == (NAMES, VALUES)


def test_ascii_file_is_declared_as_utf8(tmp_path):
    source = Source.from_location(str(write_lines(tmp_path, ["time,x,y", *DATA_LINES])))
    assert infer_csv_fields(source, {})["encoding"] == "utf-8"


def test_workbook_is_read_from_its_only_data_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame({"note": ["exported; unchecked"]}).to_excel(writer, sheet_name="About")
        FRAME.to_excel(writer, sheet_name="Data", index=False, startrow=2)
        writer.sheets["Data"].write(0, 0, "Hourly means")
    assert read_inferred(tmp_path) == (NAMES, VALUES)


def test_workbook_with_two_data_sheets_needs_sheet_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        FRAME[::-1].to_excel(writer, sheet_name="North", index=False)
        FRAME.to_excel(writer, sheet_name="South", index=False)
    with pytest.raises(InputError, match=r"'North', 'South'.*--sheet"):
        read_inferred(tmp_path)
    with pytest.raises(InputError, match="no sheet 'East'"):
        read_inferred(tmp_path, sheet="East")
    assert read_inferred(tmp_path, sheet="South") == (NAMES, VALUES)


def test_archive_supplies_its_data_files_in_natural_order(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/part10.csv", FRAME[40:].to_csv(index=False))
        archive.writestr("data/part2.csv", FRAME[:40].to_csv(index=False))
        archive.writestr("README.txt", "Hourly means")
        archive.writestr("__MACOSX/data/._part2.csv", b"\0\5")
    assert read_inferred(tmp_path / "a.zip") == (NAMES, VALUES)


def test_archive_supplies_parquet_members(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.parquet", FRAME.to_parquet())
    assert Source.from_location(str(tmp_path / "a.zip")).read_table().to_pandas().equals(FRAME)


@pytest.mark.parametrize(("name", "message"), [("a.zip", "as a zip archive"), ("a.xlsx", "as a workbook")])
def test_corrupt_container_is_reported_in_its_own_format(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_inferred(write_lines(tmp_path, DATA_LINES, name))


@pytest.mark.parametrize(
    "line_format", ["{:4d} {:9.1f} {:8.2f}", "{} {} {}  ", "{}\t {:.7e}   {:.7e}", "{} {} {}"]
)
@pytest.mark.parametrize("decimal", ".,")
def test_padded_columns_without_header_are_split_at_whitespace(tmp_path, line_format, decimal):
    lines = [line_format.format(index, *row).replace(".", decimal) for index, row in enumerate(VALUES)]
    if "\t" in line_format:
        lines[::2] = [line.replace("\t", " ") for line in lines[::2]]
    assert read_inferred(write_lines(tmp_path, lines, "a.dat")) == (
        ["column_1", "column_2", "column_3"],
        VALUES,
    )


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [("  time  x  y", ["time", "time of day", "x", "y"]), ("# day hour x y", ["day", "hour", "x", "y"])],
)
def test_header_of_padded_columns_is_aligned(tmp_path, header, expected_names):
    lines = [header, *(line.replace(",", "   ") for line in DATA_LINES)]
    assert read_inferred(write_lines(tmp_path, lines, "a.txt")) == (expected_names, VALUES)


def test_transposed_file_is_rejected(tmp_path):
    series = RNG.normal(size=(12, 200)) + 100 * np.arange(12)[:, None]
    np.savetxt(tmp_path / "a.dat", series, "%16.7e")
    with pytest.raises(InputError, match=r"a\.dat seems to be transposed"):
        read_inferred(tmp_path / "a.dat")
    np.savetxt(tmp_path / "a.dat", series.T[:10], "%16.7e")
    assert len(read_inferred(tmp_path / "a.dat")[1]) == 10


def test_annotations_and_repeated_headers_are_skipped(tmp_path):
    def format_table(lines, dtype):
        annotations = ["#group,false,false,true", f"#datatype,dateTime,{dtype},double", "#default,,,"]
        return [*annotations, f",{HEADER}", *(f",{line}" for line in lines), ""]

    lines = [*format_table(DATA_LINES[:40], "double"), *format_table(DATA_LINES[40:], "long")]
    assert read_inferred(write_lines(tmp_path, lines)) == (["column_1", *NAMES], VALUES)


@pytest.mark.parametrize(
    "description", ['"TOA5","Hill","CR1000","1234"', '"TOA5","Hill","CR1000","1","OS","T"']
)
def test_logger_header_lines_are_skipped(tmp_path, description):
    header = [description, '"TIMESTAMP","RECORD","O3","T"', '"TS","RN","ppb","Deg C"', '"","","Avg","Smp"']
    rows = [f'"{line[:19]}",{index},{line[20:]}' for index, line in enumerate(DATA_LINES)]
    names, values = read_inferred(write_lines(tmp_path, header + rows, "a.dat"))
    assert (names, values) == (["TIMESTAMP", "RECORD", "O3", "T"], VALUES)


def test_most_common_record_type_is_read_from_interleaved_tables(tmp_path):
    lines = []
    for index, (first, second) in enumerate(VALUES):
        lines += [f"101,2024,{index},{first},{second}", *["10,2024,12.5"] * (index % 2)]
    assert read_inferred(write_lines(tmp_path, lines, "a.dat"))[1] == VALUES


@pytest.mark.parametrize(
    "footer", [["End"], ["End,,"], ["", "Mean,61.2,9.5", "Supplied on 1/4/2024, unchecked"]]
)
def test_title_and_footer_lines_are_skipped(tmp_path, footer):
    lines = ["Hourly data", "Status: V=Verified, P=Provisional", ",Hill,", HEADER, " ", *DATA_LINES, *footer]
    assert read_inferred(write_lines(tmp_path, lines)) == (NAMES, VALUES)


def test_final_rows_that_start_with_words_are_not_footer(tmp_path):
    lines = [f"site,{HEADER}", *(f"Hill,{line}" for line in DATA_LINES), "End"]
    assert read_inferred(write_lines(tmp_path, lines))[1] == VALUES


def test_quoted_line_breaks_survive_block_boundaries(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_blocks, "_CHUNK_CHARS", 97)
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", 500)
    notes = pd.DataFrame({"note": np.resize(["ok", 'a\n"b"\nc', "d\ne"], ROW_COUNT)})
    pd.concat([FRAME.time, notes, FRAME[NAMES[1:]]], axis=1).to_csv(tmp_path / "a.csv", index=False)
    assert read_inferred(tmp_path / "a.csv", delimiter=",")[1] == VALUES


def test_point_before_three_digits_is_ambiguous_after_semicolons(tmp_path):
    path = write_lines(tmp_path, ["step;rpm;torque", *["1;1.440;44", "2;0;72"] * 20])
    with pytest.raises(InputError, match=r"column 'rpm'; set csv.decimal: '\.' or set csv.thousands"):
        read_inferred(path)
    assert read_inferred(path, thousands=".")[1][0] == [1440, 44]
    assert read_inferred(path, decimal=".")[1][0] == [1.44, 44]
    path = write_lines(tmp_path, ["step;rpm;count", *["1;1.440;1.234.567", "2;0;72"] * 20])
    assert read_inferred(path)[1][0] == [1440, 1234567]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    delimiter=st.sampled_from(",;\t|"),
    separators=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")]),
    title_lines=st.lists(st.sampled_from(["Export", "", "Site: Hill", "# note"]), max_size=3),
    line_terminator=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([0, 1]),
)
def test_any_written_dialect_is_inferred(
    tmp_path_factory, delimiter, separators, title_lines, line_terminator, quoting
):
    numbers = (FRAME[NAMES[1:]] * 101).round(2)
    translation = str.maketrans(dict(zip(".,", separators, strict=True)))
    cells = numbers.map(lambda number: f"{number:,.2f}".translate(translation))
    text = io.StringIO("".join(line + line_terminator for line in title_lines), newline="")
    text.seek(0, io.SEEK_END)
    pd.concat([FRAME.time, cells], axis=1).to_csv(
        text, sep=delimiter, index=False, lineterminator=line_terminator, quoting=quoting
    )
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_inferred(path) == (NAMES, numbers.to_numpy().tolist())


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([*(bytes([byte]) for byte in b'01.,; \t"#a\0\xff\r'), b"\n", b"1,2\n"])))
def test_any_bytes_give_rows_or_input_error(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "bytes.csv"
    path.write_bytes(b"".join(parts))
    source = Source.from_location(str(path))
    with suppress(InputError):
        reader = source.create_batch_reader(parse_dialect(infer_csv_fields(source, {})))
        list(reader.read_batches(reader.column_names))
