"""Timed training with checkpoints, and deliberate interruption of it, for the `gpu` benchmark."""

import contextlib
import json
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import write_atomically
from benchmarks.models import read_model, write_model
from tailsmith.generators.model import Model
from tailsmith.generators.settings import Settings
from tailsmith.generators.training import checkpoints
from tailsmith.generators.training.checkpoints import CheckpointStorage, enable_checkpoints
from tailsmith.windows import Windows

# An interrupted fit saves this many checkpoints in the time of an uninterrupted one, so that the first
# checkpoint of a training loop precedes the loop's end.
_CHECKPOINTS_PER_FIT = 50
_MAX_LOG_RECORDS = 1000


@dataclass
class TrainingLog:
    """The progress of a fit, accumulated over the processes that ran it."""

    seconds: float = 0.0
    checkpoint_names: list[str] = field(default_factory=list)  # one for each training loop, in order


class ResumedFit(NamedTuple):
    """The result of `interrupt_and_resume`."""

    model: Model
    resumed_step: int  # in the last training loop
    step_count: int  # of that loop
    seconds: float  # of the resumed fit alone


class _InterruptionError(Exception):
    """Stops a fit, in place of a killed process."""


def load_or_train_model(windows: Windows, settings: Settings, directory: Path) -> tuple[Model, TrainingLog]:
    """Return the model in `directory` and its log, training it on `windows` with `settings` if necessary.

    A killed run resumes from its last checkpoint. The time after that checkpoint is not counted.
    """
    log_path = directory / "training.json"
    log = TrainingLog(**json.loads(log_path.read_text())) if log_path.exists() else TrainingLog()
    model_directory = directory / "model"
    if model_directory.exists():
        return read_model(model_directory), log
    start_time = time.perf_counter() - log.seconds

    def write_log() -> None:
        log.seconds = time.perf_counter() - start_time
        write_atomically(log_path, json.dumps(asdict(log)).encode())

    def read_checkpoint(name: str) -> bytes | None:
        path = directory / name
        return path.read_bytes() if path.exists() else None

    def write_checkpoint(name: str, content: bytes) -> None:
        if name not in log.checkpoint_names:
            log.checkpoint_names.append(name)
        write_log()
        write_atomically(directory / name, content)

    with enable_checkpoints(CheckpointStorage(read_checkpoint, write_checkpoint)):
        model = Model.fit(windows, settings)
    write_log()
    write_model(model, model_directory)
    return read_model(model_directory), log


def interrupt_and_resume(windows: Windows, settings: Settings, log: TrainingLog) -> ResumedFit:
    """Stop a fit at the first checkpoint of its last training loop, and run it again to completion.

    Args:
        windows: The training data.
        settings: The settings of the fit.
        log: The log of an uninterrupted fit with the same `windows` and `settings`.

    Raises:
        RuntimeError: The second fit did not restore every checkpoint.
    """
    files: dict[str, bytes] = {}

    def write_and_interrupt(name: str, content: bytes) -> None:
        files[name] = content
        if name == log.checkpoint_names[-1]:
            raise _InterruptionError

    storage = CheckpointStorage(files.get, write_and_interrupt, log.seconds / _CHECKPOINTS_PER_FIT)
    with enable_checkpoints(storage), contextlib.suppress(_InterruptionError):
        Model.fit(windows, settings)

    start_time = time.perf_counter()
    storage = CheckpointStorage(files.get, files.__setitem__, interval_seconds=math.inf)
    with enable_checkpoints(storage), _capture_checkpoint_records() as records:
        model = Model.fit(windows, settings)
    seconds = time.perf_counter() - start_time

    # A fit that ignored the checkpoints would give the same model, so only the log shows that it resumed.
    resumptions = [record.args for record in records if "resuming at step" in record.msg]
    if len(resumptions) != len(log.checkpoint_names):
        messages = [record.getMessage() for record in records]
        raise RuntimeError(f"expected to resume from each of {log.checkpoint_names}; the log is {messages}")
    match resumptions[-1]:
        case (_, int(resumed_step), int(step_count)):
            return ResumedFit(model, resumed_step, step_count, seconds)
    raise RuntimeError(f"expected the log arguments (label, step, step count), not {resumptions[-1]}")


@contextlib.contextmanager
def _capture_checkpoint_records() -> Iterator[list[logging.LogRecord]]:
    """Yield a list that receives the log records of the checkpoints module."""
    logger = logging.getLogger(checkpoints.__name__)
    handler = BufferingHandler(_MAX_LOG_RECORDS)
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
