"""The embedded server, tested with commands in separate processes, for a user who already uses Prefect."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import pytest

from tests.support.service import TAILSMITH_EXECUTABLE

# As sitecustomize.py, this logs each host that a Python process resolves, binds or connects to, and blocks
# all but loopback.
SOCKET_AUDIT_HOOK = """
import os, sys
def audit_socket(event, args):
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"):
        address = args if event == "socket.getaddrinfo" else args[1]
        if isinstance(address, tuple):
            with open(os.environ["HOSTS_LOG"], "a") as hosts_log:
                print(address[0], file=hosts_log)
            if address[0] not in ("127.0.0.1", "::1"):
                raise OSError("not loopback")
sys.addaudithook(audit_socket)
"""
SERVER_SCRIPT = """
import os
from tailsmith_flows.server import start_embedded_server
start_embedded_server().wait_until_ready()
print(os.environ["PREFECT_API_URL"], flush=True)
input()
"""


@pytest.fixture
def user_server():
    """A socket that stands for the user's own Prefect server and proxy."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def build_user_environment(**variables):
    """Return `variables` and this process's environment, less its Prefect, telemetry and proxy settings."""
    removed_prefixes = ("PREFECT_", "DO_NOT_TRACK", "GX_", "CI", "NO_PROXY")
    inherited = {
        name: value for name, value in os.environ.items() if not name.upper().startswith(removed_prefixes)
    }
    return inherited | variables


def is_listening(port):
    with socket.socket() as client_socket:
        return client_socket.connect_ex(("127.0.0.1", port)) == 0


def count_task_runs(prefect_home):
    """Return the number of task runs in each state, in the embedded server's database."""
    (database_path,) = prefect_home.glob("tailsmith-*/prefect.db")
    with closing(sqlite3.connect(database_path)) as database:
        return dict(database.execute("SELECT state_name, count(*) FROM task_run GROUP BY state_name"))


def test_concurrent_servers_are_private_ignore_user_settings_and_end_with_their_parents(
    tiny_store, write_scenario, tiny_model_key, user_server, tmp_path
):
    """Two servers create the database at once: that of a run, and that of a process which is killed."""
    (tmp_path / "sitecustomize.py").write_text(SOCKET_AUDIT_HOOK)
    hosts_log = tmp_path / "hosts"
    user_url = f"http://127.0.0.1:{user_server.getsockname()[1]}"
    user_files = {
        "prefect.db": "user data",
        "profiles.toml": f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{user_url}"\n',
    }
    prefect_home = tmp_path / "prefect"
    prefect_home.mkdir()
    for name, content in user_files.items():
        (prefect_home / name).write_text(content)
    Path(".env").write_text(f"PREFECT_API_URL={user_url}\n")
    environment = build_user_environment(
        PYTHONPATH=os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]),
        HOSTS_LOG=str(hosts_log),
        http_proxy=user_url,
        PREFECT_HOME=str(prefect_home),
        PREFECT_PROFILE="work",
        TAILSMITH_STORE=str(tiny_store),
    )
    start_process = partial(subprocess.Popen, env=environment, stdout=subprocess.PIPE, text=True)
    run_arguments = ["run", "tiny.yaml", write_scenario("any", windows=20), "--effort=quick", "--json"]
    with (
        start_process([TAILSMITH_EXECUTABLE, *run_arguments], stderr=subprocess.PIPE) as command,
        start_process([sys.executable, "-c", SERVER_SCRIPT], stdin=subprocess.PIPE) as parent,
    ):
        api_url = parent.stdout.readline().strip()
        assert httpx.post(f"{api_url}/flows/filter", trust_env=False).status_code == 401
        parent.kill()
        stdout, stderr = command.communicate(timeout=300)

    assert command.returncode == 0, stderr
    assert "Warning" not in stderr
    assert json.loads(stdout)["model"] == tiny_model_key
    assert count_task_runs(prefect_home) == {"Completed": 5}
    with pytest.raises(BlockingIOError):  # nothing connected to it
        user_server.accept()
    assert {path.name: path.read_text() for path in prefect_home.iterdir() if path.is_file()} == user_files
    assert {"127.0.0.1"} <= set(hosts_log.read_text().split()) <= {"127.0.0.1", "::1"}
    deadline = time.monotonic() + 20
    while is_listening(httpx.URL(api_url).port):
        assert time.monotonic() < deadline, "the server outlived its parent"
        time.sleep(0.1)
