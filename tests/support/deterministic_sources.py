"""Simulated sources whose windows are almost determined by time, and second recordings of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsmith.arrays import Array
from tailsmith.contracts import Contract
from tailsmith.gate import Reference
from tailsmith.ingest import ingest_table
from tailsmith.windows import Windows
from tests.support.corruptions import GateTrial

WINDOW_LENGTH = 24
WINDOW_COUNT = 420
SAMPLE_WINDOW_COUNT = 150
MAX_GAIN_ERROR = 0.01  # between two sensors that record one process


class Process(NamedTuple):
    """Two noise-free signals as a function of the time in windows, and how they are recorded."""

    compute_signals: Callable[[Array], tuple[Array, Array]]
    noise: float  # the standard deviation
    is_aligned: bool  # whether every recording starts at the same phase of a window


def _compute_cycle(phases: Array) -> tuple[Array, Array]:
    angles = 2 * np.pi * phases
    return np.sin(angles), np.sin(angles + 0.5) + 0.3 * np.sin(2 * angles)


def _compute_trend(times: Array) -> tuple[Array, Array]:
    return times / WINDOW_COUNT, np.sqrt(times / WINDOW_COUNT + 0.1)


def _compute_week(times: Array) -> tuple[Array, Array]:
    daily, other = _compute_cycle(times)
    is_weekend = times % 7 >= 5
    return daily * np.where(is_weekend, 0.4, 1), other - is_weekend


PROCESSES = {
    "periodic": Process(_compute_cycle, noise=0, is_aligned=True),
    "noisy_periodic": Process(_compute_cycle, noise=0.01, is_aligned=True),
    "oscillation": Process(lambda times: _compute_cycle(times * np.sqrt(2)), noise=0.001, is_aligned=False),
    "weekly": Process(_compute_week, noise=0.02, is_aligned=True),
    "trend": Process(_compute_trend, noise=0.0002, is_aligned=False),
    "noisy_trend": Process(_compute_trend, noise=0.003, is_aligned=False),
}


def record_process(process: Process, rng: np.random.Generator, offset: float = 0, gain: float = 1) -> Windows:
    """Return `process` with new noise, starting `offset` windows late and multiplied by `gain`."""
    times = offset + np.arange(WINDOW_COUNT * WINDOW_LENGTH) / WINDOW_LENGTH
    columns = {
        name: gain * signal + process.noise * rng.standard_normal(len(times))
        for name, signal in zip("xy", process.compute_signals(times), strict=True)
    }
    contract = {"name": "process", "source": "", "window": WINDOW_LENGTH, "signals": list(columns)}
    return ingest_table(pa.table(columns), Contract.from_dict(contract))


def build_process_trial(name: str, seed: int) -> GateTrial:
    """Return a trial whose fold is random windows of a second sensor's recording of the process `name`."""
    process = PROCESSES[name]
    rng = np.random.default_rng(seed)
    reference = Reference(record_process(process, rng))
    offset = 0 if process.is_aligned else rng.random()
    second = record_process(process, rng, offset, gain=1 + rng.uniform(-MAX_GAIN_ERROR, MAX_GAIN_ERROR))
    indices = rng.permutation(np.flatnonzero(~second.is_overlapping))[:SAMPLE_WINDOW_COUNT]
    return GateTrial.from_conditions(reference, second[np.sort(indices)], {}, seed)
