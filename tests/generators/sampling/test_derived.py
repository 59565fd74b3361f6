"""Finding and computing channels that are functions of others."""

import numpy as np
import pytest

from tailsmith.generators.sampling.derived import (
    DerivedChannel,
    find_derived_channels,
    get_derived_arrays,
    load_derived_channels,
)
from tests.support.ingest_inputs import ingest_frame, make_frame

ROW_COUNT = 6000
FUNCTIONS = {
    "saturating curve": lambda a, b, c: np.clip(a - 3, 0, 4) ** 3,
    "function of two": lambda a, b, c: 100 * np.exp((a - b) / 15),
    "total": lambda a, b, c: a + 2 * b - c,
}


def ingest_source(function, noise=0.0):
    """Return windows of the channel y = `function`(a, b, c) + noise, followed by those three conditions."""
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(0, 10, (3, ROW_COUNT))
    y = function(a, b, c)
    y = y + noise * y.std() * rng.normal(size=ROW_COUNT)
    y[::100] = y[1::100]  # as filled rows do, these break the relation
    frame = make_frame(ROW_COUNT, a=a, b=b, c=c, y=y)
    return ingest_frame(frame, window=12, signals=["y"], conditions={"a": {}, "b": {}, "c": {}})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_relation_is_found_stored_and_applied(name):
    windows = ingest_source(FUNCTIONS[name])
    relations = find_derived_channels(windows, np.random.default_rng(0))
    (relation,) = load_derived_channels(get_derived_arrays(relations))
    values = np.random.default_rng(1).uniform(1, 9, (20, 12, 4))
    relation.apply(values)
    expected = FUNCTIONS[name](*values.transpose(2, 0, 1)[1:])
    np.testing.assert_allclose(values[:, :, 0], expected, atol=0.02 * expected.std())


def test_channel_with_own_noise_is_not_derived():
    assert find_derived_channels(ingest_source(FUNCTIONS["total"], noise=0.1), np.random.default_rng(0)) == []


def test_rarely_changing_channel_is_not_derived():
    windows = ingest_source(lambda a, b, c: (np.arange(ROW_COUNT) % 53 == 5) * 1.5 * b)
    assert find_derived_channels(windows, np.random.default_rng(0)) == []


def test_curve_continues_beyond_the_rows_that_it_was_fitted_on():
    x = np.linspace(2, 8, 500)
    value_range = np.array([[0.0, 0.0], [30.0, 10.0]])
    relation = DerivedChannel.fit(np.column_stack([3 * x, x]), [0, 1], value_range)
    np.testing.assert_allclose(relation.predict(np.array([[0, 0.5], [0, 9.5]])), [1.5, 28.5])


def test_window_is_unchanged_when_predictor_is_extrapolated():
    (relation,) = find_derived_channels(ingest_source(FUNCTIONS["total"]), np.random.default_rng(0))
    values = np.full((1, 12, 4), 30.0)
    relation.apply(values)
    assert (values == 30).all()
