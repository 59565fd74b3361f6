"""The inputs of the checks. The expensive ones are computed on first use and shared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.errors import TailsmithError
from tailsmith.gate.calibration import Comparison
from tailsmith.gate.config import CALIBRATION, SAMPLING
from tailsmith.gate.evidence import Support, find_support
from tailsmith.gate.inspection import Inspection
from tailsmith.gate.matching import Match, match_real_windows
from tailsmith.gate.neighbors import NO_POSITION, TrainingDistances
from tailsmith.gate.reference import Reference
from tailsmith.gate.sequences import LinkedWindows, count_effective_blocks
from tailsmith.gate.subsampling import scale_sample_budget
from tailsmith.gate.supplement import (
    WindowSampler,
    build_supplementary_request,
    sample_supplementary_series,
    sample_windows,
    select_supplementary_edits,
)
from tailsmith.gate.unseen import UnseenWindows, select_unseen_windows
from tailsmith.windows import Request, Schema
from tailsmith.windows.condition_space import compute_calendar_distance
from tailsmith.windows.edit import Edit
from tailsmith.windows.resolve.edit import build_edit_request
from tailsmith.windows.series import SeriesLayout


@dataclass(frozen=True, eq=False)
class GateContext:
    """What a check can read. Its arrays are shared with the other checks, and must not be modified.

    Attributes:
        reference: All real windows.
        request: What the candidate windows are supposed to be.
        inspection: The summary of all candidate rows, and a sample of the windows.
        support: The real windows that meet the request.
        sampler: Generates more windows from the model under test; None for data from another tool.
    """

    reference: Reference
    request: Request
    inspection: Inspection
    support: Support
    sampler: WindowSampler | None

    @property
    def schema(self) -> Schema:
        return self.request.schema

    @property
    def is_extrapolated(self) -> bool:
        """Whether the request lies beyond the real data."""
        return self.support.evidence.level == "extrapolated"

    @cached_property
    def comparison(self) -> Comparison:
        """The sampled candidates, supplemented if they are few, and their matched real windows."""
        self.require_windows()
        if self.request.series:
            return self._compare_series(self.request.series)
        if self.request.edit:
            return self._compare_edits(self.request.edit)
        return self._compare_windows()

    @cached_property
    def linked_windows(self) -> LinkedWindows:
        """For a request of series: the sampled candidates, supplemented if they are few, with their order."""
        series = self.request.series
        assert series is not None
        values = self.inspection.sample_values
        window_ids = self.inspection.sample_ids
        is_short = series.windows_per_series < SAMPLING.max_supplemented_series_windows
        if self.sampler and self._window_shortfall and is_short:
            added_ids, added_values = sample_supplementary_series(
                self.sampler, self.request, self.inspection, self._window_shortfall
            )
            values = np.concatenate([values, added_values])
            window_ids = np.concatenate([window_ids, added_ids])
        return LinkedWindows.from_window_ids(values, window_ids, series.windows_per_series)

    @cached_property
    def unseen_windows(self) -> UnseenWindows:
        """The real windows whose distances to their neighbours the candidates' are compared with."""
        return select_unseen_windows(self.comparison)

    @cached_property
    def training_distances(self) -> dict[str, TrainingDistances]:
        """The distances of `unseen_windows` and the candidates to the training windows, by representation."""
        comparison = self.comparison
        real, real_positions = self.unseen_windows
        return {
            name: TrainingDistances(
                real=index.compute_distances(real.vectors[name], real_positions),
                candidate=index.compute_distances(
                    comparison.candidate.vectors[name], comparison.original_positions
                ),
                rounding=index.rounding,
            )
            for name, index in self.reference.neighbor_indexes.items()
        }

    def require_windows(self) -> None:
        """Raise `TailsmithError`, which fails the calling check, if no candidate window is complete."""
        if not len(self.inspection.window_ids):
            raise TailsmithError("the data has no complete windows")

    def get_computed_match(self) -> Match | None:
        """Return the match of `comparison` if a check has computed it, without computing it."""
        return self.comparison.match if "comparison" in vars(self) else None

    def get_computed_linked_windows(self) -> LinkedWindows | None:
        """Return `linked_windows` if a check has computed them, without computing them."""
        return self.linked_windows if "linked_windows" in vars(self) else None

    @property
    def _window_shortfall(self) -> int:
        """The number of windows to add to reach `SAMPLING.min_candidate_windows`, scaled for their size."""
        min_count = scale_sample_budget(SAMPLING.min_candidate_windows, self.schema)
        return max(min_count - len(self.inspection.sample_values), 0)

    def _compare_windows(self) -> Comparison:
        values = self.inspection.sample_values
        if self.sampler and self._window_shortfall:
            added_request = build_supplementary_request(self.request, self._window_shortfall)
            values = np.concatenate([values, sample_windows(self.sampler, added_request)])
        return self._build_comparison(values, self.request.constrained_conditions, self.support.meets_request)

    def _compare_edits(self, edit: Edit) -> Comparison:
        values = self.inspection.sample_values
        originals = edit.original_values[self.inspection.sample_ids.astype(int)]
        meets_request = self.support.meets_request
        added_edits = select_supplementary_edits(self.reference, edit, self._window_shortfall)
        if self.sampler and len(added_edits):
            added_request = build_edit_request(added_edits, self.request.seed)
            values = np.concatenate([values, sample_windows(self.sampler, added_request)])
            originals = np.concatenate([originals, added_edits.original_values])
            conditions = self.schema.compute_conditions(values)
            meets_request = find_support(self.reference, self.request, conditions).meets_request
        return self._build_comparison(
            values,
            self.request.constrained_conditions,
            meets_request,
            edit_positions=self._find_source_positions(originals),
        )

    def _compare_series(self, series: SeriesLayout) -> Comparison:
        schema = self.schema
        real = self.reference.real
        # A series keeps its entity, so entities are always matched.
        condition_indices = sorted({*self.request.constrained_conditions, *schema.entity_conditions})
        if series.start is not None or len(self.request.stages) > 1:
            # Dates, and the other stages of a path, also influence the unconstrained conditions.
            condition_indices = list(range(len(schema.conditions)))

        meets_request = self.support.meets_request
        if series.start is not None:
            offsets = np.arange(series.windows_per_series) * schema.window_length * schema.clock.step
            window_starts = (series.start[:, None] + offsets).ravel()
            is_in_season = compute_calendar_distance(schema.clock, real.start, window_starts) == 0
            meets_request = meets_request & is_in_season

        # Calibrate a path for the time blocks of its rarest stage, and a continuation for those it spans.
        max_blocks = min(self._count_calibration_blocks(mask) for mask in self.support.meets_stage)
        if series.history is not None:
            block_count = len(np.unique(real.block))
            spanned_blocks = series.windows_per_series * block_count / len(np.unique(real.position))
            max_blocks = min(max_blocks, spanned_blocks)
        if series.start is None:
            # Undated series are not matched by season, and their windows are correlated beyond one block.
            supplemented_count = len(self.linked_windows.values) / series.windows_per_series
            series_count = max(self.inspection.output_count, supplemented_count)
            max_blocks = min(
                max_blocks, series_count * count_effective_blocks(real, series.windows_per_series)
            )
        return self._build_comparison(
            self.linked_windows.values, condition_indices, meets_request, max_blocks
        )

    def _build_comparison(
        self,
        values: Array,
        condition_indices: list[int],
        meets_request: Array,
        max_blocks: float = CALIBRATION.max_blocks,
        edit_positions: Array | None = None,
    ) -> Comparison:
        """Return the comparison of the candidate `values` with real ones matched on `condition_indices`."""
        conditions = self.schema.compute_conditions(values)
        return Comparison(
            reference=self.reference,
            match=match_real_windows(self.reference, condition_indices, conditions, meets_request),
            candidate=self.reference.compute_features(values),
            max_blocks=self._count_calibration_blocks(meets_request, max_blocks),
            edit_positions=edit_positions,
        )

    def _count_calibration_blocks(
        self, meets_request: Array, max_blocks: float = CALIBRATION.max_blocks
    ) -> float:
        """Return the sample size, in blocks, to calibrate limits for. Few real blocks give wide limits."""
        block_count = len(np.unique(self.reference.real.block[meets_request]))
        return float(max(min(block_count, max_blocks), CALIBRATION.min_blocks))

    def _find_source_positions(self, windows: Array) -> Array:
        """Return the position of each of `windows` that is a real window of the source, or `NO_POSITION`."""
        real = self.reference.real
        position_by_bytes = dict(
            zip((window.tobytes() for window in real.values), real.position, strict=True)
        )
        return np.array([position_by_bytes.get(window.tobytes(), NO_POSITION) for window in windows], float)
