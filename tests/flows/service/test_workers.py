"""A worker's jobs end with `serve`. The worker is a stub, so that no Prefect server is needed."""

import os
import subprocess
import sys

import pytest

# Its job ignores SIGTERM, like one that is blocked reporting to a server that has exited.
SERVE_SCRIPT = """
import os, subprocess
from tailsmith_flows.service import workers

start_process = subprocess.Popen

def start_stub_worker(command, **options):
    if command[2].endswith("worker_process"):
        command = ["sh", "-c", "(trap '' TERM; touch $TMPDIR/file; echo started; exec sleep 600) & wait"]
    return start_process(command, **options)

subprocess.Popen = start_stub_worker
workers._SHUTDOWN_TIMEOUT_SECONDS = 0.2
worker = workers.Worker("cpu", "stub", 1, {}, ".")
os.write(2, b"started\\n")
input()
workers.stop_workers([worker])
"""


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "stopped"])
def test_job_that_ignores_sigterm_ends_with_serve_and_leaves_no_file(is_killed, tmp_path):
    serve = subprocess.Popen(
        [sys.executable, "-c", SERVE_SCRIPT],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert serve.stderr.readline() + serve.stderr.readline() == b"started\n" * 2
    if is_killed:
        serve.kill()
    # The job and the watchdog inherit the pipe, so this returns only once they have exited.
    assert serve.communicate(b"\n", timeout=60) == (None, b"")
    assert list(tmp_path.iterdir()) == []
