"""The gate's single pass over all candidate rows. Only one frame is in memory at a time."""

import gc
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.gate.config import SAMPLING
from tailsmith.gate.exact_columns import count_label_violations, prepare_runs
from tailsmith.gate.frames import count_start_violations, extract_windows
from tailsmith.gate.subsampling import scale_sample_budget
from tailsmith.windows import Request, Schema
from tailsmith.windows.tables import unwrap_circular_channels

_MAX_DESCRIBED_VIOLATIONS = 5


class SeriesStarts(NamedTuple):
    """The ids of some series, and their first readings, shape (series, channels)."""

    series_ids: Array
    readings: Array


@dataclass(frozen=True, eq=False)
class Inspection:
    """Statistics of all candidate rows, and a sample of the windows. Series are split into windows.

    Attributes:
        window_ids: The id of every complete window.
        achieved_conditions: Their conditions, shape (windows, conditions).
        sample_values: A uniform random sample of them, shape (sample, steps, channels).
        sample_ids: The ids of the sampled windows.
        extremes: Each frame's lowest and highest readings, shape (2 × frames, channels).
        duplicate_fraction: The fraction of all complete windows whose signals equal an earlier window's.
        violations: The count of each kind of contract violation, by its message.
        output_count: The number of complete windows or, for a request of series, of complete series.
        series_starts: The first readings of the series in the first frame that has any.
    """

    window_ids: Array
    achieved_conditions: Array
    sample_values: Array
    sample_ids: Array
    extremes: Array
    duplicate_fraction: float
    violations: Counter[str]
    output_count: int
    series_starts: SeriesStarts

    def describe_violations(self) -> str:
        """Return the most frequent contract violations with their counts, or "" if there are none."""
        most_frequent = self.violations.most_common(_MAX_DESCRIBED_VIOLATIONS)
        return "; ".join(f"{count:,} {message}" for message, count in most_frequent)


def inspect_frames(
    frames: Iterable[pd.DataFrame],
    request: Request,
    *,
    is_external: bool = False,
) -> Inspection:
    """Validate every row of `frames`, and return a summary with a sample of the windows.

    Args:
        frames: The candidate rows. No window or series may be split across frames.
        request: What the rows are supposed to be.
        is_external: Whether another tool made the rows. They may then have any number of windows, and break
            a rule between columns as often as the contract's `tolerance` allows the source to.
    """
    inspector = _FrameInspector(request, is_external)
    for frame in frames:
        inspector.add_frame(frame)
    return inspector.build_inspection()


def hash_windows(values: Array, schema: Schema) -> Array:
    """Return a random projection of the signals in `values` to one float per window, to find duplicates.

    `values` has the shape (windows, steps, channels of `schema`).
    """
    coefficients = np.zeros((schema.window_length, len(schema.channels)))
    signal_shape = (schema.window_length, len(schema.signal_channels))
    coefficients[:, schema.signal_channels] = np.random.default_rng(0).random(signal_shape)
    return np.asarray(np.einsum("wsc,sc->w", values, coefficients))


def compute_duplicate_fraction(hashes: Array) -> float:
    """Return the fraction of `hashes` that equal an earlier one."""
    return 1 - len(np.unique(hashes)) / len(hashes) if len(hashes) else 0.0


class _Reservoir:
    """A uniform sample of a stream of windows: those with the smallest random keys, in stream order."""

    def __init__(self, schema: Schema) -> None:
        self.values = np.empty((0, schema.window_length, len(schema.channels)))
        self.stream_indices = np.empty(0, dtype=int)
        self._keys = np.empty(0)
        self._stream_length = 0
        self._capacity = scale_sample_budget(SAMPLING.max_candidate_windows, schema)

    def add_windows(self, values: Array, keys: Array) -> None:
        keys = np.concatenate([self._keys, keys])
        kept = np.sort(np.argsort(keys)[: self._capacity])
        new_indices = self._stream_length + np.arange(len(values))
        old_count = len(self.values)
        is_old = kept < old_count
        self.values = np.concatenate([self.values[kept[is_old]], values[kept[~is_old] - old_count]])
        self.stream_indices = np.concatenate([self.stream_indices, new_indices])[kept]
        self._keys = keys[kept]
        self._stream_length += len(values)


class _FrameInspector:
    """Accumulates an `Inspection`. An output is what one `window_id` names: a window or a series."""

    def __init__(self, request: Request, is_external: bool) -> None:
        schema = request.schema
        self._request = request
        self._is_external = is_external
        self._output_schema = schema.with_window_length(request.sample_length)
        self._rng = np.random.default_rng(0)
        self._violations: Counter[str] = Counter()
        self._reservoir = _Reservoir(schema)
        self._extremes = np.empty((0, len(schema.channels)))
        self._series_starts = SeriesStarts(np.empty(0, dtype=int), np.empty((0, len(schema.channels))))
        # One array for each frame, after an empty one that gives the shape when there are no frames.
        self._output_ids = [np.empty(0, dtype=int)]
        self._window_ids = [np.empty(0, dtype=int)]
        self._conditions = [np.empty((0, len(schema.conditions)))]
        self._hashes = [np.empty(0)]

    def add_frame(self, frame: pd.DataFrame) -> None:
        request = self._request
        schema = request.schema
        if self._violations.total():
            gc.collect()  # Great Expectations leaves each table with violations in a reference cycle
        ids, values = self._extract_outputs(frame)
        self._output_ids.append(ids)
        if len(values):
            # One axis at a time, because NumPy is several times slower over both at once.
            extremes = [values.min(axis=0).min(axis=0), values.max(axis=0).max(axis=0)]
            self._extremes = np.vstack([self._extremes, *extremes])

        sample_keys = self._rng.random(len(ids))
        if request.series:
            if not len(self._series_starts.series_ids):
                self._series_starts = SeriesStarts(ids, values[:, 0])
            ids, values = request.series.split_series(ids, values)
            values = unwrap_circular_channels(values, schema)
            # Consecutive windows share a key, so that they are sampled together.
            runs, run_indices = np.unique(ids // SAMPLING.series_run_windows, return_inverse=True)
            sample_keys = self._rng.random(len(runs))[run_indices]

        self._violations.update(count_label_violations(values, schema, request.series))
        self._window_ids.append(ids)
        self._hashes.append(hash_windows(values, schema))
        self._conditions.append(schema.compute_conditions(values))
        self._reservoir.add_windows(values, sample_keys)

    def build_inspection(self) -> Inspection:
        request = self._request
        window_ids = np.concatenate(self._window_ids)
        output_ids = np.concatenate(self._output_ids)
        self._violations["windows repeat a window_id"] += int(pd.Index(output_ids).duplicated().sum())
        if not self._is_external or request.is_id_dependent or not len(output_ids):
            excess = len(output_ids) - request.sample_count
            direction = "more" if excess > 0 else "fewer"
            message = f"{direction} complete windows than the {request.sample_count:,} requested"
            self._violations[message] += abs(excess)
        return Inspection(
            window_ids=window_ids,
            duplicate_fraction=compute_duplicate_fraction(np.concatenate(self._hashes)),
            achieved_conditions=np.concatenate(self._conditions),
            sample_values=self._reservoir.values,
            sample_ids=window_ids[self._reservoir.stream_indices],
            extremes=self._extremes,
            violations=+self._violations,  # unary plus drops the zero counts
            output_count=len(output_ids),
            series_starts=self._series_starts,
        )

    def _extract_outputs(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Return the ids and values of the complete synthetic outputs in `frame`, and count violations."""
        request = self._request
        if request.included_real_indices is not None and "is_synthetic" in frame:
            frame = frame[frame["is_synthetic"].ne(False)]
        rule_tolerance = request.schema.contract.tolerance if self._is_external else 0
        frame = prepare_runs(frame, request, self._violations)
        ids, values = extract_windows(frame, self._output_schema, self._violations, rule_tolerance)
        if request.is_id_dependent:
            is_requested = np.isin(ids, np.arange(request.sample_count))
            valid_ids = (
                "a row number of 'rows'"
                if request.row_targets and not request.series
                else f"from 0 to {request.sample_count - 1:,}"
            )
            self._violations[f"windows have a window_id that is not {valid_ids}"] += int(
                (~is_requested).sum()
            )
            ids = ids[is_requested].astype(int)
            values = values[is_requested]
        self._violations.update(count_start_violations(frame, ids, values, request))
        return ids, values
