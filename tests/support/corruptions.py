"""Real windows from a fold that the gate has not seen, and corrupted versions of them.

Where possible, a corruption keeps the windows inside the contract and the request, so that a statistical
check has to detect it. Each takes a `GateTrial` and returns values of shape (windows, steps, channels).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from tailsmith.arrays import Array
from tailsmith.contracts import Scenario
from tailsmith.gate import Reference, run_gate
from tailsmith.gate.checks import BUILTIN_CHECKS
from tailsmith.ingest.split import purge_overlapping_windows
from tailsmith.verdict import Verdict
from tailsmith.windows import Request, Schema, Windows
from tailsmith.windows.resolve import resolve_independent_windows

FOLD_FRACTION = 0.3
MAX_SAMPLE_WINDOWS = 1000
MIN_PIECE_LENGTH = 4  # of a spliced window, in steps


def split_off_fold(windows: Windows, seed: int, fraction: float = FOLD_FRACTION) -> tuple[Reference, Windows]:
    """Return a reference without `fraction` of the time blocks of `windows`, chosen by `seed`, and those."""
    return _split_off_groups(windows, windows.block, seed, fraction)


def split_off_interleaved_fold(windows: Windows, seed: int) -> tuple[Reference, Windows]:
    """Like `split_off_fold`, but for single windows, whose neighbours in time stay in the reference."""
    anchored = windows[~windows.is_overlapping]
    return _split_off_groups(anchored, anchored.position, seed, FOLD_FRACTION)


def _split_off_groups(
    windows: Windows, groups: Array, seed: int, fraction: float
) -> tuple[Reference, Windows]:
    distinct_groups = np.unique(groups)
    fold_size = round(fraction * len(distinct_groups))
    is_selected = np.isin(
        groups, np.random.default_rng(seed).choice(distinct_groups, fold_size, replace=False)
    )
    return split_off_windows(windows, is_selected)


def split_off_windows(windows: Windows, is_selected: Array) -> tuple[Reference, Windows]:
    """Return a reference that shares no step with the `windows` that `is_selected` marks, and those."""
    is_in_fold = is_selected & ~windows.is_overlapping
    is_kept = purge_overlapping_windows(
        windows.position, is_in_fold, np.ones_like(is_in_fold), windows.schema.window_length
    )
    return Reference(windows[is_kept & ~is_selected]), windows[is_in_fold]


@dataclass(frozen=True)
class GateTrial:
    """A request, the gate's reference, and a fold of real windows that the reference lacks."""

    reference: Reference
    fold: Windows
    request: Request
    rng: np.random.Generator

    @classmethod
    def from_conditions(cls, reference: Reference, fold: Windows, when: dict, seed: int = 0) -> Self:
        """Return a trial of `reference` and `fold` for a scenario's `when`; `seed` drives the sampling."""
        scenario = Scenario.from_dict({"name": "trial", "windows": 1, "when": when})
        request = resolve_independent_windows(
            scenario, reference.schema, reference.windows.training.conditions
        )
        return cls(reference, fold, request, np.random.default_rng(seed))

    @property
    def schema(self) -> Schema:
        return self.reference.schema

    def is_requested(self, windows: Windows) -> Array:
        """Return a mask of the `windows` that meet the request."""
        return ~self.request.find_violations(windows.conditions).any(axis=1)

    def sample_real(self, windows: Windows | None = None) -> Array:
        """Return the values of a random sample of `windows`, by default the fold, that meet the request."""
        windows = windows or self.fold
        indices = self.rng.permutation(np.flatnonzero(self.is_requested(windows)))
        return windows.values[indices[:MAX_SAMPLE_WINDOWS]]

    def transform_signals(self, values: Array, transform: Callable[[Array], Array]) -> Array:
        """Apply `transform` to the signals of `values` in place, clip to the bounds, and return `values`."""
        indices = self.schema.signal_channels
        channels = [self.schema.channels[index] for index in indices]
        # Angles are unwrapped, so they leave their bounds.
        bounds = [(-np.inf, np.inf) if item.is_circular else (item.low, item.high) for item in channels]
        low, high = np.array(bounds).T
        values[:, :, indices] = np.clip(transform(values[:, :, indices]), low, high)
        return values

    def validate(self, values: Array, *check_names: str) -> Verdict:
        """Return the verdict of `check_names`, by default all checks, on `values` from another tool."""
        checks = [check for check in BUILTIN_CHECKS if check.name in check_names] or BUILTIN_CHECKS
        columns = {}
        for index, channel in enumerate(self.schema.channels):
            column = channel.to_source_values(values[:, :, index]).ravel()
            columns[channel.name] = np.array(channel.levels)[column.astype(int)] if channel.levels else column
        return run_gate(self.reference, self.request, [pd.DataFrame(columns)], checks=checks).verdict


def copy_training_windows(trial: GateTrial) -> Array:
    """Return training windows, as many as the fold would supply."""
    copies = trial.sample_real(trial.reference.windows.training)
    return copies[: len(trial.sample_real())]


def copy_with_noise(trial: GateTrial) -> Array:
    """Return training windows plus noise of 2% of each signal's overall standard deviation."""
    deviations = trial.fold.values[:, :, trial.schema.signal_channels].std(axis=(0, 1))
    return trial.transform_signals(
        copy_training_windows(trial),
        lambda signals: signals + 0.02 * deviations * trial.rng.standard_normal(signals.shape),
    )


def splice_training_windows(trial: GateTrial) -> Array | None:
    """Join quarters of training windows that meet the request (a nearest-neighbour block bootstrap).

    Each piece comes from one of the three other windows that continue the previous piece best, and is shifted
    so that the signals do not jump. The result is None if fewer than four training windows meet the request.
    """
    training = trial.reference.real.training
    source_windows = training.values[trial.is_requested(training)][:MAX_SAMPLE_WINDOWS]
    if len(source_windows) < 4:
        return None
    signals = source_windows[:, :, trial.schema.signal_channels]
    scaled = signals / (signals.std(axis=(0, 1)) + 1e-9)
    window_count = len(trial.sample_real())
    piece_length = max(trial.schema.window_length // 4, MIN_PIECE_LENGTH)
    first_indices = np.resize(trial.rng.permutation(len(source_windows)), window_count)
    indices = first_indices
    spliced = signals[indices]
    for start in range(piece_length, trial.schema.window_length, piece_length):
        distances = cdist(scaled[indices, start - 1], scaled[:, start - 1])
        distances[np.arange(window_count), indices] = np.inf
        indices = distances.argsort(axis=1)[np.arange(window_count), trial.rng.integers(3, size=window_count)]
        gaps = spliced[:, start - 1] - signals[indices, start - 1]
        spliced[:, start:] = signals[indices, start:] + gaps[:, None]
    values = trial.transform_signals(source_windows[first_indices], lambda _: spliced)
    _restore_rules(values, trial.schema, [])
    return values[~trial.request.find_violations(trial.schema.compute_conditions(values)).any(axis=1)]


def shuffle_channels(trial: GateTrial) -> Array:
    """Take each signal from a different window."""

    def shuffle_signals(signals: Array) -> Array:
        channels = [
            signals[trial.rng.permutation(len(signals)), :, index] for index in range(signals.shape[2])
        ]
        return np.stack(channels, axis=2)

    return trial.transform_signals(trial.sample_real(), shuffle_signals)


def shuffle_steps(trial: GateTrial) -> Array:
    """Shuffle each window's rows, which leaves its values and correlations exactly as they were."""
    return np.stack([trial.rng.permutation(window) for window in trial.sample_real()])


def shift_phase(trial: GateTrial) -> Array:
    """Rotate every window by a half, a third or a quarter of its length."""
    return np.roll(trial.sample_real(), trial.schema.window_length // trial.rng.choice([2, 3, 4]), axis=1)


def reverse_time(trial: GateTrial) -> Array:
    """Reverse the order of each window's steps."""
    return trial.sample_real()[:, ::-1]


def mislabel_conditions(trial: GateTrial) -> Array | None:
    """Give the requested conditions to windows outside the request, with the same entities and months.

    The result is None if there are no such windows.
    """
    fold = trial.fold
    schema = trial.schema
    constrained_conditions = trial.request.constrained_conditions
    is_requested = trial.is_requested(fold)
    entities = [index for index in schema.entity_conditions if index not in constrained_conditions]
    months = pd.to_datetime(fold.start).month * schema.clock.is_temporal
    _, strata = np.unique(
        np.column_stack([fold.conditions[:, entities], months]), axis=0, return_inverse=True
    )
    requested_counts = np.bincount(strata, is_requested)
    other_counts = np.bincount(strata, ~is_requested)
    weights = ~is_requested * (requested_counts / np.maximum(other_counts, 1))[strata]
    if not weights.any():
        return None

    window_count = min(MAX_SAMPLE_WINDOWS, int(weights.sum() ** 2 / (weights**2).sum()))
    values = fold.values[trial.rng.choice(len(fold), window_count, replace=False, p=weights / weights.sum())]
    requested_values = fold.values[trial.rng.choice(np.flatnonzero(is_requested), window_count)]
    constrained_channels = [schema.conditions[index].channel for index in constrained_conditions]
    values[:, :, constrained_channels] = requested_values[:, :, constrained_channels]
    _restore_rules(values, schema, constrained_channels)
    return values


def _restore_rules(values: Array, schema: Schema, fixed_channels: list[int]) -> None:
    """Make `values` satisfy the contract's rules in place, moving the side not in `fixed_channels`."""
    for rule in schema.contract.parse_rules():
        lesser, greater = (values[:, :, schema.channel_index_by_name[name]] for name in rule.columns)
        if schema.channel_index_by_name[rule.lesser] in fixed_channels:
            np.maximum(greater, lesser, out=greater)
        else:
            np.minimum(lesser, greater, out=lesser)


def repeat_windows(trial: GateTrial) -> Array:
    """Repeat at most ten windows (mode collapse)."""
    values = trial.sample_real()
    return values[np.arange(len(values)) % min(10, len(values) // 3)]


def smooth_signals(trial: GateTrial) -> Array:
    """Apply a moving average of three steps."""
    return trial.transform_signals(
        trial.sample_real(), lambda signals: uniform_filter1d(signals, 3, axis=1, mode="nearest")
    )


def add_noise(trial: GateTrial) -> Array:
    """Add Gaussian noise of 30% of each window's own standard deviation."""

    def perturb_signals(signals: Array) -> Array:
        return signals + 0.3 * signals.std(axis=1, keepdims=True) * trial.rng.standard_normal(signals.shape)

    return trial.transform_signals(trial.sample_real(), perturb_signals)


def hold_readings(trial: GateTrial) -> Array:
    """Repeat every second reading of the signals, as a logger at half the sampling rate does."""
    return trial.transform_signals(
        trial.sample_real(), lambda signals: signals[:, np.arange(signals.shape[1]) // 2 * 2]
    )


def damp_signals(trial: GateTrial) -> Array:
    """Halve each signal's deviations from its window's mean."""
    return trial.transform_signals(
        trial.sample_real(), lambda signals: (signals + signals.mean(axis=1, keepdims=True)) / 2
    )


def change_unit(trial: GateTrial) -> Array:
    """Scale one signal by 1000, 0.001 or 10, or convert it from Celsius to Fahrenheit."""
    factor, offset = [(1000, 0), (0.001, 0), (10, 0), (1.8, 32)][trial.rng.integers(4)]

    def convert_signal(signals: Array) -> Array:
        index = trial.rng.integers(signals.shape[2])
        could_be_celsius = signals[:, :, index].mean() < 100
        signals[:, :, index] = signals[:, :, index] * factor + offset * could_be_celsius
        return signals

    return trial.transform_signals(trial.sample_real(), convert_signal)


def double_one_signal(trial: GateTrial) -> Array:
    """Double one signal, as confusing ppb with µg/m³ does for ozone."""

    def scale_signal(signals: Array) -> Array:
        signals[:, :, trial.rng.integers(signals.shape[2])] *= 2
        return signals

    return trial.transform_signals(trial.sample_real(), scale_signal)


def change_unit_in_tenth(trial: GateTrial) -> Array:
    """Scale one signal by 1000 in a tenth of the windows."""

    def scale_signal(signals: Array) -> Array:
        signals[: len(signals) // 10, :, trial.rng.integers(signals.shape[2])] *= 1000
        return signals

    return trial.transform_signals(trial.sample_real(), scale_signal)


def insert_nan(trial: GateTrial) -> Array:
    """Replace one reading with NaN."""
    values = trial.sample_real()
    values[0, 0, 0] = np.nan
    return values


CORRUPTIONS: list[Callable[[GateTrial], Array | None]] = [
    copy_training_windows,
    copy_with_noise,
    splice_training_windows,
    shuffle_channels,
    shuffle_steps,
    shift_phase,
    reverse_time,
    mislabel_conditions,
    repeat_windows,
    smooth_signals,
    add_noise,
    change_unit,
    double_one_signal,
    change_unit_in_tenth,
    insert_nan,
    hold_readings,
    damp_signals,
]
