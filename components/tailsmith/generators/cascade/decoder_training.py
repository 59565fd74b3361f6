"""Fitting the decoder: its closed-form parts, and then its network."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tailsmith.arrays import Array
from tailsmith.generators.cascade.decoder import PHASE_COUNT, AutoregressiveDecoder
from tailsmith.generators.cascade.decoder_inputs import (
    EPSILON,
    DecoderConditioning,
)
from tailsmith.generators.cascade.masked_windows import MaskedWindows
from tailsmith.generators.cascade.mixture import LOGISTIC_COUNT
from tailsmith.generators.cascade.networks import HEAD_OUTPUT_SIZES
from tailsmith.generators.cascade.summary import SummaryExtractor
from tailsmith.generators.cascade.tuning import DECODER
from tailsmith.generators.preprocessing.conditions import TrainingFeatures
from tailsmith.generators.training.devices import select_device
from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

_LINEAR_FIT_BATCH_SIZE = 100
_IMPOSSIBLE_LOGIT = -1e3


class _TrainingData(NamedTuple):
    """The training set. Its tensors have the window as their first axis."""

    values: Tensor
    bin_extents: Tensor
    point_mass_hits: Tensor
    regions: Tensor
    conditioning: Tensor
    summaries: Tensor  # standardized
    noise_scale: Tensor


class _Batch(NamedTuple):
    """A training batch. Its tensors have the window as their last axis."""

    targets: DecoderConditioning
    values: Tensor
    bin_extents: Tensor
    point_mass_hits: Tensor
    regions: Tensor


def fit_decoder(
    decoder: AutoregressiveDecoder,
    features: TrainingFeatures,
    summaries: Array,
    encoded: Array,
    series: Array,
    extractor: SummaryExtractor,
    masked: MaskedWindows | None = None,
) -> None:
    """Fit the closed-form parts, then train the network by maximum likelihood with teacher forcing.

    Args:
        decoder: Fitted in place.
        features: The complete training windows' conditioning.
        summaries: Their summaries.
        encoded: Their values in the source's units, shape (windows, steps, channels).
        series: The same after the log transform.
        extractor: The extractor that computed `summaries`.
        masked: Partial windows, from which only the network learns.
    """
    decoder.conditioner.fit(features.conditioning, summaries, series, extractor)
    decoder.conditioner.fit_peaks(series, decoder.point_masses.match_fixed_values(encoded))
    data = _build_training_data(decoder, features, summaries, encoded, series)
    _fit_linear_autoregression(decoder, data)
    _initialize_mixture(decoder, data.point_mass_hits)
    sampling_indices = features.sampling_indices
    if masked:
        rest = _build_training_data(decoder, masked.features, masked.summaries, masked.encoded, masked.series)
        data = _TrainingData(*map(torch.cat, zip(data, rest, strict=True)))
        sampling_indices = np.concatenate([sampling_indices, masked.features.sampling_indices])
    _train_network(decoder, data, sampling_indices)


def _build_training_data(
    decoder: AutoregressiveDecoder,
    features: TrainingFeatures,
    summaries: Array,
    encoded: Array,
    series: Array,
) -> _TrainingData:
    """Return windows as tensors, once the conditioner is fitted. The arguments are as for `fit_decoder`."""
    observed = decoder.point_masses.build_targets(decoder.encoder, encoded)
    return _TrainingData(
        values=decoder.conditioner.standardize_series(series, summaries),
        bin_extents=torch.tensor(observed.bin_extents) / decoder.conditioner.channel_std[:, None, None],
        point_mass_hits=torch.tensor(observed.point_mass_hits),
        regions=torch.tensor(observed.regions),
        conditioning=to_float_tensor(features.conditioning),
        summaries=decoder.conditioner.standardize_summaries(summaries),
        noise_scale=to_float_tensor(features.noise_scale).expand(len(series), -1),
    )


def _build_batch(decoder: AutoregressiveDecoder, data: _TrainingData, indices: Tensor) -> _Batch:
    """Return the windows `indices` of `data`, with fresh noise on their conditioning and summaries."""

    def select_windows(tensor: Tensor) -> Tensor:
        return tensor[indices].movedim(0, -1).contiguous()

    conditioning = data.conditioning[indices]
    noise = torch.randn_like(conditioning)
    noisy_conditioning = torch.addcmul(conditioning, noise, data.noise_scale[indices])
    summaries = data.summaries[indices]
    return _Batch(
        targets=decoder.conditioner(noisy_conditioning, summaries, torch.randn_like(summaries)),
        values=select_windows(data.values),
        bin_extents=select_windows(data.bin_extents),
        point_mass_hits=select_windows(data.point_mass_hits).float(),
        regions=select_windows(data.regions),
    )


def _fit_linear_autoregression(decoder: AutoregressiveDecoder, data: _TrainingData) -> None:
    """Fit the autoregressions of every phase on a random subset of `data`."""
    window_count = max(DECODER.min_linear_fit_windows, DECODER.linear_fit_values // data.values[0].numel())
    subset = torch.randperm(len(data.values))[:window_count]
    regressor_batches = []
    unit_batches = []
    for indices in torch.split(subset, _LINEAR_FIT_BATCH_SIZE):
        batch = _build_batch(decoder, data, indices)
        _, regressors = batch.targets.build_teacher_forced_features(batch.values, batch.point_mass_hits)
        regressor_batches.append(regressors)
        unit_batches.append(batch.targets.get_change_unit(torch.arange(decoder.window_length)))
    phase_starts = list(range(1, PHASE_COUNT))
    phase_regressors = torch.cat(regressor_batches, 2).tensor_split(phase_starts, dim=1)
    phase_units = torch.cat(unit_batches, 2).tensor_split(phase_starts, dim=1)
    for phase in range(PHASE_COUNT):
        _fit_phase_autoregression(
            decoder, phase, phase_regressors[phase].flatten(1).double(), phase_units[phase].flatten(1)
        )


def _fit_phase_autoregression(
    decoder: AutoregressiveDecoder, phase: int, regressors: Tensor, change_units: Tensor
) -> None:
    """Set `linear_weights` and `residual_scale` of the autoregression with the index `phase`.

    Each channel's change, one of the last rows of `regressors`, is regressed on all the rows before it.
    The errors are measured relative to `change_units`, the typical size of each change.

    For the Cholesky factor L of the Gram matrix, row i of diag(L) L⁻¹ maps the regressors to the residual
    of row i given the earlier rows. So one factorization solves every channel's ridge regression.
    """
    gram = regressors @ regressors.T
    relative_penalty = DECODER.linear_ridge_base + DECODER.linear_ridge_prior / max(regressors.shape[1], 1)
    ridge = gram.diagonal() * relative_penalty + EPSILON
    factor = torch.linalg.cholesky(gram + ridge.diag())
    residual_filters = (factor.diagonal()[:, None] * factor.inverse())[-decoder.channel_count :]
    decoder.linear_weights[phase] = -residual_filters.tril(len(gram) - decoder.channel_count - 1)

    is_varying = change_units > 2 * EPSILON
    errors = torch.where(is_varying, (residual_filters @ regressors).abs() / change_units, torch.nan)
    mean_error = errors.clamp(max=DECODER.max_relative_change).nanmean(1).nan_to_num(1)
    decoder.residual_scale[:, phase] = mean_error.mul(DECODER.residual_scale_factor).clamp(
        *DECODER.residual_scale_range
    )


@torch.no_grad()
def _initialize_mixture(decoder: AutoregressiveDecoder, point_mass_hits: Tensor) -> None:
    """Start the point masses at their frequencies in training, and the logistics at different scales."""
    frequencies = point_mass_hits.sum((0, 3)) / (len(point_mass_hits) * decoder.window_length)
    decoder.prior_logits[:, LOGISTIC_COUNT:, 0] = torch.where(
        frequencies > 0, frequencies.log(), _IMPOSSIBLE_LOGIT
    )
    _, _, log_scale_bias, _ = torch.split(decoder.network.output_bias, HEAD_OUTPUT_SIZES, 1)
    log_scale_bias[:] = torch.linspace(0, DECODER.narrowest_initial_log_scale, LOGISTIC_COUNT)[:, None]


def _train_network(decoder: AutoregressiveDecoder, cpu_data: _TrainingData, sampling_indices: Array) -> None:
    """Move `decoder` to the selected device, and maximize the likelihood of varying channels."""
    device = select_device()
    decoder.to(device)
    data = _TrainingData(*(tensor.to(device) for tensor in cpu_data))
    window_indices = torch.tensor(sampling_indices, device=device)

    def compute_loss(indices: Tensor) -> Tensor:
        batch = _build_batch(decoder, data, window_indices[indices])
        mixture, changes = decoder.predict_teacher_forced(batch.targets, batch.values, batch.point_mass_hits)
        log_likelihood = mixture.compute_log_likelihood(
            changes.flatten(1),
            batch.bin_extents.flatten(2),
            batch.point_mass_hits.flatten(2),
            batch.regions.flatten(1),
        )
        return -(log_likelihood.view_as(batch.values) * (batch.targets.std > 0)).mean()

    schedule = TrainingSchedule(
        steps=decoder.config.decoder_training_steps,
        batch_size=decoder.config.decoder_batch_size,
        learning_rate=DECODER.learning_rate,
        weight_decay=DECODER.weight_decay,
        is_static_graph=True,
    )
    train_network(
        decoder.network,
        compute_loss,
        len(window_indices),
        schedule,
        "Training decoder",
        muon_modules=decoder.network.muon_modules,
    )
