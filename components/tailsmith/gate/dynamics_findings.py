"""Describes the features of `WindowFeatures.dynamics` to users, in interpretable units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.features import list_numeric_names, list_pair_names
from tailsmith.verdict import Finding
from tailsmith.windows import Schema


class _Description(NamedTuple):
    """A feature's `label`, with {} for its columns, and the `statistic` that `convert` gives of its mean."""

    label: str
    statistic: str
    convert: Callable[[Array], Array] = np.asarray


_DESCRIPTION_BY_FEATURE = {
    "step_correlation": _Description(
        "the correlation between step-to-step changes of {}", "correlation of step-to-step changes"
    ),
    "mean": _Description("the mean of {}", "mean"),
    "residual_mean": _Description(
        "the mean of {} relative to the other columns",
        "mean given the other columns, in standard deviations",
        np.sinh,
    ),
    "profile": _Description(
        "the average curve of {} over a window",
        "average curve at step {}, in within-window standard deviations",
    ),
    "amplitude": _Description(
        "the within-window standard deviation of {}", "within-window standard deviation"
    ),
    "residual_amplitude": _Description(
        "the within-window standard deviation of {} relative to the other columns",
        "amplitude, as a multiple of what the other columns predict",
        lambda residual: np.exp(np.sinh(residual)),
    ),
    "skewness": _Description("the within-window skewness of {}", "within-window skewness", np.sinh),
    "step_size": _Description(
        "the average step-to-step change of {}", "average step, in within-window standard deviations", np.exp
    ),
    "jitter": _Description(
        "the high-frequency noise in {}", "change between steps, in average steps", np.exp
    ),
    "largest_step": _Description(
        "the largest step-to-step change of {}", "largest step, in average steps", np.exp
    ),
    "step_skewness": _Description(
        "the steepness of rises relative to falls in {}", "skewness of steps", np.sinh
    ),
    "rise_fraction": _Description(
        "the fraction of steps at which {} rises", "fraction of rising steps minus that of falling steps"
    ),
}
# These features are of log-transformed, standardized values, so they are reported from the readings instead.
_REDUCTION_BY_FEATURE: dict[str, Callable[..., Array]] = {"mean": np.mean, "amplitude": np.std}


def list_feature_columns(schema: Schema, group: str) -> list[tuple[str, ...]]:
    """Return the column, or the pair of columns, of each entry on the channel axis of `group`'s features."""
    names = list_numeric_names(schema)
    return list_pair_names(names) if group == "correlation" else [(name,) for name in names]


def describe_difference(feature_name: str, columns: tuple[str, ...], difference: Array) -> str:
    """Return a phrase for `feature_name` of `columns`, with the sign of `difference` unless it is a curve."""
    label = _DESCRIPTION_BY_FEATURE[feature_name].label.format(" and ".join(columns))
    return label if difference.ndim else f"{label} is {'higher' if difference > 0 else 'lower'}"


def build_feature_finding(comparison: Comparison, group: str, feature_name: str, index: int) -> Finding:
    """Return the candidates' and the real mean of `feature_name` in `group`, for channel or pair `index`."""
    schema = comparison.reference.schema
    _, statistic, convert = _DESCRIPTION_BY_FEATURE[feature_name]
    sides = (comparison.real, comparison.candidate)
    if reduce := _REDUCTION_BY_FEATURE.get(feature_name):
        real, candidate = (
            reduce(side.values[:, :, schema.numeric_channels[index]], axis=1) for side in sides
        )
    else:
        real, candidate = (side.dynamics[group][feature_name][:, index] for side in sides)
    real_mean = comparison.match.weights @ real
    candidate_mean = candidate.mean(axis=0)
    if real.ndim > 1:
        point = int(np.abs(candidate_mean - real_mean).argmax())
        steps = np.array_split(np.arange(schema.window_length), len(real_mean))[point]
        statistic = statistic.format(steps[0])
        real_mean = real_mean[point]
        candidate_mean = candidate_mean[point]
    return Finding(
        columns=list_feature_columns(schema, group)[index],
        statistic=statistic,
        generated=float(convert(candidate_mean)),
        real=float(convert(real_mean)),
    )
