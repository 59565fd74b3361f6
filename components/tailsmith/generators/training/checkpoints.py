"""Periodic checkpoints of a training loop, and resuming from them.

A fit that is run again repeats its closed-form parts, which are fast and deterministic. Each loop then
resumes from its last checkpoint, so a finished loop is skipped.
"""

import contextlib
import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from safetensors import torch as safetensors
from torch import Tensor

_log = logging.getLogger(__name__)

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class CheckpointStorage:
    """Where one fit keeps its checkpoints.

    Attributes:
        read: Returns the content of the named file, or None if it does not exist.
        write: Stores content under a file name.
        interval_seconds: The time between checkpoints.
    """

    read: Callable[[str], bytes | None]
    write: Callable[[str, bytes], object]
    interval_seconds: float = 20.0


_active_storage: ContextVar[CheckpointStorage | None] = ContextVar("checkpoint_storage", default=None)


@contextlib.contextmanager
def enable_checkpoints(storage: CheckpointStorage) -> Iterator[None]:
    """Make every training loop inside the context save to, and resume from, `storage`."""
    token = _active_storage.set(storage)
    try:
        yield
    finally:
        _active_storage.reset(token)


class Checkpoint:
    """Saves and restores one training loop.

    Args:
        label: The loop's name, from which the file name is derived.
        settings: A description of the loop. A checkpoint saved under another one is ignored.
        state: The tensors that, with torch's random state, make up the loop's state. Restored in place.
    """

    def __init__(self, label: str, settings: str, state: list[Tensor]) -> None:
        self.label = label
        self.state = state
        self.device = state[0].device
        self.file_name = f"{label.lower().replace(' ', '-')}.checkpoint"
        self.identity = repr((settings, self.device.type, [tensor.shape for tensor in state])).encode()

    def iter_remaining_steps(self, step_count: int) -> Iterator[int]:
        """Yield the steps below `step_count` not yet run, restoring first and saving in between."""
        storage = _active_storage.get()
        if storage is None:
            yield from range(step_count)
            return
        last_save_time = time.monotonic()
        for step in range(self._restore_state(storage, step_count), step_count):
            yield step
            if step + 1 == step_count or time.monotonic() - last_save_time >= storage.interval_seconds:
                self._save_state(storage, step + 1)
                last_save_time = time.monotonic()

    def _compute_checksum(self, content: bytes) -> bytes:
        """Return a SHA-256 digest that detects both damaged `content` and a different loop."""
        return hashlib.sha256(self.identity + content).digest()

    def _save_state(self, storage: CheckpointStorage, completed_steps: int) -> None:
        tensors = {
            str(index): tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for index, tensor in enumerate(self.state)
        }
        tensors["completed_steps"] = torch.tensor(completed_steps)
        tensors["cpu_rng_state"] = torch.get_rng_state()
        if self.device.type != "cpu":
            tensors["device_rng_state"] = torch.get_device_module(self.device).get_rng_state(self.device)
        content = safetensors.save(tensors)
        storage.write(self.file_name, content + self._compute_checksum(content))

    def _restore_state(self, storage: CheckpointStorage, step_count: int) -> int:
        """Load the checkpoint, and return its number of completed steps; 0 if there is no usable one."""
        stored = storage.read(self.file_name)
        if stored is None:
            return 0
        content = stored[:-_CHECKSUM_BYTES]
        if stored[-_CHECKSUM_BYTES:] != self._compute_checksum(content):
            _log.info("%s: the checkpoint is damaged or from another device type; starting over", self.label)
            return 0
        tensors = safetensors.load(content)
        for index, tensor in enumerate(self.state):
            tensor.copy_(tensors[str(index)])
        torch.set_rng_state(tensors["cpu_rng_state"])
        if "device_rng_state" in tensors:
            torch.get_device_module(self.device).set_rng_state(tensors["device_rng_state"], self.device)
        completed_steps = int(tensors["completed_steps"])
        _log.info("%s: resuming at step %d of %d", self.label, completed_steps, step_count)
        return completed_steps
