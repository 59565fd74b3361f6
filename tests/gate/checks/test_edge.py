"""The `edge` check tests the model on the held-out windows nearest to an extrapolated request."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from tailsmith.demo.simulator import TEMPERATURE_COEFFICIENTS, simulate_air_quality
from tailsmith.gate import Reference, run_gate
from tailsmith.ingest import ingest_table
from tests.support.corruptions import GateTrial
from tests.support.gate import build_frame, get_check

SIGNALS = slice(0, 3)
TEMPERATURE = 3


@pytest.fixture(scope="module")
def warm_values(air_contract):
    """Warm days from an independent run of the simulator."""
    windows = ingest_table(pa.Table.from_pandas(simulate_air_quality(days=1500, seed=1)), air_contract)
    return windows.values[windows.conditions[:, 0] > 21]


@pytest.fixture
def ideal_sampler(warm_values):
    """Moves warm days to the requested temperature with the simulator's true response."""
    rng = np.random.default_rng(0)
    coefficients = np.array(list(TEMPERATURE_COEFFICIENTS.values()))

    def sample_windows(request):
        values = warm_values[np.resize(rng.permutation(len(warm_values)), request.sample_count)]
        targets = request.row_targets[0] if request.row_targets else request.shared_constraints[0].values[0]
        shifts = targets - values[:, :, TEMPERATURE].mean(axis=1)
        values[:, :, TEMPERATURE] += shifts[:, None]
        values[:, :, SIGNALS] *= np.exp(shifts[:, None, None] * coefficients)
        return values

    return sample_windows


@pytest.fixture
def validate_with(air, ideal_sampler):
    """`validate_with(sampler)` returns the verdict on ideal windows at 35 °C, beyond the real data."""
    reference = Reference(air)
    request = GateTrial.from_conditions(reference, air, {"temperature": 35}).request
    request = replace(request, sample_count=1000)
    frame = build_frame(ideal_sampler(request), air.schema)
    return lambda sampler: run_gate(reference, request, [frame], sampler=sampler).verdict


def test_edge_passes_for_ideal_sampler(validate_with, ideal_sampler):
    verdict = validate_with(ideal_sampler)
    assert verdict.passed
    assert get_check(verdict, "edge").status == "passed"


def test_only_edge_fails_when_sampler_reverses_time(validate_with, ideal_sampler):
    assert validate_with(lambda request: ideal_sampler(request)[:, ::-1]).named("failed") == ["edge"]


def test_edge_is_uninformative_without_sampler(validate_with):
    assert get_check(validate_with(None), "edge").status == "uninformative"
