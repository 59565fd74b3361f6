"""Matching the column names in a contract with those in a file."""

from collections import Counter
from collections.abc import Sequence

from tailsmith.ingest.columns.text import normalize_text


def normalize_column_names(raw_names: Sequence[str]) -> list[str]:
    """Return `raw_names` normalized: a blank name becomes `column_N`, and a second `Status` `Status.1`."""
    occurrences: Counter[str] = Counter()
    names = []
    for index, raw_name in enumerate(raw_names):
        name = normalize_text(raw_name) or f"column_{index + 1}"
        names.append(f"{name}.{occurrences[name]}" if occurrences[name] else name)
        occurrences[name] += 1
    return names


def find_column_indices(requested_names: list[str], available_names: list[str]) -> dict[str, int]:
    """Map each of `requested_names` to its index in `available_names`, omitting those with no unique match.

    An exact match wins. Otherwise the match is case-insensitive, among the columns that no other requested
    name matches exactly.
    """
    index_by_name = {name: index for index, name in enumerate(available_names)}
    exactly_requested = set(map(normalize_text, requested_names))
    indices_by_casefold: dict[str, list[int]] = {}
    for index, name in enumerate(available_names):
        if name not in exactly_requested:
            indices_by_casefold.setdefault(name.casefold(), []).append(index)

    indices = {}
    for requested_name in requested_names:
        name = normalize_text(requested_name)
        if name in index_by_name:
            indices[requested_name] = index_by_name[name]
            continue
        matches = indices_by_casefold.get(name.casefold(), [])
        if len(matches) == 1:
            indices[requested_name] = matches[0]
    return indices
