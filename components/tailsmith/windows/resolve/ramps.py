"""Resolves the ramps of a series, such as its remaining life and age, and the lengths of whole runs.

A series ends at the ramp values of a random training row. They fix its ramps at every earlier step.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts.condition_specs import ConditionPath
from tailsmith.windows.channel import Channel
from tailsmith.windows.resolve.conditions import ConditionResolver
from tailsmith.windows.series import SeriesLayout
from tailsmith.windows.windows import Windows


@dataclass(frozen=True, eq=False)
class RampResolver:
    """Resolves the ramps of `series_count` series of the scenario in `resolver`, from real `windows`."""

    resolver: ConditionResolver
    windows: Windows
    series_count: int

    def drop_ramp_specs(self) -> ConditionResolver:
        """Return `resolver` without the ramps under `when`, which hold only at a series' end."""
        scenario = self.resolver.scenario
        when = {name: spec for name, spec in scenario.when.items() if name not in self._names}
        return replace(self.resolver, scenario=scenario.model_copy(update={"when": when}))

    def count_windows_of_longest_run(self) -> int:
        """Return the number of windows that cover the longest training run."""
        age_column = self._find_age_column()
        return int(self._training_rows[:, age_column].max()) // self.resolver.schema.window_length + 1

    def resolve_runs(self) -> tuple[SeriesLayout, dict[int, Array]]:
        """Return the layout of whole runs with the lengths of real ones, and their row targets."""
        schema = self.resolver.schema
        age_column = self._find_age_column()
        remaining_life = self._training_rows[:, np.argmax(self._slopes < 0)]
        last_values = self._sample_last_values(remaining_life == remaining_life.min(), "training run")
        lengths = last_values[:, age_column].astype(int) + 1
        # A run's last window ends with it, as a real run's does.
        offsets = -lengths % schema.window_length
        layout = SeriesLayout(int(lengths.max()), schema.window_length, offsets, lengths=lengths)
        return layout, self._compute_row_targets(layout, last_values)

    def resolve_row_targets(self, layout: SeriesLayout) -> dict[int, Array]:
        """Return the ramps at the end of each window of the series in `layout`, by condition index."""
        if not self._names:
            return {}
        if layout.history is not None:
            problem = f"a real series cannot be continued, because {self._names[0]} is derived or linear"
            raise self.resolver.scenario.make_error("continue_from", f"{problem}; remove one of the two")
        rows = self._training_rows
        low, high = np.array([(channel.low, channel.high) for channel in self._channels]).T
        unpublished_step_count = layout.windows_per_series * layout.window_length - layout.length
        first_values = np.minimum(rows - self._slopes * (layout.length - 1), high)
        final_values = rows + self._slopes * (unpublished_step_count - layout.offsets.min())
        is_in_range = (first_values >= low) & (first_values <= rows.max(axis=0))
        is_in_range &= (final_values >= low) & (final_values <= high)
        subject = f"part of a training run with {layout.length:,} steps"
        return self._compute_row_targets(layout, self._sample_last_values(is_in_range.all(axis=1), subject))

    @cached_property
    def _names(self) -> list[str]:
        schema = self.resolver.schema
        return [schema.conditions[index].name for index in schema.ramp_conditions]

    @cached_property
    def _channels(self) -> list[Channel]:
        schema = self.resolver.schema
        return [schema.get_channel(index) for index in schema.ramp_conditions]

    @cached_property
    def _slopes(self) -> Array:
        return np.array([channel.slope for channel in self._channels], dtype=float)

    @cached_property
    def _training_rows(self) -> Array:
        """The ramps at every step of the training windows, shape (rows, ramps)."""
        schema = self.resolver.schema
        channel_indices = [schema.conditions[index].channel for index in schema.ramp_conditions]
        values = self.windows.values[:, :, channel_indices][~self.windows.held_out]
        return np.asarray(values.reshape(-1, len(channel_indices)))

    def _find_age_column(self) -> int:
        """Return the position of the derived age among the ramps. Whole runs also need a falling ramp."""
        conditions = self.resolver.schema.contract.conditions
        derivations = [conditions[name].derive for name in self._names]
        if "age" not in derivations or self._slopes.min() > 0:
            problem = (
                "'run' needs each window's age and remaining life; add 'age: {derive: age}' and "
                "'rul: {derive: remaining_life}' under the contract's 'conditions'"
            )
            raise self.resolver.scenario.make_error("length", problem)
        return derivations.index("age")

    def _sample_last_values(self, is_candidate: Array, subject: str) -> Array:
        """Return the ramps at each series' last step, shape (series, ramps).

        They are those of the training rows `is_candidate` that meet `when`. `subject` describes these rows.
        """
        resolver = self.resolver
        scenario = resolver.scenario
        if not is_candidate.any():
            raise scenario.make_error("length", f"there is no {subject}; shorten the series")
        for column, (index, name) in enumerate(
            zip(resolver.schema.ramp_conditions, self._names, strict=True)
        ):
            spec = scenario.when.get(name)
            if isinstance(spec, ConditionPath) or any(name in specs for specs in scenario.any_of or []):
                problem = "follows from its value at the series' last step; give that directly under 'when'"
                raise scenario.make_error(f"when.{name}", problem)
            if spec is not None:
                constraint = resolver.resolve_constraints({name: spec}, "when")[index]
                is_violated = constraint.is_violated(resolver.schema, index, self._training_rows[:, column])
                is_candidate = is_candidate & ~is_violated
            if not is_candidate.any():
                raise scenario.make_error(f"when.{name}", f"no {subject} ends with such a value; widen it")
        # Using every row equally often reduces the sampling noise.
        shuffled = np.random.default_rng(scenario.seed).permutation(np.flatnonzero(is_candidate))
        return np.asarray(self._training_rows[np.resize(shuffled, self.series_count)])

    def _compute_row_targets(self, layout: SeriesLayout, last_values: Array) -> dict[int, Array]:
        """Return the result of `resolve_row_targets` for series of `layout` that end at `last_values`."""
        start_indices = layout.get_start_indices(np.arange(self.series_count))
        window_ends = (np.arange(layout.windows_per_series) + 1) * layout.window_length
        steps_after_end = window_ends - (layout.offsets + layout.series_lengths)[start_indices, None]
        return {
            index: channel.advance_ramp(values, steps_after_end).ravel()
            for index, channel, values in zip(
                self.resolver.schema.ramp_conditions, self._channels, last_values.T, strict=True
            )
        }
