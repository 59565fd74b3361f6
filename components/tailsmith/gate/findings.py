"""Selects the columns that a failing part names."""

from collections.abc import Callable

import numpy as np

from tailsmith.arrays import Array
from tailsmith.verdict import Finding

MAX_FINDINGS_PER_PART = 12  # a source with hundreds of columns would otherwise fill the manifest


def select_findings(errors: Array, limit: float, build_finding: Callable[[int], Finding]) -> list[Finding]:
    """Return `build_finding(index)` for each index of `errors` above `limit`, the largest first."""
    indices = np.argsort(-errors, kind="stable")[:MAX_FINDINGS_PER_PART]
    return [build_finding(int(index)) for index in indices if errors[index] > limit]


def select_main_contributors(errors: Array, build_finding: Callable[[int], Finding]) -> list[Finding]:
    """Like `select_findings`, for a part that pools columns: those with over half the largest error."""
    return select_findings(errors, max(float(errors.max()) / 2, 0), build_finding)
