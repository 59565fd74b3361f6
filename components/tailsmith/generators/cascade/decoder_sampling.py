"""Sampling windows from the decoder: the preparation of `DecodingLoop`'s inputs, which include all noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tailsmith.arrays import Array
from tailsmith.generators.cascade.decoder import PHASE_COUNT, AutoregressiveDecoder
from tailsmith.generators.cascade.decoding_loop import DecodingInputs, DecodingLoop
from tailsmith.generators.replay.runner import map_rows
from tailsmith.generators.training.tensors import to_float_tensor
from tailsmith.windows.angles import align_angles

# On a CPU, the tensors of a batch should fit the cache, and its buffers are kept between calls.
_MAX_BATCH_WINDOWS = 1024
_MAX_BATCH_CHANNELS = 25_000  # windows × channels
_MAX_BATCH_VALUES = 2_000_000  # windows × channels × steps


@dataclass(frozen=True, eq=False)
class DecoderPrefix:
    """The final values of the previous windows, from which the decoder continues.

    Attributes:
        values: In the source's units, shape (windows, steps, channels).
        shift: Added to them after the log transform, before the decoder sees them; shape (windows, channels).
        update_phases: The next windows' phases, if the decoder has an `UpdateSchedule`; the same shape.
    """

    values: Array
    shift: Array
    update_phases: Array | None = None

    def __getitem__(self, indices: Array) -> "DecoderPrefix":
        update_phases = None if self.update_phases is None else self.update_phases[indices]
        return DecoderPrefix(self.values[indices], self.shift[indices], update_phases)


def decode_windows(
    decoder: AutoregressiveDecoder,
    conditioning: Array,
    summaries: Array,
    rng: np.random.Generator,
    prefix: DecoderPrefix | None = None,
    step_count: int | None = None,
) -> Array:
    """Return sampled values in the source's units, shape (windows, steps, channels).

    Args:
        decoder: The trained model.
        conditioning: Shape (windows, features).
        summaries: The statistics to match, one row for each window.
        rng: The source of all randomness.
        prefix: Values that the decoder reads as if it had sampled them, before it samples the windows.
        step_count: The number of steps to sample; by default the whole window.
    """
    inputs = _build_decoding_inputs(decoder, conditioning, summaries, rng, prefix, step_count)
    batch_size = min(
        _MAX_BATCH_WINDOWS,
        1 + _MAX_BATCH_CHANNELS // decoder.channel_count,
        1 + _MAX_BATCH_VALUES // (decoder.channel_count * decoder.window_length),
    )
    has_peak = tuple((decoder.conditioner.peak_width.flatten() < 1).tolist())
    return map_rows(_run_decoding_loop, (decoder, has_peak), inputs, batch_size).cpu().numpy()


def _build_decoding_inputs(
    decoder: AutoregressiveDecoder,
    conditioning: Array,
    summaries: Array,
    rng: np.random.Generator,
    prefix: DecoderPrefix | None,
    step_count: int | None,
) -> DecodingInputs:
    """Return the inputs of `DecodingLoop`, on the decoder's device. The arguments are `decode_windows`'s."""
    device = decoder.device
    channel_count = decoder.channel_count
    window_count = len(summaries)
    window_mean = summaries[:, :channel_count]
    window_std = summaries[:, channel_count : 2 * channel_count].clip(0)
    prefix_values = np.empty((window_count, 0, channel_count))
    prefix_shift = np.zeros_like(window_mean)
    update_phases = np.zeros((window_count, channel_count), dtype=int)

    summary_noise = rng.standard_normal(summaries.shape, dtype=np.float32)
    if prefix:
        prefix_values = _select_prefix_values(decoder, prefix, window_mean)
        prefix_shift = prefix.shift
        if prefix.update_phases is not None:
            update_phases = prefix.update_phases
    elif decoder.update_schedule:
        update_phases = decoder.update_schedule.sample_phases(window_count, rng)
    position_count = prefix_values.shape[1] + (step_count or decoder.window_length)
    uniform = rng.random((position_count, channel_count, 2, window_count), dtype=np.float32)

    def to_exact_tensor(array: Array) -> Tensor:
        # MPS has no float64, so there the source's values stay on the host.
        return torch.tensor(array, dtype=torch.float64, device="cpu" if device.type == "mps" else device)

    return DecodingInputs(
        conditioning=to_float_tensor(conditioning, device),
        standardized_summaries=decoder.conditioner.standardize_summaries(summaries),
        summary_noise=to_float_tensor(summary_noise, device),
        uniform=torch.as_tensor(uniform, device=device).movedim(-1, 0),
        update_phases=torch.tensor(update_phases, device=device),
        window_mean=to_exact_tensor(window_mean),
        window_std=to_exact_tensor(window_std),
        prefix_values=to_exact_tensor(prefix_values),
        transformed_prefix=to_exact_tensor(
            decoder.encoder.log_transform(prefix_values) + prefix_shift[:, None]
        ),
    )


def _select_prefix_values(decoder: AutoregressiveDecoder, prefix: DecoderPrefix, window_mean: Array) -> Array:
    """Return the last steps of `prefix`, with angles moved by whole turns to near `window_mean`."""
    length = min(PHASE_COUNT - 1, decoder.window_length - 1)
    values = prefix.values[:, prefix.values.shape[1] - length :]
    is_circular = [channel.is_circular for channel in decoder.encoder.channels]
    return np.where(is_circular, align_angles(values, window_mean[:, None]), values)


def _run_decoding_loop(decoder: AutoregressiveDecoder, has_peak: tuple[bool, ...], *inputs: Tensor) -> Tensor:
    return DecodingLoop(decoder, has_peak, DecodingInputs(*inputs)).run()
