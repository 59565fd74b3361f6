"""Rejection sampling of windows from a generator, until they are valid and satisfy the request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.calibration.calibrator import Calibration
from tailsmith.generators.interface import Generator, History, SupportsContinuation, WindowContext
from tailsmith.generators.sampling.blending import sample_blended_continuation
from tailsmith.generators.sampling.derived import DerivedChannel
from tailsmith.generators.sampling.postprocess import enforce_constraints, force_conditions
from tailsmith.windows import Request, Schema

_MAX_ATTEMPTS = 12
_MIN_RESTING_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class WindowSampler:
    """Samples postprocessed windows, shape (windows, steps, channels), for one batch of a request.

    Attributes:
        generator: Proposes the windows.
        schema: The schema that it was trained on.
        training_range: The minimum and maximum of each channel in training, shape (2, channels).
        request: The request that the windows must satisfy.
        rng: The batch's source of randomness.
        calibration: Corrects the windows, after they have been adjusted to the request.
        derived_channels: Computed last, from the other channels.
    """

    generator: Generator
    schema: Schema
    training_range: Array
    request: Request
    rng: np.random.Generator
    calibration: Calibration | None = None
    derived_channels: Sequence[DerivedChannel] = ()

    def sample_independent(self, ids: Array, context: WindowContext) -> Array:
        """Return the request's windows `ids`, one for each row of `context`."""
        return self.sample_until_valid(
            ids, context, lambda rows: self.generator.sample(context[rows], self.rng)
        )

    def sample_continuation(self, ids: Array, context: WindowContext, history: History) -> Array:
        """Return the request's windows `ids`, one for each row of `context`, that continue `history`."""

        def propose_windows(rows: Array) -> Array:
            if isinstance(self.generator, SupportsContinuation):
                return self.generator.sample_continuation(history[rows], context[rows], self.rng)
            return sample_blended_continuation(
                self.generator, self.schema, history[rows], context[rows], self.rng
            )

        return self.sample_until_valid(ids, context, propose_windows, is_continuation=True)

    def sample_until_valid(
        self,
        ids: Array,
        context: WindowContext,
        propose_windows: Callable[[Array], Array],
        *,
        is_continuation: bool = False,
    ) -> Array:
        """Return a postprocessed window for each of `ids`, with up to `_MAX_ATTEMPTS` proposals for each.

        A window is invalid if postprocessing cannot make it satisfy the rules and the request, or if it is
        far outside the training range. Windows that stay invalid are returned, for the gate to report.

        Args:
            ids: The windows' ids in the request.
            context: One row for each id. A target may be updated in place to one that meets the request too.
            propose_windows: Returns a new window for each of the given rows of `context`.
            is_continuation: The windows follow earlier ones.
        """
        values = np.empty((len(ids), self.schema.window_length, len(self.schema.channels)))
        pending = np.arange(len(ids))
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            proposals = propose_windows(pending)
            conditions = self._adopt_resting_conditions(proposals, ids[pending], context.conditions[pending])
            context.conditions[pending] = conditions
            postprocess = partial(
                self._postprocess_windows,
                proposals,
                ids[pending],
                conditions,
                is_continuation=is_continuation,
                is_last_attempt=attempt == _MAX_ATTEMPTS,
            )
            is_valid = postprocess()
            if self.calibration:
                self.calibration.apply(proposals, conditions)
                is_valid = postprocess()
            if self.derived_channels:
                for derived_channel in self.derived_channels:
                    derived_channel.apply(proposals)
                is_valid = postprocess()
            is_valid &= self._is_within_extended_range(proposals, conditions)
            violations = self.request.find_violations(self.schema.compute_conditions(proposals), ids[pending])
            values[pending] = proposals
            pending = pending[~is_valid | violations.any(axis=1)]
            if not len(pending):
                break
        return values

    def _adopt_resting_conditions(self, values: Array, ids: Array, conditions: Array) -> Array:
        """Return the targets `conditions`, with the actual ones for columns that rest and meet the request.

        A column rests if most of a window's `values` are equal, as when a machine is off. Shifting it to the
        sampled target would give a constant level that the source never has.
        """
        if self.request.row_targets or self.request.edit or self.request.excluded:
            return conditions
        actual = self.schema.compute_conditions(values)
        for rows, constraints in self.request.group_by_constraint_set(conditions, ids):
            for index, constraint in constraints.items():
                channel_index = self.schema.conditions[index].channel
                channel = self.schema.channels[channel_index]
                is_shifted = not (channel.steady or channel.levels or channel.log_offset or channel.slope)
                if constraint.is_uniform or not is_shifted:
                    continue
                series = values[rows, :, channel_index]
                resting_fraction = (series == np.median(series, axis=1, keepdims=True)).mean(axis=1)
                is_resting = resting_fraction > _MIN_RESTING_FRACTION
                adopted = rows[is_resting & ~constraint.is_violated(self.schema, index, actual[rows, index])]
                conditions[adopted, index] = actual[adopted, index]
        return conditions

    def _postprocess_windows(
        self, values: Array, ids: Array, conditions: Array, *, is_continuation: bool, is_last_attempt: bool
    ) -> Array:
        """Adjust `values` in place to `conditions`, and return whether each window is valid."""
        is_valid = np.empty(len(ids), dtype=bool)
        for rows, constraints in self.request.group_by_constraint_set(conditions, ids):
            group = values[rows]
            constrained = [*constraints, *self.request.row_targets]
            if is_last_attempt:
                force_conditions(group, conditions[rows], constrained, self.schema, self.rng)
            if self.request.series:
                # The next window's conditions are forecast from these, so errors in them would accumulate.
                constrained += self._find_unconstrained_means(constrained)
            is_valid[rows] = enforce_constraints(
                group, conditions[rows], constrained, self.schema, is_continuation=is_continuation
            )
            values[rows] = group
        for index in self.request.series.onset_conditions if self.request.series else ():
            # The level must hold at every step, and not only in the window's summary.
            levels = values[:, :, self.schema.conditions[index].channel]
            is_valid &= (levels == conditions[:, index, None]).all(axis=1)
            levels[:] = conditions[:, index, None]
        return is_valid

    def _find_unconstrained_means(self, constrained: list[int]) -> list[int]:
        """Return the conditions that are the mean of a channel that has no `constrained` condition."""
        constrained_channels = {self.schema.conditions[index].channel for index in constrained}
        return [
            index
            for index, condition in enumerate(self.schema.conditions)
            if condition.summary == "mean" and condition.channel not in constrained_channels
        ]

    def _is_within_extended_range(self, values: Array, conditions: Array) -> Array:
        """Return whether each window of `values` stays within one range width of the training range.

        A constrained channel may leave it, unless real windows are known to have similar `conditions`.
        """
        channels = self.schema.numeric_channels
        constrained = [self.schema.conditions[index].channel for index in self.request.constrained_conditions]
        is_covered = (
            self.calibration.is_covered(conditions) if self.calibration else np.zeros(len(values), bool)
        )
        is_exempt = np.outer(~is_covered, np.isin(channels, constrained))
        low, high = self.training_range[:, channels]
        width = high - low
        is_inside = (values[:, :, channels] >= low - width) & (values[:, :, channels] <= high + width)
        return np.asarray((is_inside.all(axis=1) | is_exempt).all(axis=1))
