"""Simulating the readings in a gap from analogs: complete segments of the same series shortly before it.

A straight line across a gap has smaller steps than any real segment, and a generator learns that. The fill is
therefore the line plus the residuals, from its own line, of the analog whose ends are most like the gap's:
a nearest-neighbor bootstrap of the gap, conditional on its ends. If a correlated column has values in the
gap, the part of the residuals that it explains comes from that column instead.

A segment has the steps of a gap and two more at either end, on axis 0. Nothing is random, and analogs precede
their gap except at the start of a series.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.runs import find_runs
from tailsmith.windows.angles import align_angles

# The steps by which the candidate analogs precede a gap, not counting those at which no complete segment
# starts. Near ones share its volatility. Far ones offer other levels, and the same time of day.
_LAGS = np.array([4, 6, 8, 10, 13, 17, 23, 24, 25, 36, 48, 72, 96, 144, 168, 288])
_MARGIN = 2  # the steps of a segment at either end of its gap
_LEVEL_WEIGHT = 0.25  # of the squared difference in level, relative to that in a slope
_MIN_ANALOGS_FOR_REGRESSION = 4
_CHUNK_GAPS = 2048  # keeps the candidates of one chunk of gaps in the processor's cache


class Gaps(NamedTuple):
    """Gaps of one length. Arrays hold slots and have the shape (gaps,)."""

    length: int
    starts: Array
    entity_starts: Array
    entity_ends: Array  # exclusive

    def select(self, selection: Array) -> "Gaps":
        """Return the gaps at the indices `selection`."""
        return Gaps(
            self.length, self.starts[selection], self.entity_starts[selection], self.entity_ends[selection]
        )

    @property
    def offsets(self) -> Array:
        """The steps of a segment, relative to the first step of its gap, shape (steps, 1)."""
        return np.arange(-_MARGIN, self.length + _MARGIN)[:, None]


class _CompleteSegments:
    """The segments of one length that lie within runs of readings, numbered in slot order by their rank."""

    def __init__(self, run_starts: Array, run_ends: Array, gap_length: int) -> None:
        counts = run_ends - run_starts - (gap_length + 2 * _MARGIN - 1)
        self._run_starts = run_starts[counts > 0]
        self._first_ranks = np.r_[0, np.cumsum(counts[counts > 0])]
        self._slot_offsets = np.r_[self._run_starts + _MARGIN - self._first_ranks[:-1], 0]

    def locate_analogs(self, gaps: Gaps) -> tuple[Array, Array]:
        """Return the first inner slot of each candidate, (lags, gaps), and the mask of the gaps with any."""
        ranks, first_ranks, end_ranks = (
            self._first_ranks[np.searchsorted(self._run_starts, slots)]
            for slots in (gaps.starts, gaps.entity_starts, gaps.entity_ends)
        )
        # The nearest complete segment is already `gaps.length + _MARGIN` steps away.
        distances = np.maximum(_LAGS - gaps.length - _MARGIN, np.arange(len(_LAGS)))[:, None]
        earlier_counts = ranks - first_ranks
        analog_ranks = ranks - 1 - distances
        if len(early := np.flatnonzero(earlier_counts <= distances.max())):
            # Near the start of an entity, lags wrap around. Its first gaps take the first segments instead.
            wrapped_ranks = ranks[early] - 1 - distances % np.maximum(earlier_counts[early], 1)
            initial_ranks = np.minimum(
                first_ranks[early] + np.arange(len(_LAGS))[:, None], end_ranks[early] - 1
            )
            analog_ranks[:, early] = np.where(
                earlier_counts[early] < len(_LAGS), initial_ranks, wrapped_ranks
            )
        run_indices = np.searchsorted(self._first_ranks[1:], analog_ranks, side="right")
        return analog_ranks + self._slot_offsets[run_indices], end_ranks > first_ranks


class GapSimulator:
    """Simulates the gaps of one column, without reading any slot that is hidden."""

    def __init__(
        self, series: Array, covariates: Sequence[Array], is_hidden: Array, *, is_circular: bool
    ) -> None:
        """Find the runs of readings that analogs may lie in. All arrays have the shape (slots,).

        Args:
            series: The column, with NaN in all of its gaps.
            covariates: Correlated columns. A gap uses the first that has values throughout it.
            is_hidden: The slots that must not affect the result.
            is_circular: Whether `series` holds degrees.
        """
        self._series = series
        self._covariates = covariates
        self._is_hidden = is_hidden
        self._is_circular = is_circular
        self._runs = find_runs(~(np.isnan(series) | is_hidden))

    def simulate_gaps(self, gaps: Gaps) -> Array:
        """Return values for `gaps`, shape (length, gaps), or NaN for a gap without a reading at either end.

        A gap without an analog gets the straight line.
        """
        segments = _CompleteSegments(*self._runs, gaps.length)
        values = np.empty((gaps.length, len(gaps.starts)))
        remaining = np.arange(len(gaps.starts))
        for covariate in (*self._covariates, None):
            is_covered = np.ones(len(remaining), dtype=bool)
            if covariate is not None:
                slots = gaps.starts[remaining] + gaps.offsets[1:-1]
                is_covered = ~np.isnan(self._read_visible(covariate, slots).sum(axis=0))
            covered = remaining[is_covered]
            for start in range(0, len(covered), _CHUNK_GAPS):
                chunk = covered[start : start + _CHUNK_GAPS]
                values[:, chunk] = self._simulate_chunk(gaps.select(chunk), segments, covariate)
            remaining = remaining[~is_covered]
        return values

    def _read_visible(self, column: Array, slots: Array) -> Array:
        """Return `column` at `slots`, with NaN where they are hidden."""
        return np.where(self._is_hidden.take(slots, mode="clip"), np.nan, column.take(slots, mode="clip"))

    def _align(self, steps: Array) -> Array:
        """Return `steps` with directions unwrapped around the second one on axis 0."""
        return align_angles(steps, steps[1]) if self._is_circular else steps

    def _read_targets(self, gaps: Gaps) -> Array:
        """Return the segments of `gaps`. A missing end takes the other, and a missing margin its end."""
        targets = self._read_visible(self._series, gaps.starts + gaps.offsets)
        for step, substitute in ((1, -2), (-2, 1), (0, 1), (-1, -2)):
            np.copyto(targets[step], targets[substitute], where=np.isnan(targets[step]))
        return self._align(targets)

    def _simulate_chunk(self, gaps: Gaps, segments: _CompleteSegments, covariate: Array | None) -> Array:
        """Implement `simulate_gaps`. If there is a `covariate`, it has values throughout `gaps`."""
        offsets = gaps.offsets
        targets = self._read_targets(gaps)
        candidate_starts, has_analog = segments.locate_analogs(gaps)
        candidate_ends = self._series.take(candidate_starts + offsets[[0, 1, -2, -1], None], mode="clip")
        candidate_ends = self._align(candidate_ends)  # (4, lags, gaps)
        nearest = _measure_distances(candidate_ends, targets, self._is_circular).argmin(axis=0)
        analog_slots = candidate_starts[nearest, np.arange(len(nearest))] + offsets
        analogs = self._align(self._series.take(analog_slots, mode="clip"))

        residuals = _compute_residuals(analogs[1:-1])
        # Equal ends are a point mass, such as zero at night, if their neighbors or the analog stay on it too.
        is_flat = (targets[[0, -1]] == targets[1]).all(axis=0) | ~residuals.any(axis=0)
        is_flat &= targets[1] == targets[-2]
        if covariate is not None:
            covariate_ends = covariate.take(candidate_starts + offsets[:2, None], mode="clip")
            slopes = _fit_slopes(covariate_ends[1] - covariate_ends[0], candidate_ends[1] - candidate_ends[0])
            differences = covariate[gaps.starts + offsets[1:-1]] - covariate.take(
                analog_slots[1:-1], mode="clip"
            )
            excess = slopes * _compute_residuals(differences)
            residuals += np.where(np.isnan(excess), 0, excess)

        line = _interpolate_ends(targets[1:-1])
        values = line + residuals
        if not self._is_circular:
            # A fill must not create an extreme, so it stays within the range of the readings that it is from.
            readings = np.vstack([*candidate_ends[1:3], analogs, targets[[0, 1, -2, -1]]])
            values = np.clip(values, readings.min(axis=0), readings.max(axis=0))
        return np.where(has_analog & ~is_flat, values, line)


def _measure_distances(analogs: Array, targets: Array, is_circular: bool) -> Array:
    """Return the squared distances, (lags, gaps), in level and in slope before, across and after the gap."""
    before, first, last, after = (analogs[step] - targets[step] for step in (0, 1, -2, -1))
    distances = (first - before) ** 2 + (last - first) ** 2 + (after - last) ** 2
    return np.asarray(distances if is_circular else distances + _LEVEL_WEIGHT / 2 * (first**2 + last**2))


def _interpolate_ends(segments: Array) -> Array:
    """Return the straight line between the ends of `segments` on axis 0, without those ends."""
    fractions = np.arange(1, len(segments) - 1) / (len(segments) - 1)
    return np.asarray(segments[0] + np.multiply.outer(fractions, segments[-1] - segments[0]))


def _compute_residuals(segments: Array) -> Array:
    """Return the inner steps of `segments` minus the straight line between their ends on axis 0."""
    return np.asarray(segments[1:-1] - _interpolate_ends(segments))


def _fit_slopes(inputs: Array, outputs: Array) -> Array:
    """Return each gap's least-squares slope of `outputs` on `inputs`, both (lags, gaps), or 0."""
    is_used = ~np.isnan(inputs)
    inputs = np.where(is_used, inputs, 0)
    covariances = np.einsum("ij,ij->j", inputs, outputs)
    variances = np.einsum("ij,ij->j", inputs, inputs)
    is_determined = (is_used.sum(axis=0) >= _MIN_ANALOGS_FOR_REGRESSION) & (variances > 0)
    return np.asarray(np.divide(covariances, variances, out=np.zeros_like(variances), where=is_determined))
