"""Additive spline regressions that predict each reading, from the other channels or from the previous steps.

Window features miss a nonlinear relation, such as a power curve or the cycle of a robot arm. The residuals of
these regressions show where one is broken. All readings are those of `WindowFeatures.standardized`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tailsmith.arrays import Array, split_into_batches
from tailsmith.gate.config import READINGS
from tailsmith.gate.subsampling import subsample_indices
from tailsmith.ridge import solve_ridge

PREVIOUS_STEP_COUNT = 2  # two steps give a level and a slope


@dataclass(frozen=True, eq=False)
class ReadingModel:
    """Two ridge regressions on piecewise linear functions of the readings, each fitted on first use.

    Attributes:
        channels: The indices of the modelled channels among the numeric ones.
        training: The readings that the regressions are fitted on, float32, (windows, steps, `channels`).
        knots: Where the functions change slope, shape (knots, `channels`).
    """

    channels: Array
    training: Array
    knots: Array

    @classmethod
    def from_windows(cls, standardized: Array) -> Self:
        """Return the model of a sample of `standardized`, shape (windows, steps, numeric channels)."""
        window_count, step_count, channel_count = standardized.shape
        channels = subsample_indices(np.arange(channel_count), READINGS.max_channels)
        indices = subsample_indices(np.arange(window_count), 1 + READINGS.max_training_rows // step_count)
        training = np.ascontiguousarray(standardized[indices][:, :, channels], np.float32)
        knots = np.quantile(training, READINGS.knot_quantiles, axis=(0, 1)).astype(np.float32)
        return cls(channels, training, knots)

    def compute_log_forecast_errors(self, standardized: Array) -> Array:
        """Return how badly each step of `standardized` is predicted from the two before it.

        The result is the mean over channels of the log absolute error, shape (windows, steps − 2).
        """
        coefficients, mean_errors = self._forecast
        offsets = READINGS.forecast_error_offset * mean_errors + READINGS.min_forecast_error
        errors = (self._compute_forecast_errors(batch, coefficients) for batch in self._split(standardized))
        return np.concatenate([np.log(error + offsets).mean(axis=2, dtype=float) for error in errors])

    def compute_max_residuals(self, standardized: Array) -> Array:
        """Return each window's largest error in predicting a reading from the other channels at its step.

        `standardized` has the shape (windows, steps, numeric channels), and the result (windows, `channels`).
        """
        return np.concatenate([self._compute_max_residuals(batch) for batch in self._split(standardized)])

    @cached_property
    def residual_limits(self) -> Array:
        """For each of `channels`, the residual above which a reading contradicts the other channels.

        It is infinite unless the channel varies within windows, and the others determine it in `training`.
        """
        residuals = self._compute_max_residuals(self.training)
        large_residuals = np.quantile(residuals, READINGS.dependent_window_fraction, axis=0)
        is_dependent = large_residuals <= READINGS.max_dependent_residual
        is_dependent &= np.median(self.training.std(axis=1), axis=0) >= READINGS.min_dependent_deviation
        limits = np.maximum(
            READINGS.contradiction_factor * large_residuals, READINGS.min_contradiction_residual
        )
        return np.where(is_dependent, limits, np.inf)

    def _compute_max_residuals(self, readings: Array) -> Array:
        return np.asarray(np.abs(self._expand(readings) @ self._residual_map).max(axis=1))

    def _split(self, standardized: Array) -> list[Array]:
        readings = np.ascontiguousarray(standardized[:, :, self.channels], np.float32)
        return split_into_batches(readings, readings[0].size, READINGS.batch_values)

    def _expand(self, readings: Array) -> Array:
        """Return x and max(x − k, 0) for each knot k and reading x, centered: (windows, steps, functions).

        Of n channels, channel c has the functions c, c + n, c + 2n, and so on.
        """
        return np.asarray(_compute_hinges(readings, self.knots) - self._function_means)

    @cached_property
    def _function_means(self) -> Array:
        return np.asarray(_compute_hinges(self.training, self.knots).mean(axis=0).mean(axis=0))

    @cached_property
    def _residual_map(self) -> Array:
        """The matrix, shape (functions, channels), that maps `_expand` to each channel's residual.

        With P the inverse covariance of the functions x, those of channel c have the residuals P_cc⁻¹ P_c x
        given all the others, so one inversion solves every channel's regression.
        """
        functions = self._expand(self.training).reshape(-1, len(self._function_means)).astype(float)
        covariance = functions.T @ functions / len(functions)
        precision = np.linalg.inv(covariance + READINGS.residual_penalty * np.eye(len(covariance)))
        count = len(self.channels)
        columns = [
            np.linalg.solve(precision[c::count, c::count], precision[c::count])[0] for c in range(count)
        ]
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def _forecast(self) -> tuple[Array, Array]:
        """The coefficients, shape (previous steps, functions, channels), and each channel's mean error."""
        functions = self._expand(self.training)
        design = np.concatenate([functions[:, :-2], functions[:, 1:-1]], axis=2, dtype=float)
        design = design.reshape(-1, design.shape[2])
        # The target is the change, so that the penalty shrinks toward repeating the last reading.
        changes = np.diff(self.training, axis=1)[:, 1:].reshape(len(design), -1)
        coefficients = solve_ridge(design, changes, READINGS.forecast_penalty * len(design))
        coefficients = coefficients.astype(np.float32).reshape(PREVIOUS_STEP_COUNT, -1, len(self.channels))
        return coefficients, self._compute_forecast_errors(self.training, coefficients).mean(axis=(0, 1))

    def _compute_forecast_errors(self, readings: Array, coefficients: Array) -> Array:
        functions = self._expand(readings)
        predicted_changes = functions[:, :-2] @ coefficients[0] + functions[:, 1:-1] @ coefficients[1]
        return np.asarray(np.abs(np.diff(readings, axis=1)[:, 1:] - predicted_changes))


def _compute_hinges(readings: Array, knots: Array) -> Array:
    return np.concatenate([readings, *(np.maximum(readings - row, 0) for row in knots)], axis=2)
