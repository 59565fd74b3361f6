"""Running the summary model and the decoder in chunks, and calibrating one to the other."""

from collections.abc import Callable

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.cascade.decoder import AutoregressiveDecoder
from tailsmith.generators.cascade.decoder_sampling import DecoderPrefix, decode_windows
from tailsmith.generators.cascade.feasibility import project_summaries
from tailsmith.generators.cascade.resampling import DecodeFunction, Resampler
from tailsmith.generators.cascade.summary import SummaryExtractor, compute_summary_errors
from tailsmith.generators.cascade.summary_model import SummaryModel
from tailsmith.generators.training.memory import map_in_chunks

_MAX_CHUNK_SIZE = 1_000_000  # the most windows × channels that are sampled at once


def calibrate_stages(
    summary_model: SummaryModel,
    decoder: AutoregressiveDecoder,
    extractor: SummaryExtractor,
    conditioning: Array,
    rng: np.random.Generator,
) -> Resampler:
    """Sample windows for `conditioning`, and return the resampler that is fitted on their errors.

    The bias that remains after resampling is then compensated in `summary_model`.
    """
    target_summaries = sample_summaries(summary_model, decoder, conditioning, rng)
    decode = build_decode_function(decoder, extractor, conditioning, target_summaries, None, rng)
    windows, errors = decode(np.arange(len(conditioning)))
    resampler = Resampler.fit(errors, decoder.config.resampled_fraction)
    windows = resampler.resample(windows, errors, decode, decoder.config.resampling_rounds)
    summary_model.calibrate_targets(
        target_summaries, extractor.compute_summaries(decoder.encoder.log_transform(windows))
    )
    return resampler


def sample_summaries(
    summary_model: SummaryModel, decoder: AutoregressiveDecoder, conditioning: Array, rng: np.random.Generator
) -> Array:
    """Return one summary for each row of `conditioning`, sampled in chunks."""
    return map_in_device_chunks(lambda chunk: summary_model.sample(chunk, rng), conditioning, decoder)


def build_decode_function(
    decoder: AutoregressiveDecoder,
    extractor: SummaryExtractor,
    conditioning: Array,
    summaries: Array,
    prefix: DecoderPrefix | None,
    rng: np.random.Generator,
) -> DecodeFunction:
    """Return a function that decodes the `summaries` at given indices, and measures the results' errors."""
    summaries = project_summaries(summaries, decoder.encoder)

    def decode_chunk(indices: Array) -> Array:
        chunk_prefix = None if prefix is None else prefix[indices]
        return decode_windows(decoder, conditioning[indices], summaries[indices], rng, chunk_prefix)

    def decode_and_measure(indices: Array) -> tuple[Array, Array]:
        windows = map_in_device_chunks(decode_chunk, indices, decoder)
        actual = extractor.compute_summaries(decoder.encoder.log_transform(windows))
        return windows, compute_summary_errors(summaries[indices], actual, decoder.channel_count)

    return decode_and_measure


def map_in_device_chunks(
    function: Callable[[Array], Array], items: Array, decoder: AutoregressiveDecoder
) -> Array:
    """Apply `function` to `items` (a row per window of `decoder`) in chunks that fit the device's memory."""
    return map_in_chunks(function, items, 1 + _MAX_CHUNK_SIZE // decoder.channel_count)
