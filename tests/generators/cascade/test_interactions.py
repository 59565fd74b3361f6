"""Entities that respond to a condition in opposite ways."""

import numpy as np
import pandas as pd
import pytest

from tailsmith.generators.cascade.generator import CascadeGenerator
from tailsmith.generators.interface import WindowContext
from tailsmith.generators.settings import Settings
from tests.support.ingest_inputs import ingest_frame
from tests.support.models import shorten_cascade_training

WINDOW_LENGTH = 6
SLOPE_BY_SITE = {"north": 1, "south": -1}


def ingest_sites(windows_per_site):
    rng = np.random.default_rng(0)
    frames = []
    for site, slope in SLOPE_BY_SITE.items():
        heat = rng.normal(size=windows_per_site).round(2).repeat(WINDOW_LENGTH)
        times = pd.date_range("2020-01-01", periods=len(heat), freq="4h")
        load = slope * heat + rng.normal(0, 0.3, len(heat))
        frames.append(pd.DataFrame({"time": times, "site": site, "heat": heat, "load": load}))
    keys = {"time": "time", "entity": "site", "signals": ["load"], "conditions": ["heat"], "holdout": 0}
    return ingest_frame(pd.concat(frames), window=WINDOW_LENGTH, stride=WINDOW_LENGTH, **keys)


def test_stored_model_gives_each_entity_its_own_slope(monkeypatch):
    shorten_cascade_training(monkeypatch)
    windows = ingest_sites(200)
    fitted = CascadeGenerator.fit(windows, Settings())
    generator = CascadeGenerator.from_state(windows.schema, *fitted.get_state())
    values = generator.sample(WindowContext(windows.conditions, windows.start), np.random.default_rng(0))
    names = [condition.name for condition in windows.schema.conditions]
    heat, sites = (windows.conditions[:, names.index(name)] for name in ("heat", "site"))
    for site, expected in enumerate(SLOPE_BY_SITE.values()):
        slope, _ = np.polyfit(heat[sites == site], values[sites == site, :, 0].mean(axis=1), 1)
        assert slope == pytest.approx(expected, abs=0.15)
