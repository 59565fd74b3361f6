"""Counting events among real windows."""

import numpy as np


def test_count_events_merges_consecutive_days_across_entities(air):
    days = air.position // 24
    assert air.count_events(np.isin(days, [10, 11, 12, 14, 30])) == 3
