"""Downstream forecasting: the second half of a window's signals from the first."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tailsmith.arrays import Array
from tailsmith.downstream.estimators import VALIDATION_EFFORT, FixedUpdateMLP
from tailsmith.downstream.regressor import NumericTask
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import Estimator, Examples, TaskKind
from tailsmith.windows import Schema

_MAX_POINTS_PER_HALF = 24  # A longer half of a window is average-pooled to this length.


@dataclass(frozen=True, eq=False)
class Forecaster(NumericTask):
    """A `DownstreamTask` that forecasts `target_channels` from the first half of a window."""

    kind: ClassVar[TaskKind] = "forecaster"
    schema: Schema
    scaler: ChannelScaler
    target_channels: list[int]

    @property
    def covariate_channels(self) -> list[int]:
        """The channels whose second half is an input, like a weather forecast. None repeats a signal."""
        return self.scaler.exclude_duplicates(self.scaler.measured_channels, self.schema.signal_channels)

    @property
    def context_length(self) -> int:
        return self.schema.window_length // 2

    def describe_task(self, model_name: str | None) -> str:
        """Return the task of the model `model_name` in a sentence."""
        channels = self.schema.channels
        horizon = self.schema.window_length - self.context_length
        targets = channels[self.target_channels[0]].name if len(self.target_channels) == 1 else "the signals"
        covariates = ", ".join(channels[index].name for index in self.covariate_channels)
        covariate_clause = f", given {covariates} at every step" if covariates else ""
        return (
            f"{model_name or 'A small neural network'} forecasts the last {horizon} steps of {targets} "
            f"from the first {self.context_length}{covariate_clause}. "
            "Errors are mean absolute errors, in standard deviations."
        )

    def build_examples(self, values: Array, is_rare: Array) -> Examples:
        """Return the examples for the windows `values`; `is_rare` is unused.

        The features are the numeric channels' past, the covariates' future, and the one-hot level of each
        categorical channel at the last past step. The targets are the target channels' future.
        """
        past, future = np.split(values, [self.context_length], axis=1)
        features = [self.scaler.pool_steps(past, self.scaler.measured_channels, _MAX_POINTS_PER_HALF)]
        if self.covariate_channels:
            features.append(self.scaler.pool_steps(future, self.covariate_channels, _MAX_POINTS_PER_HALF))
        for index, channel in enumerate(self.schema.channels):
            if channel.levels:
                features.append(past[:, -1, index, None] == np.arange(len(channel.levels)))
        targets = self.scaler.pool_steps(future, self.target_channels, _MAX_POINTS_PER_HALF)
        return Examples(np.hstack(features), targets, np.ones(len(values)))

    def build_estimator(self) -> Estimator:
        """Return a small neural network."""
        return FixedUpdateMLP()

    def build_validation_estimators(self) -> list[Estimator]:
        """Return the default network with a shorter training."""
        return [FixedUpdateMLP(VALIDATION_EFFORT)]
