"""Differences between candidate and matched real windows, and their null distributions.

Every statistical check is a function of a difference between two means. Block subsampling gives its null
distribution: random time blocks are held out until they have as many windows as the candidates, and are
compared with the remaining blocks. Limits therefore come from real data alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from tailsmith.arrays import Array
from tailsmith.gate.config import CALIBRATION, SAMPLING
from tailsmith.gate.features import WindowFeatures
from tailsmith.gate.matching import Match
from tailsmith.gate.neighbors import NO_POSITION
from tailsmith.gate.reference import Reference
from tailsmith.gate.subsampling import scale_sample_budget
from tailsmith.verdict import CheckPart

# The rows of `Comparison.aggregation`.
_BLOCK_ROWS = slice(None, -2)
_TREND_ROW = -2
EXPECTED_ROW = -1

_PART_ALPHA = CALIBRATION.false_rejection_rate / CALIBRATION.typical_part_count


@dataclass(frozen=True, eq=False)
class Difference:
    """The difference in a feature's mean between candidate and real windows.

    Attributes:
        observed: The candidates' mean minus `expected`.
        null: (draws, ...), the same difference between held-out real blocks and the other real blocks.
        expected: The matched real windows' mean, plus `trend`.
        trend: The regression adjustment for the remaining difference in conditions.
    """

    observed: Array
    null: Array
    expected: Array
    trend: Array


@dataclass(frozen=True, eq=False)
class Comparison:
    """Candidate windows and their matched real windows.

    Attributes:
        reference: All real windows.
        match: The matched real windows and their weights.
        candidate: The candidate windows.
        max_blocks: Limits are those of a real sample of at most this many time blocks.
        target_indices: Real windows to compare with, in place of all the matched ones. Limits are then
            calibrated for their number.
        edit_positions: For edits, the `Windows.position` of each candidate's original window.
    """

    reference: Reference
    match: Match
    candidate: WindowFeatures
    max_blocks: float = CALIBRATION.max_blocks
    target_indices: Array | None = None
    edit_positions: Array | None = None

    @cached_property
    def real(self) -> WindowFeatures:
        """The matched real windows. Weight any statistic of them by `match.weights`."""
        return self.reference.compute_features(self.reference.real.values[self.match.indices])

    @cached_property
    def real_blocks(self) -> Array:
        """The time block of each matched real window."""
        return np.asarray(self.reference.real.block[self.match.indices])

    @property
    def block_shortfall(self) -> float:
        """The fraction of `CALIBRATION.max_blocks` that the matched windows lack, from 0 to 1."""
        return max(1 - self.effective_block_count / CALIBRATION.max_blocks, 0)

    @cached_property
    def widened(self) -> Self:
        """This comparison, with `block_shortfall` of the weight spread evenly over `real`.

        A few blocks show little of how real data varies. `real` also has the windows that the trend is fitted
        on, which have less similar conditions and come from more blocks.
        """
        if not self.block_shortfall:
            return self
        weights = (1 - self.block_shortfall) * self.match.weights + self.block_shortfall / len(self.real)
        match = Match(self.match.indices, weights, np.zeros_like(weights), float(1 / (weights**2).sum()))
        widened = replace(self, match=match)
        vars(widened)["real"] = self.real  # the same windows, so their cached features are shared
        return widened

    @property
    def original_positions(self) -> Array:
        """The position of the real window that each candidate is meant to resemble, or `NO_POSITION`."""
        if self.edit_positions is None:
            return np.full(len(self.candidate), NO_POSITION)
        return self.edit_positions

    @cached_property
    def effective_block_count(self) -> float:
        """Kish's effective sample size of the matched blocks."""
        block_weights = np.bincount(self.real_blocks, self.match.weights)
        return float(1 / (block_weights**2).sum())

    @cached_property
    def size_ratio(self) -> float:
        """n / m: limits are calibrated for n windows, and m is the effective number of matched real ones."""
        window_count = len(self.candidate if self.target_indices is None else self.target_indices)
        return min(window_count / self.match.effective_size, self.max_blocks / self.effective_block_count)

    @property
    def variance_factor(self) -> float:
        """1 + m / n: the variance of a difference of means, over the variance of the matched real mean."""
        return 1 + 1 / self.size_ratio

    @cached_property
    def aggregation(self) -> sparse.csr_array:
        """The matrix, shape (blocks + 2, matched windows), that aggregates a feature of the matched windows.

        Its rows give each block's weighted sum, then the trend, then the mean expected of the candidates.
        """
        weights = self.match.weights
        weighted_indices = np.flatnonzero(weights)
        _, block_ranks = np.unique(self.real_blocks[weighted_indices], return_inverse=True)
        block_count = block_ranks.max() + 1
        groups = block_ranks * min(CALIBRATION.max_block_groups, block_count) // block_count
        block_rows = sparse.csr_array(
            (weights[weighted_indices], (groups, weighted_indices)), shape=(groups.max() + 1, len(weights))
        )
        if self.target_indices is None:
            expected_row = weights + self.match.trend_weights
        else:
            expected_row = np.isin(self.match.indices, self.target_indices) / len(self.target_indices)
        last_rows = sparse.csr_array([self.match.trend_weights, expected_row])
        return sparse.csr_array(sparse.vstack([block_rows, last_rows]))

    @cached_property
    def null_contrasts(self) -> Array:
        """The linear map, shape (draws, blocks + 2), from aggregates to draws of the null distribution."""
        held_out_weight = (self._is_held_out @ self._block_weights)[:, None]
        # A split with held-out weight h has variance ∝ 1 / (h(1 − h)); rescale it to `variance_factor`.
        scale = np.sqrt(self.variance_factor * held_out_weight * (1 - held_out_weight))
        contrasts = scale * np.where(self._is_held_out, 1 / held_out_weight, -1 / (1 - held_out_weight))
        # The trend is only an estimate: anything from none of it to twice as much is allowed.
        trend_signs = np.resize([-1.0, 1.0], (CALIBRATION.null_draws, 1))
        return np.hstack([contrasts, trend_signs, 0 * trend_signs])

    def compute_aggregates(self, real: Array) -> Array:
        """Return `aggregation` applied to `real`, (matched windows, features), with centered block sums.

        A cycle whose period divides the block length, such as a week of daily windows, cancels within each
        block. Blocks then vary less than samples of independent windows, which is what candidates are. For
        such a feature the sums are of residuals with random signs (a wild bootstrap), which do not cancel.
        """
        weights = self.match.weights
        mean = weights @ real
        residuals = real - mean
        aggregates = np.asarray(self.aggregation @ residuals)
        aggregates[EXPECTED_ROW] += mean  # this row's weights sum to 1, and the trend's to 0
        block_sums = aggregates[_BLOCK_ROWS]
        independent_variance = weights**2 @ residuals**2
        is_cancelled = (block_sums**2).sum(axis=0) < CALIBRATION.min_design_effect * independent_variance
        if is_cancelled.any():
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(real), 1))
            sums = (self.aggregation @ (signs * residuals[:, is_cancelled]))[_BLOCK_ROWS]
            sums -= self._block_weights[:, None] * sums.sum(axis=0)
            scale = np.sqrt(independent_variance[is_cancelled] / ((sums**2).sum(axis=0) + 1e-300))
            block_sums[:, is_cancelled] = sums * scale
        return aggregates

    def compute_difference(self, real: Array, candidate: Array, *, use_trend: bool = True) -> Difference:
        """Return the difference in a feature's mean, with its null distribution.

        Args:
            real: The feature of each window of `self.real`, shape (windows, ...).
            candidate: The feature of each candidate, shape (windows, ...).
            use_trend: Whether to apply the regression adjustment. If not, the expected value is the weighted
                mean of all matched windows.
        """
        feature_shape = real.shape[1:]
        flattened = real.reshape(len(real), -1)
        aggregates = self.compute_aggregates(flattened)
        if not use_trend:
            aggregates[EXPECTED_ROW] = self.match.weights @ flattened
            aggregates[_TREND_ROW] = 0
        expected = aggregates[EXPECTED_ROW].reshape(feature_shape)
        return Difference(
            observed=candidate.mean(axis=0) - expected,
            null=(self.null_contrasts @ aggregates).reshape(-1, *feature_shape),
            expected=expected,
            trend=aggregates[_TREND_ROW].reshape(feature_shape),
        )

    def compute_moderated_difference(self, real: Array, candidate: Array) -> Difference:
        """Return `compute_difference` of `real` and `candidate`, shape (windows,), with a floor on its null.

        A few blocks may agree by chance, so the null is at least as wide as that of independent windows with
        the variance that the feature has in `widened`.
        """
        difference = self.compute_difference(real, candidate)
        weights = self.widened.match.weights
        variance = weights @ (real - weights @ real) ** 2
        min_deviation = np.sqrt(variance * self.variance_factor / self.match.effective_size)
        scale = max(min_deviation / (difference.null.std() + 1e-12), 1)
        return replace(difference, null=scale * difference.null)

    def compute_excess(self, real: Array, candidate: Array) -> tuple[Array, Array]:
        """Return the candidates' mean minus the real one, and its null distribution in `widened`.

        It is for a feature that is high in defective windows and depends little on the conditions. A request
        may still raise it, so the real mean is the higher of this comparison's and that of `widened`. `real`
        and `candidate` hold the feature of each window, shape (windows,) or (windows, features).
        """
        widened = self.widened.compute_difference(real, candidate)
        expected = (self.aggregation @ real)[EXPECTED_ROW]
        return np.minimum(candidate.mean(axis=0) - expected, widened.observed), widened.null

    def compute_standard_errors(self, real: Array) -> tuple[Array, Array]:
        """Return block-clustered standard errors of the difference in the feature `real`, (windows, ...).

        The first result, shape (...), uses all blocks. The second, shape (draws, ...), leaves out each draw's
        held-out blocks, because candidates do not contribute to the error that they are divided by either.
        """
        flattened = real.reshape(len(real), -1)
        squared_residuals = self.compute_aggregates(flattened)[_BLOCK_ROWS] ** 2
        is_included = np.vstack([np.ones_like(self._block_weights), ~self._is_held_out])
        normalizer = is_included @ (self._block_weights * (1 - self._block_weights))
        variances = is_included @ squared_residuals / normalizer[:, None]
        errors = np.sqrt(variances * self.variance_factor).reshape(-1, *real.shape[1:])
        return errors[0], errors[1:]

    def compute_limit(self, null: Array, power: int = 1) -> float:
        """Return the limit of a statistic from `null`, its draws under the null distribution.

        The limit is quantile(null, 1 − α) × (t_α / z_α)^`power`. A few blocks understate the variance of
        future data, and Student's t says by how much. `power` is 2 for a squared difference.
        """
        degrees_of_freedom = max(self.effective_block_count - 1, CALIBRATION.min_degrees_of_freedom)
        widening = special.stdtrit(degrees_of_freedom, _PART_ALPHA) / special.ndtri(_PART_ALPHA)
        return float(np.quantile(null, 1 - _PART_ALPHA) * widening**power)

    def compute_binomial_margin(self, rate: float) -> float:
        """Return how far the candidates' rate may exceed the real `rate` by binomial sampling error alone.

        Subsampling understates that error if few real windows are flagged. The variance of arcsin √rate is
        1 / 4n for any rate, so it needs no estimate.
        """
        error = np.sqrt(self.variance_factor / self.match.effective_size) / 2
        angle = np.arcsin(np.sqrt(np.clip(rate, 0, 1))) - special.ndtri(_PART_ALPHA) * error
        return float(np.sin(min(angle, np.pi / 2)) ** 2 - rate)

    def measure_rate(
        self,
        name: str,
        real: Array,
        candidate: Array,
        predicate: str,
        min_margin: float = CALIBRATION.min_rate_margin,
        *,
        subject: str = "windows",
    ) -> CheckPart:
        """Return a part that fails if significantly more candidates than real windows are flagged.

        Args:
            name: The part's name.
            real: A flag, or the fraction of its `subject` that is flagged, for each window of `self.real`.
            candidate: The same for each window of `self.candidate`.
            predicate: What a flag means, to complete the sentence "3% of the windows ...".
            min_margin: The excess over the real rate that never fails.
            subject: What is flagged, in the plural.
        """
        difference = self.compute_difference(real.astype(float), candidate, use_trend=False)
        real_rate = float(difference.expected)
        margin = min_margin + CALIBRATION.rate_margin_windows / len(candidate)
        limit = real_rate + max(
            self.compute_limit(difference.null), self.widened.compute_binomial_margin(real_rate), margin
        )
        return CheckPart(
            name=name,
            value=candidate.mean(),
            limit=limit,
            typical=real_rate,
            informative=limit < CALIBRATION.max_informative_rate_limit,
            detail=f"{candidate.mean():.1%} of the {subject} {predicate} (real {subject}: {real_rate:.1%})",
        )

    def corrupt_real_windows(self, corrupt: Callable[[Array, np.random.Generator], Array]) -> WindowFeatures:
        """Return the features of a sample of matched real windows after `corrupt(values, rng)`.

        A check is informative only if these windows would exceed its limit.
        """
        rng = np.random.default_rng(0)
        window_count = scale_sample_budget(SAMPLING.corrupted_windows, self.reference.schema)
        values = self.real.values[rng.choice(len(self.real), window_count, p=self.match.weights)]
        return self.reference.compute_features(corrupt(values, rng))

    @cached_property
    def _block_weights(self) -> Array:
        return np.asarray(self.aggregation[_BLOCK_ROWS].sum(axis=1))

    @cached_property
    def _is_held_out(self) -> Array:
        """Shape (draws, blocks): the blocks that each draw holds out, about `size_ratio` of the weight."""
        shape = (CALIBRATION.null_draws, len(self._block_weights))
        permutations = np.random.default_rng(0).random(shape).argsort(axis=1)
        cumulative_weights = np.cumsum(self._block_weights[permutations], axis=1)[:, :-1]
        target_weight = min(self.size_ratio, CALIBRATION.max_held_out_fraction)
        last_positions = np.abs(np.log(cumulative_weights / target_weight)).argmin(axis=1)
        return np.asarray(permutations.argsort(axis=1) <= last_positions[:, None])


def build_unmeasured_part(name: str, reason: str) -> CheckPart:
    """Return an uninformative part called `name`, which has no value because of `reason`."""
    return CheckPart(name=name, value=None, limit=None, informative=False, detail=reason)
