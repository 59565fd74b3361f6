"""The global trend: a kernel ridge regression of the latents on the conditions, over all examples.

The paper has no such step. It is needed because one tree, whose splits serve all latent dimensions at once,
is too coarse to produce an edit by itself. See `clustering` for `points` and `level_counts`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from tailsmith.arrays import Array
from tailsmith.generators.cts.clustering import compute_squared_distances, encode_one_hot
from tailsmith.ridge import solve_ridge

# A bandwidth is the squared distance per condition at which an RBF feature falls to 1/e.
_WIDE_BANDWIDTHS = (1.2,)
_WIDE_LANDMARK_COUNT = 100
_WIDE_PENALTY = 4.0
_NARROW_BANDWIDTHS = (0.3, 0.075)
_NARROW_LANDMARK_COUNT = 300
_NARROW_PENALTY = 2.0
_LINEAR_PENALTY = 0.25
_MIN_DISTANCE_DIVISOR = 4  # distances are divided by the number of conditions, but by at least this
_NARROW_CLIP_QUANTILE = 0.02  # narrow features are constant beyond this quantile, on both sides
_MIN_RELATIVE_SCALE = 0.3  # of the residuals, as a fraction of their mean absolute value
_MAX_SCALE_RATIO = 1.5  # an edit widens or narrows a residual by at most this factor


@dataclass(frozen=True, eq=False)
class _RbfFeatures:
    """Gaussian kernels centred on landmark examples: the Nyström approximation of kernel regression."""

    level_counts: Array
    landmarks: Array
    bandwidths: tuple[float, ...]

    def transform(self, points: Array) -> Array:
        """Return exp(−d² / bandwidth), averaged over the bandwidths; shape (points, landmarks)."""
        distances = compute_squared_distances(points, self.landmarks, self.level_counts)
        distances = distances / max(len(self.level_counts), _MIN_DISTANCE_DIVISOR)
        kernel_sum = sum(np.exp(distances / -bandwidth) for bandwidth in self.bandwidths)
        return np.asarray(kernel_sum / len(self.bandwidths))

    @property
    def penalty_matrix(self) -> Array:
        """The landmarks' Gram matrix K plus jitter; wᵀKw is the squared RKHS norm of the fit."""
        return self.transform(self.landmarks) + 1e-5 * np.eye(len(self.landmarks))


@dataclass(frozen=True, eq=False)
class TrendBasis:
    """The regression features: smooth ones, followed by local ones.

    The smooth features are an intercept, linear terms and wide RBFs, which decay outside the data and so
    extrapolate linearly. Their residuals still depend on a window's original conditions, which an edit must
    not preserve; the local features (narrow RBFs) fit that dependence.
    """

    wide: _RbfFeatures
    narrow: _RbfFeatures
    clip_bounds: Array  # (2, conditions): the range to which the inputs of the narrow RBFs are clipped

    @classmethod
    def fit(cls, points: Array, level_counts: Array) -> Self:
        """Draw landmarks from `points` with a fixed seed. `level_counts` marks the nominal conditions."""
        wide_landmarks = np.random.default_rng(0).permutation(points)[:_WIDE_LANDMARK_COUNT]
        distinct_points = np.unique(points, axis=0)
        narrow_landmarks = np.random.default_rng(0).permutation(distinct_points)[:_NARROW_LANDMARK_COUNT]
        quantiles = np.quantile(points, [_NARROW_CLIP_QUANTILE, 1 - _NARROW_CLIP_QUANTILE], axis=0)
        return cls(
            wide=_RbfFeatures(level_counts, wide_landmarks, _WIDE_BANDWIDTHS),
            narrow=_RbfFeatures(level_counts, narrow_landmarks, _NARROW_BANDWIDTHS),
            clip_bounds=np.where(level_counts > 0, [[-np.inf], [np.inf]], quantiles),
        )

    def compute_features(self, points: Array) -> Array:
        """Return the smooth and the local features of `points`, shape (points, features)."""
        return np.hstack([self.compute_smooth_features(points), self._compute_local_features(points)])

    def compute_smooth_features(self, points: Array) -> Array:
        """Return the intercept, linear terms and wide RBFs of `points`, shape (points, smooth features)."""
        intercept = np.ones((len(points), 1))
        linear_terms = encode_one_hot(points, self.wide.level_counts)
        return np.hstack([intercept, linear_terms, self.wide.transform(points)])

    def fit_coefficients(self, points: Array, targets: Array) -> Array:
        """Regress `targets`, shape (points, outputs), on `points`; return shape (features, outputs).

        The smooth features are fitted first, so that they alone determine the extrapolation.
        """
        smooth_coefficients = self.fit_smooth_coefficients(points, targets)
        residuals = targets - self.compute_smooth_features(points) @ smooth_coefficients
        local_coefficients = solve_ridge(
            self._compute_local_features(points), residuals, _NARROW_PENALTY * self.narrow.penalty_matrix
        )
        return np.vstack([smooth_coefficients, local_coefficients])

    def fit_smooth_coefficients(self, points: Array, targets: Array) -> Array:
        """Regress `targets` on the smooth features of `points`; return shape (smooth features, outputs)."""
        linear_term_count = encode_one_hot(points[:1], self.wide.level_counts).shape[1]
        penalty = block_diag(
            0, _LINEAR_PENALTY * np.eye(linear_term_count), _WIDE_PENALTY * self.wide.penalty_matrix
        )
        return solve_ridge(self.compute_smooth_features(points), targets, penalty)

    def _compute_local_features(self, points: Array) -> Array:
        return self.narrow.transform(np.clip(points, *self.clip_bounds))


@dataclass(frozen=True, eq=False)
class Trend:
    """A heteroscedastic regression: the latents' mean and residual scale as functions of the conditions."""

    basis: TrendBasis | None  # None for a constant trend
    mean_coefficients: Array  # (features, latents); if constant, the mean itself
    scale_coefficients: Array  # (smooth features, latents); if constant, ones

    @classmethod
    def fit(cls, points: Array, level_counts: Array, latents: Array, *, is_constant: bool = False) -> Self:
        """Fit the trend.

        Args:
            points: Conditions, shape (examples, conditions).
            level_counts: Levels of each nominal condition, 0 for an ordered one.
            latents: Shape (examples, latents).
            is_constant: Ignore the conditions and fit only the overall mean.
        """
        if is_constant:
            return cls(None, latents.mean(axis=0), np.ones(latents.shape[1]))
        basis = TrendBasis.fit(points, level_counts)
        mean_coefficients = basis.fit_coefficients(points, latents)
        absolute_residuals = np.abs(latents - basis.compute_features(points) @ mean_coefficients) + 1e-9
        relative_residuals = absolute_residuals / absolute_residuals.mean(axis=0)
        return cls(basis, mean_coefficients, basis.fit_smooth_coefficients(points, relative_residuals))

    def predict(self, points: Array) -> Array:
        """Return the mean latent vector at `points`, shape (points, latents)."""
        if self.basis is None:
            return np.tile(self.mean_coefficients, (len(points), 1))
        # Sampling passes many duplicates, because nearby windows share most of their neighbours.
        distinct_points, inverse = np.unique(points, axis=0, return_inverse=True)
        return np.asarray((self.basis.compute_features(distinct_points) @ self.mean_coefficients)[inverse])

    def compute_scale_ratio(self, points: Array, target_points: Array) -> Array:
        """Return the residual scale at `target_points` divided by that at `points`, for each latent."""
        if self.basis is None:
            return self.scale_coefficients
        original_scale = self.basis.compute_smooth_features(points) @ self.scale_coefficients
        target_scale = self.basis.compute_smooth_features(target_points) @ self.scale_coefficients
        ratio = np.maximum(target_scale, _MIN_RELATIVE_SCALE) / np.maximum(
            original_scale, _MIN_RELATIVE_SCALE
        )
        return np.asarray(np.clip(ratio, 1 / _MAX_SCALE_RATIO, _MAX_SCALE_RATIO))
