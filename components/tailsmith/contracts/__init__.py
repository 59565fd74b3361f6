"""The documents that users write: a contract describes a source, and a scenario requests data."""

from tailsmith.contracts.condition_specs import Range
from tailsmith.contracts.contract import Contract
from tailsmith.contracts.document import Level, Thresholds
from tailsmith.contracts.rules import Rule
from tailsmith.contracts.scenario import Scenario
from tailsmith.contracts.source_format import CsvDialect

__all__ = ["Contract", "CsvDialect", "Level", "Range", "Rule", "Scenario", "Thresholds"]
