"""The flows' parameter schemas. Prefect's UI builds its forms from them, and its API validates input."""

from copy import deepcopy
from typing import Any

from prefect import Flow

from tailsmith.contracts import Contract
from tailsmith.pipeline.request_policy import InlineScenario

_LEADING_FORM_FIELDS = ("name", "windows", "when", "seed")


def build_parameter_schema(flow: Flow[..., Any], contract_names: list[str]) -> dict[str, Any]:
    """Return the OpenAPI schema of the parameters of `flow`, with `contract` limited to `contract_names`."""
    schema = deepcopy(flow.parameters.model_dump_for_openapi())
    if contract_names:
        schema["properties"]["contract"]["enum"] = contract_names
    return schema


def build_request_schema(flow: Flow[..., Any], contract: Contract) -> dict[str, Any]:
    """Return the parameter schema of the request `flow`, with a field for each condition of `contract`."""
    schema = build_parameter_schema(flow, [contract.name])
    fields = schema["definitions"][InlineScenario.__name__]["properties"]
    other_names = [name for name in fields if name not in _LEADING_FORM_FIELDS]
    for position, name in enumerate([*_LEADING_FORM_FIELDS, *other_names]):
        fields[name]["position"] = position

    range_schema, values_schema, path_schema = fields["when"]["additionalProperties"]["oneOf"]
    condition_fields = {}
    for position, (name, condition) in enumerate(contract.conditions.items()):
        alternatives = [*values_schema["anyOf"], path_schema, {"type": "null"}]
        if condition.kind != "category":
            alternatives.insert(0, range_schema)
        condition_fields[name] = {
            "title": name,
            "description": ", ".join(filter(None, (condition.summary, condition.unit))) or condition.kind,
            "position": position,
            "default": None,
            "anyOf": alternatives,
        }
    fields["when"]["properties"] = condition_fields
    return schema
