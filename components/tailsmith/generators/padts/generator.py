"""The `padts` generator: training, sampling, editing and serialization."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from tailsmith.arrays import Array
from tailsmith.generators.interface import WindowContext, flatten_array_groups, unflatten_array_groups
from tailsmith.generators.padts.codec import DiffusionCodec
from tailsmith.generators.padts.config import PadtsConfig, ResolvedPadtsConfig
from tailsmith.generators.padts.denoiser import Denoiser
from tailsmith.generators.padts.diffusion import (
    compute_cosine_angles,
    integrate_probability_flow,
    sample_ancestral,
    sample_with_solver,
    select_solver_steps,
)
from tailsmith.generators.preprocessing.conditions import ConditionEncoder
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.preprocessing.scalers import SCALER_CLASSES
from tailsmith.generators.settings import Settings
from tailsmith.generators.training.devices import select_device, use_torch_seed
from tailsmith.generators.training.memory import map_in_chunks
from tailsmith.generators.training.tensors import get_weights, load_weights, to_float_tensor
from tailsmith.windows import Schema, Windows

_CPU_TOKENS_PER_CHUNK = 4_000  # a larger chunk would not fit in the cache
_ACCELERATOR_TOKENS_PER_CHUNK = 500_000


@dataclass(frozen=True, eq=False)
class PadtsGenerator:
    """Generates and edits windows with a conditional diffusion model."""

    condition_encoder: ConditionEncoder
    codec: DiffusionCodec
    denoiser: Denoiser

    @classmethod
    def fit(cls, training: Windows, settings: Settings) -> Self:
        """Train on `training`, with the options, effort and seed of `settings`."""
        schema = training.schema
        channel_encoder = ChannelEncoder(schema)
        config = PadtsConfig.from_mapping(settings.options).resolve_sizes(
            window_count=int((~training.is_overlapping).sum()),
            window_length=schema.window_length,
            channel_count=channel_encoder.channel_count,
            effort=settings.effort,
            is_gpu=select_device().type == "cuda",
        )
        context = WindowContext(training.conditions, training.start)
        condition_encoder = ConditionEncoder.fit(schema, context)
        codec = DiffusionCodec.fit(config.scaling, channel_encoder, training.values)
        with use_torch_seed(settings.seed):
            denoiser = _build_denoiser(condition_encoder, codec, config)
            denoiser.fit(codec.encode(training.values), condition_encoder.build_training_features(context))
        return cls(condition_encoder, codec, denoiser)

    def sample(self, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return new windows for `context`, shape (windows, steps, channels).

        All noise comes from `rng`, not from torch, so that a seed gives the same noise on every device.
        """
        config = self.denoiser.config
        conditioning = self.condition_encoder.encode(context)
        angles = compute_cosine_angles(config.diffusion_steps)

        def sample_chunk(indices: Array) -> Tensor:
            def draw_noise() -> Tensor:
                noise = rng.standard_normal((len(indices), *self.denoiser.sample_shape), dtype=np.float32)
                return to_float_tensor(noise, self.denoiser.device)

            predict_clean = self.denoiser.build_predictor(conditioning[indices])
            if config.sampler == "ancestral":
                return sample_ancestral(predict_clean, draw_noise(), angles, draw_noise)
            return sample_with_solver(predict_clean, draw_noise(), angles, config.solver_steps)

        return self._generate_in_chunks(sample_chunk, len(context))

    def edit(self, original_values: Array, context: WindowContext, rng: np.random.Generator) -> Array:
        """Return the windows as they would be under other conditions, by ODE inversion.

        Each window is integrated to the noise that generates it. That noise is decoded under both the
        original and the target conditions, and the window is shifted by the difference, so that the solver's
        error cancels.

        Args:
            original_values: Shape (windows, steps, channels), in source units. The result has the same.
            context: The target conditions of each window.
            rng: Unused, because the edit is deterministic.
        """
        schema = self.condition_encoder.space.schema
        config = self.denoiser.config
        encoded = self.codec.encode(original_values)
        original_conditions = schema.compute_conditions(original_values)
        original_conditioning = self.condition_encoder.encode(
            WindowContext(original_conditions, context.start)
        )
        target_conditioning = self.condition_encoder.encode(context)
        angles = compute_cosine_angles(config.diffusion_steps)
        inversion_steps = select_solver_steps(len(angles), config.solver_steps)[::-1]

        def edit_chunk(indices: Array) -> Tensor:
            original = to_float_tensor(encoded[indices], self.denoiser.device)
            predict_original = self.denoiser.build_predictor(original_conditioning[indices])
            predict_target = self.denoiser.build_predictor(target_conditioning[indices])
            noise = integrate_probability_flow(predict_original, original, angles, inversion_steps)
            edited = sample_with_solver(predict_target, noise, angles, len(inversion_steps))
            reconstructed = sample_with_solver(predict_original, noise, angles, len(inversion_steps))
            return original + edited - reconstructed

        values = self._generate_in_chunks(edit_chunk, len(original_values))

        # A condition channel keeps its real series unless one of its conditions changes.
        is_changed = original_conditions != context.conditions
        for channel_index in {condition.channel for condition in schema.conditions}:
            is_on_channel = [condition.channel == channel_index for condition in schema.conditions]
            rows = ~is_changed[:, is_on_channel].any(axis=1)
            values[rows, :, channel_index] = original_values[rows, :, channel_index]
        return values

    @torch.inference_mode()
    def _generate_in_chunks(self, generate_chunk: Callable[[Array], Tensor], window_count: int) -> Array:
        """Call `generate_chunk` on chunks of window indices, and decode the results to source units."""
        is_cpu = self.denoiser.device.type == "cpu"
        tokens_per_chunk = _CPU_TOKENS_PER_CHUNK if is_cpu else _ACCELERATOR_TOKENS_PER_CHUNK
        tokens_per_window = sum(self.denoiser.sample_shape)
        chunk_size = 1 + tokens_per_chunk // tokens_per_window
        encoded = map_in_chunks(
            lambda indices: generate_chunk(indices).cpu().numpy(), np.arange(window_count), chunk_size
        )
        return self.codec.decode(encoded.astype(float))

    def get_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the JSON config and the named arrays that `from_state` restores."""
        groups = {
            "denoiser": get_weights(self.denoiser),
            "scaler": self.codec.scaler.get_arrays(),
            "codec": {"difference_exponents": self.codec.difference_exponents},
            **self.condition_encoder.get_array_groups(),
        }
        return self.denoiser.config.model_dump(), flatten_array_groups(groups)

    @classmethod
    def from_state(cls, schema: Schema, config: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Restore a generator for `schema` from the `config` and `arrays` of `get_state`."""
        padts_config = ResolvedPadtsConfig.from_stored(config)
        groups = unflatten_array_groups(arrays)
        condition_encoder = ConditionEncoder.from_array_groups(schema, groups)
        scaler = SCALER_CLASSES[padts_config.scaling].from_arrays(ChannelEncoder(schema), groups["scaler"])
        codec = DiffusionCodec(scaler, **groups["codec"])
        # Weight initialization must not advance the caller's random state.
        with use_torch_seed(0):
            denoiser = _build_denoiser(condition_encoder, codec, padts_config)
        load_weights(denoiser, groups["denoiser"])
        return cls(condition_encoder, codec, denoiser)


def _build_denoiser(
    condition_encoder: ConditionEncoder, codec: DiffusionCodec, config: ResolvedPadtsConfig
) -> Denoiser:
    row_count = codec.summary_row_count + condition_encoder.space.schema.window_length
    return Denoiser(row_count, codec.channel_count, condition_encoder, config)
