"""The training windows that a `cts` model stores, with nearest neighbour search by condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.sampling.neighbours import find_neighbours
from tailsmith.windows import Schema, Windows
from tailsmith.windows.condition_space import ConditionSpace, compute_day_phase

_MAX_NEIGHBOURS = 32
_EXAMPLES_PER_NEIGHBOUR = 8  # on small data, a neighbourhood is at most an eighth of the examples
_ACTIVITY_SEGMENT_COUNT = 6  # the time resolution at which neighbours' episodes are compared
# Weights of search coordinates, in standard deviations. A window of another entity is an acceptable
# neighbour; one with another level of a fault, or at another time of day, is not.
_ENTITY_WEIGHT = 1.0
_LEVEL_WEIGHT = 3.0
_TIME_OF_DAY_WEIGHT = 3.0
# A detection limit is a low value shared by more than this fraction of the readings...
_DETECTION_LIMIT_FRACTION = 0.015
# ...and by this many times more readings than lie below it.
_DETECTION_LIMIT_RATIO = 4


@dataclass(frozen=True, eq=False)
class ExampleIndex:
    """Real training windows: the editor's examples, and the starting points of sampled windows."""

    schema: Schema
    values: Array  # (examples, steps, channels), in source units
    start: Array  # (examples,): start times

    @classmethod
    def from_windows(cls, training: Windows) -> Self:
        """Index the non-overlapping windows of `training`; the others are out of phase with requests."""
        is_aligned = ~training.is_overlapping
        return cls(training.schema, training.values[is_aligned], training.start[is_aligned])

    @cached_property
    def conditions(self) -> Array:
        """The examples' conditions in source units, shape (examples, conditions)."""
        return self.schema.compute_conditions(self.values)

    @cached_property
    def level_counts(self) -> Array:
        """The number of levels of each nominal condition, and 0 for each numeric or ordinal one."""
        counts = [
            len(self.schema.get_levels(index)) if condition.kind == "category" else 0
            for index, condition in enumerate(self.schema.conditions)
        ]
        return np.array(counts, int)

    @cached_property
    def episodic_channels(self) -> list[int]:
        """Condition channels that are categorical or mostly at their minimum, such as faults and rain."""
        channel_indices = []
        for index in sorted({condition.channel for condition in self.schema.conditions}):
            readings = self.values[:, :, index]
            if self.schema.channels[index].levels or (readings == readings.min()).mean() > 0.5:
                channel_indices.append(index)
        return channel_indices

    def to_points(self, conditions: Array) -> Array:
        """Convert `conditions`, shape (windows, conditions), to the editor's points.

        Ordered conditions are standardized. That includes ordinal ranks, so they extrapolate like numbers.
        """
        points = conditions.copy()
        for index in np.flatnonzero(self.level_counts == 0).tolist():
            points[:, index] = self._condition_space.standardize(index, conditions[:, index])
        return points

    def to_condition_values(self, condition_index: int, coordinates: Array) -> Array:
        """Invert `to_points` for the `coordinates` of the condition at `condition_index`."""
        if self.level_counts[condition_index]:
            return coordinates
        return self._condition_space.unstandardize(condition_index, coordinates)

    def sample_neighbourhoods(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return example indices near each window of `context`, shape (windows, neighbours), using `rng`.

        Column 0 is a random example with similar conditions. The other columns, in random order, also have
        similar conditions, and resemble that example in the timing of episodes and in which signals are
        constant.
        """
        first_indices = self._sample_neighbour(context, rng)
        keys = np.hstack([self._encode_context(self._context), self._activity_features])
        queries = np.hstack([self._encode_context(context), self._activity_features[first_indices]])
        _, other_indices = find_neighbours(keys, queries, self._neighbour_count, rng, noise_first=True)
        other_indices = rng.permuted(other_indices, axis=1)
        # Move the first example to the last column if it was found again, then drop that column.
        order = np.argsort(other_indices == first_indices[:, None], axis=1, kind="stable")
        other_indices = np.take_along_axis(other_indices, order, axis=1)[:, :-1]
        return np.column_stack([first_indices, other_indices])

    def substitute_episodes(
        self, original_values: Array, context: WindowContext, rng: np.random.Generator
    ) -> Array:
        """Return a copy of the windows in which episodic channels suit the target conditions.

        Rescaling cannot add rain to a dry day or a fault to a healthy machine, so such a channel is copied
        from a training window with similar conditions.

        Args:
            original_values: Shape (windows, steps, channels).
            context: The target conditions of each window.
            rng: Selects among the similar training windows.
        """
        values = original_values.copy()
        original_conditions = self.schema.compute_conditions(original_values)
        for index, condition in enumerate(self.schema.conditions):
            channel_index = condition.channel
            if channel_index not in self.episodic_channels or self.schema.channels[channel_index].steady:
                continue
            original = original_conditions[:, index]
            target = context.conditions[:, index]
            if self.schema.get_levels(index):
                rows = np.flatnonzero(original != target)
                candidate_indices = np.arange(len(self.values))
            else:
                minimum = self.conditions[:, index].min()
                rows = np.flatnonzero((original <= minimum) & (target > minimum))
                candidate_indices = np.flatnonzero(self.conditions[:, index] > minimum)
            if len(rows) and len(candidate_indices) > 1:
                candidates = ExampleIndex(
                    self.schema, self.values[candidate_indices], self.start[candidate_indices]
                )
                selected = candidates._sample_neighbour(context[rows], rng)
                values[rows, :, channel_index] = candidates.values[selected, :, channel_index]
        return values

    def soft_clip_signals(self, values: Array, original_values: Array) -> Array:
        """Limit the signals of `values` in place with tanh, and return `values`.

        An edit that increases a window's amplitude also multiplies its spikes. Signals therefore saturate at
        one training range width beyond the range of the training windows and of `original_values`, and never
        go below a detection limit. Both arrays have shape (windows, steps, channels).
        """
        signal_channels = self.schema.signal_channels
        signals = values[:, :, signal_channels]
        original_signals = original_values[:, :, signal_channels]
        training_min, training_max = self._signal_range
        lower = np.minimum(training_min, original_signals.min(axis=1, keepdims=True))
        upper = np.maximum(training_max, original_signals.max(axis=1, keepdims=True))
        clipped = np.clip(signals, lower, upper)
        width = training_max - training_min + 1e-12
        soft_clipped = clipped + width * np.tanh((signals - clipped) / width)
        values[:, :, signal_channels] = np.maximum(soft_clipped, self._detection_limits)
        return values

    @cached_property
    def _condition_space(self) -> ConditionSpace:
        return ConditionSpace.fit(self.schema, self.conditions)

    @property
    def _context(self) -> WindowContext:
        return WindowContext(self.conditions, self.start)

    @cached_property
    def _detection_limits(self) -> Array:
        """Each signal's detection limit, or -inf if it has none."""
        readings = self.values[:, :, self.schema.signal_channels]
        candidates = np.quantile(readings, _DETECTION_LIMIT_FRACTION, axis=(0, 1), method="lower")
        fraction_at = (readings == candidates).mean(axis=(0, 1))
        fraction_below = (readings < candidates).mean(axis=(0, 1))
        is_limit = (fraction_at > _DETECTION_LIMIT_FRACTION) & (
            fraction_at > _DETECTION_LIMIT_RATIO * fraction_below
        )
        return np.asarray(np.where(is_limit, candidates, -np.inf))

    @cached_property
    def _signal_range(self) -> tuple[Array, Array]:
        signals = self.values[:, :, self.schema.signal_channels]
        return signals.min(axis=(0, 1)), signals.max(axis=(0, 1))

    @property
    def _neighbour_count(self) -> int:
        return min(_MAX_NEIGHBOURS, max(len(self.values) // _EXAMPLES_PER_NEIGHBOUR, 2))

    @cached_property
    def _activity_features(self) -> Array:
        """Per example: each episodic channel's active fraction by segment, and which signals are constant.

        Neighbours must agree on these, because a blend of a running and an idle machine is unrealistic.
        """
        channel_indices = [
            index for index in self.episodic_channels if not self.schema.channels[index].steady
        ]
        readings = self.values[:, :, channel_indices]
        is_active = readings > readings.min(axis=(0, 1))
        segments = np.array_split(is_active, min(_ACTIVITY_SEGMENT_COUNT, self.schema.window_length), axis=1)
        is_constant = np.ptp(self.values[:, :, self.schema.signal_channels], axis=1) == 0
        return np.hstack([*(segment.mean(axis=1) for segment in segments), is_constant])

    def _sample_neighbour(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return, for each window of `context`, the index of a random one of its nearest examples."""
        keys = self._encode_context(self._context)
        queries = self._encode_context(context)
        _, nearest_indices = find_neighbours(keys, queries, self._neighbour_count, rng, noise_first=True)
        ranks = rng.integers(self._neighbour_count, size=len(context))
        return np.asarray(nearest_indices[np.arange(len(context)), ranks])

    def _encode_context(self, context: WindowContext) -> Array:
        """Return search coordinates for the conditions and time of day, shape (windows, coordinates)."""
        columns = [np.empty((len(context), 0))]
        for index, condition in enumerate(self.schema.conditions):
            encoded = self._condition_space.encode_condition(index, context.conditions[:, index])
            if condition.kind != "numeric":
                encoded = (_ENTITY_WEIGHT if condition.is_entity else _LEVEL_WEIGHT) * encoded
            columns.append(encoded)
        if self.schema.clock.is_temporal:
            angle = 2 * np.pi * compute_day_phase(context.start)
            columns.append(_TIME_OF_DAY_WEIGHT * np.column_stack([np.sin(angle), np.cos(angle)]))
        return np.hstack(columns)
