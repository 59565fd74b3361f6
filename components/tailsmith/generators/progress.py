"""Progress of long loops: a bar on a terminal, and otherwise periodic log messages."""

import logging
import time
from collections.abc import Iterable, Iterator

from tqdm import tqdm

_log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 30.0


def track_progress(indices: Iterable[int], total: int, label: str, unit: str) -> Iterator[int]:
    """Yield `indices`, and report how many of `total` `unit`s of the task `label` are done.

    `indices` count up to `total`, and start above 0 when a loop resumes.
    """
    with tqdm(desc=label, total=total, unit=unit, disable=None, leave=False) as bar:
        last_log_time = time.monotonic()
        for index in indices:
            yield index
            if not bar.disable:
                bar.update(index + 1 - bar.n)
            elif time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
                _log.info("%s: %s %d of %d", label, unit, index + 1, total)
                last_log_time = time.monotonic()
