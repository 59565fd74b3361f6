"""Confidence intervals over seeds and time blocks, from a delete-one-block jackknife.

Windows in one time block are correlated, so the block is the resampling unit. Every arm leaves out the same
block at a time, which pairs the differences. Unlike a bootstrap, this keeps its coverage with few blocks.
"""

import numpy as np
from scipy import special

from tailsmith.arrays import Array
from tailsmith.downstream.result import BASELINE_ARMS, MIN_BLOCKS_FOR_INTERVAL, Arm, Comparison, Estimate
from tailsmith.downstream.task import Measure

_MAX_JACKKNIFE_GROUPS = 200  # Beyond this number, adjacent blocks are merged.
_UPPER_QUANTILE = 0.975  # Of a two-sided 95% interval.


def compare_arms(
    measure: Measure, outputs: dict[Arm, list[Array]], block_ids: Array, weights: Array
) -> Comparison:
    """Return each arm's score, and the differences of `ours` and `augment` from each baseline.

    Args:
        measure: The score to compute.
        outputs: For each arm and seed, the model's output for the held-out windows.
        block_ids: The time block of each held-out window, shape (held-out windows,).
        weights: The sample weight of each held-out window, same shape.
    """
    groups = _group_blocks(block_ids[measure.is_scored])
    block_count = len(np.unique(groups[measure.is_limiting[measure.is_scored]]))
    # The first weight set leaves out group -1, which is to say none.
    omitted_groups = np.arange(-1, groups.max() + 1 if block_count >= MIN_BLOCKS_FOR_INTERVAL else 0)
    weight_sets = weights[measure.is_scored] * (groups != omitted_groups[:, None])
    scores = {
        arm: np.array([measure.compute_scores(output[measure.is_scored], weight_sets) for output in by_seed])
        for arm, by_seed in outputs.items()
    }
    max_score = 1 if measure.higher_is_better else np.inf

    def estimate_differences(arm: Arm) -> dict[Arm, Estimate]:
        return {
            baseline: _estimate_interval(scores[arm] - scores[baseline], block_count, -max_score, max_score)
            for baseline in scores
            if baseline in BASELINE_ARMS
        }

    return Comparison(
        name=measure.name,
        higher_is_better=measure.higher_is_better,
        arms={arm: _estimate_interval(scores[arm], block_count, 0, max_score) for arm in scores},
        ours_minus=estimate_differences("ours"),
        augment_minus=estimate_differences("augment"),
    )


def _group_blocks(block_ids: Array) -> Array:
    """Return each window's jackknife group, numbered from 0 in time order."""
    distinct_blocks, block_indices = np.unique(block_ids, return_inverse=True)
    return block_indices * min(len(distinct_blocks), _MAX_JACKKNIFE_GROUPS) // len(distinct_blocks)


def _estimate_interval(scores: Array, block_count: int, min_value: float, max_value: float) -> Estimate:
    """Return the mean score with its 95% Student's t interval, clipped to `min_value` and `max_value`.

    `scores` has shape (seeds, 1 + n): the score on all n groups, and then without each. The variance is
    v = v₁ + v₂, where v₁ = (n − 1) · Var(leave-one-out scores) is the jackknife variance and v₂ is the
    variance of the mean over seeds. The degrees of freedom are Welch–Satterthwaite's: v² / (v₁² /
    (`block_count` − 1) + v₂² / (seeds − 1)).
    """
    value = float(scores[:, 0].mean())
    if block_count < MIN_BLOCKS_FOR_INTERVAL:
        return Estimate(value=value)
    seed_count = len(scores)
    leave_one_out_scores = scores[:, 1:].mean(axis=0)
    block_variance = (len(leave_one_out_scores) - 1) * leave_one_out_scores.var()
    seed_variance = scores[:, 0].var(ddof=1) / seed_count
    variances = np.array([block_variance, seed_variance])
    variance = variances.sum()
    half_width = 0.0
    if variance > 0:
        degrees_of_freedom = 1 / ((variances / variance) ** 2 / [block_count - 1, seed_count - 1]).sum()
        half_width = special.stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * np.sqrt(variance)
    return Estimate(
        value=value, low=max(value - half_width, min_value), high=min(value + half_width, max_value)
    )
