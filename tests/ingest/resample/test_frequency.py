"""Inferring or parsing the step and the phase of the time grid."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tests.support.ingest_inputs import ingest_frame, make_frame


def test_grid_keeps_phase_of_readings_at_half_past():
    windows = ingest_frame(make_frame(start="2024-01-01 00:30"))
    assert set(pd.to_datetime(windows.start).strftime("%H:%M")) == {"00:30"}
    assert windows.ingest_statistics["rows_off_grid"] == 0


def test_jittered_readings_move_to_nearest_step():
    frame = make_frame()
    frame["t"] += pd.to_timedelta(np.random.default_rng(0).integers(-200, 200, len(frame)), "s")
    assert ingest_frame(frame).values.ravel().tolist() == list(range(1440))


def test_irregular_readings_are_rejected_with_working_suggestion():
    frame = make_frame(4000)
    elapsed_seconds = np.random.default_rng(0).exponential(60, 4000).cumsum()
    frame["t"] = frame.t[0] + pd.to_timedelta(elapsed_seconds, "s")
    with pytest.raises(InputError, match=r"frequency: the readings are too irregular.*'frequency: 2min'"):
        ingest_frame(frame)
    assert len(ingest_frame(frame, frequency="2min")) > 70


@pytest.mark.parametrize("frequency", ["h", "1H", "60min", "60T", "1 Hour", "3600 seconds", "hourly"])
def test_frequency_accepts_each_spelling_of_one_hour(frequency):
    assert ingest_frame(make_frame(), frequency=frequency).schema.clock.step == pd.Timedelta(hours=1).value


@pytest.mark.parametrize(
    ("frequency", "message"),
    [
        *((frequency, "must be a duration") for frequency in ("60", "1M", "MS", "0h", "soon")),
        ("30min", "is finer than"),
    ],
)
def test_invalid_frequency_is_rejected(frequency, message):
    with pytest.raises(InputError, match=f"frequency: '{frequency}' {message}"):
        ingest_frame(make_frame(), frequency=frequency)


@pytest.mark.parametrize("frequency", [None, "1h"])
def test_duplicate_times_are_rejected_when_entity_is_omitted(frequency):
    with pytest.raises(InputError, match="entity: 1,440 of 2,880 rows have the same time"):
        ingest_frame(pd.concat([make_frame(), make_frame()]), frequency=frequency)


def test_integer_time_keeps_its_step_and_gaps():
    windows = ingest_frame(make_frame().assign(t=7 + 10 * np.arange(1440)).drop(range(24, 30)))
    assert windows.schema.clock.step == 10
    assert windows.start[:2].tolist() == [7, 487]
