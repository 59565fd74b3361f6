"""The `contract` check: every row has the declared columns, bounds, rules and time steps."""

from tailsmith.gate.context import GateContext
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.verdict import CheckPart


class ContractCheck(Check):
    """Reports the violations that the inspection counted in all rows. None is allowed."""

    name = "contract"
    description = BUILTIN_DESCRIPTIONS[name]

    def measure(self, context: GateContext) -> list[CheckPart]:
        inspection = context.inspection
        unit = "series" if context.request.series else "windows"
        detail = (
            inspection.describe_violations() or f"all {inspection.output_count:,} {unit} meet the contract"
        )
        return [CheckPart(name=self.name, value=inspection.violations.total(), limit=0, detail=detail)]
