"""Fitting any estimator with sample weights."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from tailsmith.downstream.estimators import FixedUpdateMLP, fit_estimator
from tailsmith.downstream.task import Examples


@pytest.mark.parametrize(
    "estimator",
    [DummyRegressor(), make_pipeline(StandardScaler(), DummyRegressor()), KNeighborsRegressor(100)],
)
def test_weights_reach_estimators_with_and_without_sample_weight(estimator):
    targets = np.repeat([[0.0], [1.0]], 50, axis=0)
    training = Examples(np.zeros((100, 1)), targets, np.repeat([1.0, 3.0], 50))
    assert fit_estimator(estimator, training, seed=0).predict([[0]]) == pytest.approx(0.75, abs=0.011)


def test_default_forecaster_is_one_network_for_all_outputs():
    assert get_tags(FixedUpdateMLP()).target_tags.multi_output
