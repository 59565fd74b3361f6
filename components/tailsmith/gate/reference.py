"""The real side of the gate: a source's windows, and the statistics and models fitted on them once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.gate.config import SAMPLING
from tailsmith.gate.features import FeatureScaling, WindowFeatures
from tailsmith.gate.neighbors import NeighborIndex
from tailsmith.gate.reading_model import ReadingModel
from tailsmith.gate.subsampling import scale_sample_budget, subsample_indices
from tailsmith.metrics.ecod import Ecod
from tailsmith.metrics.rocket import Rocket
from tailsmith.windows import Schema, Windows
from tailsmith.windows.condition_space import ConditionSpace


@dataclass(frozen=True, eq=False)
class Reference:
    """The real `windows` that candidates are compared with. Reuse one across requests: it caches its fits."""

    windows: Windows

    @property
    def schema(self) -> Schema:
        return self.windows.schema

    @cached_property
    def real(self) -> Windows:
        """The training and held-out windows, without the overlapping ones that only add training data."""
        if self.windows.is_overlapping.any():
            return self.windows[~self.windows.is_overlapping]
        return self.windows

    @cached_property
    def condition_space(self) -> ConditionSpace:
        """The encoding of conditions in which distances are measured."""
        return ConditionSpace.fit(self.schema, self.real.conditions[self.real.population_indices])

    @cached_property
    def window_bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest reading in each window of `real`, both of shape (windows, channels)."""
        return self.real.values.min(axis=1), self.real.values.max(axis=1)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest real reading of each channel."""
        minima, maxima = self.window_bounds
        return minima.min(axis=0), maxima.max(axis=0)

    @cached_property
    def response_channels(self) -> list[int]:
        """The indices of the signals that no condition is computed from."""
        condition_channels = {condition.channel for condition in self.schema.conditions}
        return [index for index in self.schema.signal_channels if index not in condition_channels]

    @cached_property
    def baseline(self) -> WindowFeatures:
        """A sample of the training windows, under all conditions."""
        return self.compute_features(self.real.values[self.baseline_indices])

    @cached_property
    def channel_deviations(self) -> Array:
        """The standard deviation of each channel in `baseline`, in the source's units."""
        return np.asarray(self.baseline.values.std(axis=(0, 1)))

    @cached_property
    def baseline_conditions(self) -> Array:
        """The conditions of `baseline`, shape (windows, conditions)."""
        return np.asarray(self.real.conditions[self.baseline_indices])

    @cached_property
    def neighbor_indexes(self) -> dict[str, NeighborIndex]:
        """All training windows, overlapping ones included, in each of `WindowFeatures.vectors`."""
        indices = np.flatnonzero(~self.windows.held_out)
        batch_count = 1 + len(indices) // scale_sample_budget(SAMPLING.feature_batch_windows, self.schema)
        batches = [
            self.compute_features(self.windows.values[batch_indices]).vectors
            for batch_indices in np.array_split(indices, batch_count)
        ]
        return {
            name: NeighborIndex.from_vectors(
                np.concatenate([batch[name] for batch in batches]),
                self.windows.position[indices],
                self.schema.window_length,
            )
            for name in batches[0]
        }

    @cached_property
    def rocket(self) -> Rocket:
        """The MiniRocket feature extractor for the centered `response_channels`."""
        return Rocket.fit(self.baseline.centered[:, :, self.response_channels])

    @cached_property
    def ecod(self) -> Ecod:
        """The outlier detector for `WindowFeatures.summary`."""
        return Ecod.fit(self.baseline.summary)

    @cached_property
    def reading_model(self) -> ReadingModel:
        """The regressions that predict a reading from the other channels, and from the previous steps."""
        return ReadingModel.from_windows(self.baseline.standardized)

    def compute_features(self, values: Array) -> WindowFeatures:
        """Return the features of `values`, shape (windows, steps, channels), on the source's scale."""
        return WindowFeatures.from_values(values, self.schema, self._scaling)

    def compute_response_features(self, features: WindowFeatures) -> Array:
        """Return the means, amplitudes and ROCKET features of `response_channels`: (windows, features)."""
        channels = self.response_channels
        means = np.arcsinh(features.means[:, channels])
        rocket_features = self.rocket.transform(features.centered[:, :, channels])
        return np.hstack([means, features.amplitudes[:, channels], rocket_features], dtype=np.float32)

    def select_response_features(self, indices: Array) -> Array:
        """Return `compute_response_features` of the windows `indices` of `real`, computing each only once."""
        cache = self._response_features_by_index
        missing_indices = [index for index in indices.tolist() if index not in cache]
        if missing_indices:
            features = self.compute_features(self.real.values[missing_indices])
            cache.update(zip(missing_indices, self.compute_response_features(features), strict=True))
        return np.stack([cache[index] for index in indices.tolist()])

    @cached_property
    def _response_features_by_index(self) -> dict[int, Array]:
        return {}

    @cached_property
    def baseline_indices(self) -> Array:
        """The indices of `baseline` in `real`."""
        population = self.real.population_indices
        training_indices = population[~self.real.held_out[population]]
        max_count = scale_sample_budget(SAMPLING.baseline_windows, self.schema)
        return subsample_indices(training_indices, max_count)

    @cached_property
    def _scaling(self) -> FeatureScaling:
        return FeatureScaling.fit(self.real.values[self.baseline_indices], self.schema)
