"""The process of a Prefect worker. Arguments: POOL NAME RUN_LIMIT."""

import asyncio
import sys

from tailsmith_flows.garbage_collection import reduce_garbage_collection


def main() -> None:
    """Poll the pool and execute its runs until this process is terminated."""
    reduce_garbage_collection()
    # Each forked run imports this module, and must not pay for these.
    from prefect.workers.process import ProcessWorker

    from tailsmith_flows.service.fork_server import start_fork_server

    pool, name, run_limit = sys.argv[1:]
    if sys.platform == "linux":  # the system libraries of macOS do not survive a fork
        start_fork_server(pool)
    worker = ProcessWorker(
        pool,
        name=name,
        limit=int(run_limit),
        prefetch_seconds=0,  # a prefetched run would occupy a slot until its scheduled time
        create_pool_if_not_found=False,
    )
    asyncio.run(worker.start(printer=lambda *_: None))


if __name__ == "__main__":
    main()
