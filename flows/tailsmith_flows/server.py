"""Starts a Prefect server in a child process that exits with this one.

This module does not import Prefect, which reads its settings on import.
"""

import atexit
import os
import secrets
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, Self

from tailsmith.errors import TailsmithError

LOOPBACK = "127.0.0.1"
# Settings for what only delays the embedded server's start: it records runs, and has no automations.
_DISABLED_IN_EMBEDDED_SERVER = (
    "PREFECT_SERVER_UI_ENABLED",
    "PREFECT_API_BLOCKS_REGISTER_ON_START",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED",
)


@dataclass
class PrefectServer:
    """A running `server_process`. It prints its port at once, and a second line when it accepts requests."""

    process: subprocess.Popen[str]
    failure_hint: str  # tells the user where to look if it does not start
    is_ready: bool = False

    @classmethod
    def start(
        cls,
        home: Path,
        password: str,
        environment: dict[str, str],
        *,
        host: str = LOOPBACK,
        port: int = 0,
        is_embedded: bool = False,
        log_file: IO[str] | None = None,
    ) -> Self:
        """Start a server and return without waiting for it.

        Args:
            home: The directory for its database and profiles.
            password: The "user:password" that clients must send.
            environment: Its environment variables. They cannot disable the password or enable analytics.
            host: The address to listen on.
            port: The port to listen on, or 0 for any free port.
            is_embedded: Run Prefect's ephemeral app, without the scheduler and other background services.
            log_file: Receives its standard error. By default this process's is inherited.
        """
        default_settings = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": ""}
        enforced_settings = {
            "PREFECT_SERVER_API_AUTH_STRING": password,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            **_get_home_settings(home),
        }
        mode = "embedded" if is_embedded else "full"
        process = subprocess.Popen(
            [sys.executable, "-m", "tailsmith_flows.server_process", host, str(port), mode],
            env=default_settings | environment | enforced_settings,
            cwd=home,  # so that it does not read the user's .env and prefect.toml
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            text=True,
            start_new_session=True,  # it must survive Ctrl-C, as the flows still have to report their states
        )
        failure_hint = f"see {log_file.name}, or delete its directory" if log_file else "see its output above"
        return cls(process, failure_hint)

    def read_port(self) -> int:
        """Return the port that the server listens on. Call this once, before `wait_until_ready`."""
        return int(self._read_output_line())

    def wait_until_ready(self) -> None:
        """Block until the server accepts requests."""
        if not self.is_ready:
            self._read_output_line()
            self.is_ready = True

    def _read_output_line(self) -> str:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise TailsmithError(f"Prefect's server did not start; {self.failure_hint}")
        return line.strip()

    def stop(self) -> None:
        """Close the server's standard input, which makes it exit, and wait for that."""
        self.process.communicate()


@cache
def start_embedded_server() -> PrefectServer | None:
    """Start a private server, once per process, and point Prefect's client at it.

    Returns None and starts nothing if `PREFECT_API_URL` names a server. Prefect's own temporary server would
    use the user's profile and database, accept requests from anyone on the machine, and outlive a killed
    command.
    """
    if os.environ.get("PREFECT_API_URL"):
        return None
    prefect_home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().absolute()
    # An older Prefect cannot open a newer one's database, so each release has its own.
    home = prefect_home / f"tailsmith-{version('prefect')}"
    home.mkdir(parents=True, exist_ok=True)
    password = generate_password()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= dict.fromkeys(_DISABLED_IN_EMBEDDED_SERVER, "false")
    with (home / "server.log").open("a") as log_file:
        server = PrefectServer.start(home, password, environment, is_embedded=True, log_file=log_file)
    # Registered before Prefect's own exit handlers, so that it runs after they have sent the last logs.
    atexit.register(server.stop)
    configure_prefect_client(f"http://{LOOPBACK}:{server.read_port()}/api", password, home)
    if prefect_context := sys.modules.get("prefect.context"):  # it has already read its settings
        vars(prefect_context)["GLOBAL_SETTINGS_CONTEXT"] = prefect_context.root_settings_context()
    return server


def generate_password() -> str:
    """Return a random "user:password" for Prefect's basic authentication."""
    return f"tailsmith:{secrets.token_hex(20)}"


def configure_prefect_client(api_url: str, password: str, home: Path) -> None:
    """Make Prefect use the server at `api_url`, with `password` and the settings directory `home`.

    This applies to this process and its children. It overrides the user's profile, and bypasses any proxy
    for loopback. If `password` is empty, `$PREFECT_API_KEY` authenticates, as Prefect Cloud requires.
    """
    os.environ.pop("PREFECT_PROFILE", None)
    if password:
        os.environ.pop("PREFECT_API_KEY", None)  # it is a secret for another server
    proxy_exceptions = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ.update(
        _get_home_settings(home),
        PREFECT_API_URL=api_url,
        PREFECT_API_AUTH_STRING=password,
        no_proxy=f"{proxy_exceptions},{LOOPBACK}".lstrip(","),
    )


def _get_home_settings(home: Path) -> dict[str, str]:
    return {"PREFECT_HOME": str(home), "PREFECT_PROFILES_PATH": str(home / "profiles.toml")}
