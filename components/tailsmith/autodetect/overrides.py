"""The values that a user sets in place of inferred ones, and the column names in them."""

from typing import Any

from tailsmith.errors import InputError
from tailsmith.ingest.columns.names import find_column_indices
from tailsmith.names import format_suggestion

type Overrides = dict[str, Any]
"""Values by contract key. `time`, `entity`, `long`, `signals`, `conditions`, `quality_flags` and `amount` are
lists of column names, and the additional key `bounds` maps a column name to its `min` and `max`."""


def split_column_list(arguments: list[str], column_names: list[str]) -> list[str]:
    """Split each of `arguments` at commas, unless it is one of `column_names` as a whole."""
    parts: list[str] = []
    for argument in arguments:
        parts += [argument] if argument in column_names else argument.split(",")
    return [part for part in parts if part]


def resolve_column_names(key: str, arguments: list[str], column_names: list[str]) -> list[str]:
    """Return the columns listed in `arguments`, spelled as in `column_names`.

    An unknown column raises `InputError` with the override `key` as its field.
    """
    requested_names = split_column_list(arguments, column_names)
    indices = find_column_indices(requested_names, column_names)
    for name in requested_names:
        if name not in indices:
            raise InputError(f"the data has no column {name!r}; {format_suggestion(name, column_names)}", key)
    return [column_names[indices[name]] for name in requested_names]
