"""Advice on what to change after a rejection, chosen by the checks that failed and the run's settings."""

from tailsmith.store import Manifest
from tailsmith.verdict import CONTROLS_CHECK, OUT_OF_RANGE_PART, CheckPart

_NEXT_EFFORT = {"quick": "standard", "standard": "thorough"}
# The checks that a better-trained model can be expected to fix.
_FIDELITY_CHECKS = {"vds", "fdds", "controllability", "diversity", "dynamics", "seams"}
_MAX_NAMED_COLUMNS = 3  # more failing columns point to the model, not to the columns


def list_advice(manifest: Manifest) -> list[str]:
    """Return one sentence for each cause of the rejection in `manifest`, the most specific first.

    The list is empty if the run passed, or if another tool generated the windows.
    """
    if manifest.passed or not manifest.generator:
        return []
    failed_checks = [check for check in manifest.checks if check.status == "failed"]
    measured_checks = [check for check in failed_checks if check.value is not None]
    failed_names = {check.name for check in measured_checks}
    failed_parts = [part for check in measured_checks for part in check.list_failed_parts()]
    advice = [
        f"The {check.name} check did not run: fix the error that it reports, and run again."
        for check in failed_checks
        if check.value is None
    ]
    if failed_names == {CONTROLS_CHECK}:
        advice.append("Only the controls failed: remove 'controls' to publish the requested windows alone.")
        failed_names = {part.name for part in failed_parts}
    if failed_names and "edit" in manifest.scenario:
        advice.append("Make a smaller edit, or start from windows that are closer to the target conditions.")
    if failed_names & {"contract", "request"}:
        advice.append(
            "The model could not meet the request within the contract's bounds and rules: "
            "constrain fewer conditions, or widen their ranges."
        )
    if "edge" in failed_names or (failed_names and manifest.evidence.level == "extrapolated"):
        advice.append("The request lies beyond the real data: move it toward the ranges that inspect shows.")
    advice += _list_part_advice(manifest, failed_parts)
    if "novelty" in failed_names and "edit" not in manifest.scenario:
        remedy = (
            "lower --option likeness" if manifest.generator["generator"] == "cts" else "shorten the window"
        )
        advice.append(f"The output is too close to its real examples: widen the request, or {remedy}.")
    if failed_names & _FIDELITY_CHECKS:
        advice += _list_fidelity_advice(manifest, manifest.generator["effort"], failed_names)
    return advice


def _list_part_advice(manifest: Manifest, failed_parts: list[CheckPart]) -> list[str]:
    """Return the remedies that are specific to one of the `failed_parts` of `manifest`."""
    advice = []
    for part in failed_parts:
        # Without its only condition, a scenario would request nothing.
        if part.condition and len(manifest.conditions) > 1:
            advice.append(
                f"The signals do not respond to {part.condition} as real ones do: "
                "leave it unconstrained if you can."
            )
        if part.name == OUT_OF_RANGE_PART and part.findings:
            columns = ", ".join(dict.fromkeys(finding.columns[0] for finding in part.findings))
            advice.append(f"Give {columns} a physical 'min' and 'max' in the contract; output stays inside.")
    return advice


def _list_fidelity_advice(manifest: Manifest, effort: str, failed_names: set[str]) -> list[str]:
    """Return remedies for unrealistic windows from a model of `effort` that failed `failed_names`."""
    advice = []
    # Longer training would copy the training windows even more.
    if effort in _NEXT_EFFORT and "novelty" not in failed_names:
        advice.append(f"Train for longer, with --effort {_NEXT_EFFORT[effort]}.")
    if manifest.length:
        advice.append("Request shorter series or independent windows: errors accumulate along a series.")
    if manifest.evidence.level == "sparse":
        advice.append("The model had few real events to learn from: widen the request, or add data.")
    if columns := _list_removable_columns(manifest):
        advice.append(f"Remove from the contract any of these that you do not need: {', '.join(columns)}.")
    elif not advice:
        advice.append("Shorten the contract's window, model fewer columns, or try another --generator.")
    return advice


def _list_removable_columns(manifest: Manifest) -> list[str]:
    """Return the failed columns of `manifest` if they are few, and the request does not depend on them."""
    columns = list(manifest.group_findings())
    conditions = manifest.contract.get("conditions", {})
    requested_columns = {conditions.get(name, {}).get("column", name) for name in manifest.conditions}
    leaves_signal = not set(manifest.contract["signals"]) <= set(columns)
    is_removable = (
        leaves_signal and len(columns) <= _MAX_NAMED_COLUMNS and requested_columns.isdisjoint(columns)
    )
    return columns if is_removable else []
