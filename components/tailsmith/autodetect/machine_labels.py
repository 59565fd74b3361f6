"""Infers the labels of machine runs that are computed, and not modelled: remaining life and change flags."""

from typing import Any

import numpy as np
import pandas as pd

from tailsmith.autodetect.column_names import has_meaning
from tailsmith.autodetect.column_profile import ColumnProfile
from tailsmith.ingest.entity_layout import MIN_RUNS_FOR_SPLIT

_DERIVED_COLUMNS = {"rul": "remaining_life", "age": "age"}  # Whole runs need both.
_MIN_LINEAR_FRACTION = 0.99  # Of a remaining life's changes, that are equal. The others are repairs.
_MIN_LENGTH_VARIATION = 0.05  # The coefficient of variation of the lengths of runs that end by failing.
_END_ROW_COUNT = 5  # Averaged at either end of a run.
_MIN_DRIFT_RATIO = 2  # Of a signal's mean change over a run to the standard deviation of that change.


def infer_remaining_life(profiles: list[ColumnProfile], *, may_derive: bool) -> dict[str, dict[str, Any]]:
    """Return the contract's conditions for the remaining life of the runs in `profiles`, by name.

    These are the source's own columns for it. Otherwise it is derived, with the age, if `may_derive`, there
    is no fault label, and the runs degrade.
    """
    if names := [profile.name for profile in profiles if _is_remaining_life(profile)]:
        return {name: {"linear": True} for name in names}
    has_label = any(profile.is_fault or has_meaning(profile.name, "remaining life") for profile in profiles)
    if may_derive and not has_label and any(map(_degrades_in_every_run, profiles)):
        names = [profile.name for profile in profiles]
        return {name: {"derive": kind} for name, kind in _DERIVED_COLUMNS.items() if name not in names}
    return {}


def infer_change_flags(profiles: list[ColumnProfile]) -> dict[str, str]:
    """Return the contract's `change_flags`: each change-point column of `profiles`, with the fault label."""
    labels = [profile.name for profile in profiles if profile.is_fault and profile.is_categorical]
    return {
        profile.name: labels[0]
        for profile in profiles
        if len(labels) == 1 and has_meaning(profile.name, "change point") and profile.is_event_indicator
    }


def _is_remaining_life(profile: ColumnProfile) -> bool:
    """Return whether `profile` is named like a remaining life, and falls evenly unless it is at its cap."""
    if not has_meaning(profile.name, "remaining life") or profile.levels or profile.is_constant_per_entity:
        return False
    is_same_entity = np.diff(profile.entity_ids[~np.isnan(profile.values)]) == 0
    changes = profile.differences[profile.readings[1:][is_same_entity] < profile.readings.max()]
    if not len(changes):
        return False
    step = np.median(changes)
    return bool(step < 0 and np.isclose(changes, step).mean() >= _MIN_LINEAR_FRACTION)


def _degrades_in_every_run(profile: ColumnProfile) -> bool:
    """Return whether the sensor `profile` drifts by a like amount over many runs of unequal length."""
    if not profile.varies_like_reading or profile.is_counter:
        return False
    runs = pd.Series(profile.readings).groupby(profile.entity_ids[~np.isnan(profile.values)])
    lengths = runs.size()
    if len(lengths) < MIN_RUNS_FOR_SPLIT or lengths.std() < _MIN_LENGTH_VARIATION * lengths.mean():
        return False
    first, last = (
        ends.groupby(runs.ngroup()).mean() for ends in (runs.head(_END_ROW_COUNT), runs.tail(_END_ROW_COUNT))
    )
    return bool(abs((last - first).mean()) > _MIN_DRIFT_RATIO * (last - first).std())
