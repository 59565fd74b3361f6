"""Starts, restarts and stops the worker processes. This module does not import Prefect."""

import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tailsmith.errors import InputError, TailsmithError
from tailsmith_flows.service.config import HEARTBEAT_INTERVAL_SECONDS, SERVICE_FILE_VARIABLE, ServiceConfig
from tailsmith_flows.service.devices import EXIT_INVALID_DEVICE
from tailsmith_flows.service.watchdog_process import signal_process_group

# Jobs get this long to report that they crashed, so that the next start retries them at once.
_SHUTDOWN_TIMEOUT_SECONDS = 10
_DEFAULT_ENVIRONMENT = {
    "PREFECT_WORKER_QUERY_SECONDS": "1",
    "PREFECT_LOGGING_EXTRA_LOGGERS": "tailsmith",
    # Jobs share the cores. Giving each fewer threads instead could make data depend on the number of workers.
    "OMP_WAIT_POLICY": "PASSIVE",
}

_logger = logging.getLogger("tailsmith")


@dataclass
class Worker:
    """A `worker_process`, which starts when this object is created.

    Attributes:
        pool: The work pool that it polls.
        name: Its name in Prefect's UI.
        run_limit: The maximum number of concurrent runs.
        environment: Variables that override this process's environment.
        working_directory: The working directory of the worker.
        process: The current process, which leads the process group of its jobs.
        watchdog: The `watchdog_process` that stops that group when its standard input closes.
        temporary_directory: The `TMPDIR` of that group. Its processes end by signals, and so do not clean up.
    """

    pool: str
    name: str
    run_limit: int
    environment: dict[str, str]
    working_directory: Path
    process: subprocess.Popen[bytes] = field(init=False)
    watchdog: subprocess.Popen[bytes] = field(init=False)
    temporary_directory: str = field(init=False)

    def __post_init__(self) -> None:
        self._start_process()

    def _start_process(self) -> None:
        arguments = [self.pool, self.name, str(self.run_limit)]
        self.temporary_directory = tempfile.mkdtemp(prefix="tailsmith-")
        overrides = self.environment | {"TMPDIR": self.temporary_directory}
        self.process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker_process", *arguments],
            env=_DEFAULT_ENVIRONMENT | dict(os.environ) | overrides,
            cwd=self.working_directory,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        )
        watchdog_arguments = [str(self.process.pid), str(_SHUTDOWN_TIMEOUT_SECONDS), self.temporary_directory]
        self.watchdog = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.watchdog_process", *watchdog_arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def restart_if_dead(self) -> None:
        """Restart the worker if it has exited. Its jobs are killed, or a new job would share their device."""
        exit_code = self.process.poll()
        if exit_code is None:
            return
        _logger.warning("Worker %s exited with code %s; restarting it", self.name, exit_code)
        signal_process_group(self.process.pid, signal.SIGKILL)
        self.watchdog.kill()
        self.watchdog.communicate()
        shutil.rmtree(self.temporary_directory, ignore_errors=True)
        self._start_process()


def assign_gpu_devices(config: ServiceConfig) -> list[dict[str, str]]:
    """Return, for each gpu worker of `config`, the environment variables that select its device."""
    probe = subprocess.run(
        [sys.executable, "-m", f"{__package__}.devices"], stdout=subprocess.PIPE, text=True
    )
    if probe.returncode == EXIT_INVALID_DEVICE:
        raise InputError(probe.stdout.strip())
    if probe.returncode:
        raise TailsmithError("torch failed to load; see its output above")
    device_environments: list[dict[str, str]] = json.loads(probe.stdout)
    device_count = len(device_environments)
    worker_count = config.workers.gpu or device_count
    if device_environments[0]["TAILSMITH_DEVICE"] == "cpu":
        _logger.warning("There is no GPU to use: the gpu pool trains and generates on the CPU")
        return device_environments * worker_count
    if worker_count > device_count:
        problem = f"each of the {worker_count} workers needs its own device; use {device_count} or fewer"
        raise config.make_error("workers.gpu", problem)
    return device_environments[:worker_count]


def start_workers(
    config: ServiceConfig,
    working_directory: Path,
    gpu_environments: list[dict[str, str]],
    *,
    with_cpu_worker: bool,
) -> Iterator[Worker]:
    """Start the workers, and yield each as it starts.

    Args:
        config: The service file, which the workers' runs read again.
        working_directory: The workers' working directory.
        gpu_environments: One gpu worker starts with each of these, as `assign_gpu_devices` returns them.
        with_cpu_worker: Also start the worker of the cpu pool.
    """
    shared_environment = {
        SERVICE_FILE_VARIABLE: config.path,
        # The job template's `python3` must be this interpreter.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_INTERVAL_SECONDS),
    }
    host = socket.gethostname()
    for index, gpu_environment in enumerate(gpu_environments):
        yield Worker("gpu", f"{host}-gpu-{index}", 1, shared_environment | gpu_environment, working_directory)
    if with_cpu_worker:
        # A cpu run waits for the gpu pool, so keeping all devices busy takes one more run than devices.
        run_limit = config.workers.cpu or max(len(gpu_environments), 1) + 1
        cpu_environment = {"TAILSMITH_DEVICE": "cpu", "CUDA_VISIBLE_DEVICES": ""}
        yield Worker("cpu", f"{host}-cpu", run_limit, shared_environment | cpu_environment, working_directory)


def stop_workers(workers: list[Worker]) -> None:
    """Terminate `workers` and their jobs, and kill those that remain after a timeout."""
    for worker in workers:
        if worker.watchdog.stdin:
            worker.watchdog.stdin.close()
        worker.process.terminate()
    for worker in workers:
        worker.process.wait()  # until it is reaped, it counts as a member of its group
    for worker in workers:
        worker.watchdog.wait()
