"""The generated and real windows that a report shows, and the selection of channels to show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate import GateResult, Reference
from tailsmith.gate.subsampling import scale_sample_budget
from tailsmith.windows import Schema

MAX_PANELS_PER_GALLERY = 12
_MATCHED_SAMPLE_BUDGET = 2000  # windows
_MAX_MAGNITUDE = 1e100  # its square is still finite


def sample_rows(array: Array, max_count: int) -> Array:
    """Return at most `max_count` rows of `array`, in a random order with a fixed seed."""
    return np.asarray(array[np.random.default_rng(0).permutation(len(array))[:max_count]])


def _clip_to_finite(values: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(values), -_MAX_MAGNITUDE, _MAX_MAGNITUDE))


@dataclass(frozen=True, eq=False)
class ReportData:
    """The windows behind a report. All `*_values` have shape (windows, steps, channels) and source units.

    Matched real windows are those that the gate selected and weighted to match the requested conditions.
    """

    reference: Reference
    gate_result: GateResult
    is_edit: bool = False

    @property
    def schema(self) -> Schema:
        """The schema of all windows."""
        return self.reference.schema

    @property
    def is_comparable(self) -> bool:
        """Whether there are both generated and matched real windows."""
        return bool(len(self.generated_values) and len(self.gate_result.matched_indices))

    @cached_property
    def generated_values(self) -> Array:
        """The gate's sample of the generated windows."""
        return _clip_to_finite(self.gate_result.sample_values)

    @cached_property
    def generated_conditions(self) -> Array:
        """The conditions of all complete generated windows, not only of the sample; (windows, conditions)."""
        return _clip_to_finite(self.gate_result.achieved_conditions)

    @cached_property
    def matched_indices(self) -> Array:
        """Indices of the matched real windows, resampled systematically so that charts need no weights."""
        count = scale_sample_budget(_MATCHED_SAMPLE_BUDGET, self.schema)
        quantiles = (np.arange(count) + 0.5) / count
        positions = np.searchsorted(self.gate_result.matched_weights.cumsum(), quantiles)
        return np.asarray(self.gate_result.matched_indices[positions])

    @cached_property
    def matched_values(self) -> Array:
        """The real windows at `matched_indices`."""
        return np.asarray(self.reference.real.values[self.matched_indices])

    @cached_property
    def generated_means(self) -> Array:
        """The mean over time of `generated_values`, shape (windows, channels)."""
        return np.asarray(self.generated_values.mean(axis=1))

    @cached_property
    def real_means(self) -> Array:
        """The mean over time of all real windows, shape (windows, channels)."""
        return np.asarray(self.reference.real.values.mean(axis=1))

    def sample_matched_values(self, max_count: int) -> Array:
        """Return at most `max_count` matched real windows, drawn by weight without replacement."""
        candidates = self.gate_result.matched_indices
        indices = np.random.default_rng(0).choice(
            candidates, min(max_count, len(candidates)), replace=False, p=self.gate_result.matched_weights
        )
        return np.asarray(self.reference.real.values[indices])

    def hide_real_curves(self, values: Array) -> Array:
        """Return `values` with NaN for each varying numeric channel that copies a real window's.

        `values` has shape (windows, steps, channels). The condition channels of an edit count as copies,
        because they are the original's readings, at most shifted or scaled.
        """
        real_values = self.reference.windows.values
        is_numeric = np.array([channel.levels is None for channel in self.schema.channels])
        visible_values = values.copy()
        if self.is_edit:
            condition_channels = [condition.channel for condition in self.schema.conditions]
            visible_values[:, :, condition_channels] = np.nan
        for window in visible_values:
            is_copy = (real_values == window).all(axis=1).any(axis=0)
            window[:, is_copy & is_numeric & (np.ptp(window, axis=0) > 0)] = np.nan
        return visible_values

    def select_channels(
        self, channel_indices: list[int], max_count: int = MAX_PANELS_PER_GALLERY
    ) -> tuple[list[int], str]:
        """Return at most `max_count` of `channel_indices`, and a note for the reader if any are omitted.

        The channels that failed a check come first. Of the others, those with the largest errors are kept,
        so that the subset never hides a problem.
        """
        index_by_name = {self.schema.channels[index].name: index for index in channel_indices}
        failed_columns = self.gate_result.verdict.list_failed_columns()
        failed = [index_by_name[name] for name in failed_columns if name in index_by_name]
        others = [index for index in channel_indices if index not in failed]
        if len(channel_indices) <= max_count:
            return failed + others, ""
        rule = "the first ones"
        if self.is_comparable:
            others.sort(key=lambda index: -self._moment_errors[index])
            rule = "those whose mean and standard deviation differ most"
        if failed:
            rule = f"those that failed a check, then {rule}"
        selected = failed[:max_count] + sorted(others[: max(max_count - len(failed), 0)])
        return selected, f"Showing {max_count} of {len(channel_indices):,} columns: {rule}."

    @cached_property
    def _moment_errors(self) -> Array:
        """Per channel, (|error of the mean| + |error of the std|) / std, relative to matched real windows."""
        real_mean = self.matched_values.mean(axis=(0, 1))
        real_std = self.matched_values.std(axis=(0, 1))
        mean_error = np.abs(self.generated_values.mean(axis=(0, 1)) - real_mean)
        std_error = np.abs(self.generated_values.std(axis=(0, 1)) - real_std)
        return np.asarray((mean_error + std_error) / (real_std + 1e-6 * np.abs(real_mean) + 1e-12))
