"""The adjustment of proposed windows to a request."""

from types import SimpleNamespace

import numpy as np

from tailsmith.contracts import Scenario
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.sampling.windows import WindowSampler
from tailsmith.windows.resolve import resolve_request
from tests.support.ingest_inputs import ingest_frame, make_frame


def test_resting_column_is_not_shifted_when_it_meets_request():
    frame = make_frame(1200, power=np.random.default_rng(0).normal(50, 200, 1200))
    windows = ingest_frame(frame, window=12, signals=["power"], conditions={"output": {"column": "power"}})
    scenario = Scenario.from_dict({"name": "test", "windows": 3, "when": {"output": {"max": 100}}})
    proposals = np.stack([np.zeros(12), np.arange(12.0), np.full(12, 500.0)])[:, :, None]
    generator = SimpleNamespace(sample=lambda context, rng: proposals.copy())
    training_range = np.array([[-1000], [1000]])
    request = resolve_request(scenario, windows)
    sampler = WindowSampler(generator, windows.schema, training_range, request, np.random.default_rng(0))
    context = WindowContext(np.full((3, 1), 30.0), windows.start[:3])

    values = sampler.sample_independent(np.arange(3), context)

    np.testing.assert_allclose(values.mean(axis=(1, 2)), [0, 30, 30])
    np.testing.assert_allclose(context.conditions[:, 0], [0, 30, 30])
