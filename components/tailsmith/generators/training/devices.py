"""Selection of the torch device and its precision, and seeding of its random number generator."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator
from functools import cache

import torch

from tailsmith.errors import InputError

_log = logging.getLogger(__name__)


def select_device() -> torch.device:
    """Return the device in `TAILSMITH_DEVICE`, or else the first usable one of CUDA, MPS and the CPU.

    Raises:
        InputError: `TAILSMITH_DEVICE` names a device that torch cannot use.
    """
    device_name = os.environ.get("TAILSMITH_DEVICE")
    if not device_name:
        return _detect_default_device()
    if problem := find_device_problem(device_name):
        raise InputError(f"TAILSMITH_DEVICE: {device_name!r} cannot be used ({problem}); unset it")
    return torch.empty(0, device=device_name).device


@cache
def find_device_problem(device_name: str) -> str | None:
    """Return torch's reason why the device `device_name` cannot run a kernel, or None if it can.

    Listing a device proves nothing: with an old driver or architecture, only the first kernel fails.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the caller reports the problem, once
        try:
            torch.ones(1, device=device_name).add(1).item()
        except (RuntimeError, AssertionError) as error:  # a build without the backend asserts
            return str(error).strip().partition("\n")[0]
    return None


@cache
def _detect_default_device() -> torch.device:
    """Return the first usable GPU, or the CPU. Cached, so that each unusable GPU is logged once."""
    gpu_names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        gpu_names.append("mps")
    problems = []
    for gpu_name in gpu_names:
        problem = find_device_problem(gpu_name)
        if problem is None:
            return torch.device(gpu_name)
        problems.append(f"{gpu_name}: {problem}")
    if problems:
        _log.warning(
            "Using the CPU, because torch %s cannot use the GPU (%s)", torch.__version__, problems[0]
        )
    return torch.device("cpu")


def use_mixed_precision(device: torch.device) -> contextlib.AbstractContextManager[object]:
    """Return a bfloat16 autocast context if `device` supports it natively, and otherwise a null context.

    Emulated bfloat16 is slower than float32.
    """
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    if not is_native:
        return contextlib.nullcontext()
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


@contextlib.contextmanager
def use_torch_seed(seed: int) -> Iterator[None]:
    """Seed the CPU and the chosen device with `seed`, and restore their random states on exit.

    No other device is initialised or reseeded.
    """
    device = select_device()
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices=gpus, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield


@contextlib.contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch to one CPU thread. On tiny tensors, waking more threads takes longer than the work."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
