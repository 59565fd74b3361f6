"""Where windows start, and what they leave unused."""

import numpy as np
import pandas as pd
from hypothesis import assume, given
from hypothesis import strategies as st

from tailsmith.ingest.runner import InsufficientDataError
from tests.support.ingest_inputs import ingest_frame, make_frame, make_irregular_entities


def test_windows_start_at_midnight_regardless_of_first_row_and_gaps():
    windows = ingest_frame(make_frame(start="2024-01-01 07:00").drop(range(200, 230)))
    assert set(pd.to_datetime(windows.start).strftime("%H:%M")) == {"00:00"}
    assert windows.values[0, 0, 0] == 17


def test_weekly_windows_start_on_mondays():
    frame = make_frame(400, start="2024-01-03", freq="D")
    windows = ingest_frame(frame.assign(t=frame.t.dt.date), window=7, stride=7)
    assert set(pd.to_datetime(windows.start).day_name()) == {"Monday"}
    assert windows.schema.clock.kind == "date"


def test_cycles_are_one_window_each_in_natural_order():
    row_indices = np.arange(1440)
    frame = make_frame(cycle=[f"run{index}" for index in row_indices // 24]).assign(t=row_indices % 24 + 5)
    windows = ingest_frame(frame, entity="cycle")
    assert windows.position.tolist() == windows.values[:, 0, 0].tolist() == list(range(0, 1440, 24))
    assert [identifier.name for identifier in windows.schema.identifiers] == ["cycle"]


def test_windows_do_not_span_consecutive_entities():
    windows = ingest_frame(make_frame(site=["a"] * 732 + ["b"] * 708), entity="site")
    assert len(windows) == 59
    assert windows.schema.channels[1].steady


def test_unused_steps_and_entities_are_counted():
    frame = pd.concat([make_frame(1445, site="a"), make_frame(30, site="b"), make_frame(9, site="c")])
    windows = ingest_frame(frame, entity="site")
    assert len(windows) == 61
    assert windows.ingest_statistics["steps_in_no_window"] == 20
    assert windows.ingest_statistics["series_without_a_window"] == 1


def test_overlapping_windows_are_added_to_short_source_unless_stride_is_set():
    windows = ingest_frame(make_frame(), stride=None)
    assert (~windows.is_overlapping).sum() == 60
    assert windows.is_overlapping.sum() == 1440 - 23 - 60
    assert not ingest_frame(make_frame(), stride=24).is_overlapping.any()


@given(
    seed=st.integers(0, 2**32),
    lengths=st.lists(st.integers(400, 900), min_size=1, max_size=4),
    window_length=st.integers(2, 12),
    stride=st.integers(1, 12),
)
def test_windows_are_exactly_the_complete_runs_on_the_stride(seed, lengths, window_length, stride):
    frame = make_irregular_entities(seed, lengths)
    try:
        windows = ingest_frame(frame, entity="site", window=window_length, stride=stride, max_gap=0)
    except InsufficientDataError:
        assume(False)
    present_values = set(frame.x)
    hours_since_origin = (frame.t - pd.Timestamp("1970-01-05")) // pd.Timedelta(hours=1)
    first_values = sorted(frame.x[hours_since_origin % stride == 0])
    candidates = [[first + step for step in range(window_length)] for first in first_values]
    expected_windows = [window for window in candidates if present_values.issuperset(window)]
    assert windows.values[:, :, 0].tolist() == expected_windows
    expected_starts = frame.set_index("x").t[[window[0] for window in expected_windows]]
    assert (pd.to_datetime(windows.start) == expected_starts).all()
