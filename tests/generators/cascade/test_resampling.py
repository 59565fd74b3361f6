"""Resampling of windows with large summary errors."""

import numpy as np

from tailsmith.generators.cascade.resampling import Resampler


def test_resample_retries_only_rejected_windows_and_keeps_best_attempt():
    """Each window here is a single number, equal to its error."""
    requested_indices = []
    errors_by_round = iter([[3, 2.5, 5], [4, 0.2, 6, 0.3]])

    def decode(indices):
        requested_indices.append(indices.tolist())
        errors = np.array(next(errors_by_round))
        return errors, errors[:, None]

    first_attempts = np.array([0.5, 2, 2.9, 1e3])
    resampler = Resampler(error_scale=np.ones(1), threshold=np.ones(1))
    best = resampler.resample(first_attempts.copy(), first_attempts[:, None], decode, round_count=1)
    assert requested_indices == [[1, 2, 3], [3, 3, 3, 3]]
    assert best.tolist() == [0.5, 2, 2.5, 0.2]
