"""Infers the role of each column, which is signal, condition or unused, and its settings in the contract."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from tailsmith.autodetect.column_names import WEATHER_MEANINGS, has_meaning
from tailsmith.autodetect.column_profile import MAX_CATEGORY_LEVELS, ColumnProfile
from tailsmith.autodetect.derived import find_index_source
from tailsmith.contracts.contract import RESERVED_COLUMNS

_MAX_MISSING_FRACTION = 0.3
_MAX_TEXT_CHANGE_FRACTION = 0.3  # Text that changes in a larger fraction of the rows is not a state.
# With fewer entities, a column that has its own value in each entity only identifies them.
_MIN_ENTITIES_FOR_LABEL = 30
_MIN_ENTITIES_PER_LEVEL = 2
_MAX_UNNAMED_LABELS = 4  # More numeric states than this are a machine's digital channels, and are generated.


@dataclass(frozen=True)
class ColumnRole:
    """How a column is used.

    Attributes:
        kind: The role.
        settings: The column's entry under `signals` or `conditions` in the contract.
        comment: The comment on that entry, or the reason that the column is unused.
    """

    kind: Literal["signal", "condition", "unused"]
    settings: dict[str, Any] = field(default_factory=dict)
    comment: str = ""

    @property
    def is_category(self) -> bool:
        return "kind" in self.settings


def infer_roles(
    profiles: list[ColumnProfile], entity_count: int, exclusions: dict[str, str]
) -> dict[str, ColumnRole]:
    """Return the role of each of `profiles` by name, for a source with `entity_count` entities.

    Weather and labels become conditions, and the other numeric columns become signals. `exclusions` has the
    reason for each column that is already known to be unused.
    """
    reasons = _find_exclusion_reasons(profiles, entity_count, exclusions)
    used_profiles = [profile for profile in profiles if profile.name not in reasons]
    is_machine = any(profile.is_fault and profile.is_categorical for profile in used_profiles)
    roles = {
        profile.name: ColumnRole("unused", comment=reasons[profile.name])
        if profile.name in reasons
        else _infer_role(profile, is_machine=is_machine)
        for profile in profiles
    }

    unnamed_labels = [
        profile
        for profile in used_profiles
        if profile.is_categorical
        and profile.levels is None
        and not (profile.is_named_label or profile.is_constant_per_entity)
    ]
    has_reading = any(role.kind != "unused" and not role.is_category for role in roles.values())
    if len(unnamed_labels) > _MAX_UNNAMED_LABELS or not has_reading:
        roles |= {profile.name: build_signal_role(profile) for profile in unnamed_labels}
    if any(role.kind == "signal" for role in roles.values()):
        return roles

    # A weather station has only weather columns. One stays a condition, temperature if possible.
    numeric_conditions = [
        profile
        for profile in profiles
        if roles[profile.name].kind == "condition" and not roles[profile.name].is_category
    ]
    numeric_conditions.sort(key=lambda profile: not has_meaning(profile.name, "temperature"))
    for profile in numeric_conditions[1:] or numeric_conditions:
        roles[profile.name] = build_signal_role(profile)
    return roles


def _infer_role(profile: ColumnProfile, *, is_machine: bool) -> ColumnRole:
    """Return the role of a used column. A machine's temperature and pressure are its own, not the weather."""
    is_weather = has_meaning(profile.name, *WEATHER_MEANINGS)
    if is_machine and has_meaning(profile.name, "temperature", "pressure"):
        is_weather = has_meaning(profile.name, "outdoor")
    is_entity_attribute = not profile.has_malformed_numbers and profile.is_constant_per_entity
    if profile.is_categorical or is_weather or is_entity_attribute:
        return build_condition_role(profile)
    return build_signal_role(profile)


def build_signal_role(profile: ColumnProfile) -> ColumnRole:
    """Return the role of `profile` as a signal, with its unit and its bounds, `circular` or `counter`."""
    unit: dict[str, Any] = {"unit": profile.unit} if profile.unit else {}
    if profile.is_direction:
        return ColumnRole("signal", unit | {"circular": True}, "a direction, which wraps around")
    if profile.is_counter:
        return ColumnRole(
            "signal", unit | {"counter": True}, "a cumulative total; its increments are modelled"
        )
    return ColumnRole("signal", _infer_bounds(profile) | unit)


def _infer_bounds(profile: ColumnProfile) -> dict[str, Any]:
    """Return `min: 0` for a nonnegative column other than a temperature, and `max: 100` for a humidity."""
    readings = profile.readings
    if not len(readings) or readings.min() < 0 or has_meaning(profile.name, "temperature", "dew point"):
        return {}
    is_percentage = has_meaning(profile.name, "humidity") and 1 < readings.max() <= 100
    return {"min": 0, "max": 100} if is_percentage else {"min": 0}


def build_condition_role(profile: ColumnProfile) -> ColumnRole:
    """Return the role of `profile` as a condition: a category, or a number with its per-window summary."""
    if profile.is_categorical:
        # A fault that lasts only a few steps still labels its window.
        is_event = profile.is_fault or profile.is_event_indicator or has_meaning(profile.name, "quality")
        if is_event and not profile.is_constant_per_entity:
            return ColumnRole("condition", {"kind": "category", "summary": "any"})
        return ColumnRole("condition", {"kind": "category"})
    signal = build_signal_role(profile)
    is_additive = has_meaning(profile.name, "rain") or "counter" in signal.settings
    summary = "sum" if is_additive else "mean"
    return ColumnRole("condition", {"summary": summary} | signal.settings, signal.comment)


def _find_exclusion_reasons(
    profiles: list[ColumnProfile], entity_count: int, exclusions: dict[str, str]
) -> dict[str, str]:
    """Return `exclusions`, with the reason that each other unused one of `profiles` is unused."""
    reasons = dict(exclusions)
    for profile in profiles:
        if profile.name not in reasons and (reason := _find_exclusion_reason(profile, entity_count)):
            reasons[profile.name] = reason

    candidates = [profile for profile in profiles if profile.name not in reasons]
    numeric_profiles = [profile for profile in candidates if not profile.is_categorical]
    max_count = max((len(profile.readings) for profile in numeric_profiles), default=1)
    # A column of a long table repeats its readings for each parameter, so parameters have their own maximum.
    max_parameter_count = max(
        (len(profile.readings) for profile in numeric_profiles if profile.is_parameter), default=1
    )
    for profile in candidates:
        expected_count = max_parameter_count if profile.is_parameter else max_count
        missing_fraction = 1 - len(profile.readings) / max(expected_count, 1)
        if missing_fraction > _MAX_MISSING_FRACTION and not profile.has_malformed_numbers:
            reasons[profile.name] = (
                f"{missing_fraction:.0%} of the readings are missing, so most windows would be incomplete"
            )

    candidates = [profile for profile in candidates if profile.name not in reasons]
    for index, profile in enumerate(candidates):
        if source_name := find_index_source(index, candidates):
            reasons[profile.name] = f"an index that is computed from {source_name}"
    return reasons


def _find_exclusion_reason(profile: ColumnProfile, entity_count: int) -> str | None:
    """Return why `profile` should be unused whatever the other columns hold, or None."""
    name = profile.name
    if name in RESERVED_COLUMNS:
        return "the name is reserved for an output column"
    if not len(profile.values):
        return f"unsupported type {profile.dtype}"
    if profile.has_malformed_numbers and not has_meaning(name, "metadata", "coordinate", "code", "time"):
        return None  # Ingest then reports the malformed value, which is better than dropping the column.
    if len(profile.distinct_readings) < 2:
        return "constant" if len(profile.distinct_readings) else "empty"
    if _is_metadata(profile):
        return "a time, a code or other metadata, not a measurement"
    if profile.is_constant_per_entity and not _is_entity_label(profile, entity_count):
        return "constant within each entity"
    if profile.is_row_index:
        return "changes by a fixed amount, like a row number or a time"
    if profile.levels and not profile.is_compass:
        has_many_levels = len(profile.levels) > MAX_CATEGORY_LEVELS
        change_count = np.count_nonzero(profile.differences)
        if has_many_levels or change_count > _MAX_TEXT_CHANGE_FRACTION * len(profile.differences):
            return f"text with too many values or changes for a category ({len(profile.levels):,} values)"
    return None


def _is_metadata(profile: ColumnProfile) -> bool:
    """Return whether `profile` is a code or a part of the time. A name counts only if the values agree."""
    name = profile.name
    if profile.is_named_label:
        return False
    if has_meaning(name, "coordinate", "coverage", "time zone"):
        return True
    if profile.levels and has_meaning(name, "time"):
        return True
    if profile.is_integer and has_meaning(name, "calendar", "code"):
        return True
    is_identifier = profile.is_integer and has_meaning(name, "entity")
    return has_meaning(name, "metadata", "calendar") and (is_identifier or not profile.varies_like_reading)


def _is_entity_label(profile: ColumnProfile, entity_count: int) -> bool:
    """Return whether `profile`, which is constant within each entity, groups the entities or labels them."""
    has_shared_levels = entity_count >= _MIN_ENTITIES_PER_LEVEL * len(profile.distinct_readings)
    is_grouping = has_shared_levels and not has_meaning(profile.name, "location", "entity")
    return is_grouping or profile.is_named_label or entity_count >= _MIN_ENTITIES_FOR_LABEL
