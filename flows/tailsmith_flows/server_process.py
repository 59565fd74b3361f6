"""The process of a Prefect server. Arguments: HOST PORT embedded|full.

It exits when its standard input closes, which happens however its parent process ends.
"""

import asyncio
import os
import socket
import sys
import threading
import time
from datetime import timedelta

import uvicorn
from filelock import FileLock
from starlette.types import ASGIApp

from tailsmith_flows.garbage_collection import reduce_garbage_collection, suspend_garbage_collection
from tailsmith_flows.request_retries import add_request_retries

_SHUTDOWN_TIMEOUT_SECONDS = 10
_STARTUP_POLL_INTERVAL_SECONDS = 0.02
_PRECEDING_EVENT_TIMEOUT = timedelta(seconds=5)
_ROUTERS_OF_LOCAL_RUN = ("admin", "csrf_token", "flows", "flow_runs", "events", "logs", "artifacts")

_startup_lock = threading.Lock()
_started_servers: list[uvicorn.Server] = []


def _create_app(is_embedded: bool) -> ASGIApp:
    """Import Prefect's server and return its application, the ephemeral one if `is_embedded` is set."""
    from prefect.server import api
    from prefect.server.api import server
    from prefect.server.events.ordering import memory

    # Automations delay an event until they have seen the preceding one. That one never arrives for a run that
    # was scheduled just now or before a restart, and Prefect has no setting for its 15-minute timeout.
    vars(memory)["PRECEDING_EVENT_LOOKBACK"] = _PRECEDING_EVENT_TIMEOUT
    if is_embedded:
        # FastAPI builds the routes of each router that it tries for a request, so those of a run go first.
        routers = [getattr(api, name).router for name in _ROUTERS_OF_LOCAL_RUN]
        routers += [router for router in server.API_ROUTERS if all(router is not other for other in routers)]
        vars(server)["API_ROUTERS"] = routers
    else:  # only a full server runs automations
        from tailsmith_flows.service.notifications import hide_recipient_addresses

        hide_recipient_addresses()
    return add_request_retries(server.create_app(ephemeral=is_embedded))


async def _run_server(listener: socket.socket, is_embedded: bool) -> None:
    """Serve Prefect's API on `listener`, and print "ready" once it accepts requests."""
    with suspend_garbage_collection():
        app = _create_app(is_embedded)
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    # The file lock stops two commands from both creating the database. The thread lock stops this process
    # from exiting with the database half created.
    with FileLock("starting.lock"), _startup_lock:
        serve_task = asyncio.create_task(server.serve([listener]))
        while not (server.started or serve_task.done()):
            await asyncio.sleep(_STARTUP_POLL_INTERVAL_SECONDS)
        _started_servers.append(server)
    if server.started:
        print("ready", flush=True)
    await serve_task


def _exit_when_stdin_closes() -> None:
    """Request a graceful shutdown once standard input closes, and force the exit if that times out."""
    os.read(sys.stdin.fileno(), 1)
    with _startup_lock:
        for server in _started_servers:
            server.should_exit = True
            time.sleep(_SHUTDOWN_TIMEOUT_SECONDS)
        os._exit(1)


def main() -> None:
    """Bind the socket, print its port, and serve until standard input closes."""
    reduce_garbage_collection()
    host, port, mode = sys.argv[1:]
    listener = socket.create_server((host, int(port)))
    print(listener.getsockname()[1], flush=True)
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    asyncio.run(_run_server(listener, is_embedded=mode == "embedded"))
    os._exit(0)  # the database is closed, and the parent should not wait for Python to unload Prefect


if __name__ == "__main__":
    main()
