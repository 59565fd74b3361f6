"""A real file system that is small enough to fill."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def small_disk(tmp_path):
    """A 16 MB tmpfs. It is mounted in a child process's own namespace, and reached through /proc."""
    mount_point = tmp_path / "disk"
    mount_point.mkdir()
    script = 'mount -t tmpfs -o size=16m none "$0" && echo mounted && cat'
    command = ["sh", "-c", 'exec unshare --map-root-user --mount sh -c "$0" "$1"', script, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mount_process:
        if not mount_process.stdout.readline():
            pytest.skip("this system does not allow a mount namespace")
        yield Path(f"/proc/{mount_process.pid}/root{mount_point}")


@contextlib.contextmanager
def fill_disk(disk, free=0):
    """Leave only `free` bytes on `disk`. The file `filler` is deleted only if the block succeeds."""
    usage = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(usage.f_bavail * usage.f_frsize - free))
    yield
    (disk / "filler").unlink()
