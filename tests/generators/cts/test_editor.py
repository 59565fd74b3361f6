"""The latent editor and its trend, on latents with a known dependence on the conditions."""

import numpy as np
import pytest

from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.cts.editor import LatentEditor
from tailsmith.generators.cts.trend import Trend


@pytest.fixture(scope="module")
def editor():
    """Latent 0 is twice condition 0. Latent 1 is noise whose scale increases with condition 1."""
    rng = np.random.default_rng(0)
    points = rng.uniform(-1.7, 1.7, (3000, 2))
    noise = rng.normal(size=3000) * (1 + 0.2 * points[:, 1])
    return LatentEditor.fit(points, np.zeros(2, int), np.column_stack([2 * points[:, 0], noise]), CtsConfig())


def test_edit_extrapolates_dependent_latent_and_preserves_independent_one(editor):
    latents = editor.latents[:300]
    points = editor.points[:300]
    edited = editor.edit(latents, points, np.column_stack([np.full(300, 2.5), points[:, 1]]))
    np.testing.assert_allclose(edited[:, 0], 5, atol=0.1)
    assert np.corrcoef(edited[:, 1], latents[:, 1])[0, 1] > 0.85


def test_edit_rescales_residual_to_target_conditions(editor):
    rows = np.flatnonzero(editor.points[:, 1] > 1)
    edited = editor.edit(editor.latents[rows], editor.points[rows], editor.points[rows] * [1, -1])
    expected_std = editor.latents[editor.points[:, 1] < -1, 1].std()
    assert edited[:, 1].std() == pytest.approx(expected_std, rel=0.2)


def test_edit_is_independent_of_other_inputs_in_batch(editor):
    inputs = (editor.latents[:40], editor.points[:40], editor.points[40:80])
    np.testing.assert_allclose(editor.edit(*inputs)[7:8], editor.edit(*(array[7:8] for array in inputs)))


def test_trend_removes_effect_of_narrow_condition_range(rng):
    points = rng.uniform(-2, 2, (2000, 1))
    is_inside = np.abs(points[:, 0]) < 0.3
    latents = is_inside[:, None] + 0.1 * rng.normal(size=(2000, 1))
    trend = Trend.fit(points, np.zeros(1, int), latents)
    shifted = latents[is_inside] + trend.predict(points[is_inside] + 1.2) - trend.predict(points[is_inside])
    assert shifted.mean() == pytest.approx(0, abs=0.2)
