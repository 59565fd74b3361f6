"""Describes a scenario's conditions in words.

This reads the scenario and not the resolved `Request`, in which open-ended ranges already have bounds.
"""

from collections import defaultdict
from typing import Any

from tailsmith.report.formatting import MAX_LISTED_VALUES, format_value, format_value_list

_BOUND_LABELS = {
    "min": "at least",
    "above_quantile": "above quantile",
    "max": "at most",
    "below_quantile": "below quantile",
}


def describe_requested_conditions(scenario: dict[str, Any]) -> dict[str, str]:
    """Return a description by condition name, for `scenario` as a manifest records it."""
    if edit := scenario.get("edit"):
        return _describe_edit(edit)

    default_draw = scenario.get("draw")
    clauses_by_name: defaultdict[str, list[str]] = defaultdict(list)
    for name, spec in scenario.get("when", {}).items():
        clauses_by_name[name].append(_describe_spec(spec, default_draw))
    for number, alternative in enumerate(scenario.get("any_of", []), start=1):
        for name, spec in alternative.items():
            clauses_by_name[name].append(f"alternative {number}: {_describe_spec(spec, default_draw)}")
    descriptions = {name: "; ".join(clauses) for name, clauses in clauses_by_name.items()}

    if onset := scenario.get("onset"):
        for name, level in onset["to"].items():
            descriptions[name] = f"{format_value(level)} from its onset on"
    if balanced_name := scenario.get("balance", {}).get("by"):
        description = descriptions.get(balanced_name)
        descriptions[balanced_name] = f"{description}, balanced" if description else "balanced"
    return descriptions


def _describe_edit(edit: dict[str, Any]) -> dict[str, str]:
    descriptions = {}
    for name, shift in edit["shift"].items():
        sign = "+" if shift > 0 else ""
        descriptions[name] = f"shifted by {sign}{format_value(shift)}"
    for name, value in edit["set"].items():
        descriptions[name] = f"set to {format_value(value)}"
    return descriptions


def _describe_spec(spec: Any, default_draw: str | None) -> str:
    """Describe a condition's `spec`: a list of values, a range, or a path of those."""
    if not isinstance(spec, dict):
        return format_value_list(spec) if spec else "any"
    if "path" in spec:
        return _describe_path(spec["path"], default_draw)
    return _describe_range(spec, default_draw)


def _describe_path(path: dict[str, Any] | list[Any], default_draw: str | None) -> str:
    """Describe `path`: a list of specs, or a mapping from a step number or a duration to a spec."""
    if isinstance(path, dict):
        stages = []
        for offset, spec in path.items():
            offset_text = f"step {offset}" if offset.isdigit() else offset
            stages.append(f"{_describe_spec(spec, default_draw)} from {offset_text}")
    else:
        stages = [_describe_spec(spec, default_draw) for spec in path]
    if len(stages) > MAX_LISTED_VALUES:
        stages = [*stages[:MAX_LISTED_VALUES], "…"]
    return " → ".join(stages)


def _describe_range(spec: dict[str, Any], default_draw: str | None) -> str:
    if "min" in spec and "max" in spec:
        text = f"{format_value(spec['min'])} to {format_value(spec['max'])}"
    else:
        bounds = [f"{label} {format_value(spec[key])}" for key, label in _BOUND_LABELS.items() if key in spec]
        text = " and ".join(bounds)
    return f"{text}, drawn uniformly" if spec.get("draw", default_draw) == "uniform" else text
