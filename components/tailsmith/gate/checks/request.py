"""The `request` check: every window meets the requested conditions."""

from tailsmith.gate.context import GateContext
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.verdict import CheckPart


class RequestCheck(Check):
    """Counts the windows that violate any requested condition. None is allowed."""

    name = "request"
    description = BUILTIN_DESCRIPTIONS[name]

    def measure(self, context: GateContext) -> list[CheckPart]:
        context.require_windows()
        request = context.request
        window_ids = context.inspection.window_ids.astype(int) if request.is_id_dependent else None
        is_violated = request.find_violations(context.inspection.achieved_conditions, window_ids)
        messages = [
            f"{count:,} windows do not have the requested {context.schema.conditions[index].name}"
            for index, count in zip(request.constrained_conditions, is_violated.sum(axis=0), strict=True)
            if count
        ]
        detail = "; ".join(messages) or "every window meets the requested conditions"
        return [CheckPart(name=self.name, value=is_violated.any(axis=1).sum(), limit=0, detail=detail)]
