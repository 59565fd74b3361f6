"""The protocols that generators implement, and the types of their arguments."""

from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.settings import Settings
from tailsmith.windows import Schema, Windows

# The weight of the earlier windows in `History.smoothed_mean`, an exponential moving average.
HISTORY_DECAY = 0.75


@dataclass(frozen=True, eq=False)
class WindowContext:
    """The conditions and start times that windows are generated for.

    Attributes:
        conditions: A value for every condition of the schema, shape (windows, conditions). A category is
            the index of its level.
        start: The time of each window's first step on the schema's clock, shape (windows,).
    """

    conditions: Array
    start: Array

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, indices: Array) -> "WindowContext":
        return WindowContext(self.conditions[indices], self.start[indices])


@dataclass(frozen=True, eq=False)
class History:
    """The state of each series before its next window.

    Attributes:
        values: The previous window in the source's units, shape (series, steps, channels).
        smoothed_mean: An exponential moving average, over the previous windows, of each log-transformed
            channel's mean; shape (series, channels).
    """

    values: Array
    smoothed_mean: Array

    def __getitem__(self, indices: Array) -> "History":
        return History(self.values[indices], self.smoothed_mean[indices])

    @classmethod
    def from_window(cls, values: Array, schema: Schema, previous: "History | None" = None) -> "History":
        """Return the history after the windows `values` of `schema`, which follow `previous` if given."""
        mean = schema.log_transform(values, list(range(values.shape[2]))).mean(axis=1)
        if previous is None:
            return cls(values, mean)
        return cls(values, mean + HISTORY_DECAY * (previous.smoothed_mean - mean))


class Generator(Protocol):
    """A trained generative model of windows. Only `fit` and `from_state` create one, so none is untrained."""

    @classmethod
    def fit(cls, training: Windows, settings: Settings) -> Self:
        """Return a generator trained on the windows `training`. Equal `settings` give equal results."""

    def sample(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return one window for each row of `context`, shape (windows, steps, channels).

        Values are in the source's units; the caller applies rounding, bounds and rules. All randomness
        must come from `rng`.
        """

    def get_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the config to store as JSON, and the arrays to store as safetensors."""

    @classmethod
    def from_state(cls, schema: Schema, config: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Return the generator of windows of `schema` whose `get_state` gave `config` and `arrays`."""


@runtime_checkable
class SupportsEdit(Protocol):
    """A generator with `Capability.EDIT`."""

    def edit(self, original_values: Array, context: WindowContext, rng: np.random.Generator, /) -> Array:
        """Return the windows `original_values` as they would be under the conditions of `context`.

        Shapes, units and `rng` are as in `Generator.sample`.
        """


@runtime_checkable
class SupportsContinuation(Protocol):
    """A generator with `Capability.CONTINUE`."""

    def sample_continuation(
        self, history: History, context: WindowContext, rng: np.random.Generator, /
    ) -> Array:
        """Return, for each row of `context`, a window that starts where its `history` ends.

        Shapes, units and `rng` are as in `Generator.sample`.
        """


def flatten_array_groups(groups: dict[str, dict[str, Array]]) -> dict[str, Array]:
    """Return the arrays of `groups` under the keys "group.name", because safetensors takes a flat mapping."""
    return {f"{group}.{name}": array for group, arrays in groups.items() for name, array in arrays.items()}


def unflatten_array_groups(arrays: dict[str, Array]) -> dict[str, dict[str, Array]]:
    """Return `arrays` grouped by the part of each key before its first dot."""
    groups: dict[str, dict[str, Array]] = {}
    for key, array in arrays.items():
        group, _, name = key.partition(".")
        groups.setdefault(group, {})[name] = array
    return groups
