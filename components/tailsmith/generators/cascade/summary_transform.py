"""An invertible transform of summaries into columns that can each be calibrated alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from tailsmith.arrays import Array
from tailsmith.generators.cascade.tuning import SUMMARY
from tailsmith.ridge import solve_normal_equations

_MIXED_BLOCK_COUNT = 3  # the means, standard deviations and mean absolute differences
_MAX_LOG_VALUE = 30  # prevents overflow


@dataclass(frozen=True, eq=False)
class SummaryTransform:
    """Takes logarithms of the standard deviations and mean absolute differences, and removes collinearity.

    A statistic that those of earlier channels almost determine, as with adjacent thermometers, is replaced
    by its regression residual. A small error in each of two such columns would be a large one in their
    difference.

    Attributes:
        log_offset: The columns of those two blocks become log(1 + x / log_offset); shape (2 × channels,).
        mixing: The unit upper triangular matrix that subtracts the regressions.
    """

    log_offset: Array
    mixing: Array

    @classmethod
    def fit(cls, summaries: Array, is_condition: Array) -> Self:
        """Return the transform of `summaries`. `is_condition` marks the channels of conditions."""
        channel_count = len(is_condition)
        mixed_count = _MIXED_BLOCK_COUNT * channel_count
        log_offset = (
            SUMMARY.log_offset_fraction * summaries[:, channel_count:mixed_count].mean(axis=0) + 1e-300
        )
        mixing = np.eye(summaries.shape[1])
        columns = cls(log_offset, mixing).transform(summaries)[:, :mixed_count]
        covariance = np.cov(columns.T)
        max_member_count = len(columns) // SUMMARY.windows_per_predictor
        for block in np.split(np.arange(mixed_count), _MIXED_BLOCK_COUNT):
            members = [column for column in block if not _has_ties(columns[:, column])]
            for position, column in enumerate(members[1:max_member_count], 1):
                predictors = members[:position]
                if column < channel_count and is_condition[column]:
                    # If signals alone almost determine a condition's mean, it is they that respond to it. The
                    # mean must follow the request, so it stays unmixed.
                    signals = [predictor for predictor in predictors if not is_condition[predictor]]
                    if _fit_collinear_slopes(covariance, column, signals) is not None:
                        continue
                slopes = _fit_collinear_slopes(covariance, column, predictors)
                if slopes is not None:
                    mixing[predictors, column] = -slopes
        return cls(log_offset, mixing)

    @property
    def channel_count(self) -> int:
        """The number of channels that a summary describes."""
        return len(self.log_offset) // 2

    @property
    def _log_columns(self) -> slice:
        return slice(self.channel_count, 3 * self.channel_count)

    def transform(self, summaries: Array) -> Array:
        """Return `summaries` (windows, columns) transformed."""
        columns = summaries.copy()
        columns[:, self._log_columns] = np.log1p(columns[:, self._log_columns] / self.log_offset)
        return columns @ self.mixing

    def transform_mask(self, is_marked: Array) -> Array:
        """Return which transformed entries depend on an entry that `is_marked` (windows, columns) marks."""
        return np.asarray(is_marked @ np.abs(self.mixing) > 0)

    def inverse_transform(self, transformed: Array) -> Array:
        """Return the summaries whose transform is `transformed`. Negative standard deviations become 0."""
        columns = transformed @ solve_triangular(self.mixing, np.eye(len(self.mixing)), unit_diagonal=True)
        logarithms = columns[:, self._log_columns].clip(0, _MAX_LOG_VALUE)
        columns[:, self._log_columns] = np.expm1(logarithms) * self.log_offset
        return np.asarray(columns)


def _has_ties(values: Array) -> bool:
    """Return whether many of `values` are exactly equal."""
    _, counts = np.unique(values, return_counts=True)
    return bool(counts.max() > max(SUMMARY.max_tied_fraction * len(values), 1))


def _fit_collinear_slopes(covariance: Array, column: int, predictors: list[int]) -> Array | None:
    """Return the slopes of `column` on `predictors`, or None unless they explain almost all its variance."""
    predictor_covariance = covariance[np.ix_(predictors, predictors)]
    cross_covariance = covariance[predictors, column]
    penalty = 1e-6 * np.diag(predictor_covariance.diagonal())
    slopes = solve_normal_equations(predictor_covariance, cross_covariance, penalty)
    min_explained_variance = (1 - SUMMARY.collinear_residual_fraction) * covariance[column, column]
    return slopes if cross_covariance @ slopes > min_explained_variance else None
