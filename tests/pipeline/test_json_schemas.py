"""The committed JSON Schemas of contracts, scenarios and manifests."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from tailsmith.contracts import Contract, Scenario
from tailsmith.pipeline.json_schemas import build_json_schemas

ROOT = Path(__file__).parents[2]
SCHEMA_DIRECTORY = ROOT / "data_contracts/schemas"
EXAMPLE_FILES = sorted(
    [*ROOT.glob("data_contracts/*/*.yaml"), *ROOT.glob("components/tailsmith/demo/*.yaml")]
)


def load_validator(kind):
    return Draft202012Validator(json.loads((SCHEMA_DIRECTORY / f"{kind}.schema.json").read_bytes()))


def test_committed_schemas_match_models():
    committed = {file.name: file.read_text(encoding="utf-8") for file in SCHEMA_DIRECTORY.glob("*.json")}
    assert committed == build_json_schemas(), "run 'make schemas'"


@pytest.mark.parametrize("file", EXAMPLE_FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_schema_accepts_example_file_unless_key_is_misspelt(file):
    content = YAML(typ="safe").load(file)
    model = Contract if "source" in content else Scenario
    model.from_file(file)
    load_validator(model.__name__.lower()).validate(content)
    assert not load_validator(model.__name__.lower()).is_valid(content | {"sede": 1})


def test_schema_accepts_shorthand_forms():
    shorthand = {"entity": "site", "missing": -200, "signals": ["x"], "conditions": {"y": None}}
    load_validator("contract").validate({"name": "a", "source": "a", "window": 2} | shorthand)
    load_validator("scenario").validate(
        {"name": "a", "windows": 1, "when": {"x": 1, "y": ["a"], "z": {"min": 0}}}
    )
