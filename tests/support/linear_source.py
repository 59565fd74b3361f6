"""Sources whose signals are linear in their conditions, and a generator that fits them without a network."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from tailsmith.generators import registry
from tailsmith.generators.plugin import GeneratorSpec
from tailsmith.generators.settings import Settings
from tailsmith.pipeline.job import Job
from tests.support.jobs import run_job

WINDOW_LENGTH = 12
CONTRACT = {
    "name": "plant",
    "source": "plant.parquet",
    "time": "time",
    "entity": "site",
    "window": WINDOW_LENGTH,
    "signals": {"load": {"min": -100, "max": 200}, "flow": {}},
    "conditions": {"heat": {}, "fault": {"kind": "category"}},
    "rules": ["flow < load"],
}
ENGINE_CONTRACT = {
    "name": "engines",
    "source": "engines.parquet",
    "time": "cycle",
    "entity": "unit",
    "window": 10,
    "stride": 10,
    "signals": "wear",
    "conditions": {
        "rul": {"derive": "remaining_life"},
        "age": {"derive": "age"},
        "hours": {"linear": True},
        "alarm": {"kind": "category", "summary": "any"},
    },
    "change_flags": {"changepoint": "alarm"},
}
# A generated window has exactly the heat of a training window, so its novelty is near the limit.
THRESHOLDS = {"novelty": 2}
SPEC = GeneratorSpec("linear", f"{__name__}:LinearGenerator", version=1)


def simulate_plant(day_count=365):
    """Return one window a day for two sites. Heat peaks in July, and only site "a" has faults."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2020-01-01", periods=day_count * WINDOW_LENGTH, freq="2h")
    frames = []
    for site, fault_rate in (("a", 0.15), ("b", 0)):
        season = -np.cos(2 * np.pi * np.arange(day_count) / 365)
        heat = (15 + 10 * season + rng.normal(0, 3, day_count)).round(1).repeat(WINDOW_LENGTH)
        is_faulty = (rng.random(day_count) < fault_rate).repeat(WINDOW_LENGTH)
        columns = {
            "time": times,
            "site": site,
            "load": 40 + heat + rng.normal(0, 2, len(times)),
            "flow": 5 - 4 * is_faulty + rng.normal(0, 1, len(times)),
            "heat": heat,
            "fault": np.where(is_faulty, "leak", "none"),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def simulate_engines(engine_count=30):
    """Return engines that run for 60 to 119 cycles. Wear grows toward failure, and during alarms."""
    rng = np.random.default_rng(0)
    frames = []
    for unit, life in enumerate(rng.integers(60, 120, engine_count), start=1):
        cycles = np.arange(1, life + 1)
        has_alarm = (cycles + rng.integers(40)) % 40 < 15
        columns = {
            "unit": unit,
            "cycle": cycles,
            "wear": 0.02 * (cycles - life) + 3 * has_alarm + rng.normal(size=life),
            "hours": 0.5 * cycles,
            "RUL": life - cycles,
            "alarm": has_alarm.astype(int),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


class LinearGenerator:
    """Each channel is a linear function of the conditions, plus white noise. Categories have two levels."""

    def __init__(self, window_length, arrays):
        self.window_length = window_length
        self.arrays = arrays

    @classmethod
    def fit(cls, training, settings):
        design = np.column_stack([training.conditions, np.ones(len(training))])
        coefficients = np.linalg.lstsq(design, training.values.mean(axis=1))[0]
        deviations = (training.values - (design @ coefficients)[:, None]).std(axis=(0, 1))
        is_level = np.array([channel.levels is not None for channel in training.schema.channels])
        arrays = {"coefficients": coefficients, "deviations": deviations, "is_level": is_level}
        return cls(training.schema.window_length, arrays)

    def sample(self, context, rng):
        means = np.column_stack([context.conditions, np.ones(len(context))]) @ self.arrays["coefficients"]
        noise = rng.normal(size=(len(means), self.window_length, means.shape[1]))
        values = means[:, None] + noise * self.arrays["deviations"]
        return np.where(self.arrays["is_level"], np.rint(values).clip(0, 1), values)

    def get_state(self):
        return {}, self.arrays

    @classmethod
    def from_state(cls, schema, config, arrays):
        return cls(schema.window_length, arrays)


@contextmanager
def register_linear_generator():
    """Make the generator "linear" available within the context."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(registry._BUILTIN_SPEC_PATHS, SPEC.name, f"{__name__}:SPEC")
        registry._discover_entry_points.cache_clear()
        yield
    registry._discover_entry_points.cache_clear()


def run_pipeline(directory, frame, contract, **scenario_keys):
    """Run the scenario of `scenario_keys` for the source `frame`, without Prefect; return its result."""
    frame.to_parquet(directory / contract["source"])
    (directory / "contract.yaml").write_text(json.dumps(contract))
    (directory / "scenario.yaml").write_text(json.dumps({"thresholds": THRESHOLDS} | scenario_keys))
    job = Job(
        contract=str(directory / "contract.yaml"),
        scenarios=[str(directory / "scenario.yaml")],
        store=str(directory / "store"),
        settings=Settings(SPEC.name),
    )
    return run_job(job)
