"""Reading documents from YAML files, and the attributes of their errors."""

import unicodedata

import pytest

from tailsmith import InputError
from tailsmith.contracts import Contract, Range, Scenario


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "name: this key is required"),
        (b"- a\n- b", "expected keys and values"),
        (b"name: a\nname: b", "duplicate key"),
        (b"name: [", "line 1"),
        (b"name:\xc2\xa0a\nwindows: 1", r"line 2: not valid YAML: .*name:\\xa0a"),
        (b"name: caf\xe9", "UTF-8"),
        (b"name: a\nwindows: 1\nwhen: {x: {min: 29,5}}", "when.x: a number contains a comma"),
    ],
)
def test_error_names_file_when_malformed(tmp_path, content, message):
    file = tmp_path / "hot.yaml"
    file.write_bytes(content)
    with pytest.raises(InputError, match=f"(?s)hot.yaml: .*{message}") as raised:
        Scenario.from_file(file)
    assert raised.value.document == str(file)


@pytest.mark.parametrize(
    ("keys", "expected_field"),
    [
        ({"windows": 0}, "windows"),
        ({}, "windows"),
        ({"windows": 1, "when": {"x": {"min": "low"}}}, "when.x.min"),
        ({"balance": {"by": "x", "bins": [2, 1, 0]}}, "balance.bins"),
        ({"sede": 1}, None),
    ],
)
def test_error_separates_document_field_and_problem(keys, expected_field):
    with pytest.raises(InputError) as raised:
        Scenario.from_dict({"name": "hot"} | keys)
    error = raised.value
    assert (error.document, error.field) == ("scenario", expected_field)
    assert not error.problem.startswith(("scenario:", f"{expected_field}:"))


def test_error_has_one_line_for_each_invalid_field():
    with pytest.raises(InputError) as raised:
        Scenario.from_dict({"name": "hot", "windows": 0, "seed": -1})
    assert str(raised.value).splitlines() == [
        "scenario: windows: should be greater than or equal to 1, found 0",
        "scenario: seed: should be greater than or equal to 0, found -1",
    ]


def test_scenario_parses_as_yaml_1_2_with_bom_and_crlf(tmp_path):
    text = "name: hot\r\nwindows: 2e3\r\nwhen:\r\n  site: NO\r\n  x: {min: 1}\r\n"
    file = tmp_path / "hot.yaml"
    file.write_bytes(text.encode("utf-8-sig"))
    scenario = Scenario.from_file(file)
    assert scenario.windows == 2000
    assert scenario.when == {"site": ["NO"], "x": Range(min=1)}  # YAML 1.1 would parse NO as false
    assert scenario.resolve_path("rows.parquet") == str(tmp_path / "rows.parquet")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("normal_form", ["NFC", "NFD"])
def test_contract_is_equal_for_any_encoding_and_normal_form(tmp_path, encoding, normal_form):
    text = (
        "name: débit\r\nsource: data\\a.csv\r\nwindow: 2\r\nsignals: [température]\r\nwhere: {rue: Allée}\r\n"
    )
    file = tmp_path / "contract.yaml"
    file.write_bytes(unicodedata.normalize(normal_form, text).encode(encoding))
    contract = Contract.from_file(file)
    assert contract.name == "débit"
    assert contract.source_columns == ["température", "rue"]
    assert contract.parse_filters()[0].values == ["Allée"]
    assert contract.resolve_path(contract.source) == str(tmp_path / "data" / "a.csv")
