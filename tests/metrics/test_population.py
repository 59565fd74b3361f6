import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import mutual_info_score

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics import correlations, fdds, mutual_informations, vds
from tailsmith.metrics.mmd import compute_squared_mmd

REAL = np.random.default_rng(0).normal(size=(30, 12, 3)).cumsum(axis=1) * [1, 10, 100]
GENERATED = np.random.default_rng(1).normal(size=(20, 12, 3)) * [1, 40, 100]


def compute_reference_mmd(x: Array, y: Array) -> float:
    def compute_mean_kernel(a: Array, b: Array) -> float:
        squares = np.subtract.outer(a.ravel(), b.ravel()) ** 2
        return sum(np.exp(-squares / (2 * v)).mean() for v in (0.01, 0.05, 0.1, 0.2, 0.5, 0.7, 1, 1.5, 2))

    return compute_mean_kernel(x, x) + compute_mean_kernel(y, y) - 2 * compute_mean_kernel(x, y)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 273), (15, 0), (100, 0), (1e4, 0), (1e12, -1e9)])
def test_mmd_matches_direct_formula_at_any_scale(scale: float, shift: float) -> None:
    rng = np.random.default_rng(0)
    x = rng.random(200)
    y = np.r_[np.zeros(50), rng.normal(size=250)] * scale + shift
    assert compute_squared_mmd(x, y) == pytest.approx(compute_reference_mmd(x, y), abs=1e-5)


def test_mmd_is_accurate_for_point_masses_between_grid_points() -> None:
    for value in np.linspace(0.3, 0.301, 23):
        x = np.r_[0.0, np.full(99, value)]
        y = np.array([3 * value])
        assert compute_squared_mmd(x, y) == pytest.approx(compute_reference_mmd(x, y), abs=1e-5)


@pytest.mark.parametrize("bounds", [None, (np.array([-9, -90, 0]), np.array([9, 50, 70]))])
def test_vds_is_the_mean_mmd_of_scaled_channels(bounds: tuple[Array, Array] | None) -> None:
    low, high = bounds or (REAL.min(axis=(0, 1)), REAL.max(axis=(0, 1)))
    x = (REAL - low) / (high - low)
    y = (GENERATED - low) / (high - low)
    expected = np.mean([compute_reference_mmd(x[..., c], y[..., c]) for c in range(3)])
    assert vds(REAL, GENERATED, bounds=bounds) == pytest.approx(expected, abs=1e-5)


def test_vds_detects_shift_of_constant_channel() -> None:
    real = np.full((3, 4, 1), 7.0)
    assert vds(real, real + 0.5) == pytest.approx(
        compute_reference_mmd(np.zeros(1), np.full(1, 0.5)), abs=1e-5
    )


def test_vds_subsample_adds_seeded_noise() -> None:
    first, repeated, other = (vds(REAL, REAL, subsample=50, seed=seed) for seed in (1, 1, 2))
    assert vds(REAL, REAL) == 0 < first == repeated != other


def test_vds_rejects_reversed_bounds() -> None:
    with pytest.raises(InputError, match="low ≤ high"):
        vds(REAL, GENERATED, bounds=(np.ones(3), np.zeros(3)))


def compute_scipy_correlations(windows: Array, lag: int) -> Array:
    pairs = [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)] if lag else [(0, 1), (0, 2), (1, 2)]
    t = np.array([t for t in range(12) if 0 <= t + lag < 12])
    return np.array([pearsonr(windows[:, t, i], windows[:, t + lag, j], axis=1)[0] for i, j in pairs]).T


@pytest.mark.parametrize("lag", [0, 2, -3])
def test_correlations_and_fdds_match_scipy(lag: int) -> None:
    generated = np.random.default_rng(2).normal(size=(300, 12, 3))  # more than one chunk
    x = compute_scipy_correlations(REAL, lag)
    y = compute_scipy_correlations(generated, lag)
    np.testing.assert_allclose(correlations(generated, lag), y, atol=1e-12)
    expected = np.mean([compute_reference_mmd(a, b) for a, b in zip(x.T, y.T, strict=True)])
    assert fdds(REAL, generated, lag=lag) == pytest.approx(expected, abs=1e-5)


def test_correlation_ignores_rounding_error_but_not_small_signal() -> None:
    wave = np.tile([1.0, -1.0], 12)
    channels = [wave, np.full(24, 0.1), np.where(wave > 0, 0.1 + 0.2, 0.3), 0.5 + 1e-9 * wave, -1e-200 * wave]
    assert correlations(np.stack(channels, axis=1)[None])[0, :4] == pytest.approx([0, 0, 1, -1])


def test_mutual_information_matches_scikit_learn() -> None:
    levels = np.random.default_rng(0).integers(3, size=(5, 27, 2))  # 27 steps make 3 bins
    expected = [mutual_info_score(*window.T) for window in levels]
    assert mutual_informations(levels)[:, 0] == pytest.approx(expected)


def test_mutual_information_detects_uncorrelated_dependency() -> None:
    x = np.tile([-1.0, 0.0, 1.0], 9)
    dependent, independent = (np.stack([x, y], axis=1)[None] for y in (x**2, np.repeat([0.0, 1.0, 2.0], 9)))
    entropy = np.log(3) - 2 / 3 * np.log(2)
    assert fdds(dependent, independent) == pytest.approx(0, abs=1e-9)
    expected = compute_reference_mmd(np.array([entropy]), np.zeros(1))
    assert fdds(dependent, independent, dependency="mutual_information") == pytest.approx(expected, abs=1e-5)
