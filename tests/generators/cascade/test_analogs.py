"""Real transitions as guides, on a source whose two regimes alternate."""

import numpy as np
import pandas as pd

from tailsmith.generators.cascade.analogs import TransitionAnalogs
from tailsmith.generators.preprocessing.encoder import ChannelEncoder
from tailsmith.generators.sampling.history import find_consecutive_windows
from tests.support.ingest_inputs import ingest_frame


def test_noise_is_that_which_followed_similar_history_and_is_perturbed():
    rng = np.random.default_rng(0)
    levels = np.resize([0.0, 10.0], 200).repeat(6)
    times = pd.date_range("2020-01-01", periods=len(levels), freq="4h")
    frame = pd.DataFrame({"time": times, "load": rng.normal(levels + np.tile(np.arange(6) - 2.5, 200), 0.2)})
    windows = ingest_frame(frame, time="time", window=6, stride=6, signals=["load"], holdout=0)
    encoder = ChannelEncoder(windows.schema)
    consecutive = find_consecutive_windows(windows)
    conditioning = np.ones((len(windows), 1))
    real_noise = np.sign(windows.values.mean(axis=1) - 5) * 3

    analogs = TransitionAnalogs.fit(
        consecutive, encoder, conditioning, windows.values, real_noise.__getitem__, rng
    )
    noise, first_scores = analogs.sample(encoder, conditioning[consecutive.indices], consecutive.history, rng)

    errors = noise - real_noise[consecutive.indices]
    assert 0.05 < errors.std() < 0.2
    assert np.abs(errors).max() < 1
    assert (first_scores < 0).all()  # every window rises
