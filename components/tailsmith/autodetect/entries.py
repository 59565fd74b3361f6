"""Builds a contract's `signals`, `conditions` and `missing` from inferred roles and overrides."""

from typing import Any, get_args

from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.column_profile import ColumnProfile
from tailsmith.autodetect.draft import ContractDraft
from tailsmith.autodetect.overrides import Overrides, resolve_column_names, split_column_list
from tailsmith.autodetect.roles import ColumnRole, build_condition_role, build_signal_role, infer_roles
from tailsmith.contracts import Level
from tailsmith.contracts.columns import Summary
from tailsmith.errors import InputError, Setting
from tailsmith.ingest.columns.names import find_column_indices

type _SettingsByColumn = dict[str, dict[str, Any]]

_CATEGORY_SUMMARIES = ("mode", "any", "all", "last")
_MAX_LISTED_REASONS = 8


def add_column_entries(
    draft: ContractDraft,
    profiles: list[ColumnProfile],
    entity_count: int,
    exclusions: dict[str, str],
    ramps: _SettingsByColumn,
    overrides: Overrides,
) -> None:
    """Add `signals`, `conditions` and `missing` to `draft`, and record why each other column is unused.

    Args:
        draft: The contract so far, which already has `entity`.
        profiles: The columns that are not time or entity columns.
        entity_count: The number of entities in the sample.
        exclusions: The reason for each column that is unused unless the user selects it, by name.
        ramps: The entries of the derived and linear conditions, whose columns are not in `profiles`.
        overrides: The user's values, of which `signals`, `conditions`, `bounds`, `amount` and `missing`
            apply here.
    """
    profiles_by_name = {profile.name: profile for profile in profiles}
    roles = infer_roles(profiles, entity_count, exclusions)

    signals = None
    if "signals" in overrides:
        signals = resolve_column_names("signals", overrides["signals"], list(roles))
    conditions = None
    if "conditions" in overrides:
        conditions = _parse_conditions(overrides["conditions"], [*roles, *draft.fields["entity"]])
    if signals is None:
        signals = _select_signals(roles, conditions)
    if not signals:
        raise _make_no_signal_error(roles)
    if conditions is None:
        names = [name for name, role in roles.items() if role.kind == "condition" and name not in signals]
        # With one run for each fault, the label is also what identifies a series.
        names += [name for name in draft.fields["entity"] if has_meaning(name, "fault")]
        if not (names or ramps):
            names = _select_signal_as_condition(draft, signals, profiles_by_name)
        conditions = dict.fromkeys(names, "")

    signal_settings: _SettingsByColumn = {}
    for name in signals:
        role = build_signal_role(profiles_by_name[name])
        signal_settings[name] = role.settings
        draft.column_comments["signals", name] = role.comment
    condition_settings = {
        name: _build_condition_settings(profiles_by_name.get(name), summary, signal_settings.get(name))
        for name, summary in conditions.items()
    }
    for name, entry in condition_settings.items():
        profile = profiles_by_name.get(name)
        if profile and profile.default is not None and "kind" in entry:
            entry["default"] = profile.default
            draft.column_comments["conditions", name] = "rows without a label are taken to have the default"
    draft.fields["signals"] = signal_settings
    draft.fields["conditions"] = ramps | condition_settings
    for name, entry in ramps.items():
        if entry.get("derive") == "remaining_life":
            draft.column_comments["conditions", name] = "remove it unless every run ends in a failure"

    # These are the dicts in `draft`. A column that has both roles gets its bounds and sentinels as a signal.
    settings = condition_settings | signal_settings
    used_names = signal_settings | condition_settings
    used_profiles = [profiles_by_name[name] for name in used_names if name in profiles_by_name]
    _apply_bounds(overrides.get("bounds", {}), used_profiles, settings)
    if "amount" in overrides:
        amount_names = resolve_column_names("amount", overrides["amount"], list(settings))
        for name, entry in settings.items():
            if name in amount_names or "kind" not in entry:
                entry["amount"] = name in amount_names
    if "missing" in overrides:
        draft.fields["missing"] = overrides["missing"]
    else:
        draft.fields["missing"] = _assign_sentinels(used_profiles, settings)
    for name, role in roles.items():
        if name not in settings:
            draft.unused_columns[name] = role.comment if role.kind == "unused" else "not selected"


def list_selected_columns(overrides: Overrides, column_names: list[str]) -> set[str]:
    """Return those of `column_names` that `overrides` makes signals or conditions."""
    arguments = split_column_list(
        [*overrides.get("signals", []), *overrides.get("conditions", [])], column_names
    )
    names = [*arguments, *(argument.rpartition(":")[0] for argument in arguments)]
    return {column_names[index] for index in find_column_indices(names, column_names).values()}


def _parse_conditions(arguments: list[str], column_names: list[str]) -> dict[str, str]:
    """Return the suffix of each of `arguments` by column name: "sum" for `RAIN:sum`, and "" for `RAIN`."""
    conditions: dict[str, str] = {}
    for argument in split_column_list(arguments, column_names):
        name, _, summary = argument.rpartition(":")
        if argument in column_names or summary not in ("category", *get_args(Summary)):
            name = argument
            summary = ""
        conditions |= dict.fromkeys(resolve_column_names("conditions", [name], column_names), summary)
    return conditions


def _select_signals(roles: dict[str, ColumnRole], user_conditions: dict[str, str] | None) -> list[str]:
    """Return the inferred signals. If the user set the conditions, other numeric ones become signals."""
    kinds = ("signal",) if user_conditions is None else ("signal", "condition")
    candidates = [name for name, role in roles.items() if role.kind in kinds and not role.is_category]
    return [name for name in candidates if name not in (user_conditions or {})] or candidates


def _make_no_signal_error(roles: dict[str, ColumnRole]) -> InputError:
    reasons = [f"{name}: {role.comment or 'a category'}" for name, role in roles.items()]
    details = "; ".join(reasons[:_MAX_LISTED_REASONS]) or "all are time or entity columns"
    return InputError(f"no column looks like a signal ({details})", settings=[Setting("signals")])


def _select_signal_as_condition(
    draft: ContractDraft, signals: list[str], profiles: dict[str, ColumnProfile]
) -> list[str]:
    """Return the first of `signals` whose mean can be a condition, if any, and comment on it in `draft`."""
    for name in signals:
        if not profiles[name].is_categorical and not profiles[name].is_direction:
            draft.column_comments["conditions", name] = (
                "no weather or label column was found, so a signal is used"
            )
            return [name]
    return []


def _build_condition_settings(
    profile: ColumnProfile | None, summary: str, signal_settings: dict[str, Any] | None
) -> dict[str, Any]:
    """Return a condition's entry in the contract.

    Args:
        profile: The column, or None for an entity column.
        summary: The user's suffix: a summary, "category", or "" to infer it.
        signal_settings: The column's entry as a signal, if it is one too.
    """
    if summary in _CATEGORY_SUMMARIES:
        return {"kind": "category", "summary": summary}
    if profile is None or summary == "category":
        return {"kind": "category"}
    if signal_settings is not None:
        return {"summary": summary or ("sum" if "counter" in signal_settings else "mean")}
    if summary:
        return {"summary": summary} | build_signal_role(profile).settings
    return build_condition_role(profile).settings


def _apply_bounds(
    user_bounds: _SettingsByColumn, profiles: list[ColumnProfile], settings: _SettingsByColumn
) -> None:
    """Replace the inferred `min` and `max` in `settings` with `user_bounds`, in place."""
    for argument, bounds in user_bounds.items():
        (name,) = resolve_column_names("bounds", [argument], [profile.name for profile in profiles])
        other_settings = {key: value for key, value in settings[name].items() if key not in ("min", "max")}
        settings[name].clear()
        settings[name].update(bounds | other_settings)


def _assign_sentinels(profiles: list[ColumnProfile], settings: _SettingsByColumn) -> list[Level]:
    """Return the sentinels that apply to all `profiles`, and add the others to their columns' `settings`.

    A sentinel applies to all columns unless it is a valid value in one, as 999 is for a pressure in hPa.
    """

    def is_valid_value(value: Level, profile: ColumnProfile) -> bool:
        occurs = value in profile.sentinel_candidates or value in (profile.levels or [])
        return occurs and value not in profile.sentinels

    sentinels = dict.fromkeys(sentinel for profile in profiles for sentinel in profile.sentinels)
    shared_sentinels = [
        sentinel
        for sentinel in sentinels
        if not any(is_valid_value(sentinel, profile) for profile in profiles)
    ]
    for profile in profiles:
        column_sentinels = [sentinel for sentinel in profile.sentinels if sentinel not in shared_sentinels]
        if column_sentinels:
            settings[profile.name]["missing"] = column_sentinels
    return shared_sentinels
