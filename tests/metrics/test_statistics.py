import numpy as np
import pytest
from scipy.stats import kurtosis, skew

from tailsmith.metrics import acd, kd, mdd, sd


def test_skewness_and_kurtosis_differences_match_scipy() -> None:
    rng = np.random.default_rng(0)
    real = rng.gamma([1, 9], size=(40, 6, 2))
    generated = rng.gamma([4, 2], size=(30, 6, 2))
    for metric, moment in (sd, skew), (kd, kurtosis):
        differences = moment(real.reshape(-1, 2)) - moment(generated.reshape(-1, 2))
        assert metric(real, generated) == pytest.approx(np.abs(differences).mean())


def test_constant_channel_has_zero_skewness_kurtosis_and_autocorrelation() -> None:
    constant = np.full((1, 4, 1), 0.1)
    spike = np.array([0.0, 0, 0, 1]).reshape(1, 4, 1)
    assert sd(constant, spike) == pytest.approx(2 / np.sqrt(3))
    assert kd(constant, spike) == pytest.approx(2 / 3)
    assert acd(constant, spike) == pytest.approx(np.linalg.norm([-1 / 9, -1 / 3, -1]))


@pytest.mark.parametrize(("steps", "odd_lags"), [(4, 2), (100, 32)])
def test_acd_matches_known_value_for_alternating_windows(steps: int, odd_lags: int) -> None:
    constant = np.array([1.0, -1.0]).reshape(2, 1, 1) * np.ones((1, steps, 1))
    alternating = constant * (-1.0) ** np.arange(steps)[:, None]
    assert acd(constant, alternating) == pytest.approx(2 * np.sqrt(odd_lags))  # 1 against −1 at odd lags


@pytest.mark.parametrize(
    ("real", "generated", "expected"),
    [
        ([0, 10], [0, 10, 10, 0], 0),
        ([0, 10], [0, 0], 1),  # two of 50 bins are off by a density of 25
        ([0, 10], [5, 5], 2),
        ([0, 10], [0, 99], 0.5),  # the value outside the bins still counts towards the total
        ([3, 3], [3 - 1e-9, 3 + 1e-9], 0),
        ([3, 3], [3.2, 3.2], 2),
    ],
)
def test_mdd_matches_known_values(real: list[float], generated: list[float], expected: float) -> None:
    assert mdd(np.reshape(real, (-1, 1, 1)), np.reshape(generated, (-1, 1, 1))) == pytest.approx(expected)


def test_mdd_bins_each_step_on_its_own_range() -> None:
    real = np.array([[0, 0], [10, 5]])[..., None]
    assert mdd(real, np.zeros_like(real)) == pytest.approx((1 + 2) / 2)  # half the range, twice the density
