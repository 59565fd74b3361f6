"""The interface of a check, and the built-in and installed checks by name. Imports no numerical library."""

import logging
from abc import ABC, abstractmethod
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, ClassVar

from tailsmith.errors import TailsmithError
from tailsmith.verdict import CONTROLS_CHECK

if TYPE_CHECKING:
    from tailsmith.gate.context import GateContext
    from tailsmith.verdict import CheckPart

ENTRY_POINT_GROUP = "tailsmith.checks"

# Here and not in `checks/`, so that the terminal and the report can show them without importing the checks.
BUILTIN_DESCRIPTIONS = {
    "contract": "Every row has the columns, bounds, rules and time steps that the contract declares.",
    "request": "Every window meets the requested conditions.",
    "vds": "Value distribution shift (VDS): each column's values are distributed as in real data.",
    "fdds": "Functional dependency distribution shift (FDDS): columns are correlated as in real data.",
    "controllability": "The signals respond to the requested conditions as strongly as real signals do.",
    "novelty": "The windows are not copies or near-copies of training windows.",
    "diversity": "The windows differ from one another as much as real windows do.",
    "dynamics": "The signals rise, fall and fluctuate over time as real signals do.",
    "edit": "Each edited window changed, and kept what the edit was not asked to change.",
    "seams": "Long series cross window boundaries without jumps, and keep the real autocorrelation.",
    "edge": "For a request beyond the real data, the model reproduces the nearest held-out real windows.",
}


class Check(ABC):
    """One test that candidate windows must pass. The gate constructs it without arguments for each run.

    Attributes:
        name: The check's name in verdicts. For an installed check, it must equal the entry point's name.
        description: One line that states what holds when the check passes.
        auxiliary_parts: Names of the parts that can fail the check, but are not enough to pass it: if no
            other part is informative, the check is uninformative.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    auxiliary_parts: ClassVar[tuple[str, ...]] = ()

    def is_applicable(self, context: "GateContext") -> bool:
        """Return whether the check runs for `context`. If not, the verdict omits it."""
        return True

    @abstractmethod
    def measure(self, context: "GateContext") -> "list[CheckPart]":
        """Return one or more measurements of `context`. A `value` above its `limit` fails the check."""


def get_check_description(name: str) -> str:
    """Return the one-line description of the check `name`, or "" if it is not installed or does not load.

    A stored version can name a check that is no longer available, and must still be shown.
    """
    if name in BUILTIN_DESCRIPTIONS:
        return BUILTIN_DESCRIPTIONS[name]
    if name == CONTROLS_CHECK:
        return (
            "The controls do not meet the request, and pass the same checks against real windows like them."
        )
    try:
        return load_external_check(entry_points(group=ENTRY_POINT_GROUP)[name]).description
    except Exception:
        logging.getLogger(__name__).debug("no description for check %s", name, exc_info=True)
        return ""


def list_external_check_versions() -> list[str]:
    """Return "check (package version)" for each installed check, sorted, without importing any of them.

    The request hash includes these, so that adding, removing or upgrading a check invalidates cached results.
    """
    return [f"{entry_point.name} ({format_package(entry_point)})" for entry_point in find_external_checks()]


def find_external_checks() -> list[EntryPoint]:
    """Return the entry points of the installed checks, sorted by name.

    Raises:
        TailsmithError: Two checks have the same name, so one would hide the other's result.
    """
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry_point: entry_point.name)
    package_by_name = dict.fromkeys([*BUILTIN_DESCRIPTIONS, CONTROLS_CHECK], "tailsmith")
    for entry_point in installed:
        package = format_package(entry_point)
        if entry_point.name in package_by_name:
            raise TailsmithError(
                f"{package_by_name[entry_point.name]} and {package} both define the check "
                f"{entry_point.name!r}; rename its entry point or uninstall {package}"
            )
        package_by_name[entry_point.name] = package
    return installed


def load_external_check(entry_point: EntryPoint) -> Check:
    """Import and construct the check that `entry_point` names, and raise if it is not a valid `Check`."""
    check_class = entry_point.load()
    if not (isinstance(check_class, type) and issubclass(check_class, Check)):
        raise TypeError(f"{entry_point.value} is not a subclass of tailsmith.gate.Check")
    if check_class.name != entry_point.name:
        raise ValueError(f"its name is {check_class.name!r}, but its entry point's is {entry_point.name!r}")
    return check_class()


def format_package(entry_point: EntryPoint) -> str:
    """Return the name and version of the package that declares `entry_point`."""
    assert entry_point.dist is not None
    return f"{entry_point.dist.name} {entry_point.dist.version}"
