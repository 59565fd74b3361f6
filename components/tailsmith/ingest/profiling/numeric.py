"""Inferring a numeric channel's bounds, resolution, states and skew from its readings."""

import zlib

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts.columns import MAX_LEVELS, Signal
from tailsmith.ingest.columns.numeric import find_common_type
from tailsmith.ingest.columns.text import is_string_type
from tailsmith.ingest.scan import SourceScan
from tailsmith.ingest.subsample import sample_for_statistics
from tailsmith.windows import Channel
from tailsmith.windows.angles import DEGREES_PER_COMPASS_POINT, FULL_CIRCLE_DEGREES

_MAX_EXACT_INTEGER = 2.0**53  # in float64, the type of window values

# A channel with few distinct values is generated with only those values, its states.
_MAX_STATES_WITH_RESOLUTION = 12  # without a resolution, the limit is MAX_LEVELS
_MIN_READINGS_PER_STATE = 20

_RESOLUTION_MANTISSAS = (5, 2.5, 2, 1)  # candidates are these times a power of ten
_RESOLUTION_DECADES = 8  # powers of ten that are tried, downwards from the range of the readings
_MAX_RESOLUTION_SAMPLE = 50_000  # distinct values
_MIN_RESOLUTION_FRACTION = 0.9  # of the readings that must be multiples of the resolution
_MULTIPLE_TOLERANCE = 1e-4  # in units of the candidate
_MAX_MULTIPLE = 1e10  # beyond it, floating-point error approaches the tolerance
_MIN_MULTIPLES_IN_RANGE = 3

_MAX_SKEWNESS_SAMPLE = 200_000  # readings
_MIN_RELATIVE_RANGE = 1e-3  # range divided by maximum, below which a log transform is nearly linear
_MIN_SKEWNESS = 1  # at or below it, a channel is not log-transformed
# The ratio of these quantiles is 3 for an exponential distribution, and 2 for a half-normal one.
_TAIL_QUANTILES = (0.9, 0.999)
_MIN_TAIL_RATIO = 1.8
_MAX_SKEWNESS_RATIO = 0.8  # of the skewness after the transform to that before


class NumericProfiler:
    """Builds the channels of a scan's numeric columns in turn, and detects duplicates of earlier ones."""

    def __init__(self, scan: SourceScan) -> None:
        self._scan = scan
        self._condition_columns = set(map(scan.contract.get_condition_column, scan.contract.conditions))
        self._first_column_by_hash: dict[tuple[int, int], str] = {}

    def build_channel(self, name: str, readings: Array) -> Channel:
        """Return the channel of the column `name`, from its `readings`, with NaN for the missing ones."""
        parser = self._scan.numeric_parsers[name]
        spec = parser.spec
        min_reading = np.fmin.reduce(readings, initial=np.nan)
        if np.isnan(min_reading):
            contract = self._scan.contract
            problem = f"{name} has no usable readings; remove it from the contract"
            raise contract.make_error(contract.get_field_path(name), problem)

        is_condition = name in self._condition_columns
        dtype = find_common_type(parser.dtypes)
        if spec.counter:
            dtype = pa.float64() if pa.types.is_floating(dtype) else pa.int64()
        sample = sample_for_statistics(readings)
        distinct_values, counts = _count_distinct_values(readings, sample)
        resolution = spec.resolution or _estimate_resolution(distinct_values, counts)
        skewness_sample = np.repeat(distinct_values, counts)[:: 1 + counts.sum() // _MAX_SKEWNESS_SAMPLE]
        log_offset = estimate_log_offset(skewness_sample)
        is_amount = name in self._scan.contract.signals or log_offset is not None
        low, high = _infer_bounds(spec, min_reading, is_amount)
        if pa.types.is_integer(dtype) or pa.types.is_boolean(dtype):
            type_min, type_max = _get_integer_range(dtype)
            low = max(low, type_min, -_MAX_EXACT_INTEGER)
            high = min(high, type_max, _MAX_EXACT_INTEGER)
            resolution = max(1.0, round(resolution or 1))
        channel = Channel(
            name=name, dtype=str(dtype), unit=spec.unit, low=low, high=high, resolution=resolution
        )
        if spec.circular:
            return _make_circular(channel, distinct_values, dtype, spec.resolution, min_reading)

        has_states = (
            not (is_condition or spec.resolution or spec.counter)
            and _has_few_values(distinct_values, resolution)
            and counts.sum() >= _MIN_READINGS_PER_STATE * len(distinct_values)
        )
        return channel.model_copy(
            update={
                "states": distinct_values.tolist() if has_states else None,
                "log_offset": log_offset,
                "copy_of": None if spec.counter else self._find_duplicated_column(name, readings, sample),
                "counter": bool(spec.counter),
            }
        )

    def _find_duplicated_column(self, name: str, readings: Array, sample: Array) -> str | None:
        """Return the earlier column with the same `readings` as `name`, unless `name` is a condition."""
        # Only the sample is hashed. A checksum covers the other readings.
        content_hash = (zlib.crc32(sample.data), int(readings.view(np.uint64).sum()))
        first_column = self._first_column_by_hash.setdefault(content_hash, name)
        return None if first_column == name or name in self._condition_columns else first_column


def estimate_log_offset(readings: Array) -> float | None:
    """Return the offset c of the transform log(1 + x / c), if it makes `readings` much less skewed.

    c is a tenth of the median positive reading. Readings that are negative, nearly constant or not
    right-skewed give None. So do those under a ceiling, such as irradiance: a logarithm blurs their top.
    """
    if readings.min() < 0 or np.ptp(readings) <= _MIN_RELATIVE_RANGE * readings.max():
        return None
    shoulder, top = np.quantile(readings - readings.min(), _TAIL_QUANTILES)
    if top < _MIN_TAIL_RATIO * shoulder:
        return None
    offset = float(np.median(readings[readings > 0])) / 10
    skewness = _compute_skewness(readings)
    log_skewness = _compute_skewness(np.log1p(readings / offset))
    if skewness > _MIN_SKEWNESS and abs(log_skewness) < _MAX_SKEWNESS_RATIO * skewness:
        return offset
    return None


def _compute_skewness(values: Array) -> float:
    """Return the third standardized moment of `values`."""
    z_scores = (values - values.mean()) / values.std()
    return float((z_scores * z_scores * z_scores).mean())


def _infer_bounds(spec: Signal, min_reading: float, is_amount: bool) -> tuple[float, float]:
    """Return the bounds of generated values. `is_amount` is true of signals and of skewed columns."""
    if spec.counter:
        return 0.0, np.inf
    high = np.inf if spec.max is None else spec.max
    if spec.min is not None:
        return spec.min, high
    # A column that was never negative stays so. The exception is a strictly positive condition that is no
    # amount, for which a scenario may request negative values, such as frost in a warm climate.
    is_non_negative = min_reading == 0 or (min_reading > 0 and is_amount)
    return 0.0 if is_non_negative else -np.inf, high


def _get_integer_range(dtype: pa.DataType) -> tuple[int, int]:
    """Return the minimum and the maximum of an integer or boolean `dtype`."""
    if pa.types.is_boolean(dtype):
        return 0, 1
    limits = np.iinfo(str(dtype))
    return limits.min, limits.max


def _make_circular(
    channel: Channel,
    distinct_values: Array,
    dtype: pa.DataType,
    configured_resolution: float | None,
    min_reading: float,
) -> Channel:
    """Return `channel` as a direction in degrees, with bounds wide enough for a window to cross north."""
    # The steps of a compass with 4, 8 and 16 points.
    compass_steps = (points * DEGREES_PER_COMPASS_POINT for points in (4, 2, 1))
    compass_step = next((step for step in compass_steps if not (distinct_values % step).any()), None)
    if is_string_type(dtype):
        resolution = compass_step
    else:
        resolution = configured_resolution or compass_step or channel.resolution
    is_too_narrow = pa.types.is_integer(dtype) and dtype.bit_width < 16  # 8 bits cannot hold 360
    return channel.model_copy(
        update={
            "turn_from": -FULL_CIRCLE_DEGREES / 2 if min_reading < 0 else 0.0,
            "low": -2 * FULL_CIRCLE_DEGREES,
            "high": 2 * FULL_CIRCLE_DEGREES,
            "resolution": resolution,
            "dtype": "int16" if is_too_narrow else channel.dtype,
        }
    )


def _has_few_values(distinct_values: Array, resolution: float | None) -> bool:
    """Return whether there are few enough `distinct_values` for them to be a channel's states."""
    return len(distinct_values) <= (_MAX_STATES_WITH_RESOLUTION if resolution else MAX_LEVELS)


def _count_distinct_values(readings: Array, sample: Array) -> tuple[Array, Array]:
    """Return the sorted distinct values of `sample`, and their counts.

    If they are few enough to be states, a rare one must not be missed. All `readings` are then counted, and
    the counts are scaled to the size of the sample, rounding up.
    """
    distinct_values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    is_complete = len(sample) == len(readings)
    if is_complete or not _has_few_values(distinct_values, _estimate_resolution(distinct_values, counts)):
        return distinct_values, counts
    full_counts = pd.Series(readings, copy=False).value_counts(sort=False).sort_index()
    scaled_counts = -(-full_counts.to_numpy() * len(sample) // full_counts.sum())
    return full_counts.index.to_numpy(), scaled_counts


def _estimate_resolution(distinct_values: Array, counts: Array) -> float | None:
    """Return the largest round step of which nearly all readings are multiples, or None.

    Zero and the most frequent value are ignored: rainfall is nearly always 0, a multiple of every step.
    """
    if len(distinct_values) < 2:
        return None
    is_mode = np.arange(len(counts)) == counts.argmax()
    weights = np.where(is_mode, 0, counts) * (distinct_values != 0)
    if not weights.any():
        return 1.0 if (distinct_values % 1 == 0).all() else None
    max_exponent = int(np.floor(np.log10(np.ptp(distinct_values))))
    if len(distinct_values) > _MAX_RESOLUTION_SAMPLE:
        # Evenly spaced quantiles of the weighted distribution.
        ranks = np.linspace(1, weights.sum(), _MAX_RESOLUTION_SAMPLE)
        distinct_values = distinct_values[np.searchsorted(np.cumsum(weights), ranks)]
        weights = np.ones(_MAX_RESOLUTION_SAMPLE)

    for exponent in range(max_exponent, max_exponent - _RESOLUTION_DECADES, -1):
        for mantissa in _RESOLUTION_MANTISSAS:
            step = float(f"{mantissa}e{exponent}")
            multiples = distinct_values / step
            is_multiple = np.abs(multiples - np.rint(multiples)) < _MULTIPLE_TOLERANCE
            is_multiple &= (np.abs(multiples) >= 0.5) & (np.abs(multiples) < _MAX_MULTIPLE)
            if weights[is_multiple].sum() < _MIN_RESOLUTION_FRACTION * weights.sum():
                continue
            # A step about as wide as the whole range is a coincidence, unless it is the 1 of a flag.
            if step == 1 or np.ptp(multiples) >= _MIN_MULTIPLES_IN_RANGE:
                return step
    return None
