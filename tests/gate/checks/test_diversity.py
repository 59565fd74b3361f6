"""The `diversity` check detects candidates that cover only one category."""

import pytest

from tests.support.gate import list_failed_parts


@pytest.fixture
def single_station_values(trial):
    values = trial.sample_real()
    return values[values[:, 0, trial.schema.channel_index_by_name["station"]] == 1]


def test_diversity_fails_for_single_category_when_unconstrained(trial, single_station_values):
    assert "frequencies of station" in list_failed_parts(
        *trial.validate(single_station_values, "diversity").checks
    )


def test_diversity_fails_for_single_category_when_two_are_requested(make_trial, single_station_values):
    verdict = make_trial({"station": ["centre", "harbour"]}).validate(single_station_values)
    assert list_failed_parts(*verdict.checks) == ["coverage of requested station"]
