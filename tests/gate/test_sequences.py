"""A long series counts as fewer independent blocks if the source is persistent."""

import numpy as np
import pytest

from tailsmith.gate import Reference
from tailsmith.gate.sequences import count_effective_blocks
from tests.support.gate import ingest_arrays
from tests.support.series_trials import SeriesTrial, split_off_series


def ingest_seasonal_source(amplitude):
    """Return 1,400 windows of noise, plus a cycle of 350 windows with `amplitude` in one of two signals."""
    values = np.random.default_rng(0).standard_normal((1400, 6, 2))
    values[:, :, 0] += amplitude * np.sin(2 * np.pi * np.arange(1400) / 350)[:, None]
    return ingest_arrays(values)


@pytest.mark.parametrize(
    ("amplitude", "window_count", "expected"), [(0, 56, 8), (3, 56, 1), (3, 7, 1), (3, 350, 52)]
)
def test_effective_block_count_follows_persistence(amplitude, window_count, expected):
    real = Reference(ingest_seasonal_source(amplitude)).real
    assert count_effective_blocks(real, window_count) == pytest.approx(expected, rel=0.3)


def test_real_series_within_one_season_passes():
    reference, fold = split_off_series(ingest_seasonal_source(3), seed=0, window_count=56)
    trial = SeriesTrial.from_series(reference, fold, {}, window_count=56, seed=0)
    assert trial.validate(trial.sample_real(), "vds", "dynamics").passed
