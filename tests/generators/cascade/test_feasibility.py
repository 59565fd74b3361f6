"""The projection of summaries, for sensors with states, a resolution or bounds."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.generators.cascade.feasibility import project_summaries
from tailsmith.generators.cascade.summary import SummaryExtractor
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tests.support.ingest_inputs import ingest_frame

WINDOW_LENGTH = 24
SIGNALS = ["switch", "temperature", "rain"]


@pytest.fixture(scope="module")
def windows():
    rng = np.random.default_rng(0)
    row_count = 100 * WINDOW_LENGTH
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2020-01-01", periods=row_count, freq="h"),
            "switch": (rng.random(row_count) < rng.random(100).repeat(WINDOW_LENGTH) ** 3).astype(float),
            "temperature": (10 + rng.normal(0, 0.05, row_count).cumsum()).round(1),
            "rain": (rng.exponential(3, row_count) * (rng.random(row_count) < 0.05)).round(1),
        }
    )
    return ingest_frame(frame, time="time", window=WINDOW_LENGTH, signals=SIGNALS, holdout=0)


def project_channel(windows, name, mean, std):
    """Return the projected mean and standard deviation of the channel `name`."""
    encoder = ChannelEncoder(windows.schema)
    index = [channel.name for channel in encoder.channels].index(name)
    columns = [index, encoder.channel_count + index]
    summaries = np.zeros((1, 4 * encoder.channel_count))
    summaries[0, columns] = mean, std
    return project_summaries(summaries, encoder)[0, columns].tolist()


def test_real_summaries_are_unchanged(windows):
    encoder = ChannelEncoder(windows.schema)
    series = encoder.log_transform(encoder.encode(windows.values))
    summaries = SummaryExtractor.fit(series, encoder.is_signal, 0).compute_summaries(series)
    np.testing.assert_allclose(project_summaries(summaries, encoder), summaries, atol=1e-9)


@pytest.mark.parametrize(("mean", "std"), [(0.3, 0.2), (0.0, 0.2), (-0.1, 0.3), (0.5, 0.7), (0.9, 0.15)])
def test_switch_stays_active_with_the_variance_of_its_mean(windows, mean, std):
    projected_mean, projected_std = project_channel(windows, "switch", mean, std)
    assert projected_std > 0.15
    assert projected_std**2 == pytest.approx(projected_mean * (1 - projected_mean), rel=0.1)


def test_variation_far_below_the_resolution_becomes_constant(windows):
    assert project_channel(windows, "temperature", 10.04, 0.005) == [10, 0]
    assert project_channel(windows, "temperature", 10.04, 0.5) == [10.04, 0.5]


def test_mean_at_a_bound_moves_inside_by_one_spike(windows):
    mean, std = project_channel(windows, "rain", 0.0, 0.5)
    assert (mean, std) == pytest.approx((0.5 / (WINDOW_LENGTH - 1) ** 0.5, 0.5))
