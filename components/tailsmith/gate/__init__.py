"""The gate, which validates candidate windows against real windows with similar conditions.

A *candidate* is a window under test. A *time block* is a period of consecutive real windows; blocks are the
unit of resampling, because adjacent windows are correlated. A check returns *parts*, each one statistic with
its limit. A part is *informative* if its limit is tight enough to detect an error.

A package that adds a check imports `Check`, `CheckPart`, `Finding` and `GateContext` from here.

The names are imported on first use. `tailsmith.gate.registry` can therefore be imported without SciPy,
scikit-learn and Great Expectations, which take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tailsmith.gate.context import GateContext
    from tailsmith.gate.reference import Reference
    from tailsmith.gate.registry import Check
    from tailsmith.gate.runner import GateResult, run_gate
    from tailsmith.gate.supplement import WindowSampler
    from tailsmith.verdict import CheckPart, Finding

__all__ = [
    "Check",
    "CheckPart",
    "Finding",
    "GateContext",
    "GateResult",
    "Reference",
    "WindowSampler",
    "run_gate",
]

_MODULE_BY_NAME = {
    "Check": "tailsmith.gate.registry",
    "CheckPart": "tailsmith.verdict",
    "Finding": "tailsmith.verdict",
    "GateContext": "tailsmith.gate.context",
    "GateResult": "tailsmith.gate.runner",
    "Reference": "tailsmith.gate.reference",
    "WindowSampler": "tailsmith.gate.supplement",
    "run_gate": "tailsmith.gate.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)
