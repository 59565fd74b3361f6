"""Leases, which distinguish a run in progress from the files of a killed run.

A run writes a lease into its directory under `drafts/` and renews it while it lives. No guarantee about
versions depends on leases: a lease that wrongly expires costs a run its work, never a reader its data.
"""

import contextlib
import os
import socket
import threading
import uuid
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel, Field

from tailsmith.errors import TailsmithError
from tailsmith.store.paths import LEASE_FILE
from tailsmith.store.store import Store, compute_sha256

LEASE_EXPIRY = timedelta(minutes=5)
_RENEWAL_INTERVAL_SECONDS = 20


def _compute_machine_id() -> str:
    """Return a hash of the host name, PID namespace and boot. Only within these is a process id unique."""
    parts = [socket.gethostname()]
    with contextlib.suppress(OSError):
        pid_namespace = str(Path("/proc/self/ns/pid").readlink())
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text()
        parts += [pid_namespace, boot_id]
    return compute_sha256(repr(parts).encode())[:16]


class Lease(BaseModel):
    """Identifies the process that owns a draft or a lock.

    Attributes:
        dataset: The dataset in which the owner may have claimed a version number.
        needs: The directories that pruning must keep while the lease is valid.
        machine: The id of the owner's machine.
        process: The owner's process id.
        token: A random value that makes each lease's content unique.
    """

    dataset: str | None = None
    needs: list[str] = []
    machine: str = Field(default_factory=_compute_machine_id)
    process: int = Field(default_factory=os.getpid)
    token: str = Field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def from_store(cls, store: Store, directory: str) -> "Lease | None":
        """Return the lease in `directory` of `store`, or None if it is missing or corrupt."""
        return store.read_record(f"{directory}/{LEASE_FILE}", cls)

    def try_acquire(self, store: Store, directory: str) -> bool:
        """Write this lease into `directory` of `store`. Return False if it already has one."""
        return store.create_if_absent(f"{directory}/{LEASE_FILE}", self.model_dump_json().encode())

    @contextlib.contextmanager
    def keep_alive(self, store: Store, directory: str) -> Iterator[None]:
        """Renew this lease in `directory` of `store` from a background thread until the block exits."""
        stop_event = threading.Event()

        def renew_lease() -> None:
            while not stop_event.wait(_RENEWAL_INTERVAL_SECONDS):
                with contextlib.suppress(TailsmithError, OSError):  # the run's own writes will report it
                    store.write(f"{directory}/{LEASE_FILE}", self.model_dump_json().encode())

        thread = threading.Thread(target=renew_lease, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()


def is_abandoned(store: Store, directory: str) -> bool:
    """Return whether the owner of `directory` in `store` has exited on this machine, or its lease expired."""
    lease = Lease.from_store(store, directory)
    can_check_process = lease and lease.machine == _compute_machine_id() and os.name == "posix"
    if lease and can_check_process and not _is_process_running(lease.process):
        return True
    # An empty directory is about to receive its lease.
    return bool(store.list_files(directory)) and is_idle(store, directory, LEASE_EXPIRY)


def is_idle(store: Store, directory: str, duration: timedelta) -> bool:
    """Return whether no file under `directory` of `store` was modified within the last `duration`."""
    cutoff = store.read_clock(directory) - duration
    modification_times = store.list_files(directory).values()
    return all(modification_time < cutoff for modification_time in modification_times)


def _is_process_running(process_id: int) -> bool:
    # A zombie still accepts signals, so /proc is asked first where it exists.
    with contextlib.suppress(OSError):
        fields_after_name = Path(f"/proc/{process_id}/stat").read_bytes().rpartition(b")")[2].split()
        return fields_after_name[0] != b"Z"
    try:
        os.kill(process_id, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
