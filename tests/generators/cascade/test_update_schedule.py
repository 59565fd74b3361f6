"""Channels that hold each reading for a fixed number of steps."""

import numpy as np
import pyarrow as pa

from tailsmith.contracts import Contract
from tailsmith.generators.cascade.training_windows import select_training_windows
from tailsmith.generators.cascade.update_schedule import UpdateSchedule
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.ingest import ingest_table
from tailsmith.synthesizer import Synthesizer
from tests.support.models import shorten_cascade_training

NOISE = np.random.default_rng(0).normal(size=1200)
COLUMNS = {"fast": NOISE, "two": NOISE[:600].repeat(2), "five": NOISE[-240:].repeat(5)}


def ingest_columns():
    contract = Contract.from_dict({"name": "held", "source": "", "window": 16, "signals": list(COLUMNS)})
    return ingest_table(pa.table(COLUMNS), contract)


def test_only_regularly_held_channels_have_a_period():
    irregular = NOISE[np.cumsum(NOISE > 0)]
    rare_switches = np.arange(1200) // 50 % 2
    series = np.column_stack([*COLUMNS.values(), irregular, rare_switches, np.zeros(1200)])
    windows = series.reshape(-1, 16, 6)
    assert UpdateSchedule.fit(windows).periods.tolist() == [1, 2, 5, 1, 1, 1]
    assert UpdateSchedule.fit(windows[:, :, 3:]) is None


def test_overlapping_windows_keep_a_phase_that_all_aligned_ones_share():
    training = select_training_windows(ingest_columns().training)
    assert set(training.start % 10) == {0, 2, 4, 6, 8}
    assert training.is_overlapping.any()


def test_series_keeps_the_schedule_across_windows(monkeypatch):
    shorten_cascade_training(monkeypatch)
    windows = ingest_columns()
    model = Model.from_files(Model.fit(windows, Settings(effort="quick")).to_files())
    monkeypatch.setattr(Model, "calibrate", lambda *_: None)
    frame = Synthesizer(model, windows).generate(windows=4, length=48)
    for name, period in (("two", 2), ("five", 5)):
        for series in frame[name].to_numpy().reshape(4, 48):
            intervals = np.diff(np.flatnonzero(np.diff(series)))
            assert np.median(intervals) == period
            assert not (intervals % period).any()
