"""Fixtures for resolving scenarios."""

import pytest

from tailsmith.contracts import Scenario
from tailsmith.windows.resolve import resolve_request


@pytest.fixture
def resolve_keys(air):
    """`resolve_keys(**keys)` resolves a scenario of `keys` for the simulated source, or for `source`."""

    def resolve(source=air, /, **keys):
        return resolve_request(Scenario.from_dict({"name": "scenario"} | keys), source)

    return resolve
