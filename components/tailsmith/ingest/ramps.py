"""Ramps: channels that change by a constant amount each step, such as remaining life, age or elapsed time."""

import numpy as np

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.contracts.columns import Condition
from tailsmith.ingest.profiling.numeric import NumericProfiler
from tailsmith.ingest.resample.grid import Grid
from tailsmith.windows import Channel

_MIN_STRIDES_PER_WINDOW = 4
_SLOPE_TOLERANCE = 1e-3  # relative; absorbs the rounding error of readings that are floats
_SLOPE_SIGNIFICANT_DIGITS = 10  # further digits of a difference between two floats are rounding error


def apply_default_stride(contract: Contract) -> Contract:
    """Return `contract` with a short stride if it derives a remaining life and sets none.

    Degradation is fastest just before failure. With a stride of one window, every run's windows would end at
    the same few remaining lives, and neither the model nor the gate would see those in between.
    """
    if contract.stride or not contract.derives_remaining_life:
        return contract
    # It divides the window, so that windows still follow one another and series can be learnt.
    strides = range(1, max(contract.window // _MIN_STRIDES_PER_WINDOW, 1) + 1)
    return contract.model_copy(
        update={"stride": max(stride for stride in strides if not contract.window % stride)}
    )


def add_ramp_channels(grid: Grid, contract: Contract, profiler: NumericProfiler) -> None:
    """Add the `linear` and the derived conditions of `contract` to `grid`, after its other numeric channels.

    A ramp has values only where those have any. `profiler` infers the type of a `linear` column.
    """
    for name, condition in contract.ramp_columns.items():
        if condition.derive:
            channel, series = _derive_ramp(grid, name, condition)
        else:
            channel, series = _read_ramp(grid, contract, profiler, name)
        grid.add_unfilled_channel(channel, np.where(grid.has_any_value, series, np.nan))


def _derive_ramp(grid: Grid, name: str, condition: Condition) -> tuple[Channel, Array]:
    """Return the channel `name`, and the steps since each slot's entity began or until it ends."""
    index = grid.index
    slots = np.arange(index.slot_count)
    first_slots, next_entity_slots = index.get_entity_bounds(slots)
    high = np.inf if condition.max is None else condition.max
    if condition.derive == "age":
        slope = 1
        series = index.get_ticks(slots) - index.get_ticks(first_slots)
    else:
        slope = -1
        last_slots = index.row_slots[np.searchsorted(index.row_slots, next_entity_slots) - 1]
        series = np.minimum(index.get_ticks(last_slots) - index.get_ticks(slots), np.floor(high))
    unit = condition.unit or "steps"
    return Channel(name=name, dtype="int64", unit=unit, low=0, high=high, resolution=1, slope=slope), series


def _read_ramp(grid: Grid, contract: Contract, profiler: NumericProfiler, name: str) -> tuple[Channel, Array]:
    """Return the channel of the `linear` column `name`, and its value in each slot.

    A gap is filled exactly. A jump, such as a reset by a repair, becomes a gap, so that no window spans it.
    """
    index = grid.index
    readings = grid.rows.read_values(name)
    channel = profiler.build_channel(name, readings)
    series = np.full(index.slot_count, np.nan)
    series[index.row_slots[grid.rows.select_rows(name)]] = readings
    slots = np.flatnonzero(~np.isnan(series))
    values = series[slots]
    step_counts = np.diff(index.get_ticks(slots))
    is_same_entity = np.diff(index.get_entity_ids(slots)) == 0
    rates = np.diff(values)[is_same_entity] / step_counts[is_same_entity]
    slope = float(f"{np.median(rates[rates != 0]):.{_SLOPE_SIGNIFICANT_DIGITS}g}") if rates.any() else 0.0
    # Remaining life is often capped, and then rests at its maximum early in a run.
    is_capped = slope < 0 and (is_same_entity & (values[1:] == values.max()) & (np.diff(values) == 0)).any()
    high = float(values.max()) if is_capped else channel.high

    expected = np.minimum(values[1:] - slope * step_counts, high)
    is_regular = is_same_entity & (np.abs(values[:-1] - expected) <= _SLOPE_TOLERANCE * abs(slope))
    is_jump = is_same_entity & ~is_regular
    if not slope or is_jump.sum() * contract.window > len(rates):
        problem = (
            f"{name} does not change by the same amount at every step of a window; "
            "remove 'linear', or use 'derive: age' or 'derive: remaining_life' instead of the column"
        )
        raise contract.make_error(contract.get_field_path(name), problem)

    gap_slots = slots[0] + np.flatnonzero(np.isnan(series[slots[0] : slots[-1]]))
    following = np.searchsorted(slots, gap_slots)
    steps_before = index.get_ticks(slots[following]) - index.get_ticks(gap_slots)
    fills = np.minimum(values[following] - slope * steps_before, high)
    series[gap_slots] = np.where(is_regular[following - 1], fills, np.nan)
    series[slots[1:][is_jump]] = np.nan
    update = {"slope": slope, "low": float(values.min()), "high": high, "log_offset": None}
    return channel.model_copy(update=update), series
