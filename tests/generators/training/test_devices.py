"""Device selection, with an unusable GPU simulated, and on a real GPU where there is one."""

import os
import subprocess
import sys

import pytest
import torch

from tailsmith.errors import InputError
from tailsmith.generators.training.devices import select_device, use_torch_seed

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

TRAINING_SCRIPT = """
import torch
from tailsmith.generators.training.trainer import TrainingSchedule, train_network
from tailsmith.generators.training.devices import select_device, use_torch_seed

for _ in range(2):
    with use_torch_seed(0):
        network = torch.nn.Linear(2, 1).to(select_device())
        schedule = TrainingSchedule(steps=2, batch_size=2, learning_rate=0.1)
        train_network(network, lambda indices: network.weight.square().sum(), 4, schedule, "test")
print(network.weight.device, torch.cuda.is_initialized())
"""
# NVML lists a GPU, but CUDA fails to start.
OLD_DRIVER_PATCH = """
import torch

def raise_driver_error():
    raise RuntimeError("The NVIDIA driver on your system is too old\\nsecond line")

torch.cuda.device_count = lambda: 1
torch.cuda._lazy_init = raise_driver_error
"""


def run_script(script, device_name):
    environment = os.environ | {"TAILSMITH_DEVICE": device_name}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a CUDA build of torch")
@pytest.mark.parametrize(("device_name", "expected_warning_count"), [("", 1), ("cpu", 0)])
def test_training_uses_the_cpu_when_the_gpu_is_unusable(device_name, expected_warning_count):
    result = run_script(OLD_DRIVER_PATCH + TRAINING_SCRIPT, device_name)
    assert result.stdout.split() == ["cpu", "False"], result.stderr
    assert result.stderr.count("driver on your system is too old") == expected_warning_count


@requires_cuda
def test_training_on_the_cpu_does_not_initialise_a_working_gpu():
    result = run_script(TRAINING_SCRIPT, "cpu")
    assert result.stdout.split() == ["cpu", "False"], result.stderr


@pytest.mark.parametrize("device_name", ["cuda:99", "gpu"])
def test_requested_device_is_refused_when_unusable(monkeypatch, device_name):
    monkeypatch.setenv("TAILSMITH_DEVICE", device_name)
    with pytest.raises(InputError, match=f"TAILSMITH_DEVICE: '{device_name}' cannot be used"):
        select_device()


def test_seeding_repeats_draws_and_restores_the_random_state():
    device = select_device()
    torch.manual_seed(5)
    expected_first = torch.rand(3, device=device)
    expected_second = torch.rand(3, device=device)
    torch.manual_seed(5)
    torch.rand(3, device=device)
    with use_torch_seed(5):
        assert torch.equal(torch.rand(3, device=device), expected_first)
        torch.rand(7, device=device)
    assert torch.equal(torch.rand(3, device=device), expected_second)
