"""The conditions of a series' next window, on a source with a calm and a volatile period."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tailsmith.generators.interface import WindowContext
from tailsmith.generators.sampling.conditions import ConditionSampler
from tailsmith.generators.sampling.history import find_consecutive_windows
from tailsmith.generators.sampling.transitions import ConditionTransitionModel
from tailsmith.windows import Request
from tests.support.ingest_inputs import ingest_frame


def sample_next_conditions(column, summary):
    """Return the real windows of the condition `column`, those that follow another, and samples for them."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2020-01-01", periods=len(column), freq="2h")
    frame = pd.DataFrame({"time": times, "weather": column, "load": rng.normal(size=len(column))})
    conditions = {"weather": {"summary": summary}}
    windows = ingest_frame(
        frame, time="time", window=12, stride=12, signals=["load"], conditions=conditions, holdout=0
    )
    sampler = ConditionSampler(windows.schema, WindowContext(windows.conditions, windows.start))
    model = ConditionTransitionModel.fit(sampler, windows)
    indices, history = find_consecutive_windows(windows)
    rows = np.arange(len(indices)).repeat(10)
    request = Request(windows.schema, len(rows))
    context = model.sample(request, np.arange(len(rows)), history[rows], windows.start[indices[rows]], rng)
    return windows, indices[rows], context.conditions


def test_calm_history_gets_smaller_changes_than_volatile_history():
    column = np.random.default_rng(1).normal(0, np.repeat([0.1, 2.0], 3000))
    windows, indices, conditions = sample_next_conditions(column, "mean")
    is_calm = indices < len(windows) // 2
    assert conditions[is_calm].std() < 0.25 * conditions[~is_calm].std()


def test_unconstrained_skewed_condition_sets_no_record():
    rng = np.random.default_rng(1)
    log_intensity = lfilter([0.4], [1, -0.95], rng.normal(size=6000))
    windows, _, conditions = sample_next_conditions(np.exp(log_intensity).round(1), "sum")
    assert np.quantile(windows.conditions, 0.99) < conditions.max() <= windows.conditions.max()


def test_model_is_restored_from_its_arrays_after_it_has_cached_others(air_model):
    model = air_model.transition_model
    assert model._residual_covariance.size  # cached on first use, as by a constrained series
    restored = ConditionTransitionModel(model.condition_sampler, **model.get_arrays())
    np.testing.assert_array_equal(restored.volatility, model.volatility)
