"""Fixtures for the tests of downstream tasks."""

import pytest

from tailsmith.downstream import estimators, teacher
from tests.support.machine_source import simulate_machine


@pytest.fixture(scope="session")
def machine_windows():
    return simulate_machine()


@pytest.fixture
def short_training_schedule(monkeypatch):
    monkeypatch.setattr(estimators, "_UPDATES_BY_LEARNING_RATE", {2e-2: 8})
    monkeypatch.setattr(estimators, "_TREE_COUNT", 8)
    monkeypatch.setattr(teacher, "_MAX_KERNEL_COMPONENTS", 20)
    monkeypatch.setitem(teacher._TREE_OPTIONS, "n_estimators", 3)
    monkeypatch.setattr(estimators, "_TREE_LEARNING_RATE", 0.5)
