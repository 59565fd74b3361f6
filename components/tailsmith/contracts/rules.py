"""A contract's `rules`, such as `DEWP <= TEMP`, which hold on every row. They are never evaluated as code."""

import math
import operator
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tailsmith.names import format_suggestion

_OPERATORS = {"<=": operator.le, "<": operator.lt, "==": operator.eq}


@dataclass(frozen=True)
class Rule:
    """The comparison `lesser <comparison> greater`, where each operand is a column name or a number.

    Attributes:
        text: The rule as the user wrote it.
        comparison: "<", "<=" or "==". A rule written with ">" or ">=" has its operands swapped.
    """

    text: str
    lesser: str | float
    comparison: str
    greater: str | float

    @classmethod
    def from_text(cls, text: str, columns: Collection[str]) -> "Rule":
        """Parse `text`, whose operands are numbers or names in `columns`. Raises ValueError if invalid."""
        parts = re.split(r"(<=|>=|==|<|>)", text)
        if len(parts) != 3:
            raise ValueError(f"{text!r} is not a rule; write one comparison, such as 'DEWP <= TEMP'")
        left_text, comparison, right_text = parts
        left = _parse_operand(left_text.strip(), text, columns)
        right = _parse_operand(right_text.strip(), text, columns)
        if left == right or not (isinstance(left, str) or isinstance(right, str)):
            raise ValueError(f"{text!r} must compare a column with another column or a number")
        if comparison.startswith(">"):
            left, right = right, left
        return cls(text, left, comparison.replace(">", "<"), right)

    @property
    def columns(self) -> list[str]:
        """The operands that are column names."""
        return [operand for operand in (self.lesser, self.greater) if isinstance(operand, str)]

    def is_satisfied(self, columns: Any) -> Any:
        """Evaluate the rule element-wise on `columns`, a frame or any mapping from column names to values."""
        lesser = columns[self.lesser] if isinstance(self.lesser, str) else self.lesser
        greater = columns[self.greater] if isinstance(self.greater, str) else self.greater
        return _OPERATORS[self.comparison](lesser, greater)


def _parse_operand(operand: str, rule_text: str, columns: Collection[str]) -> str | float:
    """Return `operand` if it is one of `columns`, or else as a finite number."""
    if operand in columns:
        return operand
    with suppress(ValueError):
        number = float(operand)
        if math.isfinite(number):
            return number
    fix = format_suggestion(operand, columns)
    raise ValueError(f"{operand!r} in {rule_text!r} is not a numeric column of the contract; {fix}")
