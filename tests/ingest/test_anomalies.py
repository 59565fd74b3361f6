"""The most anomalous stretches of a source."""

import numpy as np
import pandas as pd

from tailsmith.ingest.summary.anomalies import find_anomalous_stretches
from tailsmith.windows import Windows
from tests.support.ingest_inputs import ingest_frame, make_frame


def make_noise(row_count, seed=0):
    x, y = np.random.default_rng(seed).normal(size=(2, row_count))
    return make_frame(row_count, x=x, y=y)


def test_shift_and_stuck_sensor_are_listed_with_entity_times_and_channel():
    frames = {site: make_noise(2400, seed).assign(site=site) for seed, site in enumerate("ab")}
    frames["a"].loc[240:311, "x"] += 6
    frames["b"].loc[960:1007, "y"] = 0.3
    stretches = find_anomalous_stretches(ingest_frame(pd.concat(frames), entity="site", signals=["x", "y"]))
    assert [
        (item.entity, item.first, item.last, item.channels)
        for item in sorted(stretches[:2], key=lambda item: item.first)
    ] == [
        ({"site": "a"}, "2024-01-11 00:00:00", "2024-01-13 23:00:00", {"x": "high"}),
        ({"site": "b"}, "2024-02-10 00:00:00", "2024-02-11 23:00:00", {"y": "flat"}),
    ]
    assert all(item.score < stretches[1].score / 2 for item in stretches[2:])


def test_stored_run_is_named_by_its_real_identifier():
    frame = make_noise(2400).assign(t=np.arange(2400) % 48, unit=700 - np.arange(2400) // 48)
    frame.loc[(frame.unit == 690) & (frame.t >= 24), "y"] -= 9
    windows = Windows.from_files(ingest_frame(frame, entity="unit", signals=["x", "y"]).to_files())
    stretch = find_anomalous_stretches(windows)[0]
    assert (stretch.entity, stretch.first, stretch.last) == ({"unit": "690"}, "step 24", "step 47")
    assert stretch.channels == {"y": "low"}


def test_constant_source_has_no_anomalies():
    assert find_anomalous_stretches(ingest_frame(make_frame(x=1.5))) == []
