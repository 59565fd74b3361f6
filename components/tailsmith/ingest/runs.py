"""Run-length operations on one-dimensional arrays."""

import numpy as np

from tailsmith.arrays import Array


def find_runs(mask: Array) -> tuple[Array, Array]:
    """Return the start index and the exclusive end index of each run of True in `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def expand_runs(lengths: Array) -> tuple[Array, Array]:
    """Return, for each element of consecutive runs of `lengths`, its run's index and its offset in the run.

    For the lengths [2, 3], these are [0, 0, 1, 1, 1] and [0, 1, 0, 1, 2].
    """
    run_indices = np.repeat(np.arange(len(lengths)), lengths)
    run_starts = np.cumsum(lengths) - lengths
    return run_indices, np.arange(len(run_indices)) - run_starts[run_indices]
