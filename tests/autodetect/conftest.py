"""Generated readings, and a function that infers their contract from CSV files."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.autodetect import infer_contract

ROW_COUNT = 960


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def readings(rng):
    """Hourly `o3` and `no2` with a daily cycle."""
    daily_cycle = np.sin(np.arange(ROW_COUNT) * 2 * np.pi / 24)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-03-01", periods=ROW_COUNT, freq="h"),
            "o3": (50 + 20 * daily_cycle + rng.normal(0, 2, ROW_COUNT)).round(1),
            "no2": (30 - 8 * daily_cycle + rng.normal(0, 1, ROW_COUNT)).round(1),
        }
    )


@pytest.fixture
def infer_csv(tmp_path):
    """A function that writes each frame as one CSV file, and returns the inferred contract and the result."""

    def write_and_infer(*frames, header=True, **overrides):
        for index, frame in enumerate(frames):
            frame.to_csv(tmp_path / f"{index}.csv", index=False, header=header)
        inferred = infer_contract(str(tmp_path), str(tmp_path), overrides)
        return inferred.windows.schema.contract, inferred

    return write_and_infer
