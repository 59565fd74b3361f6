"""The x axis of a response chart: how a condition's values are positioned, binned and labelled.

`NumericAxis` and `LevelAxis` have the same interface. Their `real_values` and `generated_values` hold the
condition's value for each window.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from tailsmith.arrays import Array
from tailsmith.contracts import Level
from tailsmith.report import canvas
from tailsmith.report.formatting import format_distinct_numbers, truncate_label
from tailsmith.windows import Channel

_BIN_COUNT = 18
_MARGIN_FRACTION = 0.04
_MAX_LOG_TICKS = 6
_MAX_LEVELS = 12
_MAX_LABEL_LENGTH = 14


@dataclass(frozen=True, eq=False)
class NumericAxis:
    """The axis of a numeric condition. It is logarithmic if the channel is skewed, as rain is."""

    channel: Channel
    real_values: Array
    generated_values: Array

    marker_offset = 0.0
    min_bin_size = 5  # windows

    @property
    def note(self) -> str:
        """A remark for the reader, or ""."""
        return "" if self.channel.log_offset is None else "The condition's axis is logarithmic."

    def to_positions(self, values: Array) -> Array:
        """Return the x coordinates of `values`."""
        return self.channel.log_transform(values)

    def assign_bins(self, values: Array) -> Array:
        """Return the bin index of each of `values`."""
        low, high = self._full_range
        real_low, real_high = self._real_range
        inner_edges = np.linspace(low, high, _BIN_COUNT + 1)[1:-1]
        # The bounds of the real range are edges too, so that no bin mixes values inside and outside it.
        edges = np.unique([*inner_edges, real_low, np.nextafter(real_high, np.inf)])
        return np.asarray(np.digitize(self.to_positions(values), edges))

    def create_axes(self) -> Axes:
        """Return empty axes with ticks, hatched where generated values lie outside the real range."""
        low, high = self._full_range
        real_low, real_high = self._real_range
        margin = _MARGIN_FRACTION * (high - low) or max(abs(high) / 100, 1)
        axes = canvas.create_axes()
        if low < real_low:
            _hatch_interval(axes, low - margin, real_low)
        if high > real_high:
            _hatch_interval(axes, real_high, high + margin)
        axes.set_xlim(low - margin, high + margin)
        if self.channel.log_offset is None:
            canvas.set_numeric_ticks(axes.xaxis)
        else:
            ticks = self._select_log_ticks(low, high)
            axes.set_xticks(self.to_positions(np.array(ticks)), format_distinct_numbers(*ticks))
        return axes

    @cached_property
    def _real_range(self) -> Array:
        """The x coordinates of the lowest and the highest real value."""
        return self.to_positions(np.array([self.real_values.min(), self.real_values.max()]))

    @cached_property
    def _full_range(self) -> Array:
        """The x coordinates of the lowest and the highest value, real or generated."""
        values = np.r_[self.real_values, self.generated_values]
        return self.to_positions(np.array([values.min(), values.max()]))

    def _select_log_ticks(self, low: float, high: float) -> list[float]:
        """Return evenly spaced tick values, with the fewest digits that keep most distinct and in range."""
        unrounded = self.channel.inverse_log_transform(np.linspace(low, high, _MAX_LOG_TICKS))
        for decimals in range(4):
            rounded = np.unique([float(f"{value:.{decimals}e}") for value in unrounded])
            positions = self.to_positions(rounded)
            ticks = rounded[(positions >= low) & (positions <= high)]
            if len(ticks) > _MAX_LOG_TICKS / 2:
                break
        return [float(tick) for tick in ticks]


@dataclass(frozen=True, eq=False)
class LevelAxis:
    """The axis of a categorical or ordinal condition: one position per level, in the order of `levels`."""

    levels: list[Level]
    real_values: Array
    generated_values: Array

    marker_offset = 0.2  # keeps real and generated markers from overlapping
    min_bin_size = 1

    @property
    def note(self) -> str:
        """A remark for the reader, or ""."""
        if len(self._shown_codes) == len(self.levels):
            return ""
        return f"Showing {len(self._shown_codes)} of {len(self.levels):,} levels: those generated most often."

    def to_positions(self, values: Array) -> Array:
        """Return the x coordinates of the level codes `values`; -1 for a level that is not shown."""
        return np.where(np.isin(values, self._shown_codes), np.searchsorted(self._shown_codes, values), -1)

    def assign_bins(self, values: Array) -> Array:
        """Return the bin index of each of `values`; -1 for a level that is not shown."""
        return self.to_positions(values)

    def create_axes(self) -> Axes:
        """Return empty axes with a labelled tick for each shown level."""
        labels = [truncate_label(self.levels[code], _MAX_LABEL_LENGTH) for code in self._shown_codes]
        axes = canvas.create_axes(height=2.2, bottom_margin=0.7)
        axes.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor", size=7)
        axes.set_xlim(-0.6, len(labels) - 0.4)
        return axes

    @cached_property
    def _shown_codes(self) -> Array:
        """The sorted codes of the levels generated most often; ties are broken by the real frequency."""
        real_counts = np.bincount(self.real_values.astype(int), minlength=len(self.levels))
        generated_counts = np.bincount(self.generated_values.astype(int), minlength=len(self.levels))
        return np.sort(np.lexsort([-real_counts, -generated_counts])[:_MAX_LEVELS])


type ConditionAxis = NumericAxis | LevelAxis


def _hatch_interval(axes: Axes, start: float, end: float) -> None:
    axes.axvspan(start, end, facecolor="#fdf6e3", edgecolor="#dcc58a", hatch="////", linewidth=0, zorder=0)
