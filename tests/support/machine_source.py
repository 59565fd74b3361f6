"""A small simulated machine. Windows from other simulations serve as the generated ones."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tailsmith.contracts import Contract, Scenario
from tailsmith.downstream.classifier import Detector
from tailsmith.downstream.pool import WindowPool
from tailsmith.downstream.scaler import ChannelScaler
from tailsmith.downstream.training_data import GeneratedWindows, TrainingData
from tailsmith.ingest import ingest_table
from tailsmith.pipeline.requests import resolve_scenario

WINDOW_COUNT = 400
WINDOW_LENGTH = 4
FAULT_CONDITION = 0
LOAD_CONDITION = 1
LEVEL_CHANNEL = 0


def simulate_machine(fault_effect=3.0, seed=0, **contract_overrides):
    """A fault shifts `level` by `fault_effect`. `alarm` repeats the fault, and `kw` repeats the load."""
    rng = np.random.default_rng(seed)
    row_count = WINDOW_COUNT * WINDOW_LENGTH
    fault = np.repeat(rng.random(WINDOW_COUNT) < 0.2, WINDOW_LENGTH).astype(int)
    load = rng.normal(size=row_count).round(2)
    level = (10 + fault_effect * fault + rng.normal(size=row_count)).round(1)
    frame = pd.DataFrame({"level": level, "alarm": 5 * fault, "kw": 2 * load, "fault": fault, "load": load})
    fields = {
        "name": "machine",
        "source": "",
        "window": WINDOW_LENGTH,
        "stride": WINDOW_LENGTH,
        "signals": ["level", "alarm", "kw"],
        "conditions": {
            "fault": {"kind": "category"},
            "load": {},
            "peak": {"column": "level", "summary": "max"},
        },
    }
    return ingest_table(pa.Table.from_pandas(frame), Contract.from_dict(fields | contract_overrides))


def has_fault(windows):
    return windows.conditions[:, FAULT_CONDITION] == 1


def select_fault_values(windows):
    return windows.values[has_fault(windows)]


def wrap_generated(windows, values, when=None):
    scenario = Scenario.from_dict({"name": "rare", "windows": len(values), "when": when or {"fault": 1}})
    return GeneratedWindows(resolve_scenario(scenario, windows), values, values[:0])


def build_high_load_data(windows):
    training = windows.training
    is_rare = training.conditions[:, LOAD_CONDITION] >= 0.8
    simulation = simulate_machine(seed=1)
    values = simulation.values[simulation.conditions[:, LOAD_CONDITION] >= 0.8]
    return TrainingData(training, is_rare, wrap_generated(windows, values, {"load": {"min": 0.8}}))


def build_detection_pool(data, channel_name="level"):
    channel_index = data.real.schema.channel_index_by_name[channel_name]
    return WindowPool(data, Detector(ChannelScaler.fit(data.real), [channel_index], "rare windows"))


def build_fault_data(windows, generated_values):
    return TrainingData(
        windows.training, has_fault(windows.training), wrap_generated(windows, generated_values)
    )
