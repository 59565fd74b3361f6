"""Quantile mapping between distributions, column by column, with linear extrapolation.

A *quantile table* has shape (knots, columns). Its row i holds the quantiles at the probability Φ(KNOTS[i]).
"""

import numpy as np
from scipy.special import ndtr, ndtri

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import SUMMARY_MODEL
from tailsmith.generators.preprocessing.interpolation import Slope, add_linear_tails

KNOTS = np.linspace(-3.5, 3.5, 281)
NORMAL_QUANTILES = KNOTS[:, None]
_TAIL_KNOT_COUNT = 60  # the slope over the outer 1.5 standard deviations is extrapolated
_WIDTH_KNOT_COUNT = 50  # a column's width is measured between the normal scores ±1.25


def compute_normal_scores(columns: Array, rng: np.random.Generator) -> Array:
    """Return Φ⁻¹((rank + ½) / rows) for `columns` (rows, columns), with ties broken by `rng`."""
    order = rng.permutation(len(columns))
    ranks = np.empty(columns.shape)
    ranks[order] = columns[order].argsort(axis=0, kind="stable").argsort(axis=0)
    return np.asarray(ndtri((ranks + 0.5) / len(columns)))


def compute_table_scores(columns: Array, table: Array, rng: np.random.Generator) -> Array:
    """Return the normal scores of `columns` (rows, columns) in the distribution of the quantile `table`.

    A value that several knots share gets a score from the range of those, drawn with `rng`.
    """
    scores = map_quantiles(columns, table, NORMAL_QUANTILES)
    for column, (values, quantiles) in enumerate(zip(columns.T, table.T, strict=True)):
        first_knots = np.searchsorted(quantiles, values)
        last_knots = np.searchsorted(quantiles, values, side="right") - 1
        is_tied = last_knots > first_knots
        probabilities = rng.uniform(ndtr(KNOTS[first_knots[is_tied]]), ndtr(KNOTS[last_knots[is_tied]]))
        scores[is_tied, column] = ndtri(probabilities)
    return np.asarray(scores.clip(KNOTS[0], KNOTS[-1]))


def compute_quantile_table(columns: Array) -> Array:
    """Return the quantile table of `columns` (rows, columns). Knots beyond the sample are extrapolated."""
    table: Array = np.quantile(columns, ndtr(KNOTS), axis=0, method="hazen")
    outer_count = int(np.searchsorted(KNOTS, ndtri(0.5 / len(columns))))
    if outer_count:
        span = min(_TAIL_KNOT_COUNT, (len(KNOTS) - 2 * outer_count) // 3)
        distances = np.arange(outer_count, 0, -1)[:, None] / span
        first = outer_count
        last = -outer_count - 1
        table[:first] = table[first] - distances * (table[first + span] - table[first])
        table[last + 1 :] = table[last] + distances[::-1] * (table[last] - table[last - span])
    return table


def compute_score_table(table: Array) -> Array:
    """Return the quantile table of the scores that the flow models, for data with the quantiles `table`.

    A score is a weighted sum of the normal score and arcsinh((x − median) / width). The second term keeps
    the gaps between clusters, and compresses the tails.
    """
    middle = len(KNOTS) // 2
    half_range = (table[middle + _WIDTH_KNOT_COUNT] - table[middle - _WIDTH_KNOT_COUNT]) / 2
    width = half_range + SUMMARY_MODEL.min_score_width_fraction * np.ptp(table, axis=0)
    data_scores = np.arcsinh((table - table[middle]) / np.where(width > 0, width, 1))
    return np.asarray(
        SUMMARY_MODEL.normal_score_weight * NORMAL_QUANTILES + SUMMARY_MODEL.data_score_weight * data_scores
    )


def map_quantiles(columns: Array, source: Array, target: Array) -> Array:
    """Return `columns` (..., columns) mapped from the quantile table `source` to the table `target`.

    Either table may be `NORMAL_QUANTILES`.
    """
    source, target = np.broadcast_arrays(source, target)
    interpolated = np.empty(columns.shape)
    for column in range(columns.shape[-1]):
        interpolated[..., column] = np.interp(columns[..., column], source[:, column], target[:, column])
    lower, upper = (
        Slope(target[end] - target[inner], source[end] - source[inner])
        for end, inner in ((0, _TAIL_KNOT_COUNT), (-1, -1 - _TAIL_KNOT_COUNT))
    )
    return add_linear_tails(interpolated, columns, source, lower, upper)
