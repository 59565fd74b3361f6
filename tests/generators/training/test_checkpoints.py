"""Resuming an interrupted training loop."""

import logging

import pytest
import torch

from tailsmith.generators.training import checkpoints
from tailsmith.generators.training.checkpoints import CheckpointStorage, enable_checkpoints
from tailsmith.generators.training.devices import use_torch_seed
from tailsmith.generators.training.trainer import TrainingSchedule, train_network

STEP_COUNT = 30
INTERRUPTED_STEP = 12


def train_linear_layer(storage, interrupt_at=None, learning_rate=0.05):
    """Return the weights followed by the next random number, and the number of steps that ran."""
    with use_torch_seed(0), enable_checkpoints(storage):
        layer = torch.nn.Linear(4, 3)
        inputs = torch.randn(100, 4)
        batches = []

        def compute_loss(indices):
            if len(batches) == interrupt_at:
                raise KeyboardInterrupt
            batches.append(indices)
            return (layer(inputs[indices] + torch.randn(4)) - inputs[indices, :3]).square().mean()

        schedule = TrainingSchedule(STEP_COUNT, batch_size=10, learning_rate=learning_rate)
        train_network(layer, compute_loss, len(inputs), schedule, "Test loop", muon_modules=[layer])
        final_state = [*(parameter.tolist() for parameter in layer.parameters()), torch.rand(1).item()]
        return final_state, len(batches)


def discard_checkpoint(name, content):
    pass


@pytest.fixture
def checkpoint_files():
    """The checkpoint of a loop that was interrupted."""
    files = {}
    storage = CheckpointStorage(files.get, files.__setitem__, interval_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        train_linear_layer(storage, interrupt_at=INTERRUPTED_STEP)
    return files


def test_resumed_loop_runs_only_remaining_steps_and_reaches_identical_state(checkpoint_files):
    expected_state, _ = train_linear_layer(None)
    storage = CheckpointStorage(checkpoint_files.get, checkpoint_files.__setitem__)
    assert train_linear_layer(storage) == (expected_state, STEP_COUNT - INTERRUPTED_STEP)
    assert train_linear_layer(storage) == (expected_state, 0)


def test_checkpoint_is_ignored_when_schedule_differs(checkpoint_files):
    storage = CheckpointStorage(checkpoint_files.get, discard_checkpoint)
    assert train_linear_layer(storage, learning_rate=0.01) == train_linear_layer(None, learning_rate=0.01)


def test_checkpoint_is_ignored_when_corrupted(checkpoint_files, caplog, monkeypatch):
    (content,) = checkpoint_files.values()
    corrupted = bytearray(content)
    corrupted[-100] ^= 1
    storage = CheckpointStorage(lambda name: bytes(corrupted), discard_checkpoint)
    # The command line stops propagation to the root logger, where caplog listens.
    monkeypatch.setattr(logging.getLogger(checkpoints.__name__), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, checkpoints.__name__):
        assert train_linear_layer(storage) == train_linear_layer(None)
    assert "starting over" in caplog.text
