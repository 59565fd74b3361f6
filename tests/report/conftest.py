"""Real windows of the simulator serve as the generated ones, so that no model has to be trained."""

import pytest

from tests.support.reports import HOT_TEMPERATURE, ValidatedRun, get_air_frame, ingest_frame


@pytest.fixture(scope="session")
def air_windows():
    return ingest_frame(
        get_air_frame(),
        signals={"no2": {"min": 0}, "o3": {"min": 0, "unit": "µg/m³"}},
        conditions={"temperature": {"summary": "mean"}, "station": {"kind": "category"}},
    )


@pytest.fixture(scope="session")
def hot_run(air_windows):
    hot_values = air_windows.values[air_windows.conditions[:, 0] >= HOT_TEMPERATURE]
    return ValidatedRun.from_values(air_windows, hot_values, when={"temperature": {"min": HOT_TEMPERATURE}})
