"""Autoregressive rollout of series that are longer than one window."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.generators.calibration.calibrator import Calibration
from tailsmith.generators.calibration.series import join_corrections
from tailsmith.generators.interface import History, WindowContext
from tailsmith.generators.progress import track_progress
from tailsmith.generators.sampling.blending import blend_windows
from tailsmith.generators.sampling.conditions import ConditionSampler
from tailsmith.generators.sampling.drift import MIN_SERIES_COUNT, find_life_condition, remove_drift
from tailsmith.generators.sampling.postprocess import enforce_constraints
from tailsmith.generators.sampling.series_start import sample_first_context
from tailsmith.generators.sampling.transitions import ConditionTransitionModel
from tailsmith.generators.sampling.windows import WindowSampler
from tailsmith.windows.series import SeriesLayout
from tailsmith.windows.tables import WindowBatch


class _Rollout(NamedTuple):
    """The windows of some series, before they are joined. Those after the end of a whole run are 0."""

    series_ids: Array
    values: Array  # (series, windows, steps, channels)
    conditions: Array  # (series, windows, conditions): the targets
    start: Array  # (series,): of the first window


@dataclass(frozen=True, eq=False)
class SeriesSampler:
    """Samples one batch of series, each window from the one before.

    Attributes:
        layout: The lengths and start times of the requested series.
        window_sampler: Samples each window, and holds the request and the source of randomness.
        condition_sampler: Samples the context of a first window.
        transition_model: Samples the contexts of later windows; None if training had too few transitions.
        calibration: Corrects the finished series. During the rollout, its effects would accumulate.
    """

    layout: SeriesLayout
    window_sampler: WindowSampler
    condition_sampler: ConditionSampler
    transition_model: ConditionTransitionModel | None
    calibration: Calibration | None = None

    def sample(self, series_ids: Array) -> WindowBatch:
        """Return the series `series_ids`, with the target conditions of each of their windows."""
        layout = self.layout
        schema = self.condition_sampler.schema
        if find_life_condition(schema) is None or layout.windows_per_series == 1:
            rollout = self._roll_out(series_ids)
            self._calibrate(rollout)
        else:
            # Drift is measured across series, so a small batch is rolled out several times.
            rollout = self._roll_out(np.resize(series_ids, max(len(series_ids), MIN_SERIES_COUNT)))
            self._calibrate(rollout)
            self._remove_drift(rollout)
        count = len(series_ids)
        offsets = layout.offsets[layout.get_start_indices(series_ids)]
        return WindowBatch(
            series_ids,
            layout.join_windows(series_ids, rollout.values[:count]),
            rollout.start[:count] + offsets * schema.clock.step,
            rollout.conditions[:count].reshape(count * layout.windows_per_series, -1),
        )

    def _roll_out(self, series_ids: Array) -> _Rollout:
        """Return the windows of the series `series_ids`, each sampled from the one before."""
        layout = self.layout
        schema = self.condition_sampler.schema
        window_count = layout.windows_per_series
        window_duration = schema.window_length * schema.clock.step
        values = np.zeros((len(series_ids), window_count, schema.window_length, len(schema.channels)))
        conditions = np.zeros((len(series_ids), window_count, len(schema.conditions)))

        start_indices = layout.get_start_indices(series_ids)
        offsets = layout.offsets[start_indices]
        start = np.zeros_like(series_ids) if layout.start is None else layout.start[start_indices]
        # For series that continue real data: its last complete window, then the incomplete one after it.
        real_values = None if layout.history is None else layout.history[start_indices]
        history = None
        if real_values is not None:
            history = History.from_window(real_values[:, : schema.window_length], schema)
        window_counts = layout.count_windows(series_ids)
        max_count = int(window_counts.max())
        rows = np.arange(len(series_ids))  # of the series that have not ended

        for position in track_progress(range(max_count), max_count, "Generating series", "window"):
            ids = series_ids[rows] * window_count + position
            if history is None:
                sampler = self.window_sampler
                context = sample_first_context(self.condition_sampler, sampler.request, ids, sampler.rng)
                context = self._apply_row_targets(ids, context)
                start = context.start
                window = self.window_sampler.sample_independent(ids, context)
            else:
                context = self._sample_next_context(ids, history, start[rows] + position * window_duration)
                context = self._apply_row_targets(ids, context)
                if real_values is not None and position == 0:
                    window = self._complete_real_window(
                        ids, context, history, real_values[:, schema.window_length :], offsets
                    )
                else:
                    window = self.window_sampler.sample_continuation(ids, context, history)
            values[rows, position] = window
            conditions[rows, position] = context.conditions
            # A window that is not finite is left for the gate to report, and must not stop the rollout.
            history = History.from_window(np.nan_to_num(window, posinf=0, neginf=0), schema, history)
            is_running = window_counts[rows] > position + 1
            rows = rows[is_running]
            history = history[is_running]

        return _Rollout(series_ids, values, conditions, start)

    def _calibrate(self, rollout: _Rollout) -> None:
        """Correct `rollout` in place, except for the columns that the request constrains."""
        if self.calibration is None:
            return
        schema = self.condition_sampler.schema
        request = self.window_sampler.request
        is_generated = self._find_generated_windows(rollout)
        positions = np.nonzero(is_generated)[1]
        original = rollout.values[is_generated]
        conditions = rollout.conditions[is_generated]
        corrected = original.copy()
        self.calibration.apply(corrected, conditions)
        constrained_channels = {schema.conditions[index].channel for index in request.constrained_conditions}
        # The first window of a series that continues real data must still join it.
        is_fixed = (positions == 0) & (self.layout.history is not None)
        corrected[is_fixed] = original[is_fixed]
        windows = original.copy()
        for index in set(np.flatnonzero((corrected != original).any(axis=(0, 1)))) - constrained_channels:
            windows[:, :, index] = join_corrections(
                original[:, :, index], corrected[:, :, index], positions > 0, schema.channels[index]
            )
        is_valid = self._finish_windows(windows, conditions)
        is_valid &= (windows == original)[:, :, list(constrained_channels)].all(axis=(1, 2))
        rollout.values[is_generated] = np.where(is_valid[:, None, None], windows, original)

    def _find_generated_windows(self, rollout: _Rollout) -> Array:
        """Return which windows of `rollout` exist, shape (series, windows)."""
        window_counts = self.layout.count_windows(rollout.series_ids)
        return np.asarray(np.arange(self.layout.windows_per_series) < window_counts[:, None])

    def _finish_windows(self, windows: Array, conditions: Array) -> Array:
        """Apply derived channels, bounds and rules to `windows` in place, and return which are valid."""
        for derived_channel in self.window_sampler.derived_channels:
            derived_channel.apply(windows)
        return enforce_constraints(windows, conditions, [], self.condition_sampler.schema)

    def _remove_drift(self, rollout: _Rollout) -> None:
        """Correct `rollout` in place against an independent window for each of its own."""
        schema = self.condition_sampler.schema
        window_count = self.layout.windows_per_series
        is_generated = self._find_generated_windows(rollout)
        rows, positions = np.nonzero(is_generated)
        start = rollout.start[rows] + positions * schema.window_length * schema.clock.step
        context = WindowContext(rollout.conditions[is_generated], start)
        ids = rollout.series_ids[rows] * window_count + positions
        remove_drift(
            rollout.values, is_generated, self.window_sampler.sample_independent(ids, context), schema
        )
        windows = rollout.values[is_generated]
        self._finish_windows(windows, context.conditions)
        rollout.values[is_generated] = windows

    def _apply_row_targets(self, ids: Array, context: WindowContext) -> WindowContext:
        """Set, in place, the conditions that the request fixes for each of the windows `ids`: their ramps."""
        for index, targets in self.window_sampler.request.row_targets.items():
            context.conditions[:, index] = targets[ids]
        return context

    def _sample_next_context(self, ids: Array, history: History, start: Array) -> WindowContext:
        """Return the contexts of the windows `ids`, which follow `history` at `start`."""
        if self.transition_model is None:
            raise InputError(
                "the model was trained on too few consecutive windows for a series; train a new one"
            )
        return self.transition_model.sample(
            self.window_sampler.request, ids, history, start, self.window_sampler.rng
        )

    def _complete_real_window(
        self,
        ids: Array,
        context: WindowContext,
        history: History,
        real_values: Array,
        real_step_counts: Array,
    ) -> Array:
        """Return the first windows of series that continue real data, which may end inside those windows.

        Args:
            ids: The windows' ids.
            context: Updated in place: unconstrained states keep their last real value.
            history: The last complete real windows.
            real_values: The incomplete real windows, each padded with its last values.
            real_step_counts: The number of real steps in each. They replace the start of the sampled window.
        """
        request = self.window_sampler.request
        schema = request.schema
        rows = np.flatnonzero(real_step_counts)
        real_values = real_values[rows]
        last_steps = real_step_counts[rows] - 1
        last_values = real_values[:, -1:]
        carried_conditions = [
            index
            for index, condition in enumerate(schema.conditions)
            if (schema.get_levels(index) or schema.channels[condition.channel].steady)
            and index not in request.constrained_conditions
        ]
        last_conditions = schema.compute_conditions(last_values.repeat(schema.window_length, axis=1))
        context.conditions[rows[:, None], carried_conditions] = last_conditions[:, carried_conditions]
        values = self.window_sampler.sample_continuation(ids, context, history)
        if not len(rows):
            return values

        windows = values[rows]
        categorical_channels = {
            schema.conditions[index].channel for index in carried_conditions if schema.get_levels(index)
        }
        for channel in categorical_channels:
            is_mismatched = windows[np.arange(len(rows)), last_steps, channel] != last_values[:, 0, channel]
            windows[is_mismatched, :, channel] = last_values[is_mismatched, :, channel]
        blend_windows(windows, last_steps, last_values[:, 0], schema)
        is_real = np.arange(schema.window_length) <= last_steps[:, None]
        windows = np.where(is_real[:, :, None], real_values, windows)
        enforce_constraints(windows, context.conditions[rows], [], schema)
        values[rows] = windows
        return values
