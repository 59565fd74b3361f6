"""Calendars, elapsed time, and the end of a source's clock."""

import numpy as np
import pandas as pd
import pytest

from tailsmith import InputError
from tailsmith.generators.sampling.dates import shift_starts_after
from tailsmith.windows.tables import build_time_column, find_regular_windows
from tests.support.ingest_inputs import ingest_frame, make_frame


def make_office_frame(day_count=140, **keys):
    """Return hourly rows from 08:00 to 16:00 on weekdays."""
    frame = make_frame(24 * day_count, **keys)
    return frame[(frame.t.dt.day_of_week < 5) & frame.t.dt.hour.between(8, 16)]


def build_generated_times(windows, step_count):
    """Return the published times of samples of `step_count` steps that are modelled on `windows`."""
    clock = windows.schema.clock
    start = shift_starts_after(windows.start, windows.schema, clock.last)
    return build_time_column(start, clock, step_count).to_pandas()


@pytest.mark.parametrize(
    ("start", "freq", "row_count", "is_open", "window"),
    [
        ("2024-01-01", "D", 1000, lambda t: t.day_of_week < 5, 14),
        ("2024-01-03 09:00", "D", 1000, lambda t: ~t.day_of_week.isin([4, 5]), 5),
        ("2024-01-01", "h", 3000, lambda t: t.day_of_week < 6, 24),
        ("2024-01-01 00:30", "h", 5000, lambda t: (t.day_of_week < 5) & t.hour.between(6, 16), 11),
        ("2024-01-01", "h", 3000, lambda t: ~t.hour.between(6, 21), 8),
        ("2024-01-01", "min", 8000, lambda t: t.hour.between(9, 16), 30),
        (pd.Timestamp("2024-01-01", tz="Europe/Rome"), "h", 9000, lambda t: t.hour.between(8, 16), 9),
    ],
)
def test_generated_times_follow_the_calendar(start, freq, row_count, is_open, window):
    frame = make_frame(row_count, start, freq)
    frame = frame[is_open(frame.t.dt)]
    windows = ingest_frame(frame, window=window, stride=window)
    clock = windows.schema.clock
    assert np.isin(windows.values, frame.x).all()
    assert (windows.previous_indices[1:] >= 0).all()
    assert build_time_column(windows.start, clock, window).to_pandas().isin(frame.t).all()

    times = build_generated_times(windows, 3 * window)
    assert is_open(times.dt).all()
    assert times.min() > frame.t.max()
    assert find_regular_windows(times, np.arange(len(times)).reshape(-1, 3 * window), clock).all()
    explicit = ingest_frame(frame, window=window, stride=window, calendar=clock.describe_calendar())
    assert explicit.schema.clock == clock


def test_windows_of_one_shift_start_with_the_shift():
    frame = make_frame(3000)
    windows = ingest_frame(frame[~frame.t.dt.hour.between(6, 21)], window=8, stride=8)
    assert set(build_generated_times(windows, 1).dt.hour) == {22}


def test_window_with_a_closed_step_is_not_regular():
    clock = ingest_frame(make_office_frame(), window=9, stride=9).schema.clock
    times = pd.Series(pd.to_datetime(["2025-01-03 16:00", "2025-01-06 08:00", "2025-01-04 08:00"]))
    assert find_regular_windows(times, np.array([[0, 1], [0, 2], [2, 1]]), clock).tolist() == [
        True,
        False,
        False,
    ]


def test_random_gaps_and_a_daily_calibration_are_no_calendar():
    frame = make_frame(24 * 28)
    is_present = np.random.default_rng(0).random(len(frame)) < 0.55
    for rows in (frame[is_present], frame[frame.t.dt.hour != 2]):
        assert ingest_frame(rows, window=4, stride=4, max_gap=3, frequency="1h").schema.clock.calendar is None


def test_contract_sets_or_disables_the_calendar():
    frame = make_office_frame()
    keys = {"window": 4, "stride": 4}
    inferred = ingest_frame(frame, **keys).schema.clock
    assert ingest_frame(frame, calendar="Mon-Fri 08:00-17:00", **keys).schema.clock == inferred
    assert ingest_frame(frame, calendar=[], **keys).schema.clock.calendar is None
    with pytest.raises(InputError, match=r"calendar: 180 rows lie outside .* Fri 2024-01-05 08:00"):
        ingest_frame(frame, calendar="Mon-Thu", **keys)
    with pytest.raises(InputError, match=r"calendar.*must end after it starts"):
        ingest_frame(frame, calendar="Mon 22:00-06:00", **keys)


@pytest.mark.parametrize(
    ("times", "time_format"),
    [
        (np.arange(60) / 10, "elapsed_s"),
        (np.arange(60) * 20 - 100, "elapsed_ms"),
        (pd.to_timedelta(np.arange(60), "h"), None),
    ],
)
def test_elapsed_time_is_published_as_it_was_written(times, time_format):
    frame = pd.concat(make_frame(60, cycle=cycle).assign(t=times) for cycle in range(40))
    windows = ingest_frame(frame, entity="cycle", time_format=time_format, window=60, stride=60)
    published = build_generated_times(windows, 60)
    assert published.tolist() == frame.t.tolist()
    assert find_regular_windows(published, np.arange(len(frame)).reshape(-1, 60), windows.schema.clock).all()


def test_elapsed_time_is_filtered_by_number_or_duration():
    frame = make_frame().assign(t=lambda rows: rows.x / 2)
    for bound in ("480", "8min"):
        assert len(ingest_frame(frame, time_format="elapsed_s", where=[f"t < {bound}"])) == 40


@pytest.mark.parametrize(
    "keys", [{"where": ["t < 2024-03-01"]}, {"where": {"site": "a"}}, {"train_until": "2024-02-29"}, {}]
)
def test_generated_times_follow_the_rows_that_are_not_used(keys):
    used = make_frame(site="a")
    unused = make_frame(24 * 700, start="2024-03-01", site="b" if keys else None)
    placeholder = make_frame(1, start="2106-02-07", site="b")
    frame = pd.concat([used, unused, placeholder])
    windows = ingest_frame(frame, entity="site", **keys)
    times = build_generated_times(windows, 24)
    assert unused.t.max() < times.min() < unused.t.max() + pd.Timedelta(days=400)
    assert windows.digest == ingest_frame(frame[: len(used)], entity="site", **keys).digest


def test_filtered_identifiers_are_skipped_without_changing_the_digest():
    frame = pd.concat(make_frame(24, cycle=cycle).assign(t=np.arange(24)) for cycle in range(50))
    keys = {"entity": "cycle", "where": ["cycle < 40"]}
    windows = ingest_frame(frame, **keys)
    assert windows.schema.identifiers[0].next == 50
    assert windows.digest == ingest_frame(frame[frame.cycle < 45], **keys).digest


@pytest.mark.parametrize("runs_when_closed", [True, False])
def test_counter_excludes_consumption_outside_the_calendar(runs_when_closed):
    increments = pd.Series(np.random.default_rng(0).integers(10, 30, 24 * 140))
    frame = make_office_frame()
    totals = (increments if runs_when_closed else increments[frame.index]).cumsum()
    signals = {"x": {"counter": True}}
    windows = ingest_frame(frame.assign(x=totals), window=9, stride=9, signals=signals, on_change=False)
    assert len(windows) == 100
    assert windows.values.max() < 30
    first_step = 1 if runs_when_closed else 0
    expected = increments[frame.index].to_numpy().reshape(-1, 9)
    assert np.array_equal(windows.values[1:, first_step:, 0], expected[1:, first_step:])
