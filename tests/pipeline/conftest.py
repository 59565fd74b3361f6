"""A model and a published version of the simulated plant, which need no network."""

import pytest

import tailsmith
from tests.support.linear_source import CONTRACT, register_linear_generator, run_pipeline, simulate_plant


@pytest.fixture(scope="session")
def plant_model():
    with register_linear_generator():
        return tailsmith.fit(simulate_plant(), CONTRACT, generator="linear")


@pytest.fixture(scope="session")
def plant_version(tmp_path_factory):
    """plant/even@1: leaks balanced to 150 windows, with 60 controls. Tests must not modify its store."""
    with register_linear_generator():
        return run_pipeline(
            tmp_path_factory.mktemp("plant"),
            simulate_plant(),
            CONTRACT,
            name="even",
            balance={"by": "fault", "to": 150},
            controls=60,
        )
