"""A generator that is linear in the conditions, with first-order vector autoregressive residuals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tailsmith.generators.plugin import (
    ChannelEncoder,
    ConditionEncoder,
    Schema,
    Settings,
    WindowContext,
    Windows,
    flatten_array_groups,
    unflatten_array_groups,
)
from tailsmith_var import VarOptions

type Array = NDArray[Any]


@dataclass(frozen=True)
class VarGenerator:
    """Models step t of a window with condition features c as xₜ = c·Wₜ + rₜ, where rₜ = rₜ₋₁·A + εₜ.

    The innovations ε, and the first residual, are Gaussian. Skewed channels are log-transformed first.
    """

    options: VarOptions
    channel_encoder: ChannelEncoder
    condition_encoder: ConditionEncoder
    parameters: dict[str, Array]

    @classmethod
    def fit(cls, training: Windows, settings: Settings) -> Self:
        """Return the generator fitted on `training` by ridge regression, with the options in `settings`."""
        options = VarOptions.from_mapping(settings.options)
        context = WindowContext(training.conditions, training.start)
        condition_encoder = ConditionEncoder.fit(training.schema, context)
        channel_encoder = ChannelEncoder(training.schema)
        features = condition_encoder.encode(context)
        series = channel_encoder.log_transform(channel_encoder.encode(training.values))

        mean_weights = _fit_ridge(features, series.reshape(len(series), -1), options.ridge_penalty)
        residuals = series - (features @ mean_weights).reshape(series.shape)
        previous = residuals[:, :-1].reshape(-1, channel_encoder.channel_count)
        current = residuals[:, 1:].reshape(-1, channel_encoder.channel_count)
        transition = _fit_ridge(previous, current, options.ridge_penalty)
        innovations = current - previous @ transition
        parameters = {
            "mean_weights": mean_weights,
            "transition": transition,
            "initial_covariance": residuals[:, 0].T @ residuals[:, 0] / len(residuals),
            "innovation_covariance": innovations.T @ innovations / len(innovations),
        }
        return cls(options, channel_encoder, condition_encoder, parameters)

    def sample(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return windows (windows, steps, channels), drawn with `rng`, one for each row of `context`."""
        zero_mean = np.zeros(self.channel_encoder.channel_count)
        mean = self.condition_encoder.encode(context) @ self.parameters["mean_weights"]
        mean = mean.reshape(len(context), -1, len(zero_mean))
        residuals = np.empty(mean.shape)
        residuals[:, 0] = rng.multivariate_normal(
            zero_mean, self.parameters["initial_covariance"], len(context)
        )
        for step in range(1, mean.shape[1]):
            innovations = rng.multivariate_normal(
                zero_mean, self.parameters["innovation_covariance"], len(context)
            )
            residuals[:, step] = residuals[:, step - 1] @ self.parameters["transition"] + innovations
        series = mean + self.options.noise_scale * residuals
        return self.channel_encoder.decode(self.channel_encoder.inverse_log_transform(series))

    def get_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the options to store as JSON, and the arrays to store as safetensors."""
        groups = {"parameters": self.parameters} | self.condition_encoder.get_array_groups()
        return self.options.model_dump(), flatten_array_groups(groups)

    @classmethod
    def from_state(cls, schema: Schema, config: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Return the generator for `schema` whose `get_state` gave `config` and `arrays`."""
        groups = unflatten_array_groups(arrays)
        condition_encoder = ConditionEncoder.from_array_groups(schema, groups)
        return cls(
            VarOptions.from_mapping(config), ChannelEncoder(schema), condition_encoder, groups["parameters"]
        )


def _fit_ridge(design: Array, targets: Array, penalty: float) -> Array:
    """Return the weights W that minimize ‖targets − design·W‖² + penalty·‖W‖²."""
    return np.linalg.solve(design.T @ design + penalty * np.eye(design.shape[1]), design.T @ targets)
