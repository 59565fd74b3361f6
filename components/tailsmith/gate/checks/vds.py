"""The `vds` check (value distribution shift): each channel's values are distributed as in real windows."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import CALIBRATION, MMD
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import WindowFeatures, list_numeric_names
from tailsmith.gate.mmd import MmdVariables, measure_mmd
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.verdict import CheckPart


class VdsCheck(Check):
    """Compares the distribution of each numeric channel with that in the matched real windows."""

    name = "vds"
    description = BUILTIN_DESCRIPTIONS[name]

    def measure(self, context: GateContext) -> list[CheckPart]:
        return [measure_vds(context.comparison)]


def measure_vds(comparison: Comparison) -> CheckPart:
    """Return the VDS of `comparison`: the mean MMD² over channels, with the real range scaled to [0, 1]."""
    reference = comparison.reference
    channels = reference.schema.numeric_channels
    low, high = (bound[channels] for bound in reference.bounds)
    width = np.where(high > low, high - low, 1)

    def scale_values(features: WindowFeatures) -> Array:
        return np.asarray((features.values[:, :, channels] - low) / width)

    def shift_values(values: Array, rng: np.random.Generator) -> Array:
        return np.asarray(values + MMD.corruption_shift * reference.channel_deviations)

    corrupted = comparison.corrupt_real_windows(shift_values)
    tolerances = CALIBRATION.sensor_tolerance * reference.channel_deviations[channels] / width
    variables = MmdVariables(
        scale_values,
        MMD.value_range,
        tolerances,
        columns=[(name,) for name in list_numeric_names(reference.schema)],
        label="the distribution of {}",
        sample_name="readings",
        unscale=lambda samples, variable: samples * width[variable] + low[variable],
    )
    return measure_mmd(VdsCheck.name, comparison, variables, corrupted)
