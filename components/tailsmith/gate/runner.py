"""Runs the checks and combines their measurements into a verdict."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.contracts import Thresholds
from tailsmith.errors import TailsmithError, format_error
from tailsmith.gate.checks import BUILTIN_CHECKS
from tailsmith.gate.context import GateContext
from tailsmith.gate.evidence import find_support
from tailsmith.gate.inspection import inspect_frames
from tailsmith.gate.reference import Reference
from tailsmith.gate.registry import Check, find_external_checks, format_package, load_external_check
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.gate.supplement import WindowSampler
from tailsmith.verdict import CheckPart, CheckResult, CheckStatus, Verdict
from tailsmith.windows import Request

_logger = logging.getLogger(__name__)

_STATUS_BY_PASSED: dict[bool | None, CheckStatus] = {True: "passed", False: "failed", None: "uninformative"}
_LIMIT_TOO_WIDE = "cannot detect errors on this data: deliberately corrupted real windows would pass too"


@dataclass(frozen=True, eq=False)
class GateResult:
    """The verdict, and the data behind it that the manifest and the report use.

    Attributes:
        verdict: The result of each check, and the evidence.
        window_ids: The id of every complete candidate window.
        achieved_conditions: Their conditions, shape (windows, conditions).
        is_extrapolated: For each of them, whether no real window has similar conditions.
        sample_values: A random sample of them, shape (sample, steps, channels).
        sample_ids: The ids of the sampled windows.
        matched_indices: The matched windows of `Reference.real`; empty if matching failed.
        matched_weights: Their weights, which sum to 1.
        output_count: The number of complete windows or, for a request of series, of complete series.
        linked_windows: For a request of series, the windows that the checks measured, with their order.
    """

    verdict: Verdict
    window_ids: Array
    achieved_conditions: Array
    is_extrapolated: Array
    sample_values: Array
    sample_ids: Array
    matched_indices: Array
    matched_weights: Array
    output_count: int
    linked_windows: LinkedWindows | None = None


class _Measurement(NamedTuple):
    """The numbers of a `CheckPart` that has both a value and a limit."""

    value: float
    limit: float
    typical: float | None
    detail: str


def run_gate(
    reference: Reference,
    request: Request,
    frames: Iterable[pd.DataFrame],
    thresholds: Thresholds | None = None,
    sampler: WindowSampler | None = None,
    checks: Sequence[Check] = BUILTIN_CHECKS,
) -> GateResult:
    """Run the built-in checks, then the installed ones, and return the verdict.

    The gate fails closed: a check that does not load, raises or measures NaN has failed.

    Args:
        reference: The real windows.
        request: What the candidate windows are supposed to be.
        frames: The candidate rows. No window or series may be split across frames.
        thresholds: Limits that replace the calibrated ones.
        sampler: Generates more windows from the model that made `frames`. With it, the number of windows must
            be the request's, a small request is supplemented, and `edge` can test the model. Without it, the
            windows may come from any tool, in any number.
        checks: The built-in checks to run. Tests and benchmarks of single checks pass fewer.
    """
    entry_points = find_external_checks()
    inspection = inspect_frames(frames, request, is_external=sampler is None)
    support = find_support(reference, request, inspection.achieved_conditions)
    context = GateContext(reference, request, inspection, support, sampler)

    threshold_by_name = thresholds.model_dump() if thresholds else {}
    results = [_run_check(check, context, threshold_by_name.get(check.name)) for check in checks]
    results += [_run_external_check(entry_point, context) for entry_point in entry_points]
    verdict = Verdict(checks=[result for result in results if result is not None], evidence=support.evidence)

    match = context.get_computed_match()
    return GateResult(
        verdict=verdict,
        window_ids=inspection.window_ids,
        achieved_conditions=inspection.achieved_conditions,
        is_extrapolated=support.is_extrapolated,
        sample_values=inspection.sample_values,
        sample_ids=inspection.sample_ids,
        matched_indices=match.indices[match.weights > 0] if match else np.empty(0, dtype=int),
        matched_weights=match.weights[match.weights > 0] if match else np.empty(0),
        output_count=inspection.output_count,
        linked_windows=context.get_computed_linked_windows(),
    )


def _run_external_check(entry_point: EntryPoint, context: GateContext) -> CheckResult | None:
    """Load and run an installed check. One that does not load has failed."""
    try:
        check = load_external_check(entry_point)
    except Exception as error:
        _logger.debug("check %s did not load", entry_point.name, exc_info=True)
        detail = (
            f"could not be loaded: {format_error(error)}; repair or uninstall {format_package(entry_point)}"
        )
        return _build_unmeasured_result(entry_point.name, "failed", detail)
    return _run_check(check, context, threshold=None)


def _run_check(check: Check, context: GateContext, threshold: float | None) -> CheckResult | None:
    """Return the result of `check`, or None if it does not apply. A check that raises has failed."""
    try:
        is_applicable = check.is_applicable(context)
        if is_applicable is None:  # a missing return statement must not disable the check
            raise TailsmithError("is_applicable returned None; return True or False")
        if not is_applicable:
            return None
        return _combine_parts(check, list(check.measure(context)), threshold)
    except Exception as error:
        _logger.debug("check %s raised", check.name, exc_info=True)
        return _build_unmeasured_result(check.name, "failed", f"could not be measured: {format_error(error)}")


def _combine_parts(check: Check, parts: list[CheckPart], threshold: float | None) -> CheckResult:
    """Return the result of `check` from its worst part. `threshold` replaces the calibrated limit."""
    if not parts:
        raise TailsmithError("measure returned no parts")
    # A single part with the check's own name is reported in its own units; others as value / limit.
    is_single = len(parts) == 1 and parts[0].name == check.name
    measurements = [
        _read_measurement(part, as_ratio=not is_single)
        for part in parts
        if part.value is not None and part.limit is not None
    ]
    if not measurements:
        return _build_unmeasured_result(check.name, "uninformative", parts[0].detail)

    worst = max(measurements, key=lambda measurement: measurement.value)
    limit = threshold or worst.limit
    passed: bool | None = worst.value <= limit
    detail = worst.detail
    deciding_parts = [part for part in parts if part.name not in check.auxiliary_parts] or parts
    uninformative_names = [part.name for part in deciding_parts if not part.informative]
    is_tightened = limit < worst.limit
    if passed and len(uninformative_names) == len(deciding_parts) and not is_tightened:
        passed = None
        reason = next((part.detail for part in deciding_parts if part.value is None), _LIMIT_TOO_WIDE)
        detail = f"{reason} ({detail})"
    elif passed and uninformative_names:
        detail += f"; could not assess: {', '.join(uninformative_names)}"
    return CheckResult(
        name=check.name,
        value=worst.value,
        limit=limit,
        passed=passed,
        status=_STATUS_BY_PASSED[passed],
        detail=detail,
        typical=worst.typical,
        calibrated_limit=worst.limit if threshold else None,
        parts=[] if is_single else [_drop_findings_if_passed(part, limit) for part in parts],
        findings=parts[0].findings if is_single and passed is False else [],
    )


def _drop_findings_if_passed(part: CheckPart, max_ratio: float) -> CheckPart:
    """Return `part`, without its findings unless its value / limit exceeds `max_ratio`."""
    has_failed = part.value is not None and part.limit is not None and part.value / part.limit > max_ratio
    return part if has_failed else part.model_copy(update={"findings": []})


def _read_measurement(part: CheckPart, *, as_ratio: bool) -> _Measurement:
    """Return the numbers of `part`; with `as_ratio`, divided by its limit. Raise if they are invalid."""
    assert part.value is not None
    assert part.limit is not None
    if not (math.isfinite(part.value) and math.isfinite(part.limit)):
        raise TailsmithError(
            f"{part.name} has value {part.value} and limit {part.limit}; both must be finite"
        )
    if not as_ratio:
        return _Measurement(part.value, part.limit, part.typical, part.detail)
    if part.limit <= 0:
        raise TailsmithError(f"{part.name} has limit {part.limit}; the limit of a part must be positive")
    typical = None if part.typical is None else part.typical / part.limit
    return _Measurement(part.value / part.limit, 1.0, typical, f"{part.name}: {part.detail}")


def _build_unmeasured_result(name: str, status: CheckStatus, detail: str) -> CheckResult:
    passed = False if status == "failed" else None
    return CheckResult(name=name, value=None, limit=None, passed=passed, status=status, detail=detail)
