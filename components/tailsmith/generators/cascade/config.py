"""The sizes and training lengths of one cascade model, derived from the shape of its data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailsmith.generators.cascade.tuning import DECODER, SIZING, EffortTuning
from tailsmith.generators.preprocessing.encoder import ChannelEncoder, compute_channel_stds
from tailsmith.generators.settings import TRAINING_LENGTH_FACTORS, Effort
from tailsmith.windows import Schema, Windows

_ORDER_WINDOW_COUNT = 2000  # suffice to rank the channels


@dataclass(frozen=True)
class CascadeConfig:
    """The hyperparameters that are stored with a model.

    Attributes:
        correlation_component_count: The principal components of the correlations in a summary.
        summary_width: The hidden size of the summary network.
        summary_training_steps: Its optimizer steps.
        decoder_width: The hidden size of the decoder's LSTM.
        head_width: The hidden size of each channel's output head.
        decoder_batch_size: The windows in one of the decoder's training batches.
        decoder_training_steps: Its optimizer steps.
        calibration_window_count: The windows that are sampled to calibrate the trained model.
        resampling_rounds: How often a window with a large summary error may be decoded again.
        resampled_fraction: The fraction of first attempts whose error counts as large.
        solver_steps: The network evaluations that sample one summary.
        dropout: The decoder's dropout probability.
        channel_order: The `ChannelEncoder.order` in which the decoder samples the channels of a step.
        interacting_features: From `select_interacting_features`.
        extra_horizon_steps: The decoder ends an independent window as if it were this much longer.
    """

    correlation_component_count: int
    summary_width: int
    summary_training_steps: int
    decoder_width: int
    head_width: int
    decoder_batch_size: int
    decoder_training_steps: int
    calibration_window_count: int
    resampling_rounds: int
    resampled_fraction: float
    solver_steps: int = 8
    dropout: float = 0.0
    channel_order: Sequence[int] = ()
    interacting_features: Sequence[Sequence[int]] = ((), ())
    extra_horizon_steps: float = 0.0

    @classmethod
    def from_training_data(cls, training: Windows, effort: Effort) -> "CascadeConfig":
        """Return the config for `training` at `effort`."""
        schema = training.schema
        channel_order = _order_channels(training)
        channel_count = len(channel_order)
        length_factor = TRAINING_LENGTH_FACTORS[effort]
        effort_tuning = SIZING.thorough if effort == "thorough" else SIZING.standard
        # Overlapping windows add no new values, so they do not lengthen training.
        window_count = int((~training.is_overlapping).sum())
        if training.partial:  # each counts by its fraction of observed values
            window_count += round(np.isfinite(training.partial.values).mean(axis=(1, 2)).sum())
        new_steps_per_window = min(schema.contract.stride or schema.window_length, schema.window_length)
        value_count = window_count * new_steps_per_window * channel_count
        small_data_factor = min(value_count / SIZING.small_data_values, 1) ** SIZING.small_data_exponent

        summary_steps = small_data_factor * _compute_summary_steps(schema, window_count, length_factor)
        decoder_steps = small_data_factor * _compute_decoder_steps(value_count, length_factor, effort_tuning)
        decoder_steps = max(decoder_steps, SIZING.small_data_min_decoder_steps)
        epoch_count = decoder_steps * SIZING.batch_time_steps * channel_count / value_count
        coupling_steps = _compute_coupling_steps(channel_count, window_count) * min(length_factor, 1)
        decoder_training_steps = int(max(decoder_steps, small_data_factor * coupling_steps))
        pair_count = channel_count * (channel_count - 1) // 2
        if schema.window_length < SIZING.min_correlation_steps:
            pair_count = 0
        is_narrow = channel_count <= SIZING.max_narrow_channels * (
            2 if window_count < SIZING.min_wide_windows else 1
        )
        return cls(
            correlation_component_count=min(
                pair_count, SIZING.components_per_channel * channel_count, SIZING.max_components
            ),
            summary_width=SIZING.narrow_summary_width if is_narrow else SIZING.wide_summary_width,
            summary_training_steps=int(max(summary_steps, SIZING.small_data_min_summary_steps)),
            decoder_width=effort_tuning.decoder_width,
            head_width=effort_tuning.head_width,
            decoder_batch_size=_compute_batch_size(schema.window_length, channel_count),
            decoder_training_steps=decoder_training_steps,
            calibration_window_count=_compute_calibration_size(
                schema.window_length * channel_count, len(training), length_factor
            ),
            resampling_rounds=effort_tuning.resampling_rounds,
            resampled_fraction=effort_tuning.resampled_fraction,
            dropout=_compute_dropout(epoch_count),
            channel_order=channel_order,
            extra_horizon_steps=max(
                DECODER.horizon_extension * schema.window_length, DECODER.min_extra_horizon_steps
            ),
        )


def _order_channels(training: Windows) -> list[int]:
    """Return the encoded channels of `training` in sampling order: indicators, then the smoothest first.

    A channel inherits some noise from those before it. A rough channel hides that, and a smooth one does not.
    """
    encoder = ChannelEncoder(training.schema)
    series = encoder.log_transform(
        encoder.encode(training.values[:: 1 + len(training) // _ORDER_WINDOW_COUNT])
    )
    roughness = np.abs(np.diff(series, 2, axis=1)).sum(axis=(0, 1)) / compute_channel_stds(series)
    is_numeric = [source.level is None for source in encoder.sources]
    return [int(index) for index in np.argsort(np.where(is_numeric, roughness, -1), kind="stable")]


def _compute_summary_steps(schema: Schema, window_count: int, length_factor: float) -> float:
    """Return the summary model's training steps, before any reduction for small data."""
    if any(condition.kind == "numeric" for condition in schema.conditions):
        return float(np.clip(window_count / SIZING.windows_per_summary_step, *SIZING.summary_step_range))
    standard_steps = np.clip(
        window_count * SIZING.categorical_summary_steps_per_window, *SIZING.categorical_summary_step_range
    )
    return float(min(length_factor, SIZING.max_summary_length_factor) * standard_steps)


def _compute_decoder_steps(value_count: int, length_factor: float, effort_tuning: EffortTuning) -> float:
    """Return the decoder's training steps, before any reduction for small data."""
    standard_steps = np.clip(
        SIZING.decoder_step_factor * value_count**SIZING.decoder_step_exponent, *SIZING.decoder_step_range
    )
    max_steps = max(effort_tuning.base_step_limit, value_count / effort_tuning.min_values_per_step)
    return float(np.clip(length_factor * standard_steps, SIZING.min_decoder_steps, max_steps))


def _compute_coupling_steps(channel_count: int, window_count: int) -> float:
    """Return the decoder's steps to learn how `channel_count` channels of `window_count` windows interact.

    That takes longer with more channels, however few values they have. The limits are those of memorization
    and of time.
    """
    return min(
        SIZING.coupling_steps_per_channel * channel_count,
        SIZING.max_coupling_steps_per_window * window_count,
        SIZING.max_coupling_channel_steps / channel_count,
    )


def _compute_batch_size(window_length: int, channel_count: int) -> int:
    """Return the number of windows in one of the decoder's training batches."""
    time_steps = SIZING.batch_time_steps * min(SIZING.max_full_batch_channels / channel_count, 1)
    return int(np.clip(time_steps // window_length, *SIZING.batch_size_range))


def _compute_calibration_size(values_per_window: int, window_count: int, length_factor: float) -> int:
    """Return the number of windows to sample for calibration, after training on `window_count`."""
    standard_count = np.clip(SIZING.calibration_values // values_per_window, *SIZING.calibration_window_range)
    standard_count = min(standard_count, max(window_count, SIZING.min_calibration_limit))
    return int(min(length_factor, SIZING.max_calibration_length_factor) * standard_count)


def _compute_dropout(epoch_count: float) -> float:
    """Return the dropout probability of a decoder that passes over each value `epoch_count` times."""
    doublings = np.log2(epoch_count / SIZING.max_epochs_without_dropout)
    return float(np.clip(SIZING.dropout_per_epoch_doubling * doublings, 0, SIZING.max_dropout))
