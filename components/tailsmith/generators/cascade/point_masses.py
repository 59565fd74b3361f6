"""The exact values that a channel takes with positive probability.

Real readings repeat, saturate at a detection limit or are linearly interpolated. A continuous density gives
such exact values zero probability.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tailsmith.arrays import Array
from tailsmith.generators.cascade.mixture import LOGISTIC_COUNT, Region
from tailsmith.generators.cascade.tuning import POINT_MASSES
from tailsmith.generators.preprocessing.encoder import ChannelEncoder


class LikelihoodTargets(NamedTuple):
    """The arguments of `StepMixture.compute_log_likelihood` that describe the observed values."""

    bin_extents: Array  # (windows, channels, 2, steps): how far each value's bin extends below and above it
    point_mass_hits: Array  # (windows, channels, point masses, steps): which locations it equals
    regions: Array  # (windows, channels, steps): its `Region`


@dataclass(frozen=True, eq=False)
class PointMasses:
    """Each channel's special values, in the source's units. All attributes have shape (channels,).

    Attributes:
        mode: A value that is far more frequent than any other, or NaN.
        floor: A frequent low value at which readings are censored, such as a detection limit; or −∞.
        ceiling: A frequent high value at which readings are censored; or +∞.
        duplicate_of: The index of an earlier channel that often has exactly the same value, or −1.
        tolerance: Values this close are equal.
    """

    mode: Array
    floor: Array
    ceiling: Array
    duplicate_of: Array
    tolerance: Array

    @classmethod
    def fit(cls, values: Array) -> Self:
        """Return the point masses of `values`, shape (windows, steps, channels)."""
        rows = values.reshape(-1, values.shape[2])
        histograms = [np.unique(column, return_counts=True) for column in rows.T]
        sample = rows[:: 1 + len(rows) // POINT_MASSES.duplicate_sample_rows]
        mean_abs_diff = np.abs(np.diff(values, axis=1)).mean(axis=(0, 1))
        return cls(
            mode=np.array([find_dominant_value(distinct, counts) for distinct, counts in histograms]),
            floor=np.array([_find_floor(distinct, counts) for distinct, counts in histograms]),
            ceiling=np.array(
                [-_find_floor(-distinct[::-1], counts[::-1]) for distinct, counts in histograms]
            ),
            duplicate_of=np.array(
                [_find_duplicated_channel(sample, channel) for channel in range(rows.shape[1])]
            ),
            tolerance=POINT_MASSES.match_tolerance * mean_abs_diff + 1e-300,
        )

    def compute_locations(
        self, channel: int, previous: Tensor, second_previous: Tensor, current: Tensor
    ) -> Tensor:
        """Return the four point masses of `channel`'s next value, shape (4, ...); NaN where one is undefined.

        They are the previous value, the linear extrapolation of the last two, the mode, and the value of the
        duplicated channel. `previous`, `second_previous` and `current` hold all channels at those steps, with
        shape (channels, ...).
        """

        def fill_tensor(value: float) -> Tensor:
            return torch.full(previous.shape[1:], value, dtype=previous.dtype, device=previous.device)

        duplicated = self.duplicate_of[channel]
        duplicate = current[duplicated] if duplicated >= 0 else fill_tensor(np.nan)
        extrapolated = 2 * previous[channel] - second_previous[channel]
        return torch.stack([previous[channel], extrapolated, fill_tensor(self.mode[channel]), duplicate], 0)

    def match_fixed_values(self, values: Array) -> Array:
        """Return which `values`, shape (..., channels), equal their channel's mode, floor or ceiling."""
        return np.asarray((values == self.mode) | (values == self.floor) | (values == self.ceiling))

    def select_values(
        self, channel: int, components: Tensor, logistic_values: Tensor, locations: Tensor
    ) -> Tensor:
        """Return the value of `channel` for each of the sampled mixture `components`.

        A point mass gives its entry of `locations`. A logistic component, or an undefined point mass, gives
        its entry of `logistic_values`; all but the first component are clipped to the floor and ceiling.
        """
        clipped = logistic_values.clamp(self.floor[channel], self.ceiling[channel])
        candidates = torch.cat([logistic_values[None], clipped.expand(LOGISTIC_COUNT - 1, -1), locations], 0)
        selected = candidates.gather(0, components[None])[0]
        return torch.where(selected.isnan(), clipped, selected)

    def build_targets(self, encoder: ChannelEncoder, values: Array) -> LikelihoodTargets:
        """Return the likelihood's targets for `values` (windows, steps, channels) of `encoder`'s channels."""
        current = values.transpose(2, 0, 1)
        padded = torch.from_numpy(np.pad(current, ((0, 0), (0, 0), (2, 0)), constant_values=np.nan))
        bin_extents = []
        hits = []
        regions = []
        for channel, series in enumerate(current):
            half_width = POINT_MASSES.bin_half_width_factor * self.tolerance[channel]
            bin_extents.append(
                np.stack(encoder.compute_bin_extents(channel, series, half_width), axis=1, dtype=np.float32)
            )
            locations = self.compute_locations(channel, padded[..., 1:-1], padded[..., :-2], padded[..., 2:])
            is_hit = match_locations(locations, padded[channel, :, 2:], float(self.tolerance[channel]))
            hits.append(is_hit.numpy().swapaxes(0, 1))
            regions.append(self._classify_regions(channel, series))
        return LikelihoodTargets(
            np.stack(bin_extents, axis=1), np.stack(hits, axis=1), np.stack(regions, axis=1)
        )

    def _classify_regions(self, channel: int, values: Array) -> Array:
        """Return the `Region` of each of `channel`'s `values`."""
        floor = self.floor[channel]
        ceiling = self.ceiling[channel]
        regions = np.full(values.shape, Region.INSIDE, dtype=np.int8)
        regions[values == ceiling] = Region.ON_CEILING
        regions[values == floor] = Region.ON_FLOOR
        regions[(values < floor) | (values > ceiling)] = Region.OUTSIDE
        return regions


def match_locations(locations: Tensor, values: Tensor, tolerance: Tensor | float) -> Tensor:
    """Return which point mass `locations` equal `values`, within `PointMasses.tolerance`."""
    return (locations - values).abs() <= tolerance


def find_dominant_value(distinct: Array, counts: Array) -> float:
    """Return the one of the `distinct` values whose count is far above all other `counts`, or NaN."""
    largest, second_largest = np.sort(np.r_[counts, 0])[::-1][:2]
    min_count = POINT_MASSES.min_mode_ratio * second_largest + POINT_MASSES.min_fraction * counts.sum()
    return float(distinct[counts.argmax()]) if largest > min_count else np.nan


def _find_floor(distinct: Array, counts: Array) -> float:
    """Return a low value that is more frequent than the next one and than all lower ones together, or −∞.

    `distinct` holds the sorted values, and `counts` their frequencies.
    """
    counts_below = np.cumsum(counts) - counts
    next_counts = np.append(counts[1:], np.inf)
    is_floor = (
        (counts > counts_below)
        & (counts > next_counts)
        & (counts > POINT_MASSES.min_fraction * counts.sum())
        & (counts_below < POINT_MASSES.max_fraction_below_floor * counts.sum())
    )
    return float(distinct[np.where(is_floor, counts, 0).argmax()]) if is_floor.any() else -np.inf


def _find_duplicated_channel(rows: Array, channel: int) -> int:
    """Return the earlier column of `rows` whose dominant difference from `channel` is exactly 0, or −1."""
    if channel == 0:
        return -1
    candidate = int((rows[:, :channel] == rows[:, channel, None]).sum(axis=0).argmax())
    differences, counts = np.unique((rows[:, channel] - rows[:, candidate]).round(9), return_counts=True)
    return candidate if find_dominant_value(differences, counts) == 0 else -1
