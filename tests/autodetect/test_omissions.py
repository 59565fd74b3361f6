"""What `tailsmith.fit` warns of. Training is skipped, because the warnings come before it."""

import warnings

import pandas as pd
import pytest

import tailsmith
from tailsmith.generators.model import Model

KEYS = {"window": 24, "signals": ["o3"]}


@pytest.fixture(autouse=True)
def _skip_training(monkeypatch):
    monkeypatch.setattr(Model, "fit", lambda *_: None)


def test_fit_warns_of_unused_column_at_line_of_caller(readings):
    with pytest.warns(UserWarning, match=r"'no2' \(33% of the readings are missing") as records:
        tailsmith.fit(readings.assign(no2=readings.no2.mask(readings.index % 3 == 0)))
    assert records[0].filename == __file__


def test_fit_warns_of_dropped_rows(readings):
    readings.loc[[5, 50], "time"] = pd.NaT
    with pytest.warns(UserWarning, match="no time or entity: 2"):
        tailsmith.fit(readings, time="time", **KEYS)


def test_fit_warns_of_unused_index(readings):
    with pytest.warns(UserWarning, match="The index 'time' is unused"):
        tailsmith.fit(readings.set_index("time"), **KEYS)


def test_fit_is_silent_if_only_row_numbers_are_unused(readings):
    with warnings.catch_warnings(action="error"):
        tailsmith.fit(readings.set_index("time"))
        model = tailsmith.fit(readings.set_axis(readings.index * 3 // 2))
    assert list(model.contract["signals"]) == ["o3", "no2"]
