"""Forks a worker's flow runs from a process that has already imported their modules.

Each run still has its own process, so it can be cancelled, and it frees its memory and GPU when it ends.
"""

import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskStatus
from prefect.runner import _starter_engine

from tailsmith_flows.preloading import GENERATION_MODULES, VALIDATION_MODULES
from tailsmith_flows.service import job_process

_PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
_SHARED_MODULES = (job_process.__name__, "prefect.flow_engine", "prefect.task_engine", *GENERATION_MODULES)
_MODULES_BY_POOL = {
    "gpu": ("tailsmith_flows.service.gpu_flows",),
    "cpu": ("tailsmith_flows.service.cpu_flows", "great_expectations", *VALIDATION_MODULES),
}


def start_fork_server(pool: str) -> None:
    """Start the fork server for the runs of `pool`, and make this process's Prefect worker use it."""
    multiprocessing.set_forkserver_preload([*_SHARED_MODULES, *_MODULES_BY_POOL[pool]])
    # A first, empty process waits for the imports. A run that waited for them could be marked as lost.
    empty_process = _PROCESS_CONTEXT.Process()
    empty_process.start()
    empty_process.join()
    # Prefect has no setting for how a process starts. Its worker still handles cancellation and crashes.
    vars(_starter_engine)["run_process"] = _run_forked_process


async def _run_forked_process(
    *,
    env: dict[str, str],
    cwd: Path,
    task_status: TaskStatus[Any],
    task_status_handler: Callable[[Any], Any],
    **_: Any,
) -> None:
    """Run Prefect's engine until it exits. The parameters are those of Prefect's `run_process`."""
    process = _PROCESS_CONTEXT.Process(target=job_process.run_forked_engine, args=(env, cwd))
    await anyio.to_thread.run_sync(process.start)  # it blocks while it restarts a dead fork server
    try:
        task_status.started(task_status_handler(process))
        await anyio.wait_readable(process.sentinel)
        process.join()
    finally:
        process.terminate()
