"""The parts that detect unrelated pieces, joined at a fixed step or at the window boundaries of a series.

In a rough signal, the step between two unrelated pieces is hardly larger than any other. It is less
predictable, though. A *break score* is a step's log forecast error minus the mean over its window. Values are
in units of the mean score of a complete break, which is measured by joining unrelated real pieces.
"""

from collections.abc import Iterator

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import DEFECTS, READINGS
from tailsmith.gate.reading_model import PREVIOUS_STEP_COUNT
from tailsmith.gate.reference import Reference
from tailsmith.gate.window_pairs import WindowPairs, compute_pair_difference
from tailsmith.verdict import CheckPart
from tailsmith.windows.tables import unwrap_circular_channels

FIXED_BREAK_PART = "break at a fixed step"
BOUNDARY_BREAK_PART = "boundary break"
# A break raises the errors of the two steps after it, so a score needs more steps to compare with.
_MIN_PIECE_LENGTH = 3
_BOUNDARY_PIECE_LENGTH = 6


def measure_fixed_breaks(comparison: Comparison) -> Iterator[CheckPart]:
    """Yield the largest excess, over steps, of the mean break score of the candidates in `comparison`."""
    reference = comparison.reference
    middle_step = reference.schema.window_length // 2
    if middle_step < _MIN_PIECE_LENGTH:
        return
    real, candidate = (
        _compute_break_scores(reference, side.standardized)
        for side in (comparison.real, comparison.candidate)
    )
    excesses, step_nulls = comparison.compute_excess(real, candidate)
    first_step = max(middle_step - _BOUNDARY_PIECE_LENGTH, 0)
    pieces = comparison.real.standardized[:, first_step : 2 * middle_step - first_step]
    yield from _build_part(
        FIXED_BREAK_PART,
        f"into step {excesses.argmax() + PREVIOUS_STEP_COUNT}",
        comparison.widened,
        excess=excesses.max(),
        null=step_nulls.max(axis=1),
        break_effect=_measure_break_effect(reference, pieces, comparison.match.weights),
    )


def measure_boundary_breaks(
    comparison: Comparison, real: WindowPairs, candidate: WindowPairs
) -> Iterator[CheckPart]:
    """Yield the excess of the mean break score of `candidate` over that of `real`, at window boundaries."""
    reference = comparison.reference
    piece_length = min(reference.schema.window_length, _BOUNDARY_PIECE_LENGTH)
    if piece_length < _MIN_PIECE_LENGTH:
        return
    real_pieces, candidate_pieces = (
        reference.compute_features(
            unwrap_circular_channels(pairs.extract_boundaries(piece_length), reference.schema)
        ).standardized
        for pairs in (real, candidate)
    )
    difference = compute_pair_difference(
        comparison,
        real,
        _score_middle_step(reference, real_pieces)[:, None],
        _score_middle_step(reference, candidate_pieces)[:, None],
    )
    yield from _build_part(
        BOUNDARY_BREAK_PART,
        "where two windows join",
        comparison,
        excess=difference.observed[0],
        null=difference.null[:, 0],
        break_effect=_measure_break_effect(reference, real_pieces, real.weights),
    )


def _compute_break_scores(reference: Reference, standardized: Array) -> Array:
    """Return the score of each step of `standardized` after the first two, shape (windows, steps − 2)."""
    errors = reference.reading_model.compute_log_forecast_errors(standardized)
    return np.asarray(errors - errors.mean(axis=1, keepdims=True))


def _score_middle_step(reference: Reference, standardized: Array) -> Array:
    """Return the score of the first step in the second half of each of `standardized`, shape (windows,)."""
    return _compute_break_scores(reference, standardized)[:, standardized.shape[1] // 2 - PREVIOUS_STEP_COUNT]


def _measure_break_effect(reference: Reference, standardized: Array, weights: Array) -> float:
    """Return how much the middle step's score rises if the halves are from different windows.

    The windows are drawn from `standardized`, shape (windows, steps, channels), by their `weights`.
    """
    shape = (2, READINGS.break_sample_windows)
    firsts, seconds = standardized[
        np.random.default_rng(0).choice(len(weights), shape, p=weights / weights.sum())
    ]
    middle_step = standardized.shape[1] // 2
    joined = np.concatenate([firsts[:, :middle_step], seconds[:, middle_step:]], axis=1)
    return float((_score_middle_step(reference, joined) - _score_middle_step(reference, seconds)).mean())


def _build_part(
    name: str, location: str, comparison: Comparison, excess: float, null: Array, break_effect: float
) -> Iterator[CheckPart]:
    """Yield the part `name` for `excess` and its `null`, unless a break's `break_effect` is negligible."""
    if break_effect < READINGS.min_break_effect:
        return
    limit = max(comparison.compute_limit(null) / break_effect, DEFECTS.min_limit)
    yield CheckPart(
        name=name,
        value=max(excess / break_effect, 0),
        limit=limit,
        typical=max(np.median(null) / break_effect, 0),
        informative=limit < 1,
        detail=f"{location}, the forecast error scores {excess / break_effect:.2f}, where real data scores 0 "
        "and unrelated real pieces score 1",
    )
