"""The `controllability` check: the signals respond to each requested condition as real signals do.

A ridge regression predicts the condition from the signals. The response is its prediction on a set of windows
minus that on control windows of the same entities and seasons. The check compares the candidates' response
with the matched real windows', which is predicted out of fold.
"""

from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison, build_unmeasured_part
from tailsmith.gate.config import CALIBRATION, CONTROLLABILITY
from tailsmith.gate.context import GateContext
from tailsmith.gate.cross_validation import predict_out_of_fold
from tailsmith.gate.features import WindowFeatures, list_numeric_names
from tailsmith.gate.findings import select_main_contributors
from tailsmith.gate.reference import Reference
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.gate.subsampling import subsample_weights
from tailsmith.verdict import CheckPart, Finding
from tailsmith.windows.clock import NANOSECONDS_PER_DAY
from tailsmith.windows.condition_space import compute_year_phase

_OUTLIER_RATE_PART = "outlier rate"


class ControllabilityCheck(Check):
    """Measures the response to each requested condition, and the rate of outliers."""

    name = "controllability"
    description = BUILTIN_DESCRIPTIONS[name]
    auxiliary_parts = (_OUTLIER_RATE_PART,)

    def measure(self, context: GateContext) -> list[CheckPart]:
        comparison = context.comparison
        responses = _measure_responses(comparison, context.request.requested_conditions)
        return [*responses, _measure_outlier_rate(comparison)]


class _RegressionSample(NamedTuple):
    """The matched real windows and the control windows, with each window's weight in both groups."""

    indices: Array
    matched_weights: Array
    control_weights: Array


def _measure_responses(comparison: Comparison, requested_conditions: list[int]) -> list[CheckPart]:
    """Return one part for each of `requested_conditions`."""
    if not requested_conditions:
        return []
    if not comparison.reference.response_channels:
        return [
            build_unmeasured_part("response", "no signal can respond, because each is itself a condition")
        ]
    candidate_features = comparison.reference.compute_response_features(comparison.candidate)
    return [
        _measure_response(comparison, index, requested_conditions, candidate_features)
        for index in requested_conditions
    ]


def _measure_response(
    comparison: Comparison, condition_index: int, requested_conditions: list[int], candidate_features: Array
) -> CheckPart:
    """Return how far the candidates' response to one condition is from the real response, as a fraction.

    With y the encoded condition and ŷ its prediction, both relative to the controls, the response of a set of
    windows is the slope Σ ŷ·y / Σ y·y.
    """
    reference = comparison.reference
    real = reference.real
    condition_name = reference.schema.conditions[condition_index].name
    part_name = f"response to {condition_name}"
    sample = _select_regression_sample(comparison, condition_index, requested_conditions)

    real_targets, candidate_targets = _encode_targets(comparison, condition_index, sample)
    real_norms = (real_targets**2).sum(axis=1)
    real_contrast = sample.matched_weights @ real_norms
    candidate_contrast = (candidate_targets**2).sum(axis=1).mean()
    if min(real_contrast, candidate_contrast) < CONTROLLABILITY.min_contrast:
        reason = f"all real windows of these entities and seasons have this same {condition_name}"
        return build_unmeasured_part(part_name, reason)

    real_predictions, candidate_predictions = _predict_targets(
        reference, sample, real_targets, candidate_features
    )
    real_products = (real_predictions * real_targets).sum(axis=1)
    real_slope = sample.matched_weights @ real_products / real_contrast

    # Each window's residual from the real slope, as a fraction of the whole real response.
    residuals = np.zeros(len(real))
    total_response = abs(real_slope) * real_contrast + 1e-12
    residuals[sample.indices] = (real_products - real_slope * real_norms) / total_response
    matched_residuals = residuals[comparison.match.indices]
    null = comparison.compute_difference(matched_residuals, np.zeros(1), use_trend=False).null
    relative_error = null.std() / np.sqrt(comparison.variance_factor)
    if real_slope <= 0 or relative_error > CONTROLLABILITY.max_response_error:
        return build_unmeasured_part(
            part_name, f"{condition_name} has no measurable effect on the real signals"
        )

    candidate_slope = (candidate_predictions * candidate_targets).sum(axis=1).mean() / candidate_contrast
    slope_ratio = candidate_slope / real_slope
    # Beyond the real data, the response may keep growing (ratio 1) or saturate (this ratio).
    saturated_ratio = min(1.0, float(np.sqrt(real_contrast / candidate_contrast)))
    # Few blocks make both the variance and the regression uncertain, so they widen the limit twice.
    limit = max(comparison.compute_limit(np.abs(null), power=2), CONTROLLABILITY.min_response_limit)
    return CheckPart(
        name=part_name,
        value=max(slope_ratio - 1, saturated_ratio - slope_ratio, 0) / saturated_ratio,
        limit=limit,
        typical=np.median(np.abs(null)),
        informative=limit < 1,  # no response at all has the value 1
        detail=f"its effect on the signals is {slope_ratio:.0%} of its effect in real windows",
        condition=condition_name,
    )


def _select_regression_sample(
    comparison: Comparison, condition_index: int, requested_conditions: list[int]
) -> _RegressionSample:
    """Return the matched real windows together with controls for the condition `condition_index`.

    Controls have the matched windows' mix of entities, months and other requested categories
    (post-stratification). The regression then cannot attribute the effect of a season or an entity to the
    condition.
    """
    real = comparison.reference.real
    schema = comparison.reference.schema
    match = comparison.match
    stratifying_conditions = [
        index
        for index, condition in enumerate(schema.conditions)
        if index != condition_index
        and condition.kind != "numeric"
        and (condition.is_entity or index in requested_conditions)
    ]
    min_duration = CONTROLLABILITY.min_seasonal_days * NANOSECONDS_PER_DAY
    has_seasons = schema.clock.is_temporal and schema.clock.visible_duration > min_duration
    months = np.floor(12 * compute_year_phase(real.start)) * has_seasons
    stratum_keys = np.column_stack([real.conditions[:, stratifying_conditions], months])
    _, strata = np.unique(stratum_keys, axis=0, return_inverse=True)
    matched_fractions = np.bincount(strata[match.indices], match.weights, strata.max() + 1)
    stratum_factors = matched_fractions / np.bincount(strata, real.weights)
    control_weights = subsample_weights(
        stratum_factors[strata] * real.weights, CONTROLLABILITY.max_control_windows
    )

    matched_weights = np.zeros(len(real))
    matched_weights[match.indices] = match.weights
    indices = np.flatnonzero(control_weights + matched_weights)
    return _RegressionSample(indices, matched_weights[indices], control_weights[indices])


def _encode_targets(
    comparison: Comparison, condition_index: int, sample: _RegressionSample
) -> tuple[Array, Array]:
    """Return the encoded condition of `sample` and of the candidates, minus the controls' mean."""
    reference = comparison.reference
    real_values = reference.real.conditions[sample.indices, condition_index]
    candidate_values = reference.schema.compute_conditions(comparison.candidate.values)[:, condition_index]
    real_encoded = reference.condition_space.encode_condition(condition_index, real_values)
    candidate_encoded = reference.condition_space.encode_condition(condition_index, candidate_values)
    control_mean = sample.control_weights @ real_encoded
    return real_encoded - control_mean, candidate_encoded - control_mean


def _predict_targets(
    reference: Reference, sample: _RegressionSample, real_targets: Array, candidate_features: Array
) -> tuple[Array, Array]:
    """Return the predicted condition of `sample` and of the candidates, minus the controls' mean."""
    real = reference.real
    real_predictions, candidate_predictions = predict_out_of_fold(
        features=reference.select_response_features(sample.indices),
        targets=real_targets,
        weights=(sample.control_weights + sample.matched_weights) / 2,
        blocks=real.block[sample.indices],
        candidate_features=candidate_features,
        summary_count=2 * len(reference.response_channels),
    )
    control_mean = sample.control_weights @ real_predictions
    return real_predictions - control_mean, candidate_predictions - control_mean


def _measure_outlier_rate(comparison: Comparison) -> CheckPart:
    """Return the difference in ECOD's outlier rate. It is two-sided: more outliers is not better."""
    reference = comparison.reference
    is_training = np.isin(comparison.match.indices, reference.baseline_indices)
    real_scores = _score_signals(reference, comparison.real, is_training)
    candidate_scores = _score_signals(reference, comparison.candidate, is_training=False)
    real_flags = (real_scores.sum(axis=1) > reference.ecod.threshold).astype(float)
    candidate_flags = (candidate_scores.sum(axis=1) > reference.ecod.threshold).astype(float)
    difference = comparison.compute_difference(real_flags, candidate_flags)
    # Outliers come in events, so a sample may have one more block of them than the real windows show.
    sample_blocks = comparison.size_ratio * comparison.effective_block_count
    margin = max(CALIBRATION.rate_margin_windows / len(candidate_flags), 1 / sample_blocks)
    real_rate = comparison.match.weights @ real_flags
    limit = max(
        comparison.compute_limit(np.abs(difference.null)),
        comparison.compute_binomial_margin(min(real_rate, 1 - real_rate)),
        CONTROLLABILITY.min_outlier_rate_limit + margin,
    )
    real_means = comparison.match.weights @ real_scores
    candidate_means = candidate_scores.mean(axis=0)

    def build_finding(signal: int) -> Finding:
        columns = (list_numeric_names(reference.schema)[signal],)
        statistic = "mean ECOD outlier score"
        return Finding(
            columns=columns, statistic=statistic, generated=candidate_means[signal], real=real_means[signal]
        )

    return CheckPart(
        name=_OUTLIER_RATE_PART,
        value=abs(difference.observed),
        limit=limit,
        typical=np.median(np.abs(difference.null)),
        informative=limit < max(difference.expected, 1 - difference.expected),
        detail=f"the ECOD outlier detector flags {candidate_flags.mean():.1%} of the windows "
        f"(real windows with similar conditions: {real_rate:.1%})",
        findings=select_main_contributors(
            np.sign(difference.observed) * (candidate_means - real_means), build_finding
        ),
    )


def _score_signals(reference: Reference, features: WindowFeatures, is_training: Array | bool) -> Array:
    """Return each signal's share of the ECOD score, shape (windows, signals). See `Ecod.score_features`.

    ECOD uses ranks, so it would flag any difference at all in a feature that hardly varies. Each feature is
    therefore first moved toward its median by the sensor tolerance.
    """
    sorted_values = reference.ecod.sorted_values
    medians = sorted_values[:, sorted_values.shape[1] // 2]
    tolerance = CALIBRATION.sensor_tolerance
    rows = np.clip(medians, features.summary - tolerance, features.summary + tolerance)
    scores = reference.ecod.score_features(rows, is_training)
    return np.asarray(scores.reshape(len(features), -1, features.signal_count).sum(axis=1))
