"""Nearest-neighbour search with random tie-breaking, and sampling from logits."""

import numpy as np
import pytest

from tailsmith.generators.sampling.neighbours import TIE_BREAK_SCALE, find_neighbours, sample_categorical


@pytest.mark.parametrize("noise_first", [False, True])
def test_neighbours_are_sorted_by_euclidean_distance(noise_first):
    points = np.array([[6.0, 8.0], [3.0, 4.0], [0.0, -2.0]])
    rng = np.random.default_rng(0)
    distances, indices = find_neighbours(points, np.zeros((1, 2)), 2, rng, noise_first=noise_first)
    assert indices.tolist() == [[2, 1]]
    np.testing.assert_allclose(distances, [[2, 5]], atol=TIE_BREAK_SCALE)


def test_every_tied_point_is_selected():
    _, indices = find_neighbours(np.zeros((10, 1)), np.zeros((1000, 1)), 2, np.random.default_rng(0))
    assert set(indices.ravel()) == set(range(10))


def test_columns_are_sampled_with_softmax_probabilities():
    logits = np.tile(np.log([1, 3, 6]), (20_000, 1))
    columns = sample_categorical(logits, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(columns) / len(columns), [0.1, 0.3, 0.6], atol=0.015)
