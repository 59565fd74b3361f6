"""Resolves a scenario's `onset`: a level, such as a fault, that begins at one step of a series and holds."""

from dataclasses import replace

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts.condition_specs import ConditionSpec
from tailsmith.contracts.scenario import OnsetSpec, StepRange
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.resolve.steps import convert_to_steps
from tailsmith.windows.series import SeriesLayout

# The levels before and after the onset, by condition name.
type OnsetLevels = dict[str, list[ConditionSpec | None]]


def resolve_onset_levels(resolver: ConditionResolver, onset: OnsetSpec) -> OnsetLevels:
    """Return the two levels of each condition of `onset`. The default before it is the baseline level."""
    schema = resolver.schema
    levels: OnsetLevels = {}
    for name, level in onset.to.items():
        index = resolver.get_condition_index(name, "onset.to")
        channel = schema.get_channel(index)
        field = f"onset.to.{name}"
        if channel.levels is None or schema.conditions[index].is_entity:
            problem = "only a category or an ordinal that is no entity has an onset; for a number, use a path"
            raise resolver.scenario.make_error(field, problem)
        before = onset.origin.get(name, channel.levels[channel.baseline])
        encoded_before = resolver.encode_values(index, [before], f"onset.from.{name}")
        if encoded_before == resolver.encode_values(index, [level], field):
            problem = f"{name} is {before!r} before the onset too; name another level here, or under 'from'"
            raise resolver.scenario.make_error(field, problem)
        levels[name] = [[before], [level]]
    return levels


def align_onsets(
    resolver: ConditionResolver, onset: OnsetSpec, layout: SeriesLayout, series_count: int
) -> tuple[SeriesLayout, Array]:
    """Return `layout` with a window boundary at each onset, and the onsets' steps, shape (starts,).

    Conditions change only between windows, so the windows are moved to the onset. `series_count` steps are
    drawn if `onset.at` is a range.
    """
    step_range = onset.at if isinstance(onset.at, StepRange) else StepRange(min=onset.at, max=onset.at)
    # By default a complete window, or else half of the series, lies on each side.
    margin = min(layout.window_length, layout.length // 2)
    low = margin if step_range.min is None else convert_to_steps(resolver, step_range.min, "onset.at")
    high = layout.length - margin
    if step_range.max is not None:
        high = convert_to_steps(resolver, step_range.max, "onset.at")
    if not 0 < low <= high < layout.length:
        problem = (
            f"it is step {low:,} to {high:,}; give steps from 1 to {layout.length - 1:,}, or raise 'length'"
        )
        raise resolver.scenario.make_error("onset.at", problem)
    rng = np.random.default_rng(resolver.scenario.seed)
    steps = rng.integers(low, high, size=series_count if low < high else 1, endpoint=True)
    conditions = tuple(sorted(resolver.get_condition_index(name, "onset.to") for name in onset.to))
    return replace(layout, offsets=-steps % layout.window_length, onset_conditions=conditions), steps
