"""Descriptions of rows that violate a contract, shared by ingest and the gate."""

from dataclasses import dataclass

from tailsmith.contracts.document import Interval, Level

_MAX_LISTED_LEVELS = 20


@dataclass(frozen=True)
class Violation:
    """A requirement of the contract that some rows do not meet.

    Attributes:
        field: The contract's dotted key that states the requirement.
        column: The offending column, or None for a rule.
        problem: Completes a sentence whose subject is the rows, such as "have o3 below 0".
        row_count: The number of offending rows.
        row_fraction: Their fraction of the rows that were checked.
    """

    field: str
    column: str | None
    problem: str
    row_count: int
    row_fraction: float

    def __str__(self) -> str:
        return f"{self.row_count:,} rows ({self.row_fraction:.2%}) {self.problem}"


def describe_out_of_bounds(column: str, bounds: Interval) -> str:
    """Return the `Violation.problem` for values of `column` outside `bounds`."""
    sides = []
    if bounds.min is not None:
        sides.append(f"below {bounds.min:g}")
    if bounds.max is not None:
        sides.append(f"above {bounds.max:g}")
    return f"have {column} {' or '.join(sides)}"


def describe_unlisted_levels(column: str, levels: list[Level]) -> str:
    """Return the `Violation.problem` for `levels` of the ordinal `column` that its `order` omits."""
    suffix = " and more" if len(levels) > _MAX_LISTED_LEVELS else ""
    return f"have a {column} that 'order' does not list: {levels[:_MAX_LISTED_LEVELS]}{suffix}"
