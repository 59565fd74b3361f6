"""The part of the `dynamics` check that detects a discontinuity at the same step of many windows."""

from collections.abc import Iterator

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import DYNAMICS
from tailsmith.gate.features import WindowFeatures, list_numeric_names
from tailsmith.gate.findings import select_main_contributors
from tailsmith.verdict import CheckPart, Finding

FIXED_JUMP_PART = "jump at a fixed step"
_MIN_WINDOW_LENGTH = 4  # a step and its two neighbours


def measure_fixed_jumps(comparison: Comparison) -> Iterator[CheckPart]:
    """Yield the largest excess, over steps, of the candidates' mean log jump, pooled over the signals.

    Rotated windows and windows joined from patches have such a jump. The other features are of whole windows,
    in which one step hardly counts.
    """
    schema = comparison.reference.schema
    if schema.window_length < _MIN_WINDOW_LENGTH:
        return
    real = _compute_signal_jumps(comparison.real)
    candidate = _compute_signal_jumps(comparison.candidate)
    excesses, step_nulls = comparison.compute_excess(real.mean(axis=2), candidate.mean(axis=2))
    null = step_nulls.max(axis=1)
    index = int(excesses.argmax())
    step = index + 2
    real_jumps = comparison.match.weights @ real[:, index]
    candidate_jumps = candidate[:, index].mean(axis=0)

    def build_finding(signal: int) -> Finding:
        return Finding(
            columns=(list_numeric_names(schema)[signal],),
            statistic=f"change into step {step}, relative to the adjacent changes",
            generated=np.exp(candidate_jumps[signal]),
            real=np.exp(real_jumps[signal]),
        )

    yield CheckPart(
        name=FIXED_JUMP_PART,
        value=max(excesses[index], 0),
        limit=max(comparison.widened.compute_limit(null), DYNAMICS.min_fixed_jump_limit),
        typical=max(np.median(null), 0),
        detail=f"into step {step}, the signals change {np.exp(excesses[index]):.2f} times as "
        "abruptly as in real windows",
        findings=select_main_contributors(candidate_jumps - real_jumps, build_finding),
    )


def compute_log_jumps(step_sizes: Array, offset: Array) -> Array:
    """Return log(step size / geometric mean of the two adjacent ones), shape (windows, steps − 2, channels).

    `offset` is added to `step_sizes`, shape (windows, steps, channels), so that zeros have a logarithm.
    """
    log_steps = np.log(step_sizes + offset)
    return np.asarray(log_steps[:, 1:-1] - (log_steps[:, :-2] + log_steps[:, 2:]) / 2)


def _compute_signal_jumps(features: WindowFeatures) -> Array:
    step_sizes = np.abs(
        np.diff(features.normalized[:, :, : features.signal_count].astype(np.float32), axis=1)
    )
    return compute_log_jumps(step_sizes, step_sizes.mean(axis=1, keepdims=True) + 1e-6)
