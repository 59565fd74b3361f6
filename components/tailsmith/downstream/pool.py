"""Every window that a training set can contain, and the labels and weights that a mix gives them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tailsmith.arrays import Array
from tailsmith.downstream.classifier import Detector
from tailsmith.downstream.mix import Mix, list_candidate_mixes
from tailsmith.downstream.task import DownstreamTask, Examples
from tailsmith.downstream.teacher import Teacher
from tailsmith.downstream.training_data import TrainingData

REAL = "real"
NEAR_MISS = "near_miss"
GENERATED = "generated"
CONTROL = "control"

_NEAR_MISS_WEIGHT = 0.2  # of a near miss with a soft label of 1, relative to a real rare window
_MIN_SOFT_LABEL = 0.025  # a smaller part of a window would weigh too little to matter


class TrainingRows(NamedTuple):
    """A training set. A window with a soft label has a row in each class. All shapes are (rows,)."""

    indices: Array  # The index in `WindowPool.values`.
    origins: Array  # `REAL`, `NEAR_MISS`, `GENERATED` or `CONTROL`.
    is_rare: Array  # The label.
    weights: Array

    def select_rows(self, selection: Array) -> "TrainingRows":
        """Return the rows in `selection`, an array of indices or a boolean mask."""
        return TrainingRows(*(array[selection] for array in self))


@dataclass(frozen=True, eq=False)
class WindowPool:
    """The real windows of `data`, then its generated ones and its controls, as material for `task`."""

    data: TrainingData
    task: DownstreamTask

    @cached_property
    def values(self) -> Array:
        """Shape (windows, steps, channels)."""
        generated = self.data.generated
        return np.concatenate([self.data.real.values, generated.values, generated.controls])

    @cached_property
    def origins(self) -> Array:
        """`REAL`, `GENERATED` or `CONTROL` for each window."""
        generated = self.data.generated
        counts = [len(self.data.real), len(generated.values), len(generated.controls)]
        return np.repeat([REAL, GENERATED, CONTROL], counts)

    @cached_property
    def is_rare(self) -> Array:
        """Whether each window meets the request."""
        return np.asarray(np.r_[self.data.is_rare, self.origins[len(self.data.real) :] == GENERATED])

    @cached_property
    def examples(self) -> Examples:
        """One example of `task` for each window."""
        return self.task.build_examples(self.values, self.is_rare)

    @cached_property
    def teacher(self) -> Teacher | None:
        """The source of soft labels, if `task` has no classes but rare and ordinary."""
        if isinstance(self.task, Detector) and np.array_equal(self.examples.targets, self.is_rare):
            return Teacher.from_values(self.data, self.values, self.task.input_channels)
        return None

    @cached_property
    def labelling(self) -> "Labelling":
        """The labelling of all windows, by the teacher if there is one."""
        return self.label_windows(np.ones(len(self.values), dtype=bool))

    @cached_property
    def labelling_without_teacher(self) -> "Labelling":
        """The labelling of all windows in which generated ones keep their labels."""
        return self.label_windows(np.ones(len(self.values), dtype=bool), use_teacher=False)

    def get_labelling(self, mix: Mix) -> "Labelling":
        """Return the labelling of all windows that `mix` draws from."""
        return self.labelling if mix.has_teacher else self.labelling_without_teacher

    def apply_mix(self, mix: Mix) -> TrainingRows:
        """Return the training set that `mix` makes of all windows."""
        return self.get_labelling(mix).apply_mix(mix)

    def label_windows(self, is_included: Array, *, use_teacher: bool = True) -> "Labelling":
        """Return the labelling of the windows in the mask `is_included`.

        With `use_teacher`, the labels come from the teacher, if there is one. It sees no other window.
        """
        real = self.data.real
        is_real = self.origins == REAL
        teacher = self.teacher if use_teacher else None
        soft_labels = teacher.predict_soft_labels(is_included[is_real]) if teacher else None
        has_teacher = soft_labels is not None
        if soft_labels is None:
            soft_labels = np.r_[self.data.closeness**2, self.is_rare[~is_real]]
        rare_parts = np.where(is_real & self.is_rare, 1, soft_labels)
        # A real ordinary window keeps some weight under its true label, and all of it without a teacher.
        min_ordinary_parts = (is_real & ~self.is_rare) * (_MIN_SOFT_LABEL if has_teacher else 1)
        parts = np.column_stack([np.maximum(1 - rare_parts, min_ordinary_parts), rare_parts])

        indices, labels = np.nonzero((parts >= _MIN_SOFT_LABEL) & is_included[:, None])
        source_weights = np.r_[real.weights, np.ones((~is_real).sum())]
        origins = np.where(
            (is_real & ~self.is_rare)[indices] & (labels == 1), NEAR_MISS, self.origins[indices]
        )
        rows = TrainingRows(indices, origins, labels == 1, parts[indices, labels] * source_weights[indices])
        return Labelling(self, rows.select_rows(np.argsort(origins != REAL, kind="stable")), has_teacher)

    def build_examples(self, rows: TrainingRows) -> Examples:
        """Return the examples of `task` for `rows`."""
        examples = self.examples.select_rows(rows.indices)._replace(weights=rows.weights)
        return examples._replace(targets=rows.is_rare.astype(np.int64)) if self.teacher else examples


@dataclass(frozen=True, eq=False)
class Labelling:
    """The `rows` that a mix can draw from `pool`, the real ones first, each weighted by its soft label."""

    pool: WindowPool
    rows: TrainingRows
    has_teacher: bool

    def list_mixes(self) -> dict[str, Mix]:
        """Return the mixes that validation chooses among, by name."""
        real_rare, near_misses, generated, real_ordinary, controls = (
            float(self.rows.weights[is_member].sum()) for is_member in self._find_groups()
        )
        rare_weight = near_misses + real_rare / _NEAR_MISS_WEIGHT
        control_odds = float(controls > 0)
        if self.has_teacher and generated:
            # A soft label then implies the same odds on a synthetic window as on a real one.
            control_odds = min((controls / generated) * (rare_weight / real_ordinary), 1)
        return list_candidate_mixes(
            self.pool.task.kind,
            self.pool.data.event_count,
            near_miss_fraction=near_misses and near_misses / rare_weight,
            control_odds=control_odds,
            is_numeric=self.pool.data.is_numeric,
            has_generated=generated > 0,
            has_teacher=self.has_teacher,
        )

    def apply_mix(self, mix: Mix) -> TrainingRows:
        """Return the rows that have a weight under `mix`.

        The two classes weigh the same. The total is the number of real windows: added windows are no new
        evidence, so they should not weaken a model's regularization.
        """
        rows = self.rows
        if not mix.near_misses:  # no real window has a second row
            source_weights = self.pool.data.real.weights[rows.indices[rows.origins == REAL]]
            rows = rows._replace(weights=np.r_[source_weights, rows.weights[len(source_weights) :]])
        real_fraction = 1 - mix.generated - mix.near_misses
        fractions = (real_fraction, mix.near_misses, mix.generated, 1 - mix.controls, mix.controls)
        weights = np.zeros(len(rows.weights))
        for is_member, fraction in zip(self._find_groups(), fractions, strict=True):
            weights[is_member] = fraction * rows.weights[is_member] / rows.weights[is_member].sum()
        for is_member in (rows.is_rare, ~rows.is_rare):  # a class may lack one of its groups
            weights[is_member] /= weights[is_member].sum() or 1
        weights *= (rows.origins == REAL).sum() / weights.sum()
        return rows._replace(weights=weights).select_rows(weights > 0)

    def _find_groups(self) -> tuple[Array, ...]:
        """Return masks of the rare rows that are real, near misses and synthetic, then of the other rows."""
        origins, is_rare = self.rows.origins, self.rows.is_rare
        is_real = origins == REAL
        is_synthetic = np.isin(origins, (GENERATED, CONTROL))
        return (
            is_real & is_rare,
            origins == NEAR_MISS,
            is_synthetic & is_rare,
            is_real & ~is_rare,
            is_synthetic & ~is_rare,
        )
