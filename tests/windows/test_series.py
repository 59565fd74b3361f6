"""Joining windows into series, and splitting them again."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tailsmith.windows.series import SeriesLayout


@given(st.integers(2, 9), st.integers(0, 30), st.lists(st.integers(0, 8), min_size=1, max_size=3))
def test_split_series_inverts_join_windows(window_length, extra_steps, offsets):
    layout = SeriesLayout(2 * window_length + extra_steps, window_length, np.array(offsets) % window_length)
    first_series_id = 2
    series_ids = first_series_id + np.arange(5)
    windows = np.random.default_rng(0).random((5, layout.windows_per_series, window_length, 2))

    window_ids, complete_windows = layout.split_series(series_ids, layout.join_windows(series_ids, windows))

    window_series_ids, window_indices = np.divmod(window_ids, layout.windows_per_series)
    expected = windows[window_series_ids - first_series_id, window_indices]
    np.testing.assert_array_equal(complete_windows, expected)
    complete_counts = np.bincount(window_series_ids)[first_series_id:]
    assert np.all(complete_counts >= layout.length // window_length - 1)
