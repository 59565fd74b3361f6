"""Replacing the forward fills of numeric channels with simulated values, once the split is known.

A fill outside the held-out windows is computed from no held-out reading, not even one that ends its gap.
"""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.ingest.resample.analogs import Gaps, GapSimulator
from tailsmith.ingest.resample.covariates import PREFIX_SLOT_COUNT, select_covariates
from tailsmith.ingest.resample.grid import Grid
from tailsmith.ingest.resample.interpolation import Fills, is_discrete
from tailsmith.windows import Channel, Schema

_BUFFER_NAMES = ("grid", "read", "ordered")  # for a column and its covariates; resampling allocated them


def simulate_fills(grid: Grid, schema: Schema, is_used: Array, is_held_out: Array) -> None:
    """Simulate the short gaps of the continuous channels of `grid`, in place.

    Args:
        grid: All channels, with their forward fills.
        schema: Describes them. A channel that is constant within every window stays so.
        is_used: The slots that will be read, shape (slots,). Other gaps keep their forward fills.
        is_held_out: The slots of the held-out windows, shape (slots,).
    """
    channels = [
        channel
        for channel in schema.channels
        if grid.gap_counts[channel.name].filled and not is_discrete(channel)
    ]
    if not channels:
        return
    simulation = _GapSimulation(grid, is_used, is_held_out, {channel.name for channel in channels})
    for channel in channels:
        simulation.simulate_channel(channel)


class _GapSimulation:
    """Simulates channels in turn. The fills of `pending_names` are not final, and so are never read."""

    def __init__(self, grid: Grid, is_used: Array, is_held_out: Array, pending_names: set[str]) -> None:
        self._grid = grid
        self._is_used = is_used
        self._is_held_out = is_held_out
        self._pending_names = pending_names
        self._covariates = self._select_covariates()

    def simulate_channel(self, channel: Channel) -> None:
        """Replace the fills of `channel` in the grid. Only rules change those of a constant channel."""
        store = self._grid.store
        if channel.copy_of:
            values = store.read_fills(channel.copy_of).values
        else:
            fills = store.read_fills(channel.name)
            fills = fills if channel.steady else self._simulate_values(channel, fills)
            values = self._enforce_rules(channel.name, fills)
            if bridged_gaps := self._grid.bridged_gaps.get(channel.name):
                bridged_gaps.distribute_increases(Fills(fills.slots, values), channel)
        store.replace_fill_values(channel.name, values)
        self._pending_names.remove(channel.name)

    def _select_covariates(self) -> dict[str, list[str]]:
        """Return the covariates of each numeric column whose differences are linear."""
        grid = self._grid
        names = [
            channel.name
            for channel in grid.channels
            if channel.levels is None and not (channel.counter or channel.is_circular)
        ]
        if len(names) < 2:
            return {}
        slot_count = int(np.flatnonzero(~self._is_held_out)[:PREFIX_SLOT_COUNT].max(initial=0)) + 1
        is_held_out = self._is_held_out[:slot_count]
        prefixes = {}
        for name in names:
            readings = grid.store.read_prefix(name, slot_count)
            differences = np.diff(np.where(is_held_out, np.nan, readings))
            prefixes[name] = differences[~is_held_out[1:]]
        return select_covariates(prefixes)

    def _read_column(self, name: str, buffer_index: int = 0) -> Array:
        """Return the column `name` with its fills if they are final, in one of `_BUFFER_NAMES`."""
        store = self._grid.store
        read = store.read_readings if name in self._pending_names else store.read_filled
        return read(name, _BUFFER_NAMES[buffer_index])

    def _simulate_values(self, channel: Channel, fills: Fills) -> Fills:
        """Return the `fills` of `channel`, with new values in the gaps that have a used slot."""
        first_fills = np.flatnonzero(np.diff(fills.slots, prepend=-2) != 1)
        lengths = np.diff(first_fills, append=len(fills.slots))
        is_used = np.logical_or.reduceat(self._is_used[fills.slots], first_fills)
        is_held_out = np.logical_and.reduceat(self._is_held_out[fills.slots], first_fills)

        names = [channel.name, *self._covariates.get(channel.name, [])]
        series, *covariates = (self._read_column(name, index) for index, name in enumerate(names))
        values = fills.values.copy()
        for is_selected, is_hidden in (
            (is_used & ~is_held_out, self._is_held_out),
            (is_used & is_held_out, np.zeros(len(series), dtype=bool)),
        ):
            simulator = GapSimulator(series, covariates, is_hidden, is_circular=channel.is_circular)
            for length in np.flatnonzero(np.bincount(lengths[is_selected])).tolist():
                fill_indices = first_fills[is_selected & (lengths == length)]
                starts = fills.slots[fill_indices].astype(np.intp)
                gaps = Gaps(length, starts, *self._grid.index.get_entity_bounds(starts))
                simulated = simulator.simulate_gaps(gaps)
                indices = fill_indices + np.arange(length)[:, None]
                values[indices] = np.where(np.isnan(simulated), values[indices], channel.quantize(simulated))
        return Fills(fills.slots, values)

    def _enforce_rules(self, name: str, fills: Fills) -> Array:
        """Return the values of `fills`, of the column `name`, clipped to the other operands of its rules."""
        values = fills.values
        for rule in self._grid.rows.scan.contract.parse_rules():
            if name not in rule.columns:
                continue
            operand = rule.greater if rule.lesser == name else rule.lesser
            bounds = self._read_column(operand)[fills.slots] if isinstance(operand, str) else operand
            is_violated = (values > bounds) & (rule.lesser == name or rule.comparison == "==")
            is_violated |= (values < bounds) & (rule.greater == name or rule.comparison == "==")
            values = np.where(is_violated, bounds, values)
        return values
