"""Gating an output that may have controls. They are gated on their own, and count as one more check."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tailsmith.contracts import Thresholds
from tailsmith.gate import GateResult, Reference, WindowSampler, run_gate
from tailsmith.verdict import CONTROLS_CHECK, CheckPart, CheckResult, Verdict
from tailsmith.windows import Request
from tailsmith.windows.tables import find_control_rows

# Returns the rows of an output. It is called once for the requested windows, and once for the controls.
type FrameReader = Callable[[], Iterable[pd.DataFrame]]

# Parts are ranked by value / limit, so the limit "no window" is written as a number between 0 and 1.
_ZERO_COUNT_LIMIT = 0.5


@dataclass(frozen=True, eq=False)
class GatedOutput:
    """The gate's results for the `requested` windows and, if there are any, for the `controls`."""

    requested: GateResult
    controls: GateResult | None = None

    @property
    def results(self) -> list[GateResult]:
        """The results that exist, that of the requested windows first."""
        return [self.requested, self.controls] if self.controls else [self.requested]

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the requested windows, with that on the controls as its last check."""
        verdict = self.requested.verdict
        if self.controls is None:
            return verdict
        return verdict.model_copy(update={"checks": [*verdict.checks, _build_controls_check(self.controls)]})


def gate_output(
    reference: Reference,
    request: Request,
    read_frames: FrameReader,
    thresholds: Thresholds,
    sampler: WindowSampler | None = None,
) -> GatedOutput:
    """Gate the rows from `read_frames`, the controls apart from the rest. See `run_gate` for the arguments.

    Without a `sampler` the rows are another tool's, and need not include controls.
    """
    controls = request.controls
    if controls is None:
        return GatedOutput(run_gate(reference, request, read_frames(), thresholds, sampler))
    requested_frames = iterate_flagged_rows(read_frames(), is_control=False)
    requested_result = run_gate(reference, request, requested_frames, thresholds, sampler)
    expects_controls = sampler is not None and controls.sample_count > 0
    if not expects_controls and not any(find_control_rows(frame).any() for frame in read_frames()):
        return GatedOutput(requested_result)
    control_frames = iterate_flagged_rows(read_frames(), is_control=True)
    return GatedOutput(requested_result, run_gate(reference, controls, control_frames, thresholds, sampler))


def iterate_flagged_rows(frames: Iterable[pd.DataFrame], *, is_control: bool) -> Iterator[pd.DataFrame]:
    """Yield the rows of each of `frames` whose flag equals `is_control`, if there are any."""
    for frame in frames:
        is_selected = find_control_rows(frame) == is_control
        if is_selected.any():
            yield frame[is_selected].reset_index(drop=True)


def _build_controls_check(result: GateResult) -> CheckResult:
    """Return the gate's `result` for the controls as one check, with a part for each of its checks."""
    verdict = result.verdict
    parts = [_convert_check_to_part(check) for check in verdict.checks]
    measured = [(part.value / part.limit, part) for part in parts if part.value is not None and part.limit]
    worst_ratio, worst_part = max(measured, key=lambda item: item[0], default=(None, parts[0]))
    for check, part in zip(verdict.checks, parts, strict=True):
        if check.status == "failed" and check.value is None:
            worst_ratio = None
            worst_part = part
            break
    detail = f"{worst_part.name}: {worst_part.detail}"
    if verdict.passed:
        passed_count = len(verdict.named("passed"))
        detail = f"{result.output_count:,} controls passed {passed_count} of {len(parts)} checks of their own"
        if uninformative_names := verdict.named("uninformative"):
            detail += f"; could not assess: {', '.join(uninformative_names)}"
    return CheckResult(
        name=CONTROLS_CHECK,
        value=worst_ratio,
        limit=None if worst_ratio is None else 1,
        passed=verdict.passed,
        status="passed" if verdict.passed else "failed",
        detail=detail,
        parts=parts,
    )


def _convert_check_to_part(check: CheckResult) -> CheckPart:
    detail = check.detail
    if check.name == "request" and check.value is not None:  # its own text assumes requested windows
        detail = "no control meets the request"
        if check.value:
            detail = f"{check.value:,.0f} controls meet the request, or are outside its entities or groups"
    return CheckPart(
        name=check.name,
        value=check.value,
        limit=_ZERO_COUNT_LIMIT if check.limit == 0 else check.limit,
        typical=check.typical,
        informative=check.status != "uninformative",
        detail=detail,
        findings=[finding for _, finding in check.list_findings()],
    )
