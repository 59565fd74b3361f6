"""The `dynamics` check: candidates change over time as real windows do."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tailsmith.arrays import Array
from tailsmith.gate.breaks import FIXED_BREAK_PART, measure_fixed_breaks
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import CALIBRATION, DYNAMICS
from tailsmith.gate.context import GateContext
from tailsmith.gate.defects import DEFECT_PARTS, measure_defects
from tailsmith.gate.dependent_columns import DEPENDENT_COLUMNS_PART, measure_dependent_columns
from tailsmith.gate.dynamics_findings import build_feature_finding, describe_difference, list_feature_columns
from tailsmith.gate.features import WindowFeatures
from tailsmith.gate.findings import select_findings, select_main_contributors
from tailsmith.gate.jumps import FIXED_JUMP_PART, measure_fixed_jumps
from tailsmith.gate.outliers import (
    OUTLIER_WINDOWS_PART,
    SATURATION_PART,
    measure_out_of_range_values,
    measure_outlier_windows,
    measure_saturated_windows,
)
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.verdict import OUT_OF_RANGE_PART, CheckPart, Finding

# The keys of these two tables are those of `WindowFeatures.dynamics`.
_PART_NAME_BY_GROUP = {
    "correlation": "step correlation",
    "mean": "window mean",
    "profile": "average shape",
    "amplitude": "amplitude",
    "relative_amplitude": "relative amplitude",
    "roughness": "roughness",
    "asymmetry": "rise/fall asymmetry",
}
_PATTERN_LABEL_BY_GROUP = {
    "profile": "real windows follow a common curve, such as a daily cycle",
    "correlation": "real columns change together from step to step",
    "asymmetry": "real columns rise and fall at different speeds",
}


class DynamicsCheck(Check):
    """Compares the means of temporal features, tests for known defects, and counts extreme windows."""

    name = "dynamics"
    description = BUILTIN_DESCRIPTIONS[name]
    auxiliary_parts = (
        FIXED_JUMP_PART,
        FIXED_BREAK_PART,
        *DEFECT_PARTS,
        DEPENDENT_COLUMNS_PART,
        OUTLIER_WINDOWS_PART,
        SATURATION_PART,
        OUT_OF_RANGE_PART,
    )

    def measure(self, context: GateContext) -> list[CheckPart]:
        return [
            *measure_dynamics(context.comparison),
            *measure_fixed_jumps(context.comparison),
            *measure_fixed_breaks(context.comparison),
            *measure_defects(context.comparison),
            *measure_dependent_columns(context),
            measure_outlier_windows(context.comparison),
            measure_saturated_windows(context),
            measure_out_of_range_values(context),
        ]


class _FeatureScores(NamedTuple):
    """A feature's absolute differences from the real mean, in standard errors, for each channel or pair."""

    candidate: Array
    null: Array  # (draws, channels)
    corrupted: Array
    differences: Array  # candidate minus real, in the feature's own units


def measure_dynamics(comparison: Comparison) -> list[CheckPart]:
    """Return the parts that compare the mean temporal features of `comparison`.

    All are informative if any feature group would detect real windows with shuffled steps.
    """
    corrupted = comparison.corrupt_real_windows(lambda values, rng: rng.permuted(values, axis=1))
    group_parts = [_measure_group(comparison, group, corrupted) for group in comparison.real.dynamics]
    is_informative = any(part.informative for part in group_parts)
    parts = [*group_parts, *_measure_pattern_strengths(comparison), _measure_jitter(comparison)]
    return [part.model_copy(update={"informative": is_informative}) for part in parts]


def _measure_group(comparison: Comparison, group: str, corrupted: WindowFeatures) -> CheckPart:
    """Return the studentized differences of `group`, pooled over its features and channels."""
    names = list(comparison.real.dynamics[group])
    columns = list_feature_columns(comparison.reference.schema, group)
    scores = [_score_feature(comparison, group, name, corrupted) for name in names]
    candidate_scores = np.concatenate([score.candidate for score in scores])
    corrupted_scores = np.concatenate([score.corrupted for score in scores])
    null = _pool_scores(np.concatenate([score.null for score in scores], axis=-1))
    tail_factor = 1 + DYNAMICS.unseen_tail_margin * comparison.block_shortfall
    limit = max(tail_factor * comparison.compute_limit(null), DYNAMICS.min_score_limit)
    worst_feature, worst_index = divmod(int(candidate_scores.argmax()), len(columns))
    worst_difference = scores[worst_feature].differences[worst_index]
    description = describe_difference(names[worst_feature], columns[worst_index], worst_difference)

    def build_finding(score_index: int) -> Finding:
        feature_index, index = divmod(score_index, len(columns))
        return build_feature_finding(comparison, group, names[feature_index], index)

    return CheckPart(
        name=_PART_NAME_BY_GROUP[group],
        value=_pool_scores(candidate_scores),
        limit=limit,
        typical=np.median(null),
        informative=bool(_pool_scores(corrupted_scores) > limit),
        detail=f"largest difference from real windows: {description}",
        findings=select_findings(candidate_scores, limit, build_finding),
    )


def _pool_scores(scores: Array) -> Array:
    """Return (mean of `scores`⁴)^¼ over the last axis, which detects one large error or many small ones."""
    return np.asarray(np.square(np.square(scores)).mean(axis=-1) ** 0.25)


def _score_feature(
    comparison: Comparison, group: str, name: str, corrupted: WindowFeatures
) -> _FeatureScores:
    """Return the studentized differences of the feature `name` in `group`."""
    real = comparison.real.dynamics[group][name]
    is_curve = real.ndim == 3

    def compute_magnitude(differences: Array) -> Array:
        return np.asarray(np.sqrt((differences**2).mean(axis=-1)) if is_curve else np.abs(differences))

    difference = comparison.compute_difference(real, comparison.candidate.dynamics[group][name])
    corrupted_difference = corrupted.dynamics[group][name].mean(axis=0) - difference.expected

    # A feature that hardly varies among the matched windows, such as rain during frost, may vary in a new
    # sample, and then for a whole block at once. The baseline's deviation gives its error a floor.
    weights = comparison.match.weights
    is_at_median = compute_magnitude(real - np.median(real[weights > 0], axis=0)) == 0
    is_near_constant = weights @ is_at_median > DYNAMICS.near_constant_fraction
    sample_size = np.where(
        is_near_constant, comparison.effective_block_count, comparison.match.effective_size
    )
    baseline_deviation = compute_magnitude(comparison.reference.baseline.dynamics[group][name].std(axis=0))
    min_deviation = (
        DYNAMICS.min_baseline_deviation_fraction * baseline_deviation + DYNAMICS.min_deviation_offset
    )
    min_error = min_deviation * np.sqrt(comparison.variance_factor / sample_size)
    min_error = np.maximum(min_error, CALIBRATION.sensor_tolerance - baseline_deviation / 2)

    trend_error = compute_magnitude(difference.trend)
    error, null_errors = (
        np.maximum(np.hypot(compute_magnitude(standard_error), trend_error), min_error)
        for standard_error in comparison.compute_standard_errors(real)
    )
    return _FeatureScores(
        candidate=compute_magnitude(difference.observed) / error,
        null=compute_magnitude(difference.null) / null_errors,
        corrupted=compute_magnitude(corrupted_difference) / error,
        differences=difference.observed,
    )


def _measure_pattern_strengths(comparison: Comparison) -> Iterator[CheckPart]:
    """Yield 1 − candidate strength / real strength for each pattern, such as a daily cycle.

    This is a matched filter: a window's strength is Σ xμ / σ² over all features x of a group, with real mean
    μ and variance σ². One test of all channels finds a wrong phase or direction in a sample that is too small
    for a test of each.
    """
    weights = comparison.match.weights
    _, blocks = np.unique(comparison.real_blocks, return_inverse=True)
    block_weights = sparse.csr_array((weights, (blocks, np.arange(len(blocks)))))
    for group, label in _PATTERN_LABEL_BY_GROUP.items():
        if group not in comparison.real.dynamics:
            continue
        real = _flatten_group(comparison.real, group)
        candidate = _flatten_group(comparison.candidate, group)
        pattern = weights @ real
        variance = weights @ (real - pattern) ** 2
        variance += DYNAMICS.pattern_variance_shrinkage * variance.mean() + 1e-9
        # A real window is scored against the pattern of the other blocks, as a new one would be.
        remaining_weights = np.maximum(1 - block_weights.sum(axis=1), 1e-9)
        leave_out_patterns = (pattern - block_weights @ real) / remaining_weights[:, None]
        real_strengths = (real * leave_out_patterns[blocks] / variance).sum(axis=1)
        difference = comparison.compute_moderated_difference(real_strengths, candidate @ (pattern / variance))
        has_pattern = difference.expected > difference.null.std()
        if not has_pattern:
            continue
        loss = -difference.observed / difference.expected
        null = np.abs(difference.null / difference.expected)
        yield CheckPart(
            name=f"strength of {_PART_NAME_BY_GROUP[group]}",
            value=loss,
            limit=max(comparison.compute_limit(null), DYNAMICS.min_pattern_loss_limit),
            typical=np.median(null),
            detail=f"{label}; these windows show {1 - loss:.0%} of that effect (only too little fails)",
            findings=_list_pattern_findings(comparison, group, pattern / variance),
        )


def _list_pattern_findings(comparison: Comparison, group: str, coefficients: Array) -> list[Finding]:
    """Return the columns that lose most of the strength of `group`, which is features @ `coefficients`."""
    columns = list_feature_columns(comparison.reference.schema, group)
    real_mean = comparison.match.weights @ _flatten_group(comparison.real, group)
    candidate_mean = _flatten_group(comparison.candidate, group).mean(axis=0)
    real, candidate = (
        (mean * coefficients).reshape(len(columns), -1).sum(axis=1) for mean in (real_mean, candidate_mean)
    )
    statistic = f"{_PART_NAME_BY_GROUP[group]}, relative to its real strength"
    return select_main_contributors(
        real - candidate,
        lambda index: Finding(
            columns=columns[index], statistic=statistic, generated=candidate[index] / real[index], real=1
        ),
    )


def _flatten_group(features: WindowFeatures, group: str) -> Array:
    """Return all features of `group` side by side, shape (windows, features), ordered by channel."""
    return np.stack(list(features.dynamics[group].values()), axis=2).reshape(len(features), -1)


def _measure_jitter(comparison: Comparison) -> CheckPart:
    """Return the difference in mean log jitter: smoothing or added noise moves every signal the same way."""
    real, candidate = (
        side.dynamics["roughness"]["jitter"][:, : side.signal_count]
        for side in (comparison.real, comparison.candidate)
    )
    difference = comparison.compute_moderated_difference(real.mean(axis=1), candidate.mean(axis=1))
    signal_errors = np.sign(difference.observed) * (candidate.mean(axis=0) - comparison.match.weights @ real)
    null = np.abs(difference.null)
    return CheckPart(
        name="noise level",
        value=abs(difference.observed),
        limit=max(comparison.compute_limit(null), DYNAMICS.min_jitter_limit),
        typical=np.median(null),
        detail=f"the signals have {np.exp(difference.observed):.0%} of the real high-frequency noise",
        findings=select_main_contributors(
            signal_errors, partial(build_feature_finding, comparison, "roughness", "jitter")
        ),
    )
