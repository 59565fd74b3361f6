"""Progress reporting without a terminal."""

import itertools
import logging
from types import SimpleNamespace

from tailsmith.generators import progress


def test_progress_is_logged_periodically_without_a_terminal(monkeypatch, caplog):
    clock = itertools.count(step=20)  # each reading of the clock is 20 seconds after the previous one
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with caplog.at_level(logging.INFO, progress.__name__):
        assert list(progress.track_progress(range(6, 10), 10, "Training", "step")) == [6, 7, 8, 9]
    assert caplog.messages == ["Training: step 8 of 10", "Training: step 10 of 10"]
