"""Calibrating a model to a request: sampling the pilot, and deciding which windows its corrections suit."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from tailsmith.arrays import Array
from tailsmith.generators.calibration.corrections import Correction
from tailsmith.generators.calibration.correlations import CorrelationCorrection
from tailsmith.generators.calibration.examples import Examples
from tailsmith.generators.calibration.selection import Trial, select_corrections
from tailsmith.generators.calibration.tuning import CALIBRATION
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.sampling.conditions import ConditionSampler
from tailsmith.generators.settings import TRAINING_LENGTH_FACTORS, Settings
from tailsmith.windows import Request, Schema

# Returns uncalibrated windows for contexts, of which the conditions with the given indices are met exactly.
type PilotSampler = Callable[[WindowContext, list[int], np.random.Generator], Array]
_SAMPLED_CONTEXT_COUNT = 256  # represent a request when its reference is chosen
_MAX_CACHED_CALIBRATIONS = 8


@dataclass(frozen=True, eq=False)
class Calibration:
    """The corrections of a request's windows.

    Attributes:
        correlations: Corrects the correlations between channels, before `corrections`; or None.
        corrections: A function of each corrected channel's series, by channel index.
        trials: What was tried on each channel.
        is_covered: Returns, for the conditions of windows, which are near those of a reference window.
        transferable_channels: The channels that are corrected in the other windows too.
    """

    correlations: CorrelationCorrection | None
    corrections: dict[int, Correction]
    trials: list[Trial]
    is_covered: Callable[[Array], Array]
    transferable_channels: list[int]

    def apply(self, values: Array, conditions: Array) -> None:
        """Correct, in place, the windows `values` that were generated for `conditions`."""
        is_finite = np.isfinite(values).all(axis=(1, 2))
        is_covered = is_finite & self.is_covered(conditions)
        if self.correlations and is_covered.any():
            values[is_covered] = self.correlations(values[is_covered])
        for index, correct in self.corrections.items():
            rows = is_finite if index in self.transferable_channels else is_covered
            if rows.any():
                values[rows, :, index] = correct(values[rows, :, index])


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Calibrates one model. A result depends on what a request asks for, and not on its seed or size."""

    examples: Examples
    condition_sampler: ConditionSampler
    sample_pilot: PilotSampler
    settings: Settings
    _cache: dict[bytes, Calibration] = field(default_factory=dict)

    def calibrate(self, request: Request) -> Calibration | None:
        """Return the calibration of `request`, or None if too few time blocks have windows like its own."""
        rng = np.random.default_rng(self.settings.seed)
        id_count = request.sample_count if request.row_targets else len(request.stage_indices)
        ids = np.arange(_SAMPLED_CONTEXT_COUNT) * id_count // _SAMPLED_CONTEXT_COUNT
        requested = self.condition_sampler.sample(request, ids, rng)
        reference = self.examples.select_reference(
            request, self.condition_sampler.space, requested.conditions, rng
        )[: self._pilot_window_count]
        block_count = len(np.unique(self.examples.block[reference]))
        if block_count < CALIBRATION.min_reference_blocks:
            return None
        max_score_ratio = CALIBRATION.max_score_ratio
        matches = self.examples.find_matches(request)
        if matches[reference].all():
            is_rare = matches.mean() < CALIBRATION.max_rare_fraction
            allowance = CALIBRATION.small_reference_allowance / block_count
            max_score_ratio += allowance if is_rare else CALIBRATION.common_reference_allowance
        constrained = request.constrained_conditions
        key = (
            repr((constrained, max_score_ratio)).encode()
            + reference.tobytes()
            + requested.conditions.tobytes()
        )
        if key not in self._cache:
            if len(self._cache) == _MAX_CACHED_CALIBRATIONS:
                del self._cache[next(iter(self._cache))]
            self._cache[key] = self._fit_calibration(request, reference, requested, max_score_ratio, rng)
        return self._cache[key]

    @property
    def _pilot_window_count(self) -> int:
        window_count = CALIBRATION.pilot_values // self.condition_sampler.schema.values_per_window
        effort_factor = np.clip(
            TRAINING_LENGTH_FACTORS[self.settings.effort], *CALIBRATION.effort_factor_range
        )
        return int(effort_factor * np.clip(window_count, *CALIBRATION.pilot_window_range))

    def _fit_calibration(
        self,
        request: Request,
        reference: Array,
        requested: WindowContext,
        max_score_ratio: float,
        rng: np.random.Generator,
    ) -> Calibration:
        """Return the calibration of `request` to the examples `reference`, for contexts like `requested`."""
        constrained = request.constrained_conditions
        examples = self.examples
        space = self.condition_sampler.space
        pilot_context = WindowContext(examples.conditions, examples.start)[
            np.resize(reference, self._pilot_window_count)
        ]
        pilot = self.sample_pilot(pilot_context, constrained, rng)
        selection = select_corrections(space.schema, pilot, examples, reference, max_score_ratio)

        def embed_conditions(conditions: Array) -> Array:
            """Return coordinates of the constrained conditions, after a 0 in case there are none."""
            return np.pad(space.encode_conditions(conditions, constrained), ((0, 0), (1, 0)))

        tree = KDTree(embed_conditions(examples.conditions[reference]))

        def is_covered(conditions: Array) -> Array:
            return np.asarray(tree.query(embed_conditions(conditions))[0] <= CALIBRATION.max_covered_distance)

        transferable = []
        uncovered = np.flatnonzero(~is_covered(requested.conditions))
        if len(uncovered):
            probe = self.sample_pilot(
                requested[np.resize(uncovered, CALIBRATION.probe_window_count)], constrained, rng
            )
            transferable = _find_unshifted_channels(space.schema, list(selection.corrections), pilot, probe)
        return Calibration(*selection, is_covered, transferable)


def _find_unshifted_channels(schema: Schema, channels: list[int], pilot: Array, probe: Array) -> list[int]:
    """Return those of `channels` whose level and amplitude are about the same in `pilot` and `probe`.

    Correcting any other would undo the generator's extrapolation.
    """

    def summarize_windows(windows: Array, index: int) -> Array:
        series = schema.channels[index].log_transform(windows[:, :, index])
        return np.column_stack([series.mean(axis=1), series.std(axis=1)])

    unshifted = []
    for index in channels:
        pilot_statistics = summarize_windows(pilot, index)
        shift = summarize_windows(probe, index).mean(axis=0) - pilot_statistics.mean(axis=0)
        if (np.abs(shift) <= CALIBRATION.max_probe_shift * pilot_statistics.std(axis=0)).all():
            unshifted.append(index)
    return unshifted
