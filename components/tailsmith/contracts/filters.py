"""A contract's `where`, which selects the rows of a source. Filters are parsed, never evaluated as code."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Tag

from tailsmith.contracts.document import Level, LevelList, Section, StringList


def convert_dates_to_strings(value: Any) -> Any:
    """Return `value` with dates, also in nested mappings, as strings.

    YAML parses an unquoted date as a `date`, which would not survive a round trip through JSON.
    """
    if isinstance(value, dict):
        return {key: convert_dates_to_strings(item) for key, item in value.items()}
    return str(value) if isinstance(value, date) else value


class FilterRange(Section):
    """An inclusive range of numbers or times. Either bound may be omitted."""

    min: int | float | str | None = None
    max: int | float | str | None = None


_AllowedValues = Annotated[
    Annotated[FilterRange, Tag("<range>")] | Annotated[LevelList, Tag("<values>")],
    Discriminator(lambda value: "<range>" if isinstance(value, dict | FilterRange) else "<values>"),
]
# Either allowed values by column, or comparisons such as "quality >= 1".
Where = Annotated[
    Annotated[dict[str, _AllowedValues], Tag("<columns>")] | Annotated[StringList, Tag("<comparisons>")],
    Discriminator(lambda value: "<columns>" if isinstance(value, dict) else "<comparisons>"),
    BeforeValidator(convert_dates_to_strings),
]


@dataclass(frozen=True)
class Filter:
    """A comparison of a column with a value. Only `==` takes several `values`, of which one must match."""

    column: str
    comparison: str
    values: list[Level]

    @classmethod
    def from_text(cls, text: str) -> "Filter":
        """Parse `text`, such as "quality >= 1". The value stays a string. Raises ValueError if invalid."""
        parts = [part.strip() for part in re.split(r"(<=|>=|==|!=|<|>|=)", text)]
        if len(parts) != 3 or not all(parts):
            raise ValueError(f"{text!r} must be one comparison, such as 'quality >= 1' or 'inlet == Sample'")
        column, comparison, value = parts
        unquoted_value = re.sub(r"""^(['"])(.*)\1$""", r"\2", value)
        return cls(column, "==" if comparison == "=" else comparison, [unquoted_value])

    def __str__(self) -> str:
        return f"{self.column} {self.comparison} {' or '.join(map(str, self.values))}"


def parse_where(where: Where) -> list[Filter]:
    """Return the filters in either form of `where`. A row must pass all of them."""
    if isinstance(where, list):
        return [Filter.from_text(text) for text in where]
    filters = []
    for column, allowed in where.items():
        if not isinstance(allowed, FilterRange):
            filters.append(Filter(column, "==", allowed))
            continue
        if allowed.min is not None:
            filters.append(Filter(column, ">=", [allowed.min]))
        if allowed.max is not None:
            filters.append(Filter(column, "<=", [allowed.max]))
    return filters
