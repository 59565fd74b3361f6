"""The built-in checks, one module for each."""

from tailsmith.gate.checks.contract import ContractCheck
from tailsmith.gate.checks.controllability import ControllabilityCheck
from tailsmith.gate.checks.diversity import DiversityCheck
from tailsmith.gate.checks.dynamics import DynamicsCheck
from tailsmith.gate.checks.edge import EdgeCheck
from tailsmith.gate.checks.edit import EditCheck
from tailsmith.gate.checks.fdds import FddsCheck
from tailsmith.gate.checks.novelty import NoveltyCheck
from tailsmith.gate.checks.request import RequestCheck
from tailsmith.gate.checks.seams import SeamsCheck
from tailsmith.gate.checks.vds import VdsCheck
from tailsmith.gate.registry import Check

# In the order of the verdict.
BUILTIN_CHECKS: tuple[Check, ...] = (
    ContractCheck(),
    RequestCheck(),
    VdsCheck(),
    FddsCheck(),
    ControllabilityCheck(),
    NoveltyCheck(),
    DiversityCheck(),
    DynamicsCheck(),
    EditCheck(),
    SeamsCheck(),
    EdgeCheck(),
)
