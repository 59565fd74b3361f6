"""The part of the `dynamics` check for columns that are functions of the others, such as a power curve."""

from collections.abc import Iterator

import numpy as np

from tailsmith.gate.config import READINGS
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import list_numeric_names
from tailsmith.gate.findings import select_main_contributors
from tailsmith.verdict import CheckPart, Finding

DEPENDENT_COLUMNS_PART = "dependent columns"


def measure_dependent_columns(context: GateContext) -> Iterator[CheckPart]:
    """Yield the rate of candidates in `context` with a reading that contradicts the other columns.

    Nothing is yielded unless the other columns determine some column in the training windows. Real events
    hardly vary in such a relation, so a few of them suffice to test it. Beyond the real data it is unknown.
    """
    comparison = context.comparison
    model = comparison.reference.reading_model
    if context.is_extrapolated or np.isinf(model.residual_limits).all():
        return
    real, candidate = (
        model.compute_max_residuals(side.standardized) > model.residual_limits
        for side in (comparison.real, comparison.candidate)
    )
    part = comparison.measure_rate(
        DEPENDENT_COLUMNS_PART,
        np.asarray(real.any(axis=1)),
        np.asarray(candidate.any(axis=1)),
        "have a reading that contradicts the columns that determine it",
        READINGS.min_contradiction_rate_margin,
    )
    names = list_numeric_names(comparison.reference.schema)
    real_rates = comparison.match.weights @ real
    candidate_rates = np.mean(candidate, axis=0)

    def build_finding(index: int) -> Finding:
        return Finding(
            columns=(names[model.channels[index]],),
            statistic="percentage of windows that contradict the other columns",
            generated=100 * candidate_rates[index],
            real=100 * real_rates[index],
        )

    findings = select_main_contributors(candidate_rates - real_rates, build_finding)
    yield part.model_copy(update={"findings": findings})
