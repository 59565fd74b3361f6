import numpy as np
import pytest
from pyod.models.ecod import ECOD

from tailsmith.errors import InputError
from tailsmith.metrics import UndefinedMetric
from tailsmith.metrics.ecod import Ecod

TRAIN = np.random.default_rng(0).gamma(2, size=(200, 4)).round(1) * [1, -1, 5, 1]  # with ties


def test_scores_and_flags_match_pyod_on_single_rows() -> None:
    rows = np.vstack([TRAIN[:15], TRAIN[:15] * 3, TRAIN[:5] - 40])
    ecod = Ecod.fit(TRAIN)
    reference = ECOD(contamination=0.05).fit(TRAIN)
    assert ecod.threshold == pytest.approx(reference.threshold_)
    assert ecod.score(rows) == pytest.approx([reference.decision_function(row[None])[0] for row in rows])
    assert ecod.is_outlier(rows).tolist() == [bool(reference.predict(row[None])[0]) for row in rows]


def test_ecod_flags_every_row_in_large_batch_of_outliers() -> None:
    assert Ecod.fit(TRAIN).is_outlier(np.tile(TRAIN, (10, 1)) + 100).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_outlier_rate_matches_contamination_with_symmetric_and_constant_features() -> None:
    noise = np.random.default_rng(0).normal(size=(4000, 4))
    train, held_out = np.split(
        np.column_stack([noise, np.tile([0.0, 1.0], (5, 2000)).T, np.full(4000, 0.1)]), 2
    )
    assert Ecod.fit(train, contamination=0.1).is_outlier(held_out).mean() == pytest.approx(0.1, abs=0.025)


def test_score_rejects_nan_and_wrong_feature_count() -> None:
    ecod = Ecod.fit(TRAIN)
    with pytest.raises(UndefinedMetric, match="NaN"):
        ecod.score(np.full((1, 4), np.nan))
    with pytest.raises(InputError, match="3 features"):
        ecod.score(TRAIN[:, :3])
