"""Fixtures for the tests of ingest."""

import pytest

from tests.support.ingest_inputs import make_reference_frame


@pytest.fixture
def reference_frame():
    return make_reference_frame()
