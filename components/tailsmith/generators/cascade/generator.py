"""Fitting, sampling from and storing the cascade."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.analogs import TransitionAnalogs
from tailsmith.generators.cascade.config import CascadeConfig
from tailsmith.generators.cascade.continuation import ContinuationModel
from tailsmith.generators.cascade.decoder import AutoregressiveDecoder
from tailsmith.generators.cascade.decoder_sampling import DecoderPrefix, decode_windows
from tailsmith.generators.cascade.decoder_training import fit_decoder
from tailsmith.generators.cascade.entity_profiles import amplify_entity_profiles
from tailsmith.generators.cascade.interactions import select_interacting_features
from tailsmith.generators.cascade.masked_windows import MaskedWindows, build_training_context
from tailsmith.generators.cascade.point_masses import PointMasses
from tailsmith.generators.cascade.resampling import Resampler, count_prefetched_attempts
from tailsmith.generators.cascade.stages import (
    build_decode_function,
    calibrate_stages,
    map_in_device_chunks,
    sample_summaries,
)
from tailsmith.generators.cascade.summary import SummaryExtractor
from tailsmith.generators.cascade.summary_model import SummaryModel
from tailsmith.generators.cascade.summary_transform import SummaryTransform
from tailsmith.generators.cascade.training_windows import select_training_windows
from tailsmith.generators.cascade.tuning import CONTINUATION, RESAMPLING
from tailsmith.generators.cascade.update_schedule import UpdateSchedule
from tailsmith.generators.cascade.upgrade import upgrade_decoder_weights
from tailsmith.generators.interface import (
    History,
    WindowContext,
    flatten_array_groups,
    unflatten_array_groups,
)
from tailsmith.generators.preprocessing.conditions import ConditionEncoder
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.sampling.history import find_consecutive_windows
from tailsmith.generators.settings import Settings
from tailsmith.generators.training.devices import use_single_thread, use_torch_seed
from tailsmith.generators.training.tensors import get_weights, load_weights
from tailsmith.windows import Schema, Windows


@dataclass(frozen=True, eq=False)
class CascadeGenerator:
    """The `Generator` that samples summary statistics, and then decodes a window for each summary.

    Attributes:
        condition_encoder: Turns contexts into conditioning features.
        summary_extractor: Measures the summaries of windows.
        summary_model: The first stage.
        decoder: The second stage.
        resampler: Decodes again the windows that are far from their summary.
        continuation_model: Chooses summaries within a series; None if too few windows were consecutive.
        analogs: Guide those summaries; also None in a model of version 11 or earlier.
    """

    condition_encoder: ConditionEncoder
    summary_extractor: SummaryExtractor
    summary_model: SummaryModel
    decoder: AutoregressiveDecoder
    resampler: Resampler
    continuation_model: ContinuationModel | None
    analogs: TransitionAnalogs | None

    @classmethod
    def fit(cls, training: Windows, settings: Settings) -> Self:
        """Return a cascade trained on the windows `training`, at the effort and seed of `settings`."""
        rng = np.random.default_rng(settings.seed)
        training = select_training_windows(training)
        context = WindowContext(training.conditions, training.start)
        condition_encoder = ConditionEncoder.fit(training.schema, build_training_context(training))
        features = condition_encoder.build_training_features(context)
        config = CascadeConfig.from_training_data(training, settings.effort)
        config = replace(config, interacting_features=select_interacting_features(features))
        encoder = ChannelEncoder(training.schema, config.channel_order)
        encoded = encoder.encode(training.values)
        series = encoder.log_transform(encoded)
        extractor = SummaryExtractor.fit(series, encoder.is_signal, config.correlation_component_count)
        summaries = extractor.compute_summaries(series)
        masked = MaskedWindows.from_training_data(training, condition_encoder, encoder, extractor)

        with use_torch_seed(settings.seed):
            summary_model = SummaryModel(
                condition_encoder, SummaryTransform.fit(summaries, encoder.is_condition), config
            )
            summary_model.fit(features, summaries, rng, masked)
            decoder = AutoregressiveDecoder(
                encoder,
                PointMasses.fit(encoded),
                condition_encoder.feature_count,
                config,
                UpdateSchedule.fit(encoded[~training.is_overlapping]),
            )
            fit_decoder(decoder, features, summaries, encoded, series, extractor, masked)

        def decode_training_windows(indices: Array) -> Array:
            decode = build_decode_function(decoder, extractor, features.conditioning, summaries, None, rng)
            return encoder.log_transform(decode(indices)[0])[:, :, encoder.is_signal]

        _, entity_ids = np.unique(
            features.conditioning[:, features.entity_features], axis=0, return_inverse=True
        )
        amplify_entity_profiles(
            decoder.conditioner.profile_weights,
            decoder.conditioner.get_entity_rows(features.entity_features),
            entity_ids,
            series[:, :, encoder.is_signal],
            decode_training_windows,
            rng,
        )

        calibration_indices = np.resize(rng.permutation(len(summaries)), config.calibration_window_count)
        resampler = calibrate_stages(
            summary_model, decoder, extractor, features.conditioning[calibration_indices], rng
        )
        continuation_model = analogs = None
        if consecutive := find_consecutive_windows(training):
            continuation_model = ContinuationModel.fit(consecutive, encoder, features.conditioning, series)
            analogs = TransitionAnalogs.fit(
                consecutive,
                encoder,
                features.conditioning,
                series,
                lambda rows: summary_model.infer_noise(features.conditioning[rows], summaries[rows], rng),
                rng,
            )
        return cls(
            condition_encoder, extractor, summary_model, decoder, resampler, continuation_model, analogs
        )

    def sample(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return windows (windows, steps, channels), drawn with `rng`, one for each row of `context`."""
        conditioning = self.condition_encoder.encode(context)
        summaries = sample_summaries(self.summary_model, self.decoder, conditioning, rng)
        return self._decode_summaries(conditioning, summaries, None, rng)

    def sample_continuation(
        self, history: History, context: WindowContext, rng: np.random.Generator
    ) -> Array:
        """Return one window, drawn with `rng`, for each row of `context`, that continues `history`."""
        assert self.continuation_model is not None  # it is fitted whenever the model's transition model is
        decoder = self.decoder
        conditioning = self.condition_encoder.encode(context)
        candidates, first_values = self._sample_candidates(conditioning, history, rng)
        value_range = decoder.conditioner.value_range[:, :, 0, 0].cpu().numpy()
        summaries = self.continuation_model.select_summaries(
            decoder.encoder, conditioning, history, candidates, first_values, value_range
        )
        prefix = self.continuation_model.build_prefix(decoder.encoder, conditioning, history)
        if decoder.update_schedule:
            phases = decoder.update_schedule.continue_phases(decoder.encoder.encode(history.values))
            prefix = replace(prefix, update_phases=phases)
        return self._decode_summaries(conditioning, summaries, prefix, rng)

    def get_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the config to store as JSON, and the arrays to store as safetensors."""
        groups = {
            "summary_model": get_weights(self.summary_model),
            "quantile_tables": self.summary_model.quantile_tables,
            "summary_transform": asdict(self.summary_model.transform),
            "summary_extractor": asdict(self.summary_extractor),
            "decoder": get_weights(self.decoder),
            "point_masses": asdict(self.decoder.point_masses),
            "update_schedule": asdict(self.decoder.update_schedule) if self.decoder.update_schedule else {},
            "resampler": asdict(self.resampler),
            "continuation_model": asdict(self.continuation_model) if self.continuation_model else {},
            "analogs": asdict(self.analogs) if self.analogs else {},
        }
        return asdict(self.decoder.config), flatten_array_groups(
            groups | self.condition_encoder.get_array_groups()
        )

    @classmethod
    def from_state(cls, schema: Schema, config: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Return the cascade for windows of `schema` whose `get_state` gave `config` and `arrays`."""
        groups = unflatten_array_groups(arrays)
        cascade_config = CascadeConfig(**config)
        condition_encoder = ConditionEncoder.from_array_groups(schema, groups)
        transform = SummaryTransform(**groups["summary_transform"])
        point_masses = PointMasses(**groups["point_masses"])
        with use_torch_seed(0):  # initializing the networks must not advance the caller's random state
            summary_model = SummaryModel(condition_encoder, transform, cascade_config)
            decoder = AutoregressiveDecoder(
                ChannelEncoder(schema, cascade_config.channel_order),
                point_masses,
                condition_encoder.feature_count,
                cascade_config,
                UpdateSchedule(**groups["update_schedule"]) if "update_schedule" in groups else None,
            )
        load_weights(summary_model, groups["summary_model"])
        load_weights(decoder, upgrade_decoder_weights(groups["decoder"]))
        summary_model.quantile_tables = groups["quantile_tables"]
        analog_arrays = groups.get("analogs", {})
        continuation_arrays = groups.get("continuation_model")
        return cls(
            condition_encoder=condition_encoder,
            summary_extractor=SummaryExtractor(**groups["summary_extractor"]),
            summary_model=summary_model,
            decoder=decoder,
            resampler=Resampler(**groups["resampler"]),
            continuation_model=ContinuationModel(**continuation_arrays) if continuation_arrays else None,
            analogs=TransitionAnalogs(**analog_arrays) if "first_scores" in analog_arrays else None,
        )

    def _sample_candidates(
        self, conditioning: Array, history: History, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return summaries that could continue `history`, and the log-transformed first values of each.

        The first two axes of both are the series, as in `conditioning`, and the candidate.
        """
        decoder = self.decoder
        if self.analogs:
            noise, first_scores = self.analogs.sample(decoder.encoder, conditioning, history, rng)
            summaries = self.summary_model.decode_noise(conditioning, noise)
            mean, std = np.split(summaries[:, : 2 * decoder.channel_count], 2, axis=1)
            return summaries[:, None], (mean + std * first_scores)[:, None]

        series_count = len(conditioning)
        noise = self.summary_model.sample_noise(series_count * CONTINUATION.unguided_candidate_count, rng)
        conditioning = conditioning.repeat(CONTINUATION.unguided_candidate_count, axis=0)

        def decode_chunk(rows: Array) -> Array:
            summaries = self.summary_model.decode_noise(conditioning[rows], noise[rows])
            first_step = decode_windows(decoder, conditioning[rows], summaries, rng, step_count=1)
            return np.hstack([summaries, decoder.encoder.log_transform(first_step)[:, 0]])

        decoded = map_in_device_chunks(decode_chunk, np.arange(len(noise)), decoder)
        decoded = decoded.reshape(series_count, -1, decoded.shape[1])
        return decoded[..., : noise.shape[1]], decoded[..., noise.shape[1] :]

    def _decode_summaries(
        self, conditioning: Array, summaries: Array, prefix: DecoderPrefix | None, rng: np.random.Generator
    ) -> Array:
        """Return a window in the schema's channels for each of `summaries`, after resampling."""
        decoder = self.decoder
        decode = build_decode_function(decoder, self.summary_extractor, conditioning, summaries, prefix, rng)
        window_count = len(conditioning)
        round_count = decoder.config.resampling_rounds
        if window_count * count_prefetched_attempts(round_count) <= RESAMPLING.max_prefetched_windows:
            with use_single_thread():
                encoded = self.resampler.sample_prefetched(decode, window_count, round_count)
        else:
            encoded = self.resampler.sample(decode, window_count, round_count)
        return decoder.encoder.decode(encoded)
