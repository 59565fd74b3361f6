"""The gate's result, as it is printed, reported and stored in the manifest."""

from collections import Counter
from operator import not_
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

# Increment it when the same windows could get a different verdict.
GATE_VERSION = 4
CONTROLS_CHECK = "controls"  # its parts are the checks of a scenario's controls
OUT_OF_RANGE_PART = "out-of-range values"  # of `dynamics`; it has advice of its own
CheckStatus = Literal["passed", "failed", "uninformative"]

_ROW_FORMAT = "  {:<16}{:<15}{:>9} / {:<9} {}"
_MAX_PRINTED_COLUMNS = 12
# Shown below the table, because these checks' names do not explain themselves.
_ACRONYM_NOTES = {
    "vds": "VDS (value distribution shift) measures how far each column's values are from real ones.",
    "fdds": "FDDS (functional dependency distribution shift) does the same for correlations between columns.",
}


class _FrozenModel(BaseModel):
    """An immutable record."""

    model_config = ConfigDict(frozen=True)


class Finding(_FrozenModel):
    """A statistic of one column, or of a pair of columns, that contributes to a failure."""

    columns: tuple[str, ...]
    statistic: str
    generated: float
    real: float = Field(description="The value in real windows with similar conditions.")

    def __str__(self) -> str:
        return f"{self.statistic} = {_format_number(self.generated)} (real: {_format_number(self.real)})"


_Findings = Annotated[
    list[Finding], Field(exclude_if=not_, description="The columns behind a failure, worst first.")
]


class CheckPart(_FrozenModel):
    """One measurement within a check. It fails when its value is above its limit."""

    name: str
    value: float | None
    limit: float | None
    typical: float | None = Field(
        default=None, description="The median value for samples of real windows against the other real ones."
    )
    informative: bool = Field(
        default=True, description="Whether deliberately corrupted windows would exceed the limit."
    )
    detail: str = ""
    findings: _Findings = []
    condition: str | None = Field(
        default=None, exclude_if=not_, description="The requested condition whose effect the part measures."
    )


class CheckResult(_FrozenModel):
    """One check's result. With several parts, the value is their largest value / limit, and the limit 1."""

    name: str
    value: float | None
    limit: float | None
    passed: bool | None = Field(description="Null if the check is uninformative.")
    status: CheckStatus = Field(
        description="An uninformative check could not have detected a fault, and does not block publishing."
    )
    detail: str = ""
    typical: float | None = Field(default=None, description="The median value for samples of real windows.")
    calibrated_limit: float | None = Field(
        default=None, description="The limit calibrated on real data, if a threshold replaced it."
    )
    parts: list[CheckPart] = []
    findings: _Findings = []  # of a check without parts

    def list_failed_parts(self) -> list[CheckPart]:
        """Return the parts above their limit, worst first. A threshold on the check scales each limit."""
        ratios = [
            (part.value / part.limit, part) for part in self.parts if part.value is not None and part.limit
        ]
        ratios.sort(key=lambda item: -item[0])
        return [part for ratio, part in ratios if ratio > (self.limit or 1)]

    def list_findings(self) -> list[tuple[str, Finding]]:
        """Return the findings of the check and of its failed parts, each with the name of what failed."""
        findings = [(self.name, finding) for finding in self.findings]
        for part in self.list_failed_parts():
            findings += [(f"{self.name}, {part.name}", finding) for finding in part.findings]
        return findings


class Evidence(_FrozenModel):
    """How much real data supports the request."""

    level: Literal["observed", "sparse", "extrapolated", "in-sample"]
    events: int = Field(description="The number of unbroken runs of real windows that match the request.")
    windows: int = Field(description="The number of real windows that match or nearly match the request.")
    held_out_events: int = Field(description="The number of those events that have a held-out window.")
    extrapolated_share: float = Field(
        description="The fraction of generated windows whose conditions are unlike any real window's."
    )

    def __str__(self) -> str:
        events = "1 distinct event" if self.events == 1 else f"{self.events:,} distinct events"
        matches = f"{self.windows:,} real windows from {events} match or nearly match the request"
        match self.level:
            case "observed":
                return f"observed: {matches}"
            case "sparse":
                return f"sparse: only {matches}"
            case "in-sample":
                return f"in-sample: no real data was held out; {matches}"
            case "extrapolated":
                fraction = f"{self.extrapolated_share:.0%}"
                text = f"extrapolated: {fraction} of the windows have conditions outside the real data"
                return f"{text}; {matches}" if self.windows else text


class Verdict(_FrozenModel):
    """The result of every check, and the real evidence behind them."""

    checks: list[CheckResult]
    evidence: Evidence

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.named("failed")

    def named(self, status: CheckStatus) -> list[str]:
        """Return the names of the checks that have this `status`."""
        return [check.name for check in self.checks if check.status == status]

    def list_failed_columns(self) -> list[str]:
        """Return the columns that the findings name. Those that fail alone, and most often, come first."""
        counts: Counter[str] = Counter()
        pair_counts: Counter[str] = Counter()
        for check in self.checks:
            for _, finding in check.list_findings():
                (counts if len(finding.columns) == 1 else pair_counts).update(finding.columns)
        return sorted(counts + pair_counts, key=lambda column: (-counts[column], -pair_counts[column]))

    def group_findings(self) -> dict[str, list[str]]:
        """Return a line for each finding, by column, in the order of `list_failed_columns`.

        The finding of a pair is listed once, under the earlier of its columns.
        """
        lines_by_column: dict[str, list[str]] = {column: [] for column in self.list_failed_columns()}
        order = list(lines_by_column)
        for check in self.checks:
            for label, finding in check.list_findings():
                column, *others = sorted(finding.columns, key=order.index)
                partner = "".join(f"with {other}, " for other in others)
                lines_by_column[column].append(f"{label}: {partner}{finding}")
        return {column: lines for column, lines in lines_by_column.items() if lines}

    def list_acronym_notes(self) -> list[str]:
        """Return a sentence for each check whose name is an acronym."""
        return [_ACRONYM_NOTES[check.name] for check in self.checks if check.name in _ACRONYM_NOTES]

    def format_rows(self) -> list[tuple[str, ...]]:
        """Return each check's name, status, value, limit and detail as text."""
        return [
            (check.name, check.status, _format_number(check.value), _format_number(check.limit), check.detail)
            for check in self.checks
        ]

    def format_lines(self) -> list[str]:
        """Return indented lines for a terminal: the evidence, a table of the checks, and each failure."""
        lines = [f"  evidence: {self.evidence}"]
        header = ("check", "result", "value", "limit", "detail")
        lines += [_ROW_FORMAT.format(*row) for row in (header, *self.format_rows())]
        lines += [f"  {note}" for note in self.list_acronym_notes()]
        for check in self.checks:
            if check.passed is False and check.value is not None:
                reason = f"{check.value / check.limit:.2f} times its limit" if check.limit else check.detail
                lines.append(f"  {check.name} failed: {reason}")
                for part in check.list_failed_parts():
                    measurement = f"{_format_number(part.value)} / {_format_number(part.limit)}"
                    lines.append(f"    {part.name} ({measurement}): {part.detail}")
        groups = list(self.group_findings().items())
        for column, finding_lines in groups[:_MAX_PRINTED_COLUMNS]:
            lines += [f"  column {column}:", *(f"    {line}" for line in finding_lines)]
        if len(groups) > _MAX_PRINTED_COLUMNS:
            lines.append(f"  Showing {_MAX_PRINTED_COLUMNS} of {len(groups)} columns; the report lists all.")
        return lines

    def __str__(self) -> str:
        return "\n".join(["passed" if self.passed else "rejected", *self.format_lines()])


def _format_number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
