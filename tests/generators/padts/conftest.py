"""Fixtures for the tests of `padts`."""

import pytest

from tailsmith.generators.training.devices import use_torch_seed


@pytest.fixture(autouse=True)
def _torch_seed():
    with use_torch_seed(0):
        yield
