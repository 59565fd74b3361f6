"""The `seams` check passes real series, and fails concatenated independent windows, even when smoothed."""

import numpy as np
import pytest

from tailsmith.contracts import Scenario
from tailsmith.gate import Reference, run_gate
from tailsmith.gate.checks.seams import SeamsCheck
from tailsmith.gate.sequences import LinkedWindows
from tailsmith.windows.resolve import resolve_request
from tests.support.gate import build_frame, list_failed_parts

DAY_COUNT = 5
STEPS_PER_DAY = 24


def extract_real_series(windows, end_indices):
    return LinkedWindows(windows.values, windows.previous_indices).extract_segments(end_indices, DAY_COUNT)


@pytest.fixture(scope="module")
def real_series(air):
    return extract_real_series(air, np.arange(3, len(air), 23))


@pytest.fixture
def independent_days(real_series):
    """Shape (series, days, steps, channels). Each later day is from another series, except its station."""
    days = real_series.reshape(len(real_series), DAY_COUNT, STEPS_PER_DAY, -1).copy()
    for day in range(1, DAY_COUNT):
        days[:, day, :, :-1] = days[np.random.default_rng(day).permutation(len(days)), day, :, :-1]
    return days


@pytest.fixture(scope="module")
def find_failed_parts(air):
    """`find_failed_parts(values, **scenario_keys)` returns the names of the failed parts of `seams`."""
    reference = Reference(air)

    def validate_series(values, **scenario_keys):
        values = values.reshape(len(values), DAY_COUNT * STEPS_PER_DAY, -1)
        scenario = {"name": "series", "length": values.shape[1], "windows": len(values), **scenario_keys}
        request = resolve_request(Scenario.from_dict(scenario), air)
        frames = [build_frame(values, air.schema)]
        (check,) = run_gate(reference, request, frames, checks=[SeamsCheck()]).verdict.checks
        assert check.status != "uninformative"
        return set(list_failed_parts(check))

    return validate_series


def test_seams_passes_for_real_series(find_failed_parts, real_series):
    assert find_failed_parts(real_series) == set()


def test_jump_and_autocorrelation_fail_for_independent_windows(find_failed_parts, independent_days):
    expected = {"boundary jump", "autocorrelation at 1 window", "autocorrelation at 3 windows"}
    assert expected <= find_failed_parts(independent_days)


def test_autocorrelation_still_fails_when_boundaries_are_smoothed(find_failed_parts, independent_days):
    gaps = independent_days[:, :-1, -1:] - independent_days[:, 1:, :1]
    fade = np.array([1, 0.7, 0.3])[:, None]
    independent_days[:, 1:, :3] = (independent_days[:, 1:, :3] + gaps * fade).clip(0)
    failed_parts = find_failed_parts(independent_days)
    assert "boundary jump" not in failed_parts
    assert "autocorrelation at 1 window" in failed_parts


def test_only_smoothing_part_fails_when_real_boundaries_are_interpolated(find_failed_parts, real_series):
    days = real_series.reshape(len(real_series), DAY_COUNT, STEPS_PER_DAY, -1).copy()
    before, after = days[:, :-1, -2, :3], days[:, 1:, 1, :3]
    days[:, :-1, -1, :3] = (2 * before + after) / 3
    days[:, 1:, 0, :3] = (before + 2 * after) / 3
    assert find_failed_parts(days) == {"boundary smoothing"}


def test_continuation_jump_fails_when_series_ignores_last_real_readings(find_failed_parts, air):
    is_summer_in_hills = (air.conditions[:, 0] > 22) & (air.conditions[:, 3] == 2)
    values = extract_real_series(air, np.flatnonzero(is_summer_in_hills))
    assert "continuation jump" in find_failed_parts(values, continue_from="hills")
