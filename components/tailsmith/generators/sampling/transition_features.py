"""The inputs and targets with which `transitions` forecasts the conditions of a series' next window."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.interface import History
from tailsmith.windows.condition_space import ConditionSpace, compute_day_phase, compute_year_phase

_AMPLITUDE_OFFSET = 0.02  # in stds of a condition; keeps the logarithm of a constant window's range finite
_CALENDAR_HARMONICS = (1, 2)


def encode_varying_conditions(space: ConditionSpace, conditions: Array) -> Array:
    """Return the coordinates of `conditions`, numeric ones first. Entities never change, and are left out."""
    definitions = space.schema.conditions
    varying = [index for index, condition in enumerate(definitions) if not condition.is_entity]
    varying.sort(key=lambda index: definitions[index].kind != "numeric")
    return space.encode_conditions(conditions, varying)


def describe_volatility(space: ConditionSpace, history: History, forecasts: Array) -> Array:
    """Return two columns for each numeric condition: its forecast change, and its column's last log range.

    The residual's size depends on both. One from a volatile time would give a calm series too large a swing.
    """
    conditions = space.schema.conditions
    numeric = [index for index, condition in enumerate(conditions) if condition.kind == "numeric"]
    columns = [np.empty((len(forecasts), 0))]
    for coordinate, index in enumerate(numeric):
        values = space.standardize(index, history.values[:, :, conditions[index].channel])
        columns += [
            forecasts[:, coordinate] - values[:, -1],
            np.log(np.ptp(values, axis=1) + _AMPLITUDE_OFFSET),
        ]
    return np.column_stack(columns)


def encode_history(space: ConditionSpace, history: History, start: Array) -> Array:
    """Return the regression's features, shape (series, features).

    They are a constant, the previous conditions, the last value and the moving average of each condition's
    channel, and sinusoids of the next window's `start`.
    """
    schema = space.schema
    previous_conditions = schema.compute_conditions(history.values)
    blocks = [
        np.ones(len(start)),
        space.encode_conditions(previous_conditions, list(range(len(schema.conditions)))),
    ]
    for index, condition in enumerate(schema.conditions):
        last_values = history.values[:, -1, condition.channel]
        smoothed_mean = history.smoothed_mean[:, condition.channel]
        if condition.kind == "numeric":
            smoothed_values = schema.channels[condition.channel].inverse_log_transform(smoothed_mean)
            blocks += [space.standardize(index, last_values), space.standardize(index, smoothed_values)]
        elif not condition.is_entity:
            blocks += [space.encode_condition(index, last_values), smoothed_mean]
    phases = []
    if schema.clock.is_temporal:
        phases.append(compute_day_phase(start))
    if schema.clock.has_all_seasons:
        phases.append(compute_year_phase(start))
    for phase in phases:
        for harmonic in _CALENDAR_HARMONICS:
            angle = 2 * np.pi * harmonic * phase
            blocks += [np.sin(angle), np.cos(angle)]
    return np.column_stack(blocks)
