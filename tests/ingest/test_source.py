"""Finding a source's files, and the columns that their paths supply."""

import pandas as pd
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem

from tailsmith import InputError
from tailsmith.ingest import Source, ingest_source
from tailsmith.ingest.source import find_source
from tests.support.ingest_inputs import make_contract, make_frame


@pytest.mark.parametrize(
    "location", ["parts", "parts/", "parts/*", "parts/*.parquet", "parts/../p*", "**/?.parquet"]
)
def test_directory_and_glob_match_single_file(tmp_path, location):
    frame = make_frame()
    frame.to_parquet(tmp_path / "whole.parquet")
    parts_directory = tmp_path / "parts"
    parts_directory.mkdir()
    frame[700:].to_parquet(parts_directory / "a.parquet")
    frame[:700].astype({"x": "int32"}).to_parquet(parts_directory / "b.parquet")
    for ignored_name in ("_SUCCESS", ".c.parquet", "README.md"):
        (parts_directory / ignored_name).write_text("no table")
    expected = ingest_source(make_contract(source=f"{tmp_path}/whole.parquet"))
    assert ingest_source(make_contract(source=f"{tmp_path}/{location}")).digest == expected.digest


def test_partition_directories_supply_entity_column(tmp_path):
    frame = pd.concat([make_frame(site="a b"), make_frame(site="c")])
    frame.to_parquet(tmp_path / "[raw]", partition_cols=["site"])
    windows = ingest_source(make_contract(source=str(tmp_path / "[raw]"), entity="site"))
    assert len(windows) == 120
    assert windows.schema.get_levels(0) == ["a b", "c"]


def test_partition_values_stay_strings_with_leading_zeros(tmp_path):
    pd.concat([make_frame(site="007"), make_frame(site="7")]).to_parquet(tmp_path, partition_cols=["site"])
    windows = ingest_source(make_contract(source=str(tmp_path), entity="site"))
    assert windows.schema.get_levels(0) == ["007", "7"]


@pytest.fixture
def per_file_contract(tmp_path):
    """A contract with one entity per CSV file, in a directory that also has a Parquet file."""
    for name in ("north.v2.csv.gz", "south.CSV"):
        make_frame().to_csv(tmp_path / name, index=False)
    make_frame().to_parquet(tmp_path / "west.parquet")
    return make_contract(source=str(tmp_path), entity="source_file", csv={})


def test_file_names_supply_entity_column_and_other_format_is_counted(per_file_contract):
    windows = ingest_source(per_file_contract)
    assert windows.schema.get_levels(0) == ["north.v2", "south"]
    assert windows.ingest_statistics["remarks"] == [
        "1 of the files went unread: a source is either Parquet or CSV"
    ]


def test_fingerprint_changes_when_entity_file_is_renamed(tmp_path, per_file_contract):
    original_fingerprint = find_source(per_file_contract).fingerprint
    (tmp_path / "south.CSV").rename(tmp_path / "sud.csv")
    assert find_source(per_file_contract).fingerprint != original_fingerprint


def test_fingerprint_depends_on_content_not_location(tmp_path):
    fingerprints = {}
    for name, row_count in {"original": 9, "copy": 9, "longer": 10}.items():
        (tmp_path / name).mkdir()
        make_frame(row_count).to_parquet(tmp_path / name / f"{name}.parquet")
        fingerprints[name] = Source.from_location(str(tmp_path / name)).fingerprint
    assert fingerprints["original"] == fingerprints["copy"] != fingerprints["longer"]


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_non_local_filesystem_matches_local(tmp_path, file_format):
    file_name = f"a.{file_format}"
    getattr(make_frame(), f"to_{file_format}")(tmp_path / file_name, index=False)
    non_local_source = Source(DirFileSystem(str(tmp_path), LocalFileSystem()), "", [file_name])
    contract = make_contract(source=str(tmp_path))
    assert ingest_source(contract, non_local_source).digest == ingest_source(contract).digest


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("{}/none.parquet", "no Parquet file at .*--source"),
        ("{}", "no Parquet file at"),
        ("{}/a.json", "cannot read .*a.json as one Parquet table"),
        ("nonsense://a.parquet", "nonsense:// is not supported"),
    ],
)
def test_unreadable_source_is_rejected_with_source_field(tmp_path, location, message):
    (tmp_path / "a.json").write_text("t,x\n1,2\n")
    with pytest.raises(InputError, match=f"source: {message}") as raised:
        ingest_source(make_contract(source=location.format(tmp_path)))
    assert raised.value.field == "source"
