"""Outlier times, far from all others."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.ingest.time_outliers import find_time_outliers
from tests.support.ingest_inputs import ingest_frame, make_frame


@pytest.mark.parametrize(
    "outlier_times",
    [["2106-02-07"], ["1970-01-01", "2036-02-07", "2106-02-07"], pd.date_range("2000", periods=5, freq="h")],
)
def test_outlier_times_in_every_entity_are_dropped(outlier_times):
    outliers = pd.DataFrame({"t": pd.to_datetime(outlier_times), "x": 0.0})
    frame = pd.concat(pd.concat([make_frame(120), outliers]).assign(site=site) for site in range(25))
    windows = ingest_frame(frame, entity="site", window=6, stride=6)
    assert windows.ingest_statistics["rows_with_stray_time"] == 25 * len(outliers)
    assert windows.ingest_statistics["coverage"]["last"] == "2024-01-05 23:00:00"


def test_distant_times_are_kept_only_if_they_can_form_a_window():
    instants = np.r_[np.arange(1000), 10**6 + np.arange(24), np.full(30, 10**9)]
    assert np.flatnonzero(find_time_outliers(instants, [], 24)).tolist() == list(range(1024, 1054))


def test_long_tail_without_a_gap_is_kept():
    instants = np.r_[np.tile(np.arange(10), 200), np.arange(40)]
    assert not find_time_outliers(instants, [], 100).any()
