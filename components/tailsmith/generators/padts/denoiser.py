"""The model that predicts x₀ from xₜ, and its training (Algorithm 1)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tailsmith.arrays import Array
from tailsmith.generators.padts.config import ResolvedPadtsConfig
from tailsmith.generators.padts.diffusion import CleanPredictor, compute_cosine_angles
from tailsmith.generators.padts.gaussian import GaussianBaseline, GaussianPosterior
from tailsmith.generators.padts.loss import PopulationLoss
from tailsmith.generators.padts.network import DualChannelTransformer
from tailsmith.generators.preprocessing.conditions import ConditionEncoder, TrainingFeatures
from tailsmith.generators.training.devices import select_device, use_mixed_precision
from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

_CONDITION_DROPOUT = 0.1  # the fraction of windows trained unconditionally, for classifier-free guidance
_CONDITIONING_NOISE_FACTOR = 1.3  # multiplies `TrainingFeatures.noise_scale`
_MUON_WEIGHT_DECAY = 0.05


class Denoiser(nn.Module):
    """Predicts x₀ with a transformer, optionally as a correction to a Gaussian baseline.

    Outside the training range only the Gaussian's mean extrapolates; the transformer's conditioning is
    clipped to that range.

    Args:
        row_count: Rows of an encoded window: any summary rows, followed by the steps.
        channel_count: Number of encoded channels.
        condition_encoder: Defines the conditioning vector and its training range.
        config: The hyperparameters.
    """

    angles: Tensor  # θₜ of each diffusion step
    conditioning_range: Tensor  # (2, conditioning size): the training minimum and maximum
    mean_conditioning: Tensor  # replaces the conditioning in an unconditional prediction

    def __init__(
        self,
        row_count: int,
        channel_count: int,
        condition_encoder: ConditionEncoder,
        config: ResolvedPadtsConfig,
    ) -> None:
        super().__init__()
        schema = condition_encoder.space.schema
        conditioning_size = condition_encoder.feature_count
        self.config = config
        self.window_length = schema.window_length
        self.sample_shape = (row_count, channel_count)
        self.has_conditions = bool(schema.conditions)
        # The extra conditioning input flags an unconditional prediction.
        self.network = DualChannelTransformer(row_count, channel_count, conditioning_size + 1, config)
        self.gaussian = (
            GaussianBaseline(row_count, channel_count, conditioning_size)
            if config.use_gaussian_baseline
            else None
        )
        angles = compute_cosine_angles(config.diffusion_steps)
        conditioning_range = np.stack([condition_encoder.low, condition_encoder.high])
        self.register_buffer("angles", to_float_tensor(angles), persistent=False)
        self.register_buffer("conditioning_range", to_float_tensor(conditioning_range), persistent=False)
        self.register_buffer("mean_conditioning", torch.zeros(conditioning_size))

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.mean_conditioning.device

    def fit(self, encoded_windows: Array, features: TrainingFeatures) -> None:
        """Train on `encoded_windows`, shape (windows, rows, channels), conditioned on their `features`."""
        config = self.config
        windows = to_float_tensor(encoded_windows)
        conditioning = to_float_tensor(features.conditioning)
        self.mean_conditioning = conditioning.mean(0)
        if self.gaussian is not None:
            self.gaussian.fit(windows, conditioning, to_float_tensor(features.ridge_weight))

        device = select_device()
        self.to(device)
        windows = windows.to(device)
        conditioning = conditioning.to(device)
        noise_scale = to_float_tensor(features.noise_scale, device)
        sampling_indices = torch.tensor(features.sampling_indices, device=device)
        population_loss = PopulationLoss(windows.shape[2], config.max_channel_pairs).to(device)

        def compute_batch_loss(batch_indices: Tensor) -> Tensor:
            indices = sampling_indices[batch_indices]
            return self._compute_loss(windows[indices], conditioning[indices], noise_scale, population_loss)

        is_adamw_only = config.optimiser == "adamw"
        schedule = TrainingSchedule(
            config.update_count,
            config.batch_size,
            config.learning_rate,
            weight_decay=0 if is_adamw_only else _MUON_WEIGHT_DECAY,
            is_static_graph=True,
            is_adamw_only=is_adamw_only,
        )
        train_network(
            self.network,
            compute_batch_loss,
            len(sampling_indices),
            schedule,
            "Training the denoiser",
            muon_modules=[self.network.blocks],
        )

    def _compute_loss(
        self, clean: Tensor, conditioning: Tensor, noise_scale: Tensor, population_loss: PopulationLoss
    ) -> Tensor:
        """Return equation 10 for the batch `clean`: squared error + α × population loss.

        Both terms are divided by the Gaussian baseline's expected squared error at the sampled step.
        """
        config = self.config
        batch_size = len(clean)
        # With same-step sampling, the population loss compares predictions made at one noise level.
        step_count = 1 if config.use_same_step_sampling else batch_size
        t = torch.randint(len(self.angles), (step_count,), device=clean.device)
        angle = self.angles[t][:, None, None]
        noisy = angle.cos() * clean + angle.sin() * torch.randn_like(clean)

        dropout = _CONDITION_DROPOUT if self.has_conditions else 0.0
        is_conditional = torch.rand(batch_size, 1, device=clean.device) >= dropout
        noisy_conditioning = torch.addcmul(
            conditioning, torch.randn_like(conditioning), noise_scale, value=_CONDITIONING_NOISE_FACTOR
        )
        predicted, expected_error = self(noisy, t, conditioning, noisy_conditioning, is_conditional)
        squared_error: Tensor = ((predicted - clean).square() / expected_error).mean()
        if not (config.use_population_loss and config.population_loss_weight):
            return squared_error
        mmd: Tensor = population_loss(clean[:, -self.window_length :], predicted[:, -self.window_length :])
        return torch.add(squared_error, mmd / expected_error.mean(), alpha=config.population_loss_weight)

    def forward(
        self,
        x: Tensor,
        t: Tensor,
        gaussian_conditioning: Tensor,
        network_conditioning: Tensor,
        is_conditional: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Predict x₀.

        Args:
            x: xₜ, shape (windows, rows, channels).
            t: Diffusion steps, shape (windows,), or (1,) for one step shared by all windows.
            gaussian_conditioning: The exact conditioning, shape (windows, conditioning size).
            network_conditioning: The same with noise added (in training) or clipped (in sampling).
            is_conditional: Shape (windows, 1). Where false, `mean_conditioning` replaces both.

        Returns:
            The estimate of x₀, and the Gaussian baseline's expected squared error (1 without a baseline).
        """
        angle = self.angles[t][:, None, None]
        network_conditioning = torch.where(is_conditional, network_conditioning, self.mean_conditioning)
        network_conditioning = torch.cat([network_conditioning, 1 - is_conditional.float()], 1)
        if self.gaussian is None:
            return self._run_network([x], t, network_conditioning), torch.ones_like(angle)

        gaussian_conditioning = torch.where(is_conditional, gaussian_conditioning, self.mean_conditioning)
        prior_mean = self.gaussian.predict_mean(gaussian_conditioning)
        posterior = self.gaussian.compute_posterior(x, angle.cos(), angle.sin(), prior_mean)
        output = self._run_network(self._build_posterior_inputs(posterior), t, network_conditioning)
        # The output is a correction in units of the posterior's standard deviation.
        correction = self.gaussian.from_basis(self.gaussian.to_basis(output) * posterior.std)
        return posterior.mean + correction, posterior.std.square().mean((1, 2), keepdim=True)

    def _build_posterior_inputs(self, posterior: GaussianPosterior) -> list[Tensor]:
        """Return whitened xₜ, the posterior mean, and the mean's normalized backward and forward differences.

        Abrupt changes are what a Gaussian models worst, and attention is slow to learn which steps are
        adjacent.
        """
        summary_row_count = posterior.mean.shape[1] - self.window_length
        differences = posterior.mean[:, -self.window_length :].diff(dim=1)
        differences = functional.pad(differences, (0, 0, summary_row_count + 1, 1))
        differences = differences * (differences.square().mean(1, keepdim=True) + 1e-3).rsqrt()
        return [posterior.whitened_input, posterior.mean, differences[:, :-1], differences[:, 1:]]

    def _run_network(self, inputs: list[Tensor], t: Tensor, conditioning: Tensor) -> Tensor:
        time = (t[:, None] / len(self.angles)).sqrt().expand(len(conditioning), 1)
        with use_mixed_precision(conditioning.device):
            output: Tensor = self.network(inputs, time, conditioning)
        return output

    def build_predictor(self, conditioning: Array) -> CleanPredictor:
        """Return the samplers' function (xₜ, t) → x₀ for `conditioning`, shape (windows, conditioning size).

        It applies classifier-free guidance (Ho and Salimans 2022): unconditional + w (conditional −
        unconditional), where w is `config.guidance`. Any w other than 1 costs a second forward pass.
        """
        exact = to_float_tensor(conditioning, self.device)
        clipped = exact.clamp(self.conditioning_range[0], self.conditioning_range[1])
        is_conditional = torch.ones_like(exact[:, :1], dtype=torch.bool)

        def predict_clean(x: Tensor, step: int) -> Tensor:
            t = torch.full((1,), step, device=x.device)
            estimate: Tensor = self(x, t, exact, clipped, is_conditional)[0]
            if self.config.guidance != 1 and self.has_conditions:
                unconditional = self(x, t, exact, clipped, ~is_conditional)[0]
                estimate = unconditional.lerp(estimate, self.config.guidance)
            return estimate.clamp(-1, 1) if self.config.scaling == "minmax" else estimate

        return predict_clean
