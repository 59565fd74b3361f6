"""Every tuning constant of the gate. Raise `verdict.GATE_VERSION` when one changes.

A `min_*_limit` is a floor under a calibrated limit: a smaller difference never fails, however similar the
real blocks are to one another. Distances between conditions are in standard deviations of the source.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SamplingConfig:
    """Sample sizes in windows, which bound time and memory. See `subsampling.scale_sample_budget`."""

    max_candidate_windows: int = 2000  # the statistical checks see a random sample of this size
    # Fewer candidates are supplemented from the same model, so that a small request gets no loose limits.
    min_candidate_windows: int = 1000
    max_supplemented_series_windows: int = 100  # a series of this many windows or more is not supplemented
    supplement_seed_offset: int = 2**63  # gives supplementary windows another seed than the request's
    source_windows_per_supplementary_edit: int = 4  # at most a quarter of the source is edited in addition
    series_run_windows: int = 16  # series are sampled in consecutive runs, so that `seams` finds pairs
    baseline_windows: int = 4000  # training windows that the scaling, ROCKET and ECOD are fitted on
    corrupted_windows: int = 500  # real windows that a reference corruption is applied to
    feature_batch_windows: int = 2000  # training windows whose features are in memory at once
    large_window_values: int = 8000  # above this many values in a window, sample sizes shrink in proportion
    min_budget_fraction: float = 0.05  # but not below this fraction


@dataclass(frozen=True)
class FeatureConfig:
    """Scaling and sizes of the window features."""

    profile_points: int = 32  # a window's shape is averaged down to at most this many points
    max_vector_size: int = 1024  # longer vectors are projected to this size for nearest-neighbour search
    max_channel_pairs: int = 400  # the number of pairs grows with the square of the number of channels
    pair_batch_values: int = 200_000  # pairs are computed in batches that fit in the CPU cache
    amplitude_offset: float = 0.02  # keeps the logarithm of a constant window's deviation finite
    constant_channel_scale: float = 1e-3  # the unit of a channel that never varies, relative to its value
    covariance_ridge: float = 0.02  # keeps the covariance invertible when channels are collinear
    max_standardized_value: float = 1e6  # clipping keeps powers of extreme values finite


@dataclass(frozen=True)
class Neighborhood:
    """The real windows within `min_radius`, or within the radius that reaches `min_blocks` time blocks."""

    min_radius: float
    min_blocks: int


@dataclass(frozen=True)
class MatchingConfig:
    """How real windows are weighted to match the candidates' conditions."""

    neighborhood: Neighborhood = Neighborhood(min_radius=0.35, min_blocks=12)  # gives the weights
    trend_neighborhood: Neighborhood = Neighborhood(min_radius=0.8, min_blocks=30)  # wider, to fit a slope
    # With real windows from this many blocks inside the request, those outside it are not used.
    min_blocks_inside_request: int = 8
    max_anchors: int = 512  # an anchor is a sampled candidate whose real neighbours are searched
    min_anchors: int = 16  # added to the number that `max_distance_values` allows
    max_distance_values: int = 20_000_000  # bounds the size of the (anchors, real windows) matrix
    max_matched_windows: int = 3000  # bounds the time to compute features
    max_trend_windows: int = 1500
    effect_weight: float = 9  # how much more a condition counts in the distance if it moves the signals
    ridge_penalty: float = 1e-3  # keeps the linear fits solvable when conditions are collinear
    radius_tolerance: float = 1.0001  # includes windows at the radius despite float32 rounding


@dataclass(frozen=True)
class CalibrationConfig:
    """How limits are derived from real data."""

    false_rejection_rate: float = 0.02  # the fraction of real samples that the whole gate may reject
    typical_part_count: int = 16  # that rate is divided among this many parts (Bonferroni correction)
    # Limits are those of a real sample of at most this many blocks, however many candidates there are.
    # Otherwise any difference, however irrelevant, would fail a large enough request.
    max_blocks: int = 40
    min_blocks: int = 3  # and of at least this many, however few blocks meet the request
    null_draws: int = 2400  # random splits in the null distribution; three are expected above the limit
    max_block_groups: int = 256  # adjacent blocks are merged beyond this, to bound the matrices
    # Blocks that vary less than this multiple of what independent windows would are not taken at face value.
    min_design_effect: float = 0.7
    max_held_out_fraction: float = 0.5  # of the matched weight, in one split
    min_degrees_of_freedom: int = 3  # of Student's t, which would otherwise widen limits without bound
    # Two sensors that record one process differ by about this fraction, in gain and in offset. It matters
    # only in a nearly deterministic source, whose own variation would allow no difference at all.
    sensor_tolerance: float = 0.02
    min_rate_margin: float = 0.02  # a rate may exceed the real one by this, even if the real one is always 0
    rate_margin_windows: int = 3  # plus this many windows, which matters in small samples
    max_informative_rate_limit: float = 0.9  # a rate can hardly exceed a higher limit


@dataclass(frozen=True)
class EvidenceConfig:
    """When real windows count as evidence for a request."""

    radius: float = 0.2  # for each constrained numeric condition
    category_weight: float = 100  # puts a different category far outside the radius
    max_candidate_points: int = 20_000  # bounds the size of the k-d tree
    max_extrapolated_fraction: float = 0.25  # of the candidates; above it the request is extrapolated
    # One long event that covers more than this fraction of the source is ample evidence too.
    ample_source_fraction: float = 0.5


@dataclass(frozen=True)
class MmdConfig:
    """The `vds` and `fdds` checks."""

    grid_points: int = 256  # histogram resolution
    value_range: tuple[float, float] = (-1, 2)  # the real range is [0, 1]; one more width on each side
    correlation_range: tuple[float, float] = (-1, 1)
    min_eigenvalue: float = 1e-9  # smaller eigenvalues of the kernel matrix are rounding error
    min_limit: float = 1e-6  # for a source whose channels are all constant
    correlation_tolerance: float = 0.01  # like `CalibrationConfig.sensor_tolerance`
    corruption_shift: float = 2  # standard deviations that the reference corruption of `vds` adds


@dataclass(frozen=True)
class ControllabilityConfig:
    """The `controllability` check."""

    max_control_windows: int = 3000  # bounds the time to compute ROCKET features
    min_seasonal_days: int = 90  # the controls of a longer source are matched by month
    fold_count: int = 5
    ridge_penalties: tuple[float, ...] = (0.03, 0.3, 3.0)  # the best by cross-validation is used
    summary_weight: float = 4.0  # means and amplitudes are a few features among ROCKET's hundreds
    feature_scale_offset: float = 0.01  # keeps nearly constant features from being amplified
    min_contrast: float = 1e-4  # a smaller mean squared difference from the controls counts as none
    max_response_error: float = 0.5  # a real response with a larger relative standard error is not usable
    # Where a condition is predicted perfectly, real samples would allow no difference at all.
    min_response_limit: float = 0.25
    min_outlier_rate_limit: float = 0.1


@dataclass(frozen=True)
class NoveltyConfig:
    """The `novelty` check, and the nearest-neighbour search that `diversity` shares."""

    # A near-copy's distance to the nearest training window is below this fraction of its distance to the line
    # through the next two.
    copy_distance_ratio: float = 0.5
    # It is also within this multiple of the window's distance to its own means. The multiple is at most 1 for
    # a noisy copy, and about √2 or more for a window that only shares its neighbour's levels.
    max_copy_variation_ratio: float = 1.2
    min_closeness_limit: float = 0.05  # in the logarithm of the distance
    rounding_distance_fraction: float = 2e-3  # of the typical vector norm; smaller distances are rounding
    # A source is an oscillation if its windows are within this fraction of their norm of a training window,
    max_oscillation_distance: float = 0.2
    max_shifted_distance_ratio: float = 1.5  # and windows at other offsets are at most this many times as far
    oscillation_probe_windows: int = 100  # the windows on which those two are measured
    distance_batch_values: int = 2_000_000  # entries of the distance matrix in memory at once
    # Segments are short, so that most of those in a spliced window lie within one piece.
    segments_per_window: int = 6
    segment_length_range: tuple[int, int] = (4, 12)  # in steps; fewer than four match by chance
    min_segment_rate_margin: float = 0.05
    # These bound the time of the search.
    segment_queries: int = 300  # on each side of the comparison
    max_training_segments: int = 40_000
    min_segment_windows: int = 20  # training windows that are searched, however long they are
    max_segment_size: int = 48  # longer vectors are projected to this size


@dataclass(frozen=True)
class DiversityConfig:
    """The `diversity` check."""

    # A near-duplicate's distance to another candidate is below this fraction of that to the training windows.
    duplicate_distance_ratio: float = 0.3
    max_exact_duplicate_fraction: float = 0.05
    # With more exact duplicates among real windows, readings are too coarse for duplicates to be an error.
    max_real_duplicate_fraction: float = 0.005
    scale_shrinkage: float = 0.1  # of the mean deviation; keeps nearly constant features from dominating
    min_feature_variance: float = 1e-6  # a feature with less real variance has none to lose
    min_variance_loss_limit: float = 0.1
    min_coverage_windows: int = 200  # fewer real windows may come from one event, and so be narrow themselves
    min_condition_variance: float = 0.01  # a requested range with less real variance has no width to cover
    max_coverage_loss: float = 0.9
    min_alternative_windows: int = 20  # an `any_of` alternative with fewer real windows may be absent
    min_alternative_fraction: float = 0.1  # and so may one with at most this fraction of them
    min_frequency_limit: float = 0.2
    category_segments: int = 3  # a category that changes within windows is counted in each third


@dataclass(frozen=True)
class DynamicsConfig:
    """The `dynamics` check."""

    min_score_limit: float = 1.5  # in standard deviations of the null distribution
    # New events have heavier tails than a few blocks show: real samples of rare scenarios exceeded the limits
    # of feature groups by a fifth. Those limits grow by this fraction times `Comparison.block_shortfall`.
    unseen_tail_margin: float = 0.3
    min_pattern_loss_limit: float = 0.25
    min_jitter_limit: float = 0.04  # in the logarithm of the jitter
    min_fixed_jump_limit: float = 0.15  # in the logarithm of the step
    pattern_variance_shrinkage: float = 0.3  # of the mean variance; keeps constant features from dominating
    near_constant_fraction: float = 0.7  # a feature with one value in more of the windows is nearly constant
    # A feature's deviation is taken to be at least this fraction of the baseline's, plus the offset.
    min_baseline_deviation_fraction: float = 0.5
    min_deviation_offset: float = 0.01
    outlier_deviations: float = 4.5  # a window this far from the real mean in any signal is an outlier
    outlier_scale_offset: float = 0.02  # keeps a constant feature from making every window an outlier
    min_outlier_rate_margin: float = 0.04
    max_saturated_fraction: float = 0.02  # of the candidates, plus one window
    min_range_limit: float = 2.0  # a reading may exceed the real range by this many widths of that range
    record_gap_factor: float = 2  # or by this multiple of the gap between the two most extreme blocks
    extrapolated_range_factor: float = 3.0  # an extrapolated request is expected to leave the real range
    relative_resolution: float = 1e-6  # stands in for the resolution of a channel that has none


@dataclass(frozen=True)
class DefectsConfig:
    """The parts of the `dynamics` check that test for known defects."""

    min_limit: float = 0.5  # candidates that are nearer to real windows than to corrupted ones never fail
    min_separation: float = 0.05  # of the mean scores of the two; it is 1 for a perfect classifier
    corrupted_windows: int = 300  # that each classifier is trained on
    min_window_length: int = 4  # shorter windows have too few steps for the features
    noise_fraction: float = 0.3  # of a window's standard deviation
    # These keep logarithms and ratios finite.
    step_size_offset: float = 0.03
    residual_offset: float = 0.1


@dataclass(frozen=True)
class ReadingsConfig:
    """`ReadingModel`, and the parts that use it. Residuals are in standard deviations of the source."""

    # These bound the time of the fit.
    max_channels: int = 32
    max_training_rows: int = 10_000
    batch_values: int = 20_000  # readings whose spline functions fit in the CPU cache
    knot_quantiles: tuple[float, ...] = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)
    residual_penalty: float = 1e-4  # small, so that an exact relation stays exact
    forecast_penalty: float = 1e-3
    # These keep the logarithm of a perfect forecast finite. The first is in the channel's mean errors.
    forecast_error_offset: float = 0.3
    min_forecast_error: float = 1e-3
    break_sample_windows: int = 1000  # pairs of unrelated pieces that the effect of a break is measured on
    min_break_effect: float = 0.1  # in the logarithm of the error; white noise has no breaks to detect
    # A column is dependent if, in this fraction of the training windows, no residual exceeds the maximum.
    dependent_window_fraction: float = 0.95
    max_dependent_residual: float = 0.1
    # It must also vary within the median window. A slow column has few independent values, and a regression
    # can memorize them.
    min_dependent_deviation: float = 0.15
    contradiction_factor: float = (
        2  # a residual contradicts the other columns above this multiple of that one,
    )
    min_contradiction_residual: float = 0.1  # and above this
    min_contradiction_rate_margin: float = 0.05


@dataclass(frozen=True)
class EditConfig:
    """The `edit` check. Its limits are fixed, not calibrated."""

    # An edit is recognizable if at most this fraction of the matched windows is nearer than its original.
    max_nearer_fraction: float = 0.1
    tie_tolerance: float = 0.999  # the original is itself a real window, and must not count as nearer
    max_unrecognizable_fraction: float = 0.1
    max_residual_loss: float = 0.5
    min_residual_windows: float = 10  # the originals' squared residuals must sum to this many typical ones
    max_unchanged_fraction: float = 0.05
    relative_tolerance: float = 1e-6  # allows float32 rounding in a preserved condition
    # Parts are ranked by value / limit, so "no window" is written as a limit between 0 and 1.
    altered_window_limit: float = 0.5


@dataclass(frozen=True)
class SeamsConfig:
    """The `seams` check."""

    max_window_lag: int = 3
    min_pairs: int = 10  # a lag is measured only with this many pairs of windows, real and candidate
    min_jump_limit: float = 0.25  # in the logarithm of the step, so 28% larger; likewise for a curvature
    curvature_offset: float = 0.3  # in mean step sizes; keeps the logarithm of a straight line finite
    min_autocorrelation_limit: float = 0.2
    residual_scale_floor: float = 0.05  # a window mean that hardly varies has no meaningful autocorrelation
    large_step_quantile: float = 0.99  # of real steps; the unit of the first step of a continuation
    # The fraction of continuations that may change a category at once, beyond the real fraction.
    category_change_margin: float = 0.2


@dataclass(frozen=True)
class EdgeConfig:
    """The `edge` check."""

    # Only the held-out windows nearest to the request, from enough blocks to compare with.
    neighborhood: Neighborhood = Neighborhood(min_radius=0, min_blocks=5)


SAMPLING = SamplingConfig()
FEATURES = FeatureConfig()
MATCHING = MatchingConfig()
CALIBRATION = CalibrationConfig()
EVIDENCE = EvidenceConfig()
MMD = MmdConfig()
CONTROLLABILITY = ControllabilityConfig()
NOVELTY = NoveltyConfig()
DIVERSITY = DiversityConfig()
DYNAMICS = DynamicsConfig()
DEFECTS = DefectsConfig()
READINGS = ReadingsConfig()
EDIT = EditConfig()
SEAMS = SeamsConfig()
EDGE = EdgeConfig()
