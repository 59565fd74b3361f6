"""Agreement between the decoder's sampling and its training, and between its ways to sample."""

import contextlib
import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from tailsmith.generators.cascade import decoder_sampling, networks
from tailsmith.generators.cascade.decoder_sampling import DecoderPrefix, decode_windows
from tailsmith.generators.cascade.step_inputs import StepInputs
from tailsmith.generators.cascade.update_schedule import UpdateSchedule


@pytest.fixture(params=[False, True], ids=["trained", "with_peak_and_schedule"])
def decoder(request, air_model, monkeypatch):
    monkeypatch.setattr(networks, "use_mixed_precision", lambda device: contextlib.nullcontext())
    decoder = copy.deepcopy(air_model.generator.decoder)
    if request.param:
        decoder.conditioner.peak_width[1] = 0.02
        periods = np.where(np.arange(decoder.channel_count) == 2, 3, 1)
        decoder.update_schedule = UpdateSchedule(periods, np.arange(3)[:, None] % periods)
    return decoder


@pytest.fixture(scope="module")
def conditioned_summaries(air_model):
    """The conditioning and the summaries of 16 windows."""
    cascade = air_model.generator
    conditioning = cascade.condition_encoder.encode(air_model.condition_sampler.real[np.arange(0, 400, 25)])
    return conditioning, cascade.summary_model.sample(conditioning, np.random.default_rng(0))


def disable_replay(monkeypatch):
    """Make `decode_windows` run its loop directly, as it does on a GPU."""

    @torch.inference_mode()
    def call_directly(function, constants, inputs, max_batch_size):
        return function(*constants, *inputs)

    monkeypatch.setattr(decoder_sampling, "map_rows", call_directly)


def build_prefix(decoder, conditioned_summaries):
    values = decode_windows(decoder, *conditioned_summaries, np.random.default_rng(1))
    return DecoderPrefix(values, np.full(values[:, 0].shape, 0.01), np.zeros(values[:, 0].shape, dtype=int))


def test_stepwise_mixtures_equal_teacher_forced_mixtures(decoder, conditioned_summaries, monkeypatch):
    """Otherwise the decoder would be trained on inputs that it never gets while sampling."""
    conditioning, summaries = conditioned_summaries
    rng = np.random.default_rng(0)
    disable_replay(monkeypatch)
    decoder.config = replace(decoder.config, extra_horizon_steps=0)

    recorded_targets = []
    stepwise_mixtures = []
    predict_mixture = StepInputs.predict_mixture

    def record_mixture(*arguments):
        stepwise_mixtures.append(predict_mixture(*arguments))
        return stepwise_mixtures[-1]

    def record_targets(module, inputs, output):
        recorded_targets.append(output)

    with monkeypatch.context() as patch, decoder.conditioner.register_forward_hook(record_targets):
        patch.setattr(StepInputs, "predict_mixture", record_mixture)
        encoded = decode_windows(decoder, conditioning, summaries, rng)

    (targets,) = recorded_targets
    centred = decoder.encoder.log_transform(encoded) - summaries[:, None, : decoder.channel_count]
    values = centred / decoder.conditioner.channel_std.cpu().numpy()
    hits = decoder.point_masses.build_targets(decoder.encoder, encoded).point_mass_hits
    with torch.no_grad():
        teacher_forced, _ = decoder.predict_teacher_forced(
            targets, targets.mean.new_tensor(values.T), targets.mean.new_tensor(hits.transpose(1, 2, 3, 0))
        )
    for name in ("logits", "location", "log_scale"):
        stepwise = torch.cat([getattr(mixture, name) for mixture in stepwise_mixtures])
        stepwise = stepwise.unflatten(0, (decoder.window_length, -1)).permute(1, 2, 0, 3).flatten(2)
        torch.testing.assert_close(stepwise, getattr(teacher_forced, name), atol=0.02, rtol=0.01)


def test_extra_horizon_makes_only_the_last_steps_smaller(air_model, conditioned_summaries):
    conditioning, summaries = (array.repeat(16, axis=0) for array in conditioned_summaries)
    changes = []
    for extra_steps in (0, 5):
        decoder = copy.deepcopy(air_model.generator.decoder)
        decoder.config = replace(decoder.config, extra_horizon_steps=extra_steps)
        encoded = decode_windows(decoder, conditioning, summaries, np.random.default_rng(0))
        changes.append(np.abs(np.diff(decoder.encoder.log_transform(encoded), axis=1)))
    undamped, damped = changes
    np.testing.assert_array_equal(damped[:, :12], undamped[:, :12])
    assert damped[:, -2:].mean() < 0.97 * undamped[:, -2:].mean()


def test_replayed_windows_equal_directly_decoded_ones(decoder, conditioned_summaries, monkeypatch):
    """Recording also proves that the loop reads no values on the host, for which a GPU would have to wait."""
    prefixes = (None, build_prefix(decoder, conditioned_summaries))
    replayed = [
        decode_windows(decoder, *conditioned_summaries, np.random.default_rng(0), prefix)
        for prefix in prefixes
    ]
    disable_replay(monkeypatch)
    direct = [
        decode_windows(decoder, *conditioned_summaries, np.random.default_rng(0), prefix)
        for prefix in prefixes
    ]
    # A rounding error can move a value to the next multiple of the resolution, and so change its window.
    is_equal = np.isclose(replayed, direct, rtol=1e-4, atol=1e-4).all(axis=(2, 3))
    assert is_equal.mean(axis=1).min() >= 0.75
