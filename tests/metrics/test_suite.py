import subprocess
import sys

import numpy as np
import pytest

from tailsmith.arrays import Array
from tailsmith.errors import InputError
from tailsmith.metrics import MEASURES, SLOW_MEASURES, evaluate

REAL, GENERATED = np.random.default_rng(0).normal(size=(2, 30, 8, 3))
FDDS_METRICS = {"fdds", "fdds_lag_1", "fdds_mutual_information"}
LABELLED_METRICS = {"rocket_accuracy", "rocket_weighted_f1", "ecod_accuracy", "ecod_auc"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("real", "generated", "undefined"),
    [
        pytest.param(REAL, GENERATED, set(), id="ordinary"),
        pytest.param(REAL * [1, 0, 1], GENERATED, set(), id="constant channel"),
        pytest.param(0 * REAL + 0.1, 0 * GENERATED, {"novelty"}, id="all constant"),
        pytest.param(REAL, GENERATED * 1e30, set(), id="far away"),
        pytest.param(REAL[..., :1], GENERATED[..., :1], FDDS_METRICS, id="one channel"),
        pytest.param(REAL[:1], GENERATED[:1], {"novelty"}, id="one window"),
        pytest.param(REAL[:, :1], GENERATED[:, :1], FDDS_METRICS | {"acd", "novelty"}, id="one step"),
    ],
)
def test_evaluate_gives_value_or_reason_for_degenerate_data(
    real: Array, generated: Array, undefined: set[str]
) -> None:
    results = evaluate(real, generated, slow=False)
    assert [result.name for result in results] == [name for name in MEASURES if name not in SLOW_MEASURES]
    assert {result.name for result in results if result.value is None} == undefined | LABELLED_METRICS
    assert all(result.note if result.value is None else result.value >= 0 for result in results)


@pytest.mark.parametrize(
    ("generated", "reason"),
    [(np.where(GENERATED > 2, np.nan, GENERATED), "contain NaN"), (GENERATED[:0], "are empty")],
)
def test_every_metric_is_undefined_for_invalid_windows(generated: Array, reason: str) -> None:
    for result in evaluate(REAL, generated, only=set(MEASURES) - LABELLED_METRICS):
        assert result.value is None
        assert f"the generated windows {reason}" in result.note


def test_slow_metrics_state_their_minimum_size() -> None:
    notes = [result.note for result in evaluate(REAL[:1, :, :1], GENERATED[:1, :, :1], only=SLOW_MEASURES)]
    for note, requirement in zip(notes, ["10 windows", "2 channels", "2 windows", "50 windows"], strict=True):
        assert requirement in note


def test_unpaired_ed_uses_nearest_real_window_and_full_real_range() -> None:
    real = np.reshape([0, 4, 10], (3, 1, 1))
    generated = np.reshape([5, 1, 1], (3, 1, 1))
    (unpaired,) = evaluate(real, generated, only=["ed"])
    (paired,) = evaluate(real, generated, only=["ed"], paired=True)
    assert unpaired.value == pytest.approx(0.1)
    assert "nearest real" in unpaired.note
    assert (paired.value, paired.note) == (pytest.approx(1.7 / 3), "")


def test_evaluate_raises_for_invalid_arguments() -> None:
    with pytest.raises(InputError, match="unknown metric 'vsd'"):
        evaluate(REAL, GENERATED, only=["vsd"])
    with pytest.raises(InputError, match=r"\(8, 2\); expected \(8, 3\)"):
        evaluate(REAL, GENERATED[..., :2])


def test_importing_the_package_loads_no_large_library() -> None:
    script = "import sys, tailsmith.metrics; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"torch", "sklearn", "sktime", "pyod", "numba", "scipy", "dtaidistance"}
