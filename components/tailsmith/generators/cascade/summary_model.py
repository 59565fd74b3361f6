"""The first stage: sampling a window's summary statistics (see `summary`) for its conditions.

The flow models *scores*: summaries after `SummaryTransform` and a quantile mapping to an approximately normal
distribution (see `compute_score_table`).
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from sklearn.cluster import kmeans_plusplus
from torch import Tensor, nn

from tailsmith.arrays import Array
from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cascade.flow import ResidualFlow
from tailsmith.generators.cascade.interactions import EntityInteractions
from tailsmith.generators.cascade.masked_windows import MaskedWindows
from tailsmith.generators.cascade.networks import SummaryNetwork
from tailsmith.generators.cascade.quantile_mapping import (
    NORMAL_QUANTILES,
    compute_normal_scores,
    compute_quantile_table,
    compute_score_table,
    compute_table_scores,
    map_quantiles,
)
from tailsmith.generators.cascade.summary_transform import SummaryTransform
from tailsmith.generators.cascade.tuning import SUMMARY_MODEL
from tailsmith.generators.preprocessing.conditions import ConditionEncoder, TrainingFeatures
from tailsmith.generators.replay.runner import map_rows
from tailsmith.generators.training.devices import select_device
from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

_MAX_SQUARED_DISTANCE = 30  # keeps the kernel's values above the denormal range
_MAX_BATCH_SIZE = 256  # of the flow on a CPU, so that its activations fit the cache

type _Solver = Callable[[Tensor, int, Tensor, Tensor], Tensor]


class SummaryModel(nn.Module):
    """A ridge regression for the mean of the summaries' scores, and a flow for their residual.

    The regression has linear features, Nyström features of an RBF kernel, and entity interactions. Only the
    linear ones extrapolate: the others and the network see the conditioning clamped to its training range.

    Attributes:
        quantile_tables: "real" has the quantiles of the transformed training summaries. "calibrated" has
            those that the decoder must be given to reproduce "real". "sampled" has those of the flow's
            scores.
    """

    conditioning_range: Tensor  # (2, features)
    ridge_weight: Tensor  # of each linear feature
    inverse_length_scale: Tensor  # of each feature in the kernel; 0 unless it is continuous
    landmarks: Tensor
    nystrom_projection: Tensor

    def __init__(
        self, condition_encoder: ConditionEncoder, transform: SummaryTransform, config: CascadeConfig
    ) -> None:
        super().__init__()
        self.transform = transform
        self.config = config
        self.quantile_tables: dict[str, Array] = {}
        feature_count = condition_encoder.feature_count
        summary_size = len(transform.mixing)
        landmark_count = SUMMARY_MODEL.landmark_count
        self.interactions = EntityInteractions(config)
        self.flow = ResidualFlow(
            SummaryNetwork(summary_size, feature_count, config.summary_width),
            summary_size,
            feature_count + landmark_count + self.interactions.count,
        )
        self.register_buffer(
            "conditioning_range", to_float_tensor(np.stack([condition_encoder.low, condition_encoder.high]))
        )
        self.register_buffer("ridge_weight", torch.ones(feature_count))
        self.register_buffer("inverse_length_scale", torch.zeros(feature_count))
        self.register_buffer("landmarks", torch.zeros(landmark_count, feature_count))
        self.register_buffer("nystrom_projection", torch.zeros(landmark_count, landmark_count))

    def fit(
        self,
        features: TrainingFeatures,
        summaries: Array,
        rng: np.random.Generator,
        masked: MaskedWindows | None = None,
    ) -> None:
        """Fit on the complete windows' `features` and `summaries`. `rng` breaks ties and draws noise.

        The regression and the flow also learn from `masked`, and the quantile tables do not.
        """
        transformed = self.transform.transform(summaries)
        real_table = compute_quantile_table(transformed)
        self.quantile_tables = {"real": real_table, "calibrated": real_table}
        scores = self._compute_training_scores(transformed, rng)

        conditioning = to_float_tensor(features.conditioning)
        noise_scale = to_float_tensor(features.noise_scale)
        self.ridge_weight = to_float_tensor(features.ridge_weight)
        if noise_scale.any():
            self._fit_nystrom_features(conditioning, is_continuous=noise_scale > 0)
        regressors = self._build_regressors(conditioning)
        targets = to_float_tensor(scores)
        residuals = self.flow.fit_gaussian(targets, regressors, SUMMARY_MODEL.ridge_penalty)
        is_observed = torch.ones_like(targets, dtype=torch.bool)
        sampling_indices = features.sampling_indices
        if masked:
            # One step of stochastic EM. The drawn entries are inputs of the network, and never its targets.
            masked_conditioning = to_float_tensor(masked.features.conditioning)
            masked_targets, is_unobserved = self._impute_scores(masked, residuals, rng)
            conditioning = torch.cat([conditioning, masked_conditioning])
            residuals = self.flow.fit_gaussian(
                torch.cat([targets, masked_targets]),
                self._build_regressors(conditioning),
                SUMMARY_MODEL.ridge_penalty,
            )
            is_observed = torch.cat([is_observed, ~is_unobserved])
            sampling_indices = np.concatenate([sampling_indices, masked.features.sampling_indices])
        self._train_flow(residuals, is_observed, conditioning, noise_scale, torch.tensor(sampling_indices))

        sample_count = SUMMARY_MODEL.quantile_sample_factor * self.config.calibration_window_count
        indices = np.resize(rng.permutation(len(summaries)), sample_count)
        self.quantile_tables["sampled"] = compute_quantile_table(
            self._decode_scores(features.conditioning[indices], self.sample_noise(sample_count, rng))
        )

    def calibrate_targets(self, target_summaries: Array, decoded_summaries: Array) -> None:
        """Update `quantile_tables["calibrated"]` to cancel the decoder's bias.

        The decoder was given `target_summaries`, and its windows were measured as `decoded_summaries`.
        Later samples are quantile-mapped so that the decoded windows have the real distribution of summaries.
        """

        def compute_smoothed_table(summaries: Array) -> Array:
            table = compute_quantile_table(self.transform.transform(summaries))
            return np.asarray(
                gaussian_filter1d(table, SUMMARY_MODEL.calibration_smoothing_knots, axis=0, mode="nearest")
            )

        real = self.quantile_tables["real"]
        calibrated = map_quantiles(
            real, compute_smoothed_table(decoded_summaries), compute_smoothed_table(target_summaries)
        )
        calibrated = np.where(real == 0, 0, calibrated)  # a constant channel stays constant
        mean_columns = slice(self.transform.channel_count)
        calibrated[:, mean_columns] = real[:, mean_columns]
        self.quantile_tables["calibrated"] = np.sort(calibrated, axis=0)

    def sample(self, conditioning: Array, rng: np.random.Generator) -> Array:
        """Return one summary, drawn with `rng`, for each row of `conditioning` (windows, features)."""
        return self.decode_noise(conditioning, self.sample_noise(len(conditioning), rng))

    def sample_noise(self, count: int, rng: np.random.Generator) -> Array:
        """Return the noise of `count` summaries. `rng` draws it, so that it is the same on every device."""
        return rng.standard_normal((count, self.flow.size), dtype=np.float32)

    def decode_noise(self, conditioning: Array, noise: Array) -> Array:
        """Return the summary that each row of `noise` gives for the same row of `conditioning`."""
        score_table = compute_score_table(self.quantile_tables["real"])
        scores = map_quantiles(
            self._decode_scores(conditioning, noise), self.quantile_tables["sampled"], score_table
        )
        return self.transform.inverse_transform(
            map_quantiles(scores, score_table, self.quantile_tables["calibrated"])
        )

    def infer_noise(self, conditioning: Array, summaries: Array, rng: np.random.Generator) -> Array:
        """Return the noise from which `decode_noise` gives `summaries` for `conditioning`.

        They are scored by rank, so they must be a random sample of the training ones. `rng` breaks ties.
        """
        scores = map_quantiles(
            self._compute_training_scores(self.transform.transform(summaries), rng),
            compute_score_table(self.quantile_tables["real"]),
            self.quantile_tables["sampled"],
        )
        return self._run_flow(self.flow.invert, scores, SUMMARY_MODEL.inversion_steps, conditioning)

    def _compute_training_scores(self, transformed: Array, rng: np.random.Generator) -> Array:
        """Return the scores of the `transformed` training summaries, by their ranks. `rng` breaks ties."""
        score_table = compute_score_table(self.quantile_tables["real"])
        return map_quantiles(compute_normal_scores(transformed, rng), NORMAL_QUANTILES, score_table)

    def _impute_scores(
        self, masked: MaskedWindows, residuals: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return the scores of `masked`, and the mask of those that are drawn because they are unobserved.

        The flow's Gaussian must have been fitted, with `residuals` as its result.
        """
        real_table = self.quantile_tables["real"]
        normal_scores = compute_table_scores(self.transform.transform(masked.summaries), real_table, rng)
        scores = map_quantiles(normal_scores, NORMAL_QUANTILES, compute_score_table(real_table))
        is_unobserved = torch.tensor(self.transform.transform_mask(masked.is_unobserved))
        regressors = self._build_regressors(to_float_tensor(masked.features.conditioning))
        imputed = self.flow.impute_targets(to_float_tensor(scores), is_unobserved, regressors, residuals)
        return imputed, is_unobserved

    def _train_flow(
        self,
        residuals: Tensor,
        is_observed: Tensor,
        conditioning: Tensor,
        noise_scale: Tensor,
        sampling_indices: Tensor,
    ) -> None:
        """Move the model to the selected device, and train the flow's network on the observed `residuals`."""
        device = select_device()
        self.to(device)
        residuals = residuals.to(device)
        is_observed = is_observed.to(device)
        conditioning = conditioning.to(device)
        noise_scale = noise_scale.to(device)
        sampling_indices = sampling_indices.to(device)

        def compute_loss(batch: Tensor) -> Tensor:
            indices = sampling_indices[batch]
            exact = conditioning[indices]
            noisy = torch.addcmul(
                exact, torch.randn_like(exact), noise_scale, value=SUMMARY_MODEL.conditioning_noise_factor
            )
            errors = self.flow.compute_squared_errors(
                residuals[indices], self._build_regressors(noisy), noisy
            )
            return (errors * is_observed[indices]).mean()

        schedule = TrainingSchedule(
            steps=self.config.summary_training_steps,
            batch_size=SUMMARY_MODEL.batch_size,
            learning_rate=SUMMARY_MODEL.learning_rate,
            weight_decay=SUMMARY_MODEL.weight_decay,
            is_static_graph=True,
        )
        network = self.flow.network
        train_network(
            network,
            compute_loss,
            len(sampling_indices),
            schedule,
            "Training summary model",
            muon_modules=[network.get_submodule("blocks")],
        )

    def _fit_nystrom_features(self, conditioning: Tensor, is_continuous: Tensor) -> None:
        """Choose landmarks by k-means++, and compute the projection K(landmarks, landmarks)^(−1/2).

        A ridge regression on the resulting features approximates the mean of a Gaussian process.
        """
        landmark_count = SUMMARY_MODEL.landmark_count
        self.inverse_length_scale = is_continuous / SUMMARY_MODEL.kernel_length_scale
        points = (conditioning * self.inverse_length_scale).numpy()
        points = np.resize(points, (max(len(points), landmark_count), points.shape[1]))
        landmarks, _ = kmeans_plusplus(points, landmark_count, random_state=0)
        self.landmarks = to_float_tensor(landmarks)
        eigenvalues, eigenvectors = torch.linalg.eigh(self._compute_kernel(self.landmarks).double())
        projection = SUMMARY_MODEL.kernel_feature_weight * eigenvectors / (eigenvalues + 1e-4).sqrt()
        self.nystrom_projection = projection.float().contiguous()

    def _compute_kernel(self, points: Tensor) -> Tensor:
        """Return exp(−distance²) between the scaled `points` and the landmarks."""
        return (-torch.cdist(points, self.landmarks).square().clamp(max=_MAX_SQUARED_DISTANCE)).exp()

    def _build_regressors(self, conditioning: Tensor) -> Tensor:
        """Return the linear features of `conditioning`, its Nyström features and its interactions."""
        clamped = self._clamp_conditioning(conditioning)
        kernel = self._compute_kernel(clamped * self.inverse_length_scale)
        return torch.cat(
            [conditioning * self.ridge_weight, kernel @ self.nystrom_projection, self.interactions(clamped)],
            1,
        )

    def _clamp_conditioning(self, conditioning: Tensor) -> Tensor:
        return conditioning.clamp(self.conditioning_range[0], self.conditioning_range[1])

    def _decode_scores(self, conditioning: Array, noise: Array) -> Array:
        """Return the flow's output, before quantile mapping, for each row of `conditioning` and `noise`."""
        return self._run_flow(self.flow.sample, noise, self.config.solver_steps, conditioning).astype(float)

    def _run_flow(self, solve: _Solver, inputs: Array, step_count: int, conditioning: Array) -> Array:
        """Return the result of `solve`, the flow's `sample` or `invert`, for `inputs` and `conditioning`."""
        device = self.landmarks.device
        tensors = (to_float_tensor(inputs, device), to_float_tensor(conditioning, device))
        return map_rows(self._solve_flow, (solve, step_count), tensors, _MAX_BATCH_SIZE).cpu().numpy()

    def _solve_flow(self, solve: _Solver, step_count: int, inputs: Tensor, conditioning: Tensor) -> Tensor:
        regressors = self._build_regressors(conditioning)
        return solve(inputs, step_count, regressors, self._clamp_conditioning(conditioning))
