"""The arms of a comparison: the real training examples alone, and with each kind of augmentation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.downstream.baselines import (
    balance_classes,
    interpolate_examples,
    jitter_and_scale_windows,
    oversample_windows,
)
from tailsmith.downstream.mix import Mix, MixChoice
from tailsmith.downstream.pool import WindowPool
from tailsmith.downstream.result import ARM_DESCRIPTIONS, Arm
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.task import DownstreamTask, Estimator, Examples, concatenate_examples
from tailsmith.downstream.training_data import TrainingData
from tailsmith.downstream.validation import choose_mix

# When no training window is rare, this fraction of them is oversampled instead, but at least this many.
_NEAREST_FRACTION = 0.01
_MIN_NEAREST_COUNT = 10
_NEAR_MISS_FRACTION = 1 / 12  # of the training windows


@dataclass(frozen=True, eq=False)
class Arms:
    """Builds the training examples of each arm.

    Attributes:
        task: Turns windows into examples.
        scaler: The scaler fitted on the real windows of `data`.
        data: The real and generated windows.
        max_baseline_count: The most windows that a baseline adds. It adds no more than were generated.
        max_generated_count: The most generated rare windows that the arm `ours` adds.
        estimator: The model that validates the arm `augment`; None for the task's defaults.
    """

    task: DownstreamTask
    scaler: ChannelScaler
    data: TrainingData
    max_baseline_count: int
    max_generated_count: int
    estimator: Estimator | None = None

    @property
    def names(self) -> list[Arm]:
        """The arms that apply. Near misses need a numeric condition."""
        return [arm for arm in ARM_DESCRIPTIONS if arm != "near_misses" or self.data.is_numeric]

    @property
    def generated_count(self) -> int:
        """The number of rare windows that the arm `ours` adds."""
        return min(self.max_generated_count, len(self._usable_indices))

    @property
    def control_count(self) -> int:
        """The number of controls that the arm `ours` adds, in the ratio in which they were generated."""
        generated = self.data.generated
        return len(generated.controls) * self.generated_count // len(generated.values)

    @cached_property
    def pool(self) -> WindowPool:
        """The windows that the arm `augment` is made of."""
        return WindowPool(self.data, self.task)

    @cached_property
    def choice(self) -> MixChoice:
        """The amounts in the arm `augment`."""
        return choose_mix(self.pool, self.estimator)

    def build_examples(self, arm: Arm, seed: int) -> Examples:
        """Return the training examples of `arm`. `seed` draws the added windows."""
        real = self._real_examples
        if arm == "real":
            return real
        if arm == "class_weights":
            return balance_classes(real, real.targets if real.targets.ndim == 1 else self.data.is_rare)
        if arm == "augment":
            return self.build_mixed_examples(self.choice.mix)
        return concatenate_examples([real, *self._sample_additions(arm, np.random.default_rng(seed))])

    def build_mixed_examples(self, mix: Mix) -> Examples:
        """Return the training examples that `tailsmith.augment` gives if it chooses `mix`."""
        return self.pool.build_examples(self.pool.apply_mix(mix))

    def _sample_additions(self, arm: Arm, rng: np.random.Generator) -> list[Examples]:
        """Return what `arm` adds. For one state of `rng`, every arm adds the same mix of classes."""
        data = self.data
        generated_indices = rng.permutation(self._usable_indices)
        if arm == "ours":
            rare = data.generated.values[generated_indices[: self.generated_count]]
            values = np.concatenate([rare, rng.permutation(data.generated.controls)[: self.control_count]])
            return [self.task.build_examples(values, np.arange(len(values)) < len(rare))]

        labels = self._generated_labels[generated_indices[: self.max_baseline_count]]
        if arm == "near_misses":
            nearest = data.near_miss_candidates[: max(round(_NEAR_MISS_FRACTION * len(data.real)), 1)]
            return [
                self._build_rare_examples(data.real.values[np.resize(rng.permutation(nearest), len(labels))])
            ]
        if arm == "smote":
            parts = []
            for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
                originals = self._build_rare_examples(data.real.values[self._copied_indices[label]])
                parts.append(interpolate_examples(originals, count, rng))
            return parts
        copies = data.real.values[oversample_windows(self._copied_indices, labels, rng)]
        if arm == "jitter":
            copies = jitter_and_scale_windows(copies, self.scaler, self.scaler.measured_channels, rng)
        return [self._build_rare_examples(copies)]

    def _build_rare_examples(self, values: Array) -> Examples:
        return self.task.build_examples(values, np.ones(len(values), dtype=bool))

    @cached_property
    def _real_examples(self) -> Examples:
        return self.task.build_examples(self.data.real.values, self.data.is_rare)

    @cached_property
    def _generated_labels(self) -> Array:
        values = self.data.generated.values
        return self.task.compute_labels(values, np.ones(len(values), dtype=bool))

    @cached_property
    def _usable_indices(self) -> Array:
        """The generated windows of the classes that the baselines can add too."""
        return np.flatnonzero(np.isin(self._generated_labels, list(self._copied_indices)))

    @cached_property
    def _copied_indices(self) -> dict[int, Array]:
        """By generated class, the indices of its rare training windows, or else of the nearest ones."""
        data = self.data
        labels = self.task.compute_labels(data.real.values, np.ones(len(data.real), dtype=bool))
        nearest_count = max(int(_NEAREST_FRACTION * len(data.real)), _MIN_NEAREST_COUNT)
        pools = {}
        for label in np.intersect1d(self._generated_labels, labels):
            class_indices = np.flatnonzero(labels == label)
            pools[label] = class_indices[data.is_rare[class_indices]]
            if not len(pools[label]):
                order = np.argsort(data.distances[class_indices], kind="stable")
                pools[label] = class_indices[order[:nearest_count]]
        return pools
