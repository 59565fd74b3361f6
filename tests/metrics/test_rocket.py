from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from tailsmith.errors import InputError
from tailsmith.metrics.rocket import Rocket

WINDOWS = np.random.default_rng(0).normal(size=(20, 24, 3))


def test_features_match_direct_convolutions() -> None:
    rocket = Rocket.fit(WINDOWS[:10], kernels=84)
    channel_counts, channel_indices, _, _, biases = rocket.transformer.parameters
    channel_groups = np.split(channel_indices, channel_counts.cumsum())
    expected = []
    for kernel_index, positive_taps in enumerate(combinations(range(9), 3)):
        weights = np.where(np.isin(range(9), positive_taps), 2, -1)
        output = np.correlate(
            WINDOWS[15][:, channel_groups[kernel_index]].sum(axis=1),
            weights,
            "valid" if kernel_index % 2 else "same",
        )
        expected.append(np.mean(output > biases[kernel_index]))
    features = rocket.transform(WINDOWS)
    assert features.dtype == np.float32
    assert features[15] == pytest.approx(expected)


@pytest.mark.parametrize(("steps", "channels"), [(24, 3), (9, 1), (4, 2), (1, 1)])
def test_features_are_distinct_for_any_window_shape(steps: int, channels: int) -> None:
    windows = WINDOWS[:, :steps, :channels]
    features = Rocket.fit(windows).transform(windows)
    assert features.shape == (20, 840)
    assert len(np.unique(features, axis=0)) > 10


def test_transform_rejects_windows_of_another_shape() -> None:
    with pytest.raises(InputError, match=r"expected \(24, 3\)"):
        Rocket.fit(WINDOWS).transform(WINDOWS[..., :2])


def test_concurrent_fits_are_seeded_and_restore_global_generator() -> None:
    initial_state = np.random.get_state()  # noqa: NPY002
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: Rocket.fit(WINDOWS, seed=seed).transform(WINDOWS), [1, 2] * 4))
    np.testing.assert_equal(np.random.get_state(), initial_state)  # noqa: NPY002
    np.testing.assert_array_equal(results, results[:2] * 4)
    assert not np.array_equal(results[0], results[1])
