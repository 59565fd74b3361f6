"""Diverse condition selection (DCS) and nearest neighbour search (NNS)."""

import numpy as np
import pytest

from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.selection import select_clusters, select_examples

DISTANCES = np.array([5, 0, 7, 3, 1, 6, 2, 4])
LATENTS = np.arange(12.0)[:, None]


def test_dcs_selects_nearest_and_furthest_clusters(rng):
    assert select_clusters(DISTANCES, CtsConfig(), rng).tolist() == [1, 4, 5, 2]


def test_selection_all_returns_every_cluster(rng):
    assert len(select_clusters(DISTANCES, CtsConfig(selection="all"), rng)) == 8


def test_random_selection_varies_and_has_no_duplicates(rng):
    selections = {tuple(select_clusters(DISTANCES, CtsConfig(selection="random"), rng)) for _ in range(20)}
    assert len(selections) > 10
    assert {len(set(clusters)) for clusters in selections} == {4}


@pytest.mark.parametrize(
    ("is_enabled", "expected"), [(True, [[2, 3], [8, 9]]), (False, [[0, 1, 2, 3], [8, 9, 10, 11]])]
)
def test_nns_selects_nearest_members_only_when_enabled(is_enabled, expected):
    members = np.split(np.arange(12), 3)
    selected = select_examples(np.array([5.2]), LATENTS, members, [0, 2], CtsConfig(nns=is_enabled))
    assert [indices.tolist() for indices in selected] == expected


@pytest.mark.parametrize(("recipe", "expected_counts"), [("default", [5, 1]), ("paper", [3, 2])])
def test_neighbour_count_scales_with_cluster_size_except_in_paper_recipe(recipe, expected_counts):
    members = np.split(np.arange(12), [10])
    config = CtsConfig.from_mapping({"recipe": recipe})
    selected = select_examples(np.zeros(1), LATENTS, members, [0, 1], config)
    assert [len(indices) for indices in selected] == expected_counts
