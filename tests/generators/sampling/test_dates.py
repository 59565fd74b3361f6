"""The start times of generated samples."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.generators.sampling.dates import postpone_past_transitions, shift_starts_after, widen_time_type
from tailsmith.windows import Clock
from tailsmith.windows.tables import build_time_column
from tests.support.ingest_inputs import ingest_frame, make_frame

HOUR = 3600 * 10**9


@pytest.mark.parametrize("day_count", [1, 7, 45])
def test_daily_cycle_stays_on_local_time_across_daylight_saving(day_count):
    clock = Clock(column="t", kind="timestamp", dtype="us", zone="Europe/Rome", step=HOUR, first=0, last=0)
    start = pd.date_range("2030-01-01", periods=365, unit="ns").asi8
    postponed = postpone_past_transitions(start, clock, 24 * day_count)
    times = build_time_column(postponed, clock, 24 * day_count).to_pandas()
    assert (times.dt.hour == np.arange(len(times)) % 24).all()
    assert ((postponed - start) % (7 * 24 * HOUR) == 0).all()
    assert (postponed != start).sum() <= 2 * (day_count + 1)


@pytest.mark.parametrize(("step", "dtype"), [(10, "int16"), (20, "int64")])
def test_step_numbers_follow_the_source_in_a_type_that_holds_them(step, dtype):
    frame = make_frame().assign(t=lambda rows: (rows.x * step).astype("int16"))
    windows = ingest_frame(frame)
    schema = windows.schema
    start = shift_starts_after(windows.start, schema, schema.clock.last)
    steps = build_time_column(start, widen_time_type(schema, schema.clock.last), schema.window_length)
    assert steps.type == dtype
    assert steps.to_numpy().min() > frame.t.max()
