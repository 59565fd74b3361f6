"""Flow matching on the residual of a linear-Gaussian model.

A target y is a linear prediction μ plus a residual x₁, scaled to unit variance. On the path
xₜ = (1 − t)·x₀ + t·x₁ from noise x₀, a Gaussian x₁ has a velocity in closed form. Along an eigenvector of its
covariance with eigenvalue λ, it is xₜ·(tλ − (1 − t)) / s², where s² = (1 − t)² + t²λ is the variance of xₜ.
A network learns the remainder of the velocity.
"""

import torch
from sklearn.covariance import ledoit_wolf
from torch import Tensor, nn

from tailsmith.generators.cascade.tuning import SUMMARY_MODEL
from tailsmith.generators.training.devices import use_mixed_precision
from tailsmith.generators.training.ridge import solve_ridge_with_intercept

_MIN_VARIANCE = 1e-6  # along any direction; keeps a covariance positive definite


class ResidualFlow(nn.Module):
    """A conditional flow over vectors of `size` numbers.

    Args:
        network: Maps (xₜ, Gaussian velocity, Gaussian estimate of y, t, conditioning) to a velocity.
        size: The length of a target.
        regressor_count: The number of features that μ is linear in.
    """

    regression_weights: Tensor  # (regressors + 1, size); the last row is the intercept
    residual_std: Tensor
    eigenvectors: Tensor
    eigenvalues: Tensor

    def __init__(self, network: nn.Module, size: int, regressor_count: int) -> None:
        super().__init__()
        self.network = network
        self.size = size
        self.register_buffer("regression_weights", torch.zeros(regressor_count + 1, size))
        self.register_buffer("residual_std", torch.ones(size))
        self.register_buffer("eigenvectors", torch.eye(size))
        self.register_buffer("eigenvalues", torch.ones(size))

    def fit_gaussian(self, targets: Tensor, regressors: Tensor, ridge_penalty: float) -> Tensor:
        """Fit μ by ridge regression and the residuals' covariance, on the CPU, and return the residuals x₁.

        `targets` has shape (rows, size) and `regressors` (rows, regressors). `ridge_penalty` is per row.
        """
        self.regression_weights = solve_ridge_with_intercept(
            regressors, targets, ridge_penalty * len(targets)
        )

        residuals = targets - self.predict_mean(regressors)
        std = residuals.std(0)
        self.residual_std = std.clamp(min=SUMMARY_MODEL.min_residual_std_fraction * float(std.mean()) + 1e-6)
        residuals = residuals / self.residual_std
        eigenvalues, eigenvectors = torch.linalg.eigh((residuals.T @ residuals).double() / len(targets))
        self.eigenvectors = eigenvectors.float().contiguous()
        self.eigenvalues = eigenvalues.float().clamp(min=_MIN_VARIANCE)
        return residuals

    def impute_targets(
        self, targets: Tensor, is_unobserved: Tensor, regressors: Tensor, fitted_residuals: Tensor
    ) -> Tensor:
        """Return `targets` with each entry that `is_unobserved` drawn from the Gaussian, given the others.

        Both have the shape (rows, size), and `regressors` gives μ. `fitted_residuals` is the result of
        `fit_gaussian`. Its covariance is shrunk, because it may have fewer rows than columns.
        """
        covariance = torch.tensor(ledoit_wolf(fitted_residuals.double().numpy())[0])
        covariance += _MIN_VARIANCE * torch.eye(self.size)
        precision = covariance.inverse()
        mean = self.predict_mean(regressors)
        draws = torch.randn_like(targets, dtype=torch.double) @ torch.linalg.cholesky(covariance).T
        deviations = torch.where(is_unobserved, 0, (targets - mean) / self.residual_std - draws)
        # For the precision Λ, a draw z and the observed x, z_u − Λ_uu⁻¹ Λ_uo (x − z_o) is a conditional draw.
        gradients = deviations @ precision
        masks, mask_indices = torch.unique(is_unobserved, dim=0, return_inverse=True)
        for mask_index, mask in enumerate(masks):
            rows = (mask_indices == mask_index).nonzero()
            columns = mask.nonzero()[:, 0]
            draws[rows, columns] -= torch.linalg.solve(precision[mask][:, mask], gradients[rows, columns].T).T
        return torch.where(is_unobserved, torch.addcmul(mean, draws.float(), self.residual_std), targets)

    def predict_mean(self, regressors: Tensor) -> Tensor:
        """Return μ, shape (rows, size), for `regressors` (rows, regressors)."""
        return torch.addmm(self.regression_weights[-1], regressors, self.regression_weights[:-1])

    def compute_squared_errors(self, residuals: Tensor, regressors: Tensor, conditioning: Tensor) -> Tensor:
        """Return the flow matching loss (velocity − (x₁ − x₀))² at logit-normal times, shape (rows, size).

        `residuals` is x₁, `regressors` gives μ, and `conditioning` is passed to the network.
        """
        t = (
            torch.randn(len(residuals), 1, device=residuals.device)
            .mul(SUMMARY_MODEL.time_logit_std)
            .sigmoid()
        )
        noise = torch.randn_like(residuals)
        x = torch.lerp(noise, residuals, t)
        gaussian, learned = self._compute_velocities(x, t, self.predict_mean(regressors), conditioning)
        return (gaussian + learned - (residuals - noise)).square()

    @torch.no_grad()
    def sample(self, noise: Tensor, step_count: int, regressors: Tensor, conditioning: Tensor) -> Tensor:
        """Return targets, by integrating the flow from `noise` (rows, size) with `step_count` network calls.

        `regressors` gives μ; `conditioning` is passed to the network.
        """
        mean = self.predict_mean(regressors)
        residuals = self._integrate(noise, self._build_times(step_count), mean, conditioning)
        return torch.addcmul(mean, residuals, self.residual_std)

    @torch.no_grad()
    def invert(self, targets: Tensor, step_count: int, regressors: Tensor, conditioning: Tensor) -> Tensor:
        """Return the noise for which `sample`, with the same other arguments, returns about `targets`."""
        mean = self.predict_mean(regressors)
        residuals = (targets - mean) / self.residual_std
        return self._integrate(residuals, self._build_times(step_count).flip(0), mean, conditioning)

    def _build_times(self, step_count: int) -> Tensor:
        """Return the `step_count` + 1 times of the solver, from 0 to 1."""
        times = torch.linspace(0, 1, step_count + 1, device=self.eigenvalues.device)
        return times.lerp(torch.sin(times * torch.pi / 2), SUMMARY_MODEL.sine_schedule_weight)

    def _integrate(self, x: Tensor, times: Tensor, mean: Tensor, conditioning: Tensor) -> Tensor:
        """Return `x` carried along the flow through `times`, which increase or decrease.

        This is an exponential integrator. The Gaussian part is solved exactly, and the network's velocity is
        extrapolated to each step's midpoint from its last two values.
        """
        previous_velocity = None
        for step in range(len(times) - 1):
            start = times[step]
            end = times[step + 1]
            midpoint = (start + end) / 2
            _, velocity = self._compute_velocities(x, start[None, None], mean, conditioning)
            midpoint_velocity = velocity
            if previous_velocity is not None:
                change = (velocity - previous_velocity) * (midpoint - start) / (start - times[step - 1])
                midpoint_velocity = velocity + change
            x = self._advance_gaussian(x, start, midpoint) + (end - start) * midpoint_velocity
            x = self._advance_gaussian(x, midpoint, end)
            x = x.clamp(-SUMMARY_MODEL.max_sample_stds, SUMMARY_MODEL.max_sample_stds)
            previous_velocity = velocity
        return x

    def _advance_gaussian(self, x: Tensor, start: Tensor, end: Tensor) -> Tensor:
        """Return `x` carried from the time `start` to `end` by the Gaussian velocity alone."""
        return self._scale_in_eigenbasis(x, self._compute_path_std(end) / self._compute_path_std(start))

    def _scale_in_eigenbasis(self, x: Tensor, factors: Tensor) -> Tensor:
        """Return `x` with its component along each eigenvector multiplied by one of `factors`."""
        return ((x @ self.eigenvectors) * factors) @ self.eigenvectors.T

    def _compute_path_std(self, t: Tensor) -> Tensor:
        """Return s, the standard deviation of a Gaussian xₜ along each eigenvector."""
        return ((1 - t) ** 2 + t**2 * self.eigenvalues).sqrt()

    def _compute_velocities(
        self, x: Tensor, t: Tensor, mean: Tensor, conditioning: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the Gaussian velocity and the network's velocity at `x` and `t`."""
        rates = (t * self.eigenvalues - (1 - t)) / self._compute_path_std(t) ** 2
        gaussian = self._scale_in_eigenbasis(x, rates)
        target_estimate = torch.addcmul(mean, torch.addcmul(x, 1 - t, gaussian), self.residual_std)
        with use_mixed_precision(x.device):
            learned = self.network(x, gaussian, target_estimate, t.expand(len(x), 1), conditioning)
        return gaussian, learned.float()
