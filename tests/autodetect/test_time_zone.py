"""The time zone that a second time column shows."""

import pandas as pd
import pytest


@pytest.mark.parametrize("zone", ["America/New_York", "-04:00"])
def test_local_times_beside_utc_give_time_zone(infer_csv, readings, zone):
    times = readings.time.dt.tz_localize("UTC")
    contract, _ = infer_csv(readings.assign(time=times, local=times.dt.tz_convert(zone)))
    assert pd.Timestamp("2024-04-01", tz=contract.timezone).utcoffset() == pd.Timedelta(hours=-4)
