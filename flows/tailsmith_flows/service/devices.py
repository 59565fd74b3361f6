"""Prints this machine's devices as JSON.

It runs as a subprocess, so that the service's own process never loads torch or holds a GPU.
"""

import json
import os
import sys

from tailsmith.errors import InputError
from tailsmith_flows.garbage_collection import reduce_garbage_collection

EXIT_INVALID_DEVICE = 2


def list_device_environments() -> list[dict[str, str]]:
    """Return, for each usable device, the environment variables that restrict a process to it."""
    import torch

    from tailsmith.generators.training.devices import find_device_problem, select_device

    device = select_device()
    if device.type != "cuda":
        return [{"TAILSMITH_DEVICE": device.type}]
    environments = build_cuda_environments(torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    # "cuda:N" selects one device, and a bare "cuda" all of them.
    if ":" in os.environ.get("TAILSMITH_DEVICE", ""):
        return [environments[device.index]]
    return [
        environment
        for index, environment in enumerate(environments)
        if find_device_problem(f"cuda:{index}") is None
    ]


def build_cuda_environments(device_count: int, visible_devices: str | None) -> list[dict[str, str]]:
    """Return, for each of torch's `device_count` GPUs, the variables that make only that GPU visible.

    Torch numbers the visible devices from 0, but a child process needs the machine's own identifiers. Those
    come from `visible_devices`, this process's `CUDA_VISIBLE_DEVICES`.
    """
    if visible_devices:
        device_ids = [device_id.strip() for device_id in visible_devices.split(",")][:device_count]
    else:
        device_ids = [str(index) for index in range(device_count)]
    return [{"TAILSMITH_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": device_id} for device_id in device_ids]


if __name__ == "__main__":
    reduce_garbage_collection()
    try:
        print(json.dumps(list_device_environments()))
    except InputError as error:
        print(error)
        sys.exit(EXIT_INVALID_DEVICE)
