"""The rows of the report's table of checks: each check or part, with its value relative to its limit."""

from dataclasses import dataclass, field
from typing import Self

from tailsmith.gate.registry import get_check_description
from tailsmith.report.formatting import format_distinct_numbers, format_number
from tailsmith.verdict import CheckPart, CheckResult, CheckStatus

GAUGE_MAXIMUM = 1.5  # as a multiple of the limit


@dataclass(frozen=True)
class Gauge:
    """Positions on a row's gauge, as multiples of the limit, from 0 to `GAUGE_MAXIMUM`."""

    value: float
    # The variation between real samples: from their typical value to the calibrated limit.
    real_range: tuple[float, float] | None
    is_off_scale: bool


@dataclass(frozen=True)
class CheckRow:
    """A check, or one of its parts, prepared for display."""

    name: str
    status: CheckStatus
    detail: str
    value: float | None
    limit: float | None
    typical: float | None  # the value when real samples are compared with each other
    calibrated_limit: float | None  # set only if a user's threshold replaced it
    description: str = ""
    parts: list["CheckRow"] = field(default_factory=list)
    failed_parts: list["CheckRow"] = field(default_factory=list)  # worst first

    @classmethod
    def from_check(cls, check: CheckResult) -> Self:
        """Return the row of `check`, with the rows of its parts."""
        return cls(
            name=check.name,
            status=check.status,
            detail=check.detail,
            value=check.value,
            limit=check.limit,
            typical=check.typical,
            calibrated_limit=check.calibrated_limit,
            description=get_check_description(check.name),
            parts=[cls.from_part(part, check) for part in check.parts],
            failed_parts=[cls.from_part(part, check) for part in check.list_failed_parts()],
        )

    @classmethod
    def from_part(cls, part: CheckPart, check: CheckResult) -> Self:
        """Return the row of `part`. A user's threshold on its `check` multiplies the part's limit."""
        has_threshold = check.calibrated_limit is not None
        limit = None if part.limit is None else part.limit * (check.limit or 1)
        status: CheckStatus = "uninformative"
        if part in check.list_failed_parts():
            status = "failed"
        elif part.value is not None and limit is not None and (part.informative or has_threshold):
            status = "passed"
        calibrated_limit = part.limit if has_threshold else None
        return cls(part.name, status, part.detail, part.value, limit, part.typical, calibrated_limit)

    @property
    def value_and_limit_text(self) -> list[str]:
        """The value and the limit, with enough digits to tell them apart."""
        if self.value is None or self.limit is None:
            return ["–", "–"]
        return format_distinct_numbers(self.value, self.limit)

    @property
    def excess_text(self) -> str:
        """By how much the value exceeds the limit. Empty for a limit of 0, where `detail` gives the count."""
        if self.value is None or not self.limit:
            return ""
        value_text, limit_text = self.value_and_limit_text
        ratio = self.value / self.limit
        if ratio >= 2:
            return f"{value_text} is {format_number(ratio, 2)} times the limit of {limit_text}"
        return f"{value_text} is {format_number(100 * (ratio - 1), 2)}% over the limit of {limit_text}"

    @property
    def gauge(self) -> Gauge | None:
        """The gauge, or None without a value and a nonzero limit."""
        limit = self.limit
        if self.value is None or not limit:
            return None

        def to_position(value: float) -> float:
            return min(max(value / limit, 0), GAUGE_MAXIMUM)

        real_range = None
        if self.typical is not None:
            real_range = (to_position(self.typical), to_position(self.calibrated_limit or limit))
        return Gauge(to_position(self.value), real_range, self.value > GAUGE_MAXIMUM * limit)
