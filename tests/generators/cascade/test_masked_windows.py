"""Training on partial windows."""

import numpy as np
import pytest
import torch

from tailsmith.generators.cascade.flow import ResidualFlow
from tailsmith.generators.cascade.generator import CascadeGenerator
from tailsmith.generators.cascade.quantile_mapping import compute_quantile_table, compute_table_scores
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.settings import Settings
from tests.support.ingest_inputs import ingest_frame, make_frame
from tests.support.models import shorten_cascade_training


def test_unobserved_target_is_drawn_from_the_conditional_gaussian():
    torch.manual_seed(0)
    first, noise, independent = torch.randn(3, 4000)
    targets = torch.stack([first, 5 + 0.8 * first + 0.6 * noise, independent], 1)
    regressors = torch.zeros(4000, 1)
    flow = ResidualFlow(torch.nn.Identity(), 3, 1)
    residuals = flow.fit_gaussian(targets, regressors, 1e-3)
    is_unobserved = torch.tensor([False, True, False]).expand(4000, 3)
    partial = torch.tensor([2, torch.nan, 0]).expand(4000, 3)
    imputed = flow.impute_targets(partial, is_unobserved, regressors, residuals)
    assert torch.equal(imputed[:, [0, 2]], partial[:, [0, 2]])
    assert float(imputed[:, 1].mean()) == pytest.approx(5 + 0.8 * 2, abs=0.08)
    assert float(imputed[:, 1].std()) == pytest.approx(0.6, abs=0.04)


def test_scores_of_a_column_with_ties_are_normal():
    rng = np.random.default_rng(0)
    fitted, new = rng.normal(size=(2, 4000, 1)).clip(0)
    scores = compute_table_scores(new, compute_quantile_table(fitted), rng)
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.06)


def test_partial_windows_teach_their_signals_and_not_the_missing_one(monkeypatch):
    shorten_cascade_training(monkeypatch)
    rng = np.random.default_rng(0)
    mode = np.arange(300).repeat(6) % 3
    x = 10 * (mode > 0) + rng.normal(size=1800)
    y = np.where(mode == 2, np.nan, 10 * mode + rng.normal(size=1800))
    windows = ingest_frame(
        make_frame(1800, x=x, y=y, mode=mode),
        window=6,
        stride=6,
        signals=["x", "y"],
        conditions={"mode": {"kind": "category"}},
    )
    generator = CascadeGenerator.fit(windows.training, Settings(effort="quick"))
    values = generator.sample(WindowContext(np.full((200, 1), 2.0), windows.start[:200]), rng)
    assert np.median(values[:, :, 0]) == pytest.approx(10, abs=1)  # only partial windows have this mode
    assert np.median(values[:, :, :2].std(axis=1), axis=0) == pytest.approx(0.87, abs=0.3)
