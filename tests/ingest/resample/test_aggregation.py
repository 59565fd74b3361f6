"""Combining the readings within one step."""

import numpy as np
import pandas as pd
import pytest

from tests.support.ingest_inputs import (
    ingest_frame,
    make_frame,
)


@pytest.mark.parametrize("readings_per_hour", [2, 6])
def test_readings_are_averaged_at_coarser_frequency(readings_per_hour):
    frame = make_frame(1440 * readings_per_hour, freq=f"{60 // readings_per_hour}min")
    windows = ingest_frame(frame, frequency="1h")
    assert windows.values.ravel().tolist() == frame.resample("h", on="t").x.mean().tolist()


def test_sum_condition_counts_duplicate_rows_once_at_coarser_frequency():
    rain = np.random.default_rng(0).integers(0, 30, 1440 * 6) / 10
    frame = make_frame(1440 * 6, freq="10min", rain=rain)
    windows = ingest_frame(
        pd.concat([frame, frame[:6]]), frequency="1h", conditions={"rain": {"summary": "sum"}}
    )
    assert windows.conditions[:, 0] == pytest.approx(frame.resample("D", on="t").rain.sum())
