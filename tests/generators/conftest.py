"""Fixtures for the tests of all generators."""

import numpy as np
import pytest

from tailsmith.contracts import Scenario
from tailsmith.generators.settings import Settings
from tailsmith.windows.resolve import resolve_independent_windows
from tests.support.models import fit_shared_model


@pytest.fixture(scope="session")
def air_model(air):
    """A cascade model of the simulated air quality source."""
    return fit_shared_model(air, Settings(effort="quick"))


@pytest.fixture(scope="session")
def generate_values():
    """`generate_values(model, **scenario_keys)` returns the windows, shape (windows, steps, channels)."""

    def generate(model, **scenario_keys):
        scenario = Scenario.from_dict({"name": "test", "windows": 300} | scenario_keys)
        request = resolve_independent_windows(scenario, model.schema, model.condition_sampler.real.conditions)
        return np.concatenate([batch.values for batch in model.generate(request)])

    return generate
