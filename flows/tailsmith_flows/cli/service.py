"""The service commands: `serve` runs the service, and `request` submits a run to it.

Prefect reads its settings on import. So the modules that use it are imported only after the environment
names the server.
"""

import contextlib
import json
import logging
import os
import signal
import socket
import sys
import time
from argparse import Namespace
from collections.abc import Sequence

from filelock import FileLock, Timeout

from tailsmith.errors import InputError, TailsmithError
from tailsmith_flows.cli.output import EXIT_SUCCESS, enable_progress_logging, print_outcomes, print_result
from tailsmith_flows.cli.parser import SERVICE_PARTS
from tailsmith_flows.server import LOOPBACK, PrefectServer
from tailsmith_flows.service.config import ServiceConfig
from tailsmith_flows.service.state_directory import StateDirectory
from tailsmith_flows.service.workers import Worker, assign_gpu_devices, start_workers, stop_workers

_SUPERVISION_INTERVAL_SECONDS = 1

_logger = logging.getLogger("tailsmith")


def serve_command(options: Namespace) -> int:
    """Run the parts in `options.only` (default: all) of the service `options.service` until interrupted."""
    if os.name != "posix":
        raise InputError("serve needs Linux or macOS; on Windows, use WSL or the containers in deploy/")
    config = ServiceConfig.find_and_read(options.service)
    parts = options.only or SERVICE_PARTS
    config.validate_entries()
    if "pools" in parts:
        config.validate_webhook_variables()
    enable_progress_logging()
    _install_signal_handlers()
    state = StateDirectory.from_config(config)
    state.create()

    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        server = None
        if "server" in parts:
            server = _start_server(config, state, cleanup)
        else:
            state.configure_client_from_environment()
        has_local_gpu_workers = "gpu" in parts and not config.workers.kubernetes
        gpu_environments = assign_gpu_devices(config) if has_local_gpu_workers else []
        _register_with_server(config, parts, server)

        workers: list[Worker] = []
        cleanup.callback(stop_workers, workers)
        # Each worker joins the list as it starts, so it is stopped even if starting a later one fails.
        workers.extend(start_workers(config, state.path, gpu_environments, with_cpu_worker="cpu" in parts))
        if server:
            state.address_file.write_text(os.environ["PREFECT_API_URL"])
            cleanup.callback(state.address_file.unlink, missing_ok=True)
        _print_startup_info(config, state, workers, options.json)
        _supervise_processes(server, workers)
    return EXIT_SUCCESS


def _install_signal_handlers() -> None:
    """Make the first SIGINT, SIGTERM or SIGHUP raise KeyboardInterrupt."""

    def handle_signal(*_: object) -> None:
        # Later signals are ignored, so that they cannot interrupt the shutdown.
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup it stays ignored
        signal.signal(signal.SIGHUP, handle_signal)


def _start_server(
    config: ServiceConfig, state: StateDirectory, cleanup: contextlib.ExitStack
) -> PrefectServer:
    """Lock `state`, start the server without waiting until it is ready, and point Prefect's client at it."""
    host = config.server.host
    port = config.server.port
    try:
        cleanup.enter_context(FileLock(state.lock_file, timeout=0))
        socket.create_server((host, port)).close()
    except Timeout:
        raise InputError(f"a service already runs from {state.path}; stop it first") from None
    except OSError as error:
        problem = f"cannot listen on {host}:{port} ({error}); choose another host or port"
        raise config.make_error("server", problem) from None
    state.address_file.unlink(missing_ok=True)  # a killed service leaves it behind
    if host not in (LOOPBACK, "localhost"):
        _logger.warning(
            "The server listens on %s without TLS; let only a proxy or a private network reach it", host
        )
    default_settings = {
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(state.path / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # In memory, a running refresh's concurrency lease would be lost on restart, and its slot never freed.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    }
    client_host = LOOPBACK if host in ("0.0.0.0", "localhost") else host
    if port:
        default_settings["PREFECT_UI_URL"] = f"http://{client_host}:{port}"  # for links in notifications
    environment = default_settings | dict(os.environ)
    server = PrefectServer.start(state.path, state.ensure_password(), environment, host=host, port=port)
    cleanup.callback(server.stop)
    state.configure_client(f"http://{client_host}:{server.read_port()}/api")
    return server


def _register_with_server(config: ServiceConfig, parts: Sequence[str], server: PrefectServer | None) -> None:
    """Create the pools, automations and deployments that `parts` includes."""
    # These slow imports overlap with the server's start-up.
    from tailsmith_flows.service.client import open_client
    from tailsmith_flows.service.deployments import create_deployments
    from tailsmith_flows.service.pools import create_automations, create_pools

    if server:
        server.wait_until_ready()
    with open_client() as client:
        client.hello()
        if "pools" in parts:
            create_pools(client, config)
            create_automations(client, config, is_own_server=server is not None)
        if "deployments" in parts:
            create_deployments(client, config)


def _print_startup_info(
    config: ServiceConfig, state: StateDirectory, workers: list[Worker], as_json: bool
) -> None:
    api_url = os.environ["PREFECT_API_URL"]
    store_uri = config.open_store().uri
    if as_json:
        records = [
            {"name": worker.name, "pool": worker.pool, "pid": worker.process.pid} for worker in workers
        ]
        print(json.dumps({"api": api_url, "store": store_uri, "workers": records}), flush=True)
        return
    print(f"Serving at {api_url.removesuffix('/api')}\n  store: {store_uri}")
    generated_password = state.read_generated_password()
    if generated_password and generated_password == state.read_password():
        print(f"  password: in {state.password_file}")
    for worker in workers:
        device = worker.environment["TAILSMITH_DEVICE"]
        print(
            f"  worker {worker.name}: {worker.run_limit} at a time from the {worker.pool} pool, on {device}"
        )
    sys.stdout.flush()


def _supervise_processes(server: PrefectServer | None, workers: list[Worker]) -> None:
    """Restart dead workers until the server exits. With no server and no workers, return at once."""
    while server or workers:
        time.sleep(_SUPERVISION_INTERVAL_SECONDS)
        if server and server.process.poll() is not None:
            raise TailsmithError("Prefect's server exited; see its output above")
        for worker in workers:
            worker.restart_if_dead()


def request_command(options: Namespace) -> int:
    """Submit `options.scenario`, or a refresh, for `options.contract`. With `--wait`, print the outcomes."""
    from tailsmith.pipeline.request_policy import read_inline_scenario

    scenario = read_inline_scenario(options.scenario) if options.scenario else None
    if options.service or not os.environ.get("PREFECT_API_URL"):
        StateDirectory.from_config(ServiceConfig.find_and_read(options.service)).configure_client()
    from tailsmith_flows.service.client import (
        REJECTED_STATE,
        STILL_REJECTED_STATE,
        open_client,
        read_outcomes,
        require_success,
        submit_run,
        wait_for_run,
    )

    with open_client() as client:
        run = submit_run(client, options.contract, scenario)
        queued_message = f"queued {run.name} ({run.id})"
        if not options.wait:
            print_result({"status": "queued", "run": str(run.id)}, queued_message, options.json)
            return EXIT_SUCCESS
        print(f"{queued_message}; Ctrl-C stops waiting, but does not cancel the run", file=sys.stderr)
        run = wait_for_run(client, run.id)
        exit_code = print_outcomes(read_outcomes(client, run), options.json)
    if run.state_name not in (REJECTED_STATE, STILL_REJECTED_STATE):
        require_success(run)
    return exit_code
