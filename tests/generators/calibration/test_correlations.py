"""The correction of correlations, on windows whose second channel should follow the first."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.generators.calibration.correlations import CorrelationCorrection, compute_correlations
from tests.support.ingest_inputs import ingest_frame

CHANNELS = [0, 1, 2]
WINDOW_LENGTH = 24


def simulate_windows(seed, coupling):
    """Return 300 windows of a smooth channel, a noisy one that follows it by `coupling`, and a third."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(3, 300, WINDOW_LENGTH))
    smooth = 2 * np.sin(np.arange(WINDOW_LENGTH) / 4 + rng.uniform(0, 2 * np.pi, (300, 1)))
    return np.stack([smooth, coupling * smooth + noise[1], noise[2]], axis=2)


@pytest.fixture(scope="module")
def real():
    frame = pd.DataFrame(np.concatenate(simulate_windows(0, coupling=1)), columns=["a", "b", "c"])
    return ingest_frame(
        frame, time=None, window=WINDOW_LENGTH, stride=WINDOW_LENGTH, signals=list(frame), holdout=0
    )


def fit_correction(real, pilot):
    return CorrelationCorrection.fit(real.schema, CHANNELS, pilot, real.values, block_count=30)


def test_new_windows_get_real_correlation_and_keep_their_amplitude(real):
    generated = simulate_windows(2, coupling=0.4)
    corrected = fit_correction(real, simulate_windows(1, coupling=0.4))(generated)
    before, after, expected = (
        compute_correlations(real.schema, CHANNELS, values).mean(axis=0)
        for values in (generated, corrected, real.values)
    )
    assert before[0] < expected[0] - 0.5
    np.testing.assert_allclose(after, expected, atol=0.1)
    np.testing.assert_allclose(corrected.std(axis=1), generated.std(axis=1), rtol=0.01)
    np.testing.assert_allclose(corrected[:, :, 0], generated[:, :, 0], atol=0.02)  # the smooth channel


def test_constant_channel_and_repeated_readings_stay(real):
    generated = simulate_windows(2, coupling=0.4)
    generated[:100, :, 1] = 0.5
    generated[100:, 5:9, 1] = 0.25
    corrected = fit_correction(real, simulate_windows(1, coupling=0.4))(generated)
    np.testing.assert_allclose(corrected[:100], generated[:100], atol=1e-3)
    assert (np.diff(corrected[100:, 5:9, 1]) == 0).all()


def test_right_correlations_are_left_alone(real):
    generated = simulate_windows(2, coupling=1)
    np.testing.assert_array_equal(fit_correction(real, simulate_windows(1, coupling=1))(generated), generated)
