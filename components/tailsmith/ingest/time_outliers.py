"""Finding outlier times, such as 1970 or 2106, which a logger writes when its clock is unset."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tailsmith.arrays import Array
from tailsmith.ingest.subsample import sample_for_statistics

_ROWS_PER_OUTLIER = 10  # at most a tenth of the rows at each end of the time range can be outliers


def find_time_outliers(instants: Array, entity_codes: Iterable[Array], window_length: int) -> Array:
    """Return the mask of the `instants` that are further from the rest than the rest span.

    A row is no outlier if its entity has `window_length` different times near it, enough for a window.
    `entity_codes` yields each entity column, shape (rows,), and is consumed only if some times are distant.
    """
    sample = sample_for_statistics(instants)
    trim_count = len(sample) // _ROWS_PER_OUTLIER
    end_ranks = [trim_count, len(sample) - 1 - trim_count]
    earliest, latest = np.partition(sample, end_ranks)[end_ranks].tolist()
    if earliest == latest:
        return np.zeros(len(instants), dtype=bool)
    latest = _extend_range(earliest, latest, instants[instants > latest])
    earliest = -_extend_range(-latest, -earliest, -instants[instants < earliest])
    is_outlier = (instants < earliest) | (instants > latest)
    if not is_outlier.any():
        return np.asarray(is_outlier)

    distant_times = instants[is_outlier]
    entity_keys = [codes[is_outlier] for codes in entity_codes]
    order = np.lexsort([distant_times, *entity_keys])
    starts_cluster = np.diff(distant_times[order].astype(float), prepend=-np.inf) > float(latest - earliest)
    for codes in entity_keys:
        starts_cluster[1:] |= np.diff(codes[order]) != 0
    time_counts = pd.Series(distant_times[order]).groupby(starts_cluster.cumsum()).transform("nunique")
    is_outlier[np.flatnonzero(is_outlier)[order]] = time_counts.to_numpy() < window_length
    return np.asarray(is_outlier)


def _extend_range(start: int, end: int, later_times: Array) -> int:
    """Return `end` extended over `later_times`, up to the first gap that is longer than the range so far."""
    while True:
        is_near = later_times <= float(2 * end - start)
        if not is_near.any():
            return end
        end = int(later_times[is_near].max())
        later_times = later_times[~is_near]
