"""A fold of the simulated source that the gate has not seen."""

import pytest

from tests.support.corruptions import GateTrial, split_off_fold


@pytest.fixture(scope="session")
def make_trial(air):
    """`make_trial(when)` returns a newly seeded trial for those conditions."""
    reference, fold = split_off_fold(air, seed=0)
    return lambda when: GateTrial.from_conditions(reference, fold, when)


@pytest.fixture
def trial(make_trial):
    """A trial that constrains no condition."""
    return make_trial({})
