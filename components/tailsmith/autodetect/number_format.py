"""Infers the decimal and thousands separators of a CSV file from its first rows."""

import re
from typing import Any

from tailsmith.errors import InputError, Setting

_THOUSANDS_SEPARATORS = ",. '"
_MAX_NUMBER_LENGTH = 40  # characters


def infer_number_format(
    column_by_cell: dict[str, str], delimiter: str, overrides: dict[str, Any], path: str
) -> dict[str, str]:
    """Return the `decimal` separator, and the `thousands` separator if there is one.

    "1.234" and "1,234" are ambiguous, so the separators are inferred from the other numbers.

    Args:
        column_by_cell: Each distinct cell, with the name of a column that has it.
        delimiter: The file's delimiter, which hints at its locale.
        overrides: The keys of `csv` that the user set.
        path: The file's path, for error messages.
    """
    column_by_cell = {
        re.sub("[\xa0\u202f]", " ", cell).lstrip("+-−"): column
        for cell, column in column_by_cell.items()
        if len(cell) <= _MAX_NUMBER_LENGTH
    }

    def find_cells(pattern: str) -> set[str]:
        return set(filter(re.compile(pattern).fullmatch, column_by_cell))

    grouped_numbers = {
        separator: find_cells(rf"[1-9]\d{{0,2}}([{separator}]\d{{3}})+")
        for separator in _THOUSANDS_SEPARATORS
    }
    decimal_numbers = {
        separator: find_cells(rf"(\d[\d,. ']*)?[{separator}]\d+([eE][+-]?\d+)?") - grouped_numbers[separator]
        for separator in ",."
    }
    # Dates and times may be written with several points.
    decimal_numbers["."] = {cell for cell in decimal_numbers["."] if cell.count(".") == 1}

    if "decimal" in overrides:
        decimal = overrides["decimal"]
    elif decimal_numbers[","] or decimal_numbers["."]:
        decimal = max(".,", key=lambda separator: len(decimal_numbers[separator]))
    elif "thousands" in overrides:
        decimal = "."
    else:
        decimal = _choose_decimal_without_fractions(grouped_numbers, column_by_cell, delimiter, path)

    for separator in _THOUSANDS_SEPARATORS.replace(decimal, ""):
        if grouped_numbers[separator] or any(separator in cell for cell in decimal_numbers[decimal]):
            # A separator that is anywhere followed by other than three digits does not group thousands.
            if decimal_numbers.get(separator):
                return {"decimal": decimal}
            return {"decimal": decimal, "thousands": separator}
    if "decimal" in overrides and grouped_numbers[decimal] and not any(decimal_numbers.values()):
        # Ingest accepts such numbers as decimals once the contract names both separators.
        return {"decimal": decimal, "thousands": _get_other_separator(decimal)}
    return {"decimal": decimal}


def _choose_decimal_without_fractions(
    grouped_numbers: dict[str, set[str]], column_by_cell: dict[str, str], delimiter: str, path: str
) -> str:
    """Return the decimal separator of a file in which every point or comma precedes three digits.

    `grouped_numbers` has those cells by separator. The other arguments are as for `infer_number_format`.
    """
    for separator in ",.":
        # "1.234.567" is unambiguous. With three points, it could be an IP address.
        if any(cell.count(separator) == 2 for cell in grouped_numbers[separator]):
            return _get_other_separator(separator)
    # Locales that group thousands with a point delimit with a semicolon, and never with a comma.
    ambiguous_separators = {",": "", ";": ",."}.get(delimiter, ",")
    for separator in ambiguous_separators:
        if grouped_numbers[separator]:
            example = min(grouped_numbers[separator])
            raise InputError(
                f"{path}: the {'comma' if separator == ',' else 'point'} in {example!r} is ambiguous, in the "
                f"column {column_by_cell[example]!r}",
                settings=[Setting("csv.decimal", separator), Setting("csv.thousands", separator)],
            )
    return "."


def _get_other_separator(separator: str) -> str:
    return "," if separator == "." else "."
