"""The schema: a contract plus what ingest inferred from the data (types, resolutions, levels, clock).

The names and order of the models' fields are stored in schema.json and hashed into model keys.
"""

from functools import cached_property

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract, Level
from tailsmith.contracts.columns import ConditionKind, Summary
from tailsmith.windows.angles import FULL_CIRCLE_DEGREES
from tailsmith.windows.channel import Channel
from tailsmith.windows.clock import Clock
from tailsmith.windows.frozen_model import FrozenModel

_MIN_ANGLE_RESOLUTION = 1e-6  # degrees


class Condition(FrozenModel):
    """One number for each window: the `summary` over time of the channel with the index `channel`.

    Attributes:
        is_entity: Whether the condition says which series the window is from, such as its station.
    """

    name: str
    channel: int
    kind: ConditionKind
    summary: Summary
    is_entity: bool = False


class Identifier(FrozenModel):
    """An entity column whose values do not recur, such as a cycle number. Generated windows get new values.

    Attributes:
        dtype: The column's Arrow type.
        next: For an integer column, the value of the generated window with id 0.
    """

    name: str
    dtype: str
    next: int


class Schema(FrozenModel):
    """Describes the channels and conditions of a source's windows, in the order of their array axes."""

    contract: Contract
    clock: Clock
    channels: list[Channel]
    conditions: list[Condition]
    identifiers: list[Identifier]

    @property
    def window_length(self) -> int:
        """The number of steps in a window."""
        return self.contract.window

    @property
    def values_per_window(self) -> int:
        """Steps × channels."""
        return self.window_length * len(self.channels)

    @cached_property
    def channel_index_by_name(self) -> dict[str, int]:
        """The index of each channel, by its column name."""
        return {channel.name: index for index, channel in enumerate(self.channels)}

    @cached_property
    def numeric_channels(self) -> list[int]:
        """The indices of the channels that are neither categories nor ordinals."""
        return [index for index, channel in enumerate(self.channels) if channel.levels is None]

    @cached_property
    def signal_channels(self) -> list[int]:
        """The indices of the channels that the contract lists under `signals`."""
        return [self.channel_index_by_name[name] for name in self.contract.signals]

    @cached_property
    def optional_channels(self) -> list[int]:
        """The indices of the signals that no condition summarizes. Only those may be missing in a window."""
        condition_channels = {condition.channel for condition in self.conditions}
        return [index for index in self.signal_channels if index not in condition_channels]

    @cached_property
    def entity_conditions(self) -> list[int]:
        """The indices of the conditions that identify a window's entity."""
        return [index for index, condition in enumerate(self.conditions) if condition.is_entity]

    @cached_property
    def ramp_conditions(self) -> list[int]:
        """The indices of the conditions whose channels have a `slope`."""
        return [index for index in range(len(self.conditions)) if self.get_channel(index).slope is not None]

    @property
    def excludes_rows(self) -> bool:
        """Whether the contract may leave rows of the source unused, through `where` or `train_until`."""
        return bool(self.contract.where) or self.contract.train_until is not None

    def with_window_length(self, window_length: int) -> "Schema":
        """Return a copy with windows of `window_length` steps, for tables whose samples are whole series."""
        contract = self.contract.model_copy(update={"window": window_length})
        return self.model_copy(update={"contract": contract})

    def to_canonical_json(self) -> str:
        """Return the JSON that is hashed into model keys. The contract is hashed separately.

        The fields for circular and counter columns are omitted from other channels, so that support for a
        new kind of column does not invalidate existing models. Nothing depends on the rows that
        `where` or `train_until` excludes.
        """
        clock = self.clock.model_copy(update={"last": self.clock.first + self.clock.visible_duration})
        unused_channel_fields = {
            index: {"turn_from", "counter"}
            for index, channel in enumerate(self.channels)
            if not channel.is_circular and not channel.counter
        }
        hidden_identifier_fields = {"next"} if self.excludes_rows else set[str]()
        return self.model_copy(update={"clock": clock}).model_dump_json(
            exclude={
                "contract": True,
                "clock": {"last_seen"},
                "channels": unused_channel_fields,
                "identifiers": {"__all__": hidden_identifier_fields},
            }
        )

    def get_channel(self, condition_index: int) -> Channel:
        """Return the channel that the condition `condition_index` summarizes."""
        return self.channels[self.conditions[condition_index].channel]

    def get_levels(self, condition_index: int) -> list[Level]:
        """Return the levels of the condition `condition_index`, or an empty list if it is numeric."""
        return self.get_channel(condition_index).levels or []

    def get_resolution(self, condition_index: int) -> float:
        """Return the spacing of the possible values of the condition `condition_index`; 0 if continuous."""
        summary = self.conditions[condition_index].summary
        channel = self.get_channel(condition_index)
        resolution = channel.resolution or 0.0
        if channel.steady:
            return resolution * self.window_length if summary == "sum" else resolution
        return resolution / self.window_length if summary == "mean" else resolution

    def get_bounds(self, condition_index: int) -> tuple[float, float]:
        """Return the (lowest, highest) value that its channel allows the condition `condition_index`."""
        channel = self.get_channel(condition_index)
        if channel.turn_from is not None:
            resolution = self.get_resolution(condition_index) or _MIN_ANGLE_RESOLUTION
            return channel.turn_from, channel.turn_from + FULL_CIRCLE_DEGREES - resolution
        if channel.slope is not None:  # a rising ramp's last step is a window after its first
            return channel.low + max(channel.slope, 0) * (self.window_length - 1), channel.high
        factor = self.window_length if self.conditions[condition_index].summary == "sum" else 1
        return channel.low * factor, channel.high * factor

    def log_transform(self, values: Array, channels: list[int]) -> Array:
        """Select the indices `channels` from the last axis of `values`, and apply `Channel.log_transform`."""
        return np.stack([self.channels[index].log_transform(values[..., index]) for index in channels], -1)

    def log_transform_condition(self, condition_index: int, values: Array) -> Array:
        """Return `values` of the condition `condition_index` after its channel's `log_transform`."""
        return self.get_channel(condition_index).log_transform(values)

    def inverse_log_transform_condition(self, condition_index: int, transformed: Array) -> Array:
        """Return the log-`transformed` values of the condition `condition_index` in source units."""
        return self.get_channel(condition_index).inverse_log_transform(transformed)

    def compute_conditions(self, values: Array) -> Array:
        """Return the conditions, (windows, conditions), of `values`, shape (windows, steps, channels)."""
        conditions = np.empty((len(values), len(self.conditions)))
        for index, condition in enumerate(self.conditions):
            conditions[:, index] = self.compute_condition(index, values[:, :, condition.channel])
        return conditions

    def compute_condition(self, condition_index: int, series: Array) -> Array:
        """Return the condition `condition_index`, (windows,), of its channel's `series`, (windows, steps)."""
        condition = self.conditions[condition_index]
        channel = self.get_channel(condition_index)
        if channel.is_circular:
            series = channel.to_window_values(series)
        if condition.kind == "numeric":
            reduce = getattr(np, condition.summary)
            return np.asarray(reduce(series, axis=1))
        return _summarize_levels(condition, channel, series)


def _summarize_levels(condition: Condition, channel: Channel, level_indices: Array) -> Array:
    """Return one level index for each window of `level_indices`, shape (windows, steps).

    | summary | category                                          | ordinal       |
    | last    | level at the last step                            | the same      |
    | mode    | most frequent level                               | the same      |
    | any     | most frequent level besides the baseline, if any  | highest level |
    | all     | the level if it is constant, else the baseline    | lowest level  |
    """
    is_constant = (level_indices == level_indices[:, :1]).all(axis=1)
    if condition.summary == "last" or is_constant.all():
        return level_indices[:, -1]
    if condition.kind == "ordinal" and condition.summary == "any":
        return np.asarray(level_indices.max(axis=1))
    if condition.kind == "ordinal" and condition.summary == "all":
        return np.asarray(level_indices.min(axis=1))
    if condition.summary == "all":
        return np.where(is_constant, level_indices[:, 0], channel.baseline)
    level_count = len(channel.levels or [])
    counts = np.stack([(level_indices == level).sum(axis=1) for level in range(level_count)], axis=1)
    counts = counts.astype(float)
    if condition.summary == "any":
        # Between 0 and 1, so that the baseline wins only where no other level occurs.
        counts[:, channel.baseline] = 0.5
    return np.asarray(counts.argmax(axis=1), dtype=float)
