"""The calibration's tuned constants. A change to one needs a new `version` in `builtin_specs.CASCADE`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationTuning:
    """Sample sizes, and the thresholds that decide whether a correction is used."""

    # A model stores training windows with up to this many values, but at least this many windows.
    max_example_values: int = 1_500_000
    min_examples: int = 100
    # Corrections to fewer time blocks would only narrow the output to those events.
    min_reference_blocks: int = 6
    neighbour_count: int = 12  # of each requested window, if too few training windows meet the request
    # The pilot has about this many values at standard effort, within this range of windows.
    pilot_values: int = 150_000
    pilot_window_range: tuple[int, int] = (200, 512)
    effort_factor_range: tuple[float, float] = (0.5, 2.0)
    max_covered_distance: float = 0.5  # from a reference window, in stds of the conditions
    # Windows beyond that are compared with the pilot. A channel is left uncorrected in them if its level or
    # amplitude differs by more pilot stds than this.
    probe_window_count: int = 96
    max_probe_shift: float = 0.6

    # A channel is interpolated if more of its changes are nonzero and equal to the one before.
    max_straight_fraction: float = 0.4

    # A distribution is mapped if its Kolmogorov–Smirnov distance, times √(real time blocks), exceeds this.
    min_scaled_distance: float = 0.5
    min_correlation_distance: float = 0.75  # larger, because the pairs that differ most are chosen among many
    max_quantile_knots: int = 33
    order_statistics: tuple[float, ...] = (0, 0.15, 0.5, 0.85, 1)  # as fractions of the sorted window
    bands_per_octave: float = 1.5
    band_gain_range: tuple[float, float] = (0.1, 4.0)
    band_amplitude_offset: float = 0.02  # of a band's mean amplitude; keeps its logarithm finite
    pairs_per_channel: int = 6  # limits the pairs whose correlation is corrected
    correlation_steps: int = 16
    correlation_step_size: float = 0.25
    high_pass_steps: float = 1.5  # the sigma of the Gaussian filter that removes the low frequencies
    analog_count: int = 5
    # Shapes are corrected only if generated windows deviate this many times more from analogs than real ones.
    min_deviation_ratio: float = 1.2
    max_analog_candidates: int = 1000  # beside the reference windows
    analog_scale_offset: float = 0.3  # of the mean spread between analogs

    # The best recipe is used if its validation score, relative to no correction, is below `max_score_ratio`.
    # Where the reference meets a rare request, the limit grows by `small_reference_allowance` / its time
    # blocks: validation fits on half of it, and so underrates every recipe. The generator has learnt a common
    # request from more windows than a reference has, so there a recipe must still show a gain.
    max_score_ratio: float = 0.98
    small_reference_allowance: float = 6.0
    common_reference_allowance: float = 0.017
    max_rare_fraction: float = 0.33  # of the stored windows
    score_ratio_noise: float = 0.005  # recipes whose scores differ by less are tied
    min_range_advantage: float = 0.04

    record_block_count: int = 6  # the time blocks whose extremes give the size of a new record

    # Changes are adjusted if the log of a statistic is off by this much, and by this many standard errors.
    min_adjusted_bias: float = 0.02
    min_adjusted_standard_errors: float = 1.5
    adjustment_strengths: tuple[float, ...] = (0, 0.1, 0.2, 0.4, 0.7)  # interpolated; the last is the limit
    max_adjusted_score_ratio: float = 1.01  # on the whole reference, relative to no adjustment
    max_amplitude_standard_error: float = 0.02  # of the bias in log amplitude, for it to be corrected


CALIBRATION = CalibrationTuning()
