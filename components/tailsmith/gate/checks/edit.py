"""The `edit` check: each edited window changed, and kept what the edit was not asked to change."""

import numpy as np
from scipy.spatial.distance import cdist

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison, build_unmeasured_part
from tailsmith.gate.config import EDIT
from tailsmith.gate.context import GateContext
from tailsmith.gate.features import WindowFeatures
from tailsmith.gate.reference import Reference
from tailsmith.gate.registry import BUILTIN_DESCRIPTIONS, Check
from tailsmith.verdict import CheckPart
from tailsmith.windows.edit import Edit


class EditCheck(Check):
    """Compares each sampled candidate with the original window that it was edited from."""

    name = "edit"
    description = BUILTIN_DESCRIPTIONS[name]

    def is_applicable(self, context: GateContext) -> bool:
        return bool(context.request.edit)

    def measure(self, context: GateContext) -> list[CheckPart]:
        assert context.request.edit is not None
        comparison = context.comparison
        reference = context.reference
        edit = context.request.edit[context.inspection.sample_ids.astype(int)]
        original = reference.compute_features(edit.original_values)
        edited = reference.compute_features(context.inspection.sample_values)
        parts = [_measure_preserved_conditions(edit, edited.values)]
        if reference.response_channels:
            parts.append(_measure_preserved_shape(comparison, original, edited))
            parts.append(_measure_preserved_residuals(reference, original, edited))
        parts.append(_measure_unchanged_windows(original, edited))
        return parts


def _measure_preserved_conditions(edit: Edit, edited_values: Array) -> CheckPart:
    """Return the number of windows in which a preserved condition's column moved by more than its resolution.

    A column that a rule ties to another may have to change; `request` still checks its summary.
    """
    schema = edit.schema
    rule_columns = {column for rule in schema.contract.parse_rules() for column in rule.columns}
    is_altered = np.zeros(len(edited_values), dtype=bool)
    altered_columns = []
    for channel_index in sorted({schema.conditions[index].channel for index in edit.preserved_conditions}):
        channel = schema.channels[channel_index]
        if channel.name in rule_columns or channel.copy_of:
            continue
        original = edit.original_values[:, :, channel_index]
        tolerance = (channel.resolution or 0) + EDIT.relative_tolerance * np.abs(original) + 1e-9
        is_channel_altered = (np.abs(edited_values[:, :, channel_index] - original) > tolerance).any(axis=1)
        is_altered |= is_channel_altered
        if is_channel_altered.any():
            altered_columns.append(channel.name)
    detail = "the conditions that the edit does not name are unchanged"
    if altered_columns:
        detail = (
            f"{is_altered.sum():,} windows changed {', '.join(altered_columns)}, which the edit must keep"
        )
    return CheckPart(
        name="preserved conditions", value=is_altered.sum(), limit=EDIT.altered_window_limit, detail=detail
    )


def _measure_preserved_shape(
    comparison: Comparison, original: WindowFeatures, edited: WindowFeatures
) -> CheckPart:
    """Return the fraction of edits that resemble many other real windows more than their own original.

    Distances are between first differences of normalized signals, which ignore the mean and the amplitude.
    """
    channels = comparison.reference.response_channels

    def compute_steps(features: WindowFeatures) -> Array:
        return np.diff(features.normalized[:, :, channels], axis=1).reshape(len(features), -1)

    weights = comparison.match.weights
    edited_steps = compute_steps(edited)
    original_distances = np.linalg.norm(edited_steps - compute_steps(original), axis=1, keepdims=True)
    real_distances = cdist(edited_steps, compute_steps(comparison.real)[weights > 0])
    is_nearer = real_distances < EDIT.tie_tolerance * original_distances
    unrecognizable_fraction = (is_nearer @ weights[weights > 0] > EDIT.max_nearer_fraction).mean()
    return CheckPart(
        name="preserved shape",
        value=unrecognizable_fraction,
        limit=EDIT.max_unrecognizable_fraction,
        detail=f"{1 - unrecognizable_fraction:.1%} of the edits still rise and fall like their original",
    )


def _measure_preserved_residuals(
    reference: Reference, original: WindowFeatures, edited: WindowFeatures
) -> CheckPart:
    """Return 1 − Σ r·r′ / Σ r², the fraction of the `original` residuals r missing from the `edited` r′.

    A residual is a signal's window mean minus its linear prediction from the conditions. For example, a day
    that was unusually polluted for its weather should remain so for the new weather.
    """
    name = "preserved offsets"
    schema = reference.schema
    channels = reference.response_channels

    def build_design_matrix(features: WindowFeatures) -> Array:
        conditions = schema.compute_conditions(features.values)
        encoded = reference.condition_space.encode_conditions(conditions, list(range(len(schema.conditions))))
        return np.column_stack([encoded, np.ones(len(encoded))])

    baseline = reference.baseline
    coefficients = np.linalg.lstsq(build_design_matrix(baseline), baseline.means[:, channels])[0]

    def compute_residuals(features: WindowFeatures) -> Array:
        return np.asarray(features.means[:, channels] - build_design_matrix(features) @ coefficients)

    # A mean residual may be the requested change or the linear model's error, so it is removed.
    original_residuals = compute_residuals(original)
    original_residuals = original_residuals - original_residuals.mean(axis=0)
    edited_residuals = compute_residuals(edited)
    edited_residuals = edited_residuals - edited_residuals.mean(axis=0)
    original_sum_of_squares = (original_residuals**2).sum()
    typical_square = (compute_residuals(baseline) ** 2).sum(axis=1).mean()
    if original_sum_of_squares < EDIT.min_residual_windows * typical_square + 1e-9:
        return build_unmeasured_part(name, "too few originals are unusually high or low for their conditions")
    retained_fraction = (original_residuals * edited_residuals).sum() / original_sum_of_squares
    return CheckPart(
        name=name,
        value=max(1 - retained_fraction, 0),
        limit=EDIT.max_residual_loss,
        detail=f"where an original was unusually high or low for its conditions, its edit keeps "
        f"{retained_fraction:.0%} of that offset",
    )


def _measure_unchanged_windows(original: WindowFeatures, edited: WindowFeatures) -> CheckPart:
    """Return the fraction of edits whose signals equal their original's, to the sensor's resolution."""
    is_equal = original.standardized == edited.standardized
    unchanged_fraction = is_equal[:, :, : original.signal_count].all(axis=(1, 2)).mean()
    return CheckPart(
        name="unchanged windows",
        value=unchanged_fraction,
        limit=EDIT.max_unchanged_fraction,
        detail=f"{unchanged_fraction:.1%} of the edited windows have exactly their original's signals",
    )
