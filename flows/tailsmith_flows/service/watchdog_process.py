"""Stops a process group and removes its temporary files once standard input closes.

Arguments: GROUP_ID TIMEOUT_SECONDS TEMPORARY_DIRECTORY.

Standard input closes however the parent ends, so a worker and its jobs never outlive `serve`.
"""

import contextlib
import os
import shutil
import signal
import sys
import time

_POLL_INTERVAL_SECONDS = 0.1


def signal_process_group(group_id: int, signal_number: int) -> bool:
    """Send `signal_number` to the process group `group_id`. Return False if it has no processes."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group_id, signal_number)
        return True
    return False


def stop_process_group(group_id: int, timeout_seconds: float) -> None:
    """Terminate the processes of the group `group_id`, and kill those that remain after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    signal_process_group(group_id, signal.SIGTERM)
    while signal_process_group(group_id, 0):
        if time.monotonic() > deadline:
            signal_process_group(group_id, signal.SIGKILL)
            return
        time.sleep(_POLL_INTERVAL_SECONDS)


if __name__ == "__main__":
    sys.stdin.read()
    stop_process_group(int(sys.argv[1]), float(sys.argv[2]))
    shutil.rmtree(sys.argv[3], ignore_errors=True)
