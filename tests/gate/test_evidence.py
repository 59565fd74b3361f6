"""Evidence levels and event counts. Conditions are (temperature, wind, rain, station)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tailsmith.gate import Reference
from tailsmith.gate.evidence import find_support
from tailsmith.windows import Request
from tests.support.corruptions import GateTrial


def find_evidence(windows, when, achieved_conditions):
    reference = Reference(windows)
    request = GateTrial.from_conditions(reference, windows, when).request
    return find_support(reference, request, np.array([achieved_conditions], dtype=float)).evidence


def test_events_are_runs_of_consecutive_dates_across_stations(air):
    is_hot = air.conditions[:, 0] >= 26
    dates = pd.Series(pd.to_datetime(np.unique(air.start[is_hot])))
    evidence = find_evidence(air, {"temperature": {"min": 26}}, [27, 2, 0, 0])
    assert evidence.level == "observed"
    assert evidence.windows == is_hot.sum()
    assert evidence.events == (dates.diff() != pd.Timedelta(days=1)).sum()


def test_evidence_is_sparse_for_hottest_days(air):
    maximum = air.conditions[:, 0].max()
    evidence = find_evidence(air, {"temperature": {"min": maximum - 0.3}}, [maximum - 0.1, 2, 0, 0])
    assert evidence.level == "sparse"


def test_evidence_is_extrapolated_above_real_maximum(air):
    temperature = air.conditions[:, 0].max() + 3
    assert find_evidence(air, {"temperature": temperature}, [temperature, 2, 0, 0]).level == "extrapolated"


def test_evidence_is_extrapolated_for_conditions_that_never_occur_together(air):
    heat = {"temperature": {"min": 27}}
    rain = {"rain": {"min": 50}}
    conditions = [28, 2, 60, 0]
    assert find_evidence(air, heat, conditions).level != "extrapolated"
    assert find_evidence(air, rain, conditions).level != "extrapolated"
    assert find_evidence(air, heat | rain, conditions).level == "extrapolated"


def test_evidence_is_in_sample_without_holdout(air):
    windows = replace(air, held_out=np.zeros_like(air.held_out))
    assert find_evidence(windows, {}, [20, 2, 0, 0]).level == "in-sample"


def test_controls_are_not_supported_by_windows_that_meet_the_excluded_request(air):
    reference = Reference(air)
    hot = GateTrial.from_conditions(reference, air, {"temperature": {"min": 26}}).request
    controls = Request(air.schema, 10, excluded=hot)
    support = find_support(reference, controls, reference.real.conditions[:10])
    np.testing.assert_array_equal(support.meets_request, reference.real.conditions[:, 0] < 26)
