"""Explanations of edits of the simulated source."""

from dataclasses import replace

import numpy as np
import pytest

from tailsmith.generators.explanation import explain_edit
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tests.support.models import shorten_cts_training

STATION_CONDITION = 3


@pytest.fixture(scope="module")
def hot_day_edit(edit_of):
    return edit_of({"from": {"station": "hills"}, "dates": "2021-05-10", "set": {"temperature": 33}}).edit


@pytest.fixture(scope="module")
def explanation(air_cts, hot_day_edit):
    return explain_edit(air_cts, hot_day_edit)


def test_explanation_names_original_window_and_extrapolation(explanation):
    assert explanation.origin == "hills, 2021-05-10 00:00:00"
    assert explanation.changes[0].after == 33
    assert explanation.changes[0].how.startswith("extrapolated ")


def test_explanation_lists_nearest_and_furthest_clusters(explanation):
    ranks = [cluster.rank for cluster in explanation.clusters]
    assert (len(ranks), ranks[0], ranks[-1], explanation.all_clusters) == (25, 1, 50, 50)
    assert all(0 < len(cluster.neighbours) <= cluster.size for cluster in explanation.clusters)


def test_importance_is_near_zero_for_irrelevant_condition(air, hot_day_edit, rng, monkeypatch):
    shorten_cts_training(monkeypatch, step_count=60)
    wind = air.schema.channel_index_by_name["wind"]
    values = air.values.copy()
    values[:, :, wind] = rng.permutation(values[:, :, wind])
    model = Model.fit(replace(air, values=values), Settings("cts", "quick"))
    importance = explain_edit(model, hot_day_edit).importance
    assert importance["wind"] < 0.05
    assert importance["temperature"] > 0.2
    assert sum(importance.values()) == pytest.approx(1)


def test_decision_rules_hold_for_target_conditions(air_cts, hot_day_edit, explanation):
    names = [condition.name for condition in air_cts.schema.conditions]
    targets = dict(zip(names, hot_day_edit.target_conditions[0], strict=True))
    assert explanation.rules_after
    for name, operator, *operands in map(str.split, explanation.rules_after):
        if operator == "is":
            is_negated = operands[0] == "not"
            assert (operands[-1] == "hills") != is_negated
        else:
            assert (targets[name] > float(operands[0])) == (operator == ">")


def test_traversal_sweeps_changed_condition_by_default(explanation):
    traversal = explanation.traversal
    assert len(traversal.values) == 9
    assert traversal.values[-1] == 33
    assert (np.diff(traversal.signals["o3"].mean(axis=1)) > 0).all()


def test_traversal_covers_all_levels_of_category(air_cts, hot_day_edit):
    traversal = explain_edit(air_cts, hot_day_edit, STATION_CONDITION).traversal
    assert traversal.values == air_cts.schema.get_levels(STATION_CONDITION)
