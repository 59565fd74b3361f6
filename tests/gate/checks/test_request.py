"""The `request` check counts the windows that violate the request."""

import numpy as np

from tests.support.gate import get_check


def test_request_counts_windows_outside_range(make_trial):
    trial = make_trial({"temperature": {"min": 22}})
    cool_values = trial.fold.values[~trial.is_requested(trial.fold)][:3]
    check = get_check(
        trial.validate(np.concatenate([trial.sample_real(), cool_values]), "request"), "request"
    )
    assert check.passed is False
    assert check.value == 3
