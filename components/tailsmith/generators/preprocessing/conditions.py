"""Encoding of conditions and start times as the conditioning features that networks take."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tailsmith.arrays import Array
from tailsmith.generators.interface import WindowContext
from tailsmith.windows import Schema
from tailsmith.windows.condition_space import ConditionSpace, compute_day_phase, compute_year_phase

# A condition rests on a floor, as rain does on 0, if more than this fraction of windows have its minimum.
MIN_FLOOR_FRACTION = 0.05
# In standard deviations. Without noise, networks identify a date by its exact conditions and memorize it.
_CONDITIONING_NOISE = 0.25
_MAX_RARITY_WEIGHT = 3
_REPEATS_PER_WEIGHT = 4  # so that integer repeat counts can express fractional weights
_RARITY_BINS_PER_STD = 2
# A ridge fit must attribute an ordinal's trend to its rank, not to its one-hot features.
_RANK_RIDGE_WEIGHT = 20
_MAX_ONE_HOT_SQUARED_SCALE = 16
_MIN_UNEXPLAINED_SEASON_VARIANCE = 0.7
# For windows that start at several phases, whose average profile a single sinusoid would flatten.
_UNALIGNED_HARMONIC_COUNT = 3

# Only continuous features get conditioning noise.
_FeatureKind = Literal["continuous", "rank", "entity", "exact"]


@dataclass(frozen=True, eq=False)
class TrainingFeatures:
    """The conditioning features of the training windows, and how to train on them.

    Attributes:
        conditioning: Shape (windows, features).
        noise_scale: The standard deviation of the noise to add to each feature in training.
        ridge_weight: The factor to scale each feature by in a ridge regression.
        sampling_indices: Window indices to draw batches from. Windows with a rare condition occur more often.
        entity_features: The indices of the features that encode the entity.
    """

    conditioning: Array
    noise_scale: Array
    ridge_weight: Array
    sampling_indices: Array
    entity_features: Array


@dataclass(frozen=True, eq=False)
class ConditionEncoder:
    """Encodes a `WindowContext` as features: a constant 1, the conditions, and sinusoids of the start time.

    Attributes:
        space: Standardizes the conditions.
        floors: Each condition's floor, or NaN if it has none.
        uses_season: One boolean: whether the time of year is a feature.
        condition_range: The minimum and maximum of each condition in training, shape (2, conditions).
        low: The minimum of each feature in training.
        high: The maximum of each feature in training.
        harmonics: The frequencies, in cycles per window length, at which the start time is encoded.
    """

    space: ConditionSpace
    floors: Array
    uses_season: Array
    condition_range: Array
    low: Array
    high: Array
    harmonics: Array = field(default_factory=lambda: np.ones(1))

    @classmethod
    def fit(cls, schema: Schema, context: WindowContext) -> "ConditionEncoder":
        """Return the encoder for windows of `schema`, fitted on the training windows' `context`."""
        minimum = context.conditions.min(axis=0)
        has_floor = (context.conditions == minimum).mean(axis=0) > MIN_FLOOR_FRACTION
        space = ConditionSpace.fit(schema, context.conditions)
        encoder = cls(
            space=space,
            floors=np.where(has_floor, minimum, np.nan),
            uses_season=np.array([schema.clock.is_seasonal and _is_season_informative(space, context)]),
            condition_range=np.stack([minimum, context.conditions.max(axis=0)]),
            low=np.empty(0),
            high=np.empty(0),
        )
        if np.ptp(context.start % (schema.window_length * schema.clock.step)):
            encoder = replace(encoder, harmonics=np.arange(1.0, _UNALIGNED_HARMONIC_COUNT + 1))
        features = encoder.encode(context)
        return replace(encoder, low=features.min(axis=0), high=features.max(axis=0))

    @property
    def feature_count(self) -> int:
        """The number of features that `encode` returns for a window."""
        return len(self.low)

    def get_array_groups(self) -> dict[str, dict[str, Array]]:
        """Return the arrays to store, as the groups "condition_space" and "condition_encoder"."""
        return {
            "condition_space": {"centre": self.space.centre, "spread": self.space.spread},
            "condition_encoder": {name: value for name, value in vars(self).items() if name != "space"},
        }

    @classmethod
    def from_array_groups(cls, schema: Schema, groups: dict[str, dict[str, Array]]) -> "ConditionEncoder":
        """Return the encoder for `schema` whose `get_array_groups` are among `groups`."""
        return cls(ConditionSpace(schema, **groups["condition_space"]), **groups["condition_encoder"])

    def encode(self, context: WindowContext) -> Array:
        """Return the features of `context`, shape (windows, features)."""
        blocks = [block for block, _ in self._iter_feature_blocks(context)]
        return np.concatenate(blocks, axis=1, dtype=float)

    def build_training_features(self, context: WindowContext) -> TrainingFeatures:
        """Return the features of the training windows' `context`, with their noise scales and weights."""
        kinds = np.concatenate(
            [[kind] * block.shape[1] for block, kind in self._iter_feature_blocks(context)]
        )
        weights = compute_rarity_weights(self.space, context.conditions)
        repeat_counts = np.rint(_REPEATS_PER_WEIGHT * weights).astype(int)
        return TrainingFeatures(
            conditioning=self.encode(context),
            noise_scale=_CONDITIONING_NOISE * (kinds == "continuous"),
            ridge_weight=np.where(kinds == "rank", _RANK_RIDGE_WEIGHT, 1),
            sampling_indices=np.repeat(np.arange(len(context)), repeat_counts),
            entity_features=np.flatnonzero(kinds == "entity"),
        )

    def _iter_feature_blocks(self, context: WindowContext) -> Iterator[tuple[Array, _FeatureKind]]:
        """Yield the features of `context` as blocks of columns, each with its kind."""
        schema = self.space.schema
        yield np.ones((len(context), 1)), "exact"
        for index, condition in enumerate(schema.conditions):
            values = context.conditions[:, index]
            if condition.kind != "category":
                kind: _FeatureKind = "continuous" if condition.kind == "numeric" else "rank"
                yield self.space.standardize(index, values)[:, None], kind
            level_count = len(schema.get_levels(index))
            if level_count:
                # A rank beyond the training range takes the one-hot feature of the nearest rank in it.
                one_hot = np.clip(values, *self.condition_range[:, index])[:, None] == np.arange(level_count)
                # Scaled to about the variance of the standardized features.
                scale = min(level_count, _MAX_ONE_HOT_SQUARED_SCALE) ** 0.5
                yield one_hot * scale, "entity" if condition.is_entity else "exact"
            elif np.isfinite(self.floors[index]):
                yield (values <= self.floors[index])[:, None], "exact"
        if schema.clock.is_temporal:
            yield _encode_phase(compute_day_phase(context.start)), "exact"
        if self.uses_season.all():
            yield _encode_phase(compute_year_phase(context.start)), "continuous"
        if schema.contract.stride is None:  # overlapping training windows start between the aligned ones
            duration = schema.window_length * schema.clock.step
            for harmonic in self.harmonics:
                yield _encode_phase(harmonic * (context.start % duration) / duration), "exact"


def compute_rarity_weights(space: ConditionSpace, conditions: Array) -> Array:
    """Return each window's weight √(mean bin count / its bin's count), for the rarest of its `conditions`."""
    weights = np.ones(len(conditions))
    for index, condition in enumerate(space.schema.conditions):
        bins = conditions[:, index]
        if condition.kind == "numeric":
            bins = np.floor(_RARITY_BINS_PER_STD * space.standardize(index, bins))
        _, bin_indices, counts = np.unique(bins, return_inverse=True, return_counts=True)
        rarity = np.sqrt(counts.mean() / counts)[bin_indices]
        weights = np.maximum(weights, rarity.clip(max=_MAX_RARITY_WEIGHT))
    return weights


def _is_season_informative(space: ConditionSpace, context: WindowContext) -> bool:
    """Return whether a linear regression on the conditions leaves most of the time of year unexplained.

    Where the conditions imply the season, a sampled date would only add noise to them.
    """
    coordinates = space.encode_conditions(context.conditions, list(range(context.conditions.shape[1])))
    design = np.column_stack([coordinates, np.ones(len(coordinates))])
    season = _encode_phase(compute_year_phase(context.start))
    residuals = season - design @ np.linalg.lstsq(design, season)[0]
    return bool((residuals**2).mean() > _MIN_UNEXPLAINED_SEASON_VARIANCE)


def _encode_phase(phase: Array) -> Array:
    """Return the sine and cosine of `phase`, in cycles, scaled to unit variance; shape (windows, 2)."""
    return np.asarray(np.sqrt(2) * np.column_stack([np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase)]))
