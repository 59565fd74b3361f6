"""The `fdds` check (functional dependency distribution shift): channels are correlated as in real windows."""

from functools import cache

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison, build_unmeasured_part
from tailsmith.gate.config import MMD
from tailsmith.gate.context import GateContext
from tailsmith.gate.defects import shuffle_channels
from tailsmith.gate.features import (
    WindowFeatures,
    compute_pair_correlations,
    list_numeric_names,
    list_pair_names,
)
from tailsmith.gate.mmd import MmdVariables, measure_mmd
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.verdict import CheckPart


class FddsCheck(Check):
    """Compares the distribution of within-window correlations with that in the matched real windows."""

    name = "fdds"
    description = BUILTIN_DESCRIPTIONS[name]

    def measure(self, context: GateContext) -> list[CheckPart]:
        return [measure_fdds(context.comparison)]


def measure_fdds(comparison: Comparison) -> CheckPart:
    """Return the FDDS of `comparison`: the mean over channel pairs of the MMD² between their correlations."""
    schema = comparison.reference.schema
    channel_names = list_numeric_names(schema)
    if len(channel_names) < 2:
        return build_unmeasured_part(FddsCheck.name, "correlations need at least two numeric columns")

    @cache
    def compute_correlations(features: WindowFeatures) -> Array:
        return compute_pair_correlations(features.values[:, :, schema.numeric_channels])[:, None]

    pairs = list_pair_names(channel_names)
    corrupted = comparison.corrupt_real_windows(shuffle_channels)
    # A correlation that varies between real windows needs no tolerance: that variation gives its limit.
    real_deviations = compute_correlations(comparison.real).std(axis=(0, 1))
    variables = MmdVariables(
        compute_correlations,
        MMD.correlation_range,
        tolerances=np.maximum(MMD.correlation_tolerance - real_deviations, 0),
        columns=pairs,
        label="the correlation between {}",
        sample_name="within-window correlations",
    )
    return measure_mmd(FddsCheck.name, comparison, variables, corrupted)
