"""Builds a starter scenario: a rare condition that has enough real windows for the gate to validate it."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.labels import is_normal_level
from tailsmith.contracts import Level
from tailsmith.ingest.summary.rarity import ConditionSupport, measure_condition_support, round_down
from tailsmith.windows import Schema, Windows

_MIN_REAL_WINDOWS = 10
_MAX_REAL_FRACTION = 0.5  # A condition that this fraction of the real windows meets is not rare.
_TARGET_VALUE_COUNT = (
    2_000_000  # Generated values in all; wide or long windows are requested in smaller numbers.
)
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class StarterScenario:
    """A scenario with at most one condition.

    Attributes:
        name: The scenario's name.
        window_count: The number of windows to generate.
        support: The real windows that meet the condition, or None if there is no condition.
        requested_value: The level or range that is requested for the condition.
    """

    name: str
    window_count: int
    support: ConditionSupport | None = None
    requested_value: Level | dict[str, float] | None = None


def slugify_name(text: str, default: str) -> str:
    """Return `text` as a valid name in the store, or `default` if it has no letter or digit."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text.lower()))
    return "-".join(words)[:_MAX_NAME_LENGTH].strip("-") or default


def build_starter_scenario(windows: Windows) -> StarterScenario:
    """Return a scenario for a rare level or high range in `windows`, or else one with no condition."""
    window_count = int(np.clip(_TARGET_VALUE_COUNT // windows.schema.values_per_window // 100, 1, 10)) * 100
    for condition_index in _rank_conditions(windows.schema):
        supports = measure_condition_support(windows, condition_index)
        for support in sorted(supports, key=lambda support: not support.is_observed):
            value = _select_requested_value(support, windows, condition_index)
            if value is not None:
                name = f"{support.condition}-{value}".removesuffix(".0")
                if isinstance(value, dict):
                    name = f"high-{support.condition}" if "min" in value else "near-failure"
                return StarterScenario(slugify_name(name, "rare"), window_count, support, value)
    return StarterScenario("typical", window_count)


def _rank_conditions(schema: Schema) -> list[int]:
    """Return the indices of the conditions to try: remaining life and faults first, and then temperatures."""

    def rank_condition(index: int) -> tuple[bool, bool]:
        name = schema.conditions[index].name
        return not has_meaning(name, "fault", "remaining life"), not has_meaning(name, "temperature")

    # A circular channel has no high range.
    indices = [
        index
        for index, condition in enumerate(schema.conditions)
        if (has_meaning(condition.name, "fault") or not condition.is_entity)
        and not schema.get_channel(index).is_circular
    ]
    return sorted(indices, key=rank_condition)


def _select_requested_value(
    support: ConditionSupport, windows: Windows, condition_index: int
) -> Level | dict[str, float] | None:
    """Return the level or range of `support`, if it is a fault or rare, and on both sides of the split."""
    # A fault is the reason for the data, even if it was recorded once or fills most of it.
    is_fault = has_meaning(support.condition, "fault") and not isinstance(support.when, dict)
    is_rare_event = support.is_observed and support.share < _MAX_REAL_FRACTION
    if not ((is_fault or is_rare_event) and support.held_out_events and support.windows >= _MIN_REAL_WINDOWS):
        return None
    training_values = windows.conditions[~windows.held_out & ~windows.is_overlapping, condition_index]
    if not isinstance(support.when, dict):
        if is_fault and is_normal_level(support.when):
            return None
        level_index = windows.schema.get_levels(condition_index).index(support.when)
        return support.when if level_index in training_values else None
    if has_meaning(support.condition, "remaining life"):
        return support.when if "max" in support.when else None
    # The upper bound keeps the request inside the training range.
    upper_bound = float(round_down(training_values.max(), float(np.ptp(training_values))))
    if "min" in support.when and support.when["min"] < upper_bound:
        return support.when | {"max": upper_bound}
    return None
