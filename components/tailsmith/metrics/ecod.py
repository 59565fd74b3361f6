"""ECOD outlier scores (Li et al. 2022) that depend on the training rows only.

pyod pools the rows that it scores with the training rows, so the outliers in a batch mask one another. Here
each row is scored independently.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics.inputs import validate_values

DEFAULT_CONTAMINATION = 0.05


@dataclass(frozen=True, eq=False)
class Ecod:
    """An outlier detector based on each feature's empirical cumulative distribution function.

    Attributes:
        sorted_values: The sorted training values of each feature, shape (features, rows).
        threshold: The score above which a row is an outlier.
    """

    sorted_values: Array
    threshold: float

    @classmethod
    def fit(cls, rows: Array, contamination: float = DEFAULT_CONTAMINATION) -> Self:
        """Fit on `rows`, shape (rows, features), with a threshold that `contamination` of them exceed."""
        if not 0 < contamination <= 0.5:
            raise InputError(f"must be in (0, 0.5], not {contamination}", "contamination")
        rows = _validate_rows(rows)
        from pyod.models.ecod import ECOD

        # The shift preserves ranks, and avoids scipy's warning about the skewness of a constant feature.
        detector = ECOD(contamination).fit(rows - rows[0])
        # pyod's `threshold_` adds both tails of a feature whose skewness is exactly 0. A new row breaks that
        # symmetry, so that threshold can be too high for the scores that it is compared with.
        scores = np.maximum(detector.U_l, detector.U_r).sum(axis=1)
        return cls(np.sort(rows.T.copy(), axis=1), float(np.quantile(scores, 1 - contamination)))

    def score(self, rows: Array) -> Array:
        """Return Σⱼ −ln min(P(Xⱼ ≤ xⱼ), P(Xⱼ ≥ xⱼ)) over features j for each row x of `rows`."""
        return np.asarray(self.score_features(rows).sum(axis=1))

    def score_features(self, rows: Array, is_training: Array | bool = False) -> Array:
        """Return the terms of `score`, shape (rows, features).

        A row that `is_training` marks is one of the training rows, and is counted only once.
        """
        rows = _validate_rows(rows)
        feature_count, training_count = self.sorted_values.shape
        if rows.shape[1] != feature_count:
            raise InputError(f"the rows have {rows.shape[1]} features; ECOD was fitted on {feature_count}")
        scores = np.empty(rows.shape)
        for index, (training_values, values) in enumerate(zip(self.sorted_values, rows.T, strict=True)):
            lower_tail_counts = np.searchsorted(training_values, values, side="right")
            upper_tail_counts = training_count - np.searchsorted(training_values, values, side="left")
            # The scored row counts too, so no probability is 0.
            tail_counts = np.maximum(np.minimum(lower_tail_counts, upper_tail_counts) + 1 - is_training, 1)
            scores[:, index] = -np.log(tail_counts / (training_count + 1 - np.asarray(is_training)))
        return scores

    def is_outlier(self, rows: Array) -> Array:
        """Return whether the score of each of `rows` exceeds the threshold."""
        return self.score(rows) > self.threshold


def _validate_rows(rows: Array) -> Array:
    if np.ndim(rows) != 2:
        raise InputError(f"ECOD takes a matrix of shape (rows, features), not {np.shape(rows)}")
    return validate_values(rows, "rows")
