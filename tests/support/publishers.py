"""Publishers that run in separate processes, to race with each other or to be killed."""

import itertools
import logging
import multiprocessing
import os
import signal
import sys

from tailsmith.store import Store
from tests.support.drafts import run_publisher

PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PROCESS_CONTEXT.set_forkserver_preload(
    ["tailsmith.s3", "tailsmith.store.publish", "pyarrow.parquet", "pandas"]
)


def start_process(target, store, *arguments):
    """Start and return a process that calls `target(store, *arguments)` in the current environment."""
    process = PROCESS_CONTEXT.Process(
        target=_call_with_environment, args=(dict(os.environ), target, store.uri, *arguments)
    )
    process.start()
    return process


def _call_with_environment(environment, target, store_uri, *arguments):
    # The fork server keeps the environment that it was started with.
    os.environ.clear()
    os.environ.update(environment)
    target(Store(store_uri), *arguments)


def publish_after_barrier(store, value, barrier, result_queue):
    """Publish `value` once all processes reach `barrier`, and put (value, reference) on `result_queue`."""
    version = run_publisher(store, value, before_publish=barrier.wait)
    result_queue.put((value, version.ref))


def publish_until_killed(store, value, status, write_count):
    """Publish `value`, with SIGKILL after `write_count` writes or deletions of publishing and clean-up."""
    write_indices = itertools.count()

    def count_write():
        if next(write_indices) == write_count:
            os.kill(os.getpid(), signal.SIGKILL)

    def count_local_write(event, _):
        if event in ("os.rename", "os.link", "os.remove"):
            count_write()

    def count_s3_write(record):
        if str(record.msg).startswith("CALL") and record.args[0] in ("put_object", "delete_object"):
            count_write()

    def install_hooks():
        sys.addaudithook(count_local_write)
        logging.getLogger("s3fs").setLevel(logging.DEBUG)
        logging.getLogger("s3fs").addFilter(count_s3_write)

    run_publisher(store, value, status, before_publish=install_hooks)
