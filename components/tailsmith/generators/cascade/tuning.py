"""The cascade's tuned constants, in one frozen class for each part. "Std" is the standard deviation.

They are not stored with a model. A change to one needs a new `version` in `builtin_specs.CASCADE`, and may
need a migration if sampling uses it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class EffortTuning:
    """The sizes that depend on the effort."""

    decoder_width: int
    head_width: int
    resampling_rounds: int
    resampled_fraction: float
    # The decoder trains for at most max(base_step_limit, values / min_values_per_step) steps. One that has
    # memorized a small dataset diverges as soon as it leaves the training values.
    base_step_limit: int
    min_values_per_step: int


@dataclass(frozen=True)
class SizingTuning:
    """How network sizes and training lengths follow from the data. A "value" is one step of one channel."""

    standard: EffortTuning = EffortTuning(  # also for the effort "quick"
        decoder_width=96,
        head_width=32,
        resampling_rounds=1,
        resampled_fraction=0.2,
        base_step_limit=600,
        min_values_per_step=400,
    )
    thorough: EffortTuning = EffortTuning(
        decoder_width=128,
        head_width=48,
        resampling_rounds=4,
        resampled_fraction=0.6,
        base_step_limit=1200,
        min_values_per_step=50,
    )

    # The decoder's training steps at standard effort are factor × values ** exponent, within the range.
    # Any effort gives at least `min_decoder_steps`.
    decoder_step_factor: float = 0.12
    decoder_step_exponent: float = 2 / 3
    decoder_step_range: tuple[int, int] = (600, 2800)
    min_decoder_steps: int = 400
    # It also trains for this many steps per channel, within the limits per window and on steps × channels.
    coupling_steps_per_channel: int = 100
    max_coupling_steps_per_window: int = 2
    max_coupling_channel_steps: int = 21_000
    # With a numeric condition, the summary model must interpolate between the training values. Longer
    # training would only memorize them.
    windows_per_summary_step: int = 3
    summary_step_range: tuple[int, int] = (300, 1400)
    # Its training steps without one, and the largest factor that the effort may apply to them.
    categorical_summary_steps_per_window: float = 1.0
    categorical_summary_step_range: tuple[int, int] = (1000, 4000)
    max_summary_length_factor: int = 3
    # A few days of data are memorized long before the shortest training ends. Below `small_data_values`,
    # both step counts shrink by (values / small_data_values) ** small_data_exponent, down to these minima.
    small_data_values: int = 16_000
    small_data_exponent: float = 1.5
    small_data_min_decoder_steps: int = 60
    small_data_min_summary_steps: int = 25

    # Overlapping windows are not trained on if the mean of the clock-aligned ones explains this fraction of
    # the signals' variation. They would blur that curve; elsewhere they prevent memorization.
    min_profile_variance_fraction: float = 0.6
    min_aligned_windows: int = 100

    # The decoder's batch: its time steps over all windows, and the range of its window count.
    batch_time_steps: int = 1152
    batch_size_range: tuple[int, int] = (8, 256)
    # A step's cost grows with the square of the channel count, so wider sources take smaller batches.
    max_full_batch_channels: int = 64
    # A decoder that makes more passes over each value memorizes it unless it has dropout.
    max_epochs_without_dropout: int = 60
    dropout_per_epoch_doubling: float = 0.15
    max_dropout: float = 0.3

    # The summary network is narrow up to `max_narrow_channels`, or twice as many in a source with fewer than
    # `min_wide_windows`. A step of the wide one costs five times as much.
    max_narrow_channels: int = 16
    min_wide_windows: int = 5000
    narrow_summary_width: int = 128
    wide_summary_width: int = 256
    # Limits on the products of entity features and continuous ones in the regressions.
    windows_per_interaction: int = 50
    max_interactions: int = 400
    # Limits on the number of principal components of the correlations.
    components_per_channel: int = 3
    max_components: int = 120
    # Shorter windows get none. Their correlations are mostly noise, and would leave the decoder no freedom.
    min_correlation_steps: int = 12
    # The amount of data that is sampled to calibrate a trained model, and the effort's largest factor on it.
    calibration_values: int = 1_500_000
    calibration_window_range: tuple[int, int] = (100, 4000)
    min_calibration_limit: int = 1000  # beyond this many windows, it samples no more than training has
    max_calibration_length_factor: int = 2


@dataclass(frozen=True)
class SummaryTuning:
    """The definition of the summary statistics, and their transform."""

    correlation_shrinkage: float = 0.97  # keeps arctanh finite at a correlation of ±1
    signal_pair_weight: float = 2.0  # in the PCA, relative to pairs that include a condition's column
    # The weight of the error in the mean in the unit of summary errors, which bounds them for large errors.
    mean_error_weight: float = 0.1
    log_offset_fraction: float = 0.05  # of a column's mean; below it, the log transform is about linear
    # A column is collinear with earlier ones if they leave less than this fraction of its variance.
    collinear_residual_fraction: float = 0.1
    # A value shared by a larger fraction of windows must be restored exactly, so its column is not mixed.
    max_tied_fraction: float = 0.02
    windows_per_predictor: int = 10  # limits the columns that one regression may use


@dataclass(frozen=True)
class SummaryModelTuning:
    """The first stage: its regression, flow and training."""

    landmark_count: int = 128  # of the Nyström approximation
    kernel_length_scale: float = 1.5  # in stds of the conditions
    kernel_feature_weight: float = 3.0  # in the ridge regression, relative to the linear features
    ridge_penalty: float = 1e-3  # per window
    min_residual_std_fraction: float = 0.02  # of the mean over all columns

    network_depth: int = 3
    conditioning_noise_factor: float = 1.3  # relative to the decoder's
    time_logit_std: float = 1.2  # of the logit-normal flow times in training
    batch_size: int = 256
    learning_rate: float = 0.003
    weight_decay: float = 0.1

    # The weight of the sine schedule against the uniform one in the solver. It shortens the last steps.
    sine_schedule_weight: float = 0.5
    inversion_steps: int = 16  # of the solver, from a summary back to its noise
    max_sample_stds: float = 50.0  # clamps a diverging trajectory

    # The network's scores mix normal scores with the data's own. Normal scores alone would close the gaps
    # between clusters, and samples would leak across them.
    normal_score_weight: float = 0.5
    data_score_weight: float = 0.8
    min_score_width_fraction: float = 0.01  # of a column's range; added to its width, which ties can make 0
    quantile_sample_factor: int = 3  # samples that calibrate the flow, for each calibration window
    calibration_smoothing_knots: int = 16  # the sigma of the Gaussian filter on the decoder's measured bias


@dataclass(frozen=True)
class DecoderTuning:
    """The second stage: its inputs, outputs and training."""

    # Noise on the summary statistics. Exact ones would identify their training window, and determine its last
    # values.
    mean_noise: float = 0.15  # in window stds
    log_scale_noise: float = 0.1  # of the std and of the mean absolute difference
    zero_change_noise: float = 0.04
    component_noise: float = 0.3
    min_relative_abs_diff: float = 0.02  # keeps the unit of changes above 0
    profile_ridge_penalty: int = 10
    # These bound the weights ρ / (offset − ρ²) and 1 / (offset − ρ²) at a correlation ρ of ±1.
    cross_weight_offset: float = 1.02
    pair_weight_offset: float = 1.1

    # The linear autoregression is fitted on about this many values, and on at least this many windows.
    linear_fit_values: int = 3_000_000
    min_linear_fit_windows: int = 200
    # Its ridge penalty, relative to each regressor's sum of squares, is base + prior / rows.
    linear_ridge_base: float = 1e-7
    linear_ridge_prior: float = 0.3
    residual_scale_factor: float = 1.5  # times the mean absolute residual
    residual_scale_range: tuple[float, float] = (1e-4, 1)

    # In this last fraction of a window, sampling spreads the remaining error in the summary over extra steps:
    # for an independent window, this fraction of its length, and at least the minimum.
    damped_end_fraction: float = 0.24
    horizon_extension: float = 0.02
    min_extra_horizon_steps: float = 0.5

    max_relative_change: int = 8  # clamps predictions and residuals, in units of the typical change
    correction_gain: float = 0.5  # of the network's correction to the linear prediction
    momentum_gain: float = 0.6  # of the previous change within that correction
    log_scale_range: tuple[int, int] = (-9, 3)  # relative to the linear residual's scale
    narrowest_initial_log_scale: float = -1.5  # the logistic components start evenly spaced from 0 to this

    # Of each component, before training. 0 gives logistic tails, and 0.0173 almost exactly Gaussian ones.
    initial_tail_coefficients: tuple[float, ...] = (0.002, 0.0173, 0.0173)

    lstm_skip_weight: float = 0.3  # of the LSTM's input, added to its output
    # The stds of the initial weights.
    position_init_std: float = 0.2
    current_init_std: float = 0.3  # divided by √channels
    channel_init_std: float = 0.15
    learning_rate: float = 0.01
    weight_decay: float = 0.05


@dataclass(frozen=True)
class EntityProfileTuning:
    """How far the differences between the entities' average curves are amplified."""

    min_reliability: float = 0.5  # the correlation between those differences in two halves of the windows
    max_curve_size: int = 256  # segments × signals
    variance_offset: float = 0.01  # bounds the weight of a direction in which curves hardly vary
    gains: tuple[float, ...] = (1.0, 2.0, 3.0, 4.0)  # tried in order
    window_count: int = 1000  # decoded for each gain
    min_restored_fraction: float = 0.95


@dataclass(frozen=True)
class PointMassTuning:
    """Which exact values count as point masses."""

    min_fraction: float = 0.003  # of a channel's values
    # A mode must be this many times as frequent as the next value, so that it is not the mode by chance.
    min_mode_ratio: int = 2
    max_fraction_below_floor: float = 0.05
    duplicate_sample_rows: int = 20_000  # the rows in which duplicated channels are searched
    match_tolerance: float = 1e-6  # of the mean absolute change; values this close are equal
    bin_half_width_factor: int = 100  # times that tolerance, for a channel that has no resolution


@dataclass(frozen=True)
class PeakTuning:
    """Which concentrations of values count as peaks. Widths are in channel stds."""

    fraction: float = 0.08  # of a channel's values
    max_width: float = 0.03  # a normal distribution has that fraction within 0.2
    min_width: float = 2e-3
    # Of the component at a peak, relative to its width. A narrower one would imitate a point mass.
    log_scale_range: tuple[int, int] = (-3, 4)


@dataclass(frozen=True)
class ResamplingTuning:
    """Which decoded windows are sampled again."""

    winsorize_quantile: float = 0.995  # keeps diverged windows out of the typical error
    min_error_scale: float = 0.01
    # A window whose score is this many times the threshold has diverged, and gets more attempts.
    divergence_factor: int = 100
    divergence_attempts: int = 4
    # Up to this many windows, decoding them in one call is faster than decoding fewer in several.
    max_prefetched_windows: int = 1000


@dataclass(frozen=True)
class ContinuationTuning:
    """How summary statistics are chosen for a window that continues a series."""

    unguided_candidate_count: int = 48  # for each series, of a model that was stored without analogs
    analog_count: int = 4  # the nearest real transitions, of which one is drawn
    analog_correlation: float = 0.995  # between its noise and the new window's
    # In the distance between transitions: of the last values, the means and the log stds; of the conditions.
    analog_key_weights: tuple[float, float, float] = (1.0, 0.5, 0.5)
    analog_conditioning_weight: float = 2.0
    analog_condition_gap_weight: float = 4.0  # a factor on the last value of a condition's column
    # A model stores transitions × channels up to this, but at least `min_analog_limit` transitions.
    max_analog_channels: int = 50_000
    min_analog_limit: int = 500
    # In window stds: how far the first value may be from where the decoder would have put it.
    first_value_tolerance: float = 0.75
    excess_shift_weight: float = 3.0  # the cost of the part of the mean's shift that exceeds that tolerance
    max_mean_distance: float = 6.0  # in window stds, from the last value to the new window's mean
    horizon_extension: float = 0.12  # replaces the decoder's own
    min_first_value_std: float = 0.01  # in channel stds
    ridge_penalties: tuple[float, ...] = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)  # per row
    min_leverage_complement: float = 0.05  # bounds the inflation of leave-one-out residuals


SIZING = SizingTuning()
SUMMARY = SummaryTuning()
SUMMARY_MODEL = SummaryModelTuning()
DECODER = DecoderTuning()
ENTITY_PROFILES = EntityProfileTuning()
POINT_MASSES = PointMassTuning()
PEAKS = PeakTuning()
RESAMPLING = ResamplingTuning()
CONTINUATION = ContinuationTuning()
