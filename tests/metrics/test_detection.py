import numpy as np
import pytest

from tailsmith.metrics import UndefinedMetric, detection_score
from tailsmith.metrics.detection import compute_window_features


def test_window_features_match_known_values() -> None:
    window = np.array([[0.0, 0, 4, 0], [1, 1, -1, 1]]).T[None]
    statistics = [1, 0.5, np.sqrt(3), np.sqrt(0.75), 0, -1, 4, 1]
    dynamics = [8 / 3, 4 / 3, 4, 2, 1 / 3, 1 / 3]
    assert compute_window_features(window)[0] == pytest.approx([*statistics, *dynamics, 4, 2, 4, 2, -1])


def test_detection_ignores_rounding_only_when_given_resolution() -> None:
    rng = np.random.default_rng(0)
    real = rng.normal(size=(200, 12, 1)).round()
    generated = rng.normal(size=(600, 12, 1))
    assert detection_score(real, generated) > 0.45
    # Without balanced sets, predicting the larger set would score 0.25.
    assert detection_score(real, generated, resolution=np.array([1.0])) < 0.12


def test_detection_is_undefined_for_too_few_windows() -> None:
    with pytest.raises(UndefinedMetric, match="at least 50 windows"):
        detection_score(np.zeros((20, 4, 1)), np.ones((20, 4, 1)))
