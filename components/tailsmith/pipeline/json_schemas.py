"""JSON Schemas of contracts, scenarios and manifests. Run this module with a directory to write them."""

import json
import sys
from pathlib import Path

from tailsmith.contracts import Contract, Scenario
from tailsmith.store import Manifest

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def build_json_schemas() -> dict[str, str]:
    """Return the text of each schema file, by file name."""
    schemas = {}
    for model in (Contract, Scenario, Manifest):
        file_name = f"{model.__name__.lower()}.schema.json"
        schemas[file_name] = json.dumps(_DIALECT | model.model_json_schema(), indent=2) + "\n"
    return schemas


if __name__ == "__main__":
    for name, content in build_json_schemas().items():
        Path(sys.argv[1], name).write_text(content, encoding="utf-8")
