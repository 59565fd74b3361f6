import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics import UndefinedMetric, dtw, ed, nearest_real, novelty

REAL = np.random.default_rng(0).normal(size=(300, 6, 2)) * [1, 50]
GENERATED = np.random.default_rng(1).normal(size=(280, 6, 2)) * [1, 50]
REAL_RANGE = np.ptp(REAL, axis=(0, 1))


def test_dtw_ignores_delay_that_ed_counts() -> None:
    early, late = np.array([[0, 8, 0, 0], [0, 0, 8, 0]]).reshape(2, 1, 4, 1)
    assert ed(early, late) == pytest.approx(np.sqrt(2))
    assert dtw(early, late) == 0


def test_dtw_matches_the_recurrence() -> None:
    def compute_reference_dtw(x: Array, y: Array) -> float:
        costs = np.full((7, 7), np.inf)
        costs[0, 0] = 0
        for i, j in np.ndindex(6, 6):
            costs[i + 1, j + 1] = np.sum((x[i] - y[j]) ** 2) + min(
                costs[i, j], costs[i + 1, j], costs[i, j + 1]
            )
        return float(np.sqrt(costs[6, 6]))

    expected = np.mean(
        [
            compute_reference_dtw(x / REAL_RANGE, y / REAL_RANGE)
            for x, y in zip(REAL[:9], GENERATED[:9], strict=True)
        ]
    )
    assert dtw(
        np.asfortranarray(REAL[:9]), GENERATED[:9], bounds=(0 * REAL_RANGE, REAL_RANGE)
    ) == pytest.approx(expected)


def test_ed_rejects_sets_of_different_sizes() -> None:
    with pytest.raises(InputError, match="300 real and 280 generated"):
        ed(REAL, GENERATED)


def test_nearest_real_matches_scipy() -> None:
    distances = cdist((GENERATED / REAL_RANGE).reshape(-1, 12), (REAL / REAL_RANGE).reshape(-1, 12))
    np.testing.assert_array_equal(nearest_real(REAL, GENERATED), distances.argmin(axis=1))


@pytest.mark.parametrize("overlap", [0, 20, 200])
def test_novelty_matches_scipy(overlap: int) -> None:
    x, y = (
        ((windows - windows.mean(axis=1, keepdims=True)) / REAL_RANGE).reshape(-1, 12)
        for windows in (REAL, GENERATED)
    )
    real_distances = cdist(x, x)
    real_distances[np.abs(np.subtract.outer(range(300), range(300))) <= overlap] = np.inf
    nearest_distances = real_distances.min(axis=1)
    expected = np.median(cdist(y, x).min(axis=1)) / np.median(
        nearest_distances[np.isfinite(nearest_distances)]
    )
    assert novelty(REAL, GENERATED, overlap=overlap) == pytest.approx(expected)


def test_novelty_is_zero_for_shifted_copies_with_few_queries() -> None:
    assert novelty(REAL, REAL + 3, queries=20) == pytest.approx(0, abs=1e-12)


def test_novelty_is_undefined_when_all_real_windows_overlap() -> None:
    with pytest.raises(UndefinedMetric, match="do not overlap"):
        novelty(REAL[:6], GENERATED, overlap=5)
