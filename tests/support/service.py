"""Runs `tailsmith serve`, and drives it as a client does: through the command line and Prefect's API."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

TAILSMITH_EXECUTABLE = Path(sys.executable).with_name("tailsmith")
# CRASHED is not among them, because the service retries crashed runs.
_FINAL_STATE_TYPES = ("COMPLETED", "FAILED", "CANCELLED")
_TIMEOUT_SECONDS = 900


class RunningService:
    """A service on a free loopback port. The constructor returns once it has started.

    Args:
        directory: Its working directory, which receives `service.yaml` and `serve.log`.
        config: The content of the service file.
        variables: Additional environment variables.
    """

    def __init__(self, directory: Path, config: dict, **variables: str) -> None:
        self.directory = directory
        self.log_path = directory / "serve.log"
        (directory / "service.yaml").write_text(json.dumps(config | {"server": {"port": 0}}))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        self.environment = inherited | variables
        with self.log_path.open("w") as log_file:
            self.process = subprocess.Popen(
                [TAILSMITH_EXECUTABLE, "serve", "--json"],
                cwd=directory,
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=log_file,
            )
        with self.process.stdout as stdout:
            startup_line = stdout.readline()
        if not startup_line:
            raise RuntimeError(f"serve did not start: {self.log_path.read_text()}")
        self.startup_info = json.loads(startup_line)
        self.password = (directory / ".tailsmith/password").read_text().strip()
        self.api = httpx.Client(
            base_url=self.startup_info["api"],
            auth=tuple(self.password.split(":")),
            trust_env=False,
            timeout=120,
        )

    def run_command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run `tailsmith` with `arguments` in the service's directory and environment."""
        return subprocess.run(
            [TAILSMITH_EXECUTABLE, *arguments],
            cwd=self.directory,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
        )

    def get_deployment(self, name: str) -> dict:
        """Return the deployment `name`, which is "<flow>/<deployment>"."""
        return self.api.get(f"/deployments/name/{name}").raise_for_status().json()

    def create_flow_run(self, deployment_name: str, **body: Any) -> httpx.Response:
        """Post `body` to create a run of `deployment_name`, and return the response unchecked."""
        deployment_id = self.get_deployment(deployment_name)["id"]
        body["idempotency_key"] = uuid.uuid4().hex
        return self.api.post(f"/deployments/{deployment_id}/create_flow_run", json=body)

    def submit_request(self, contract_name: str, scenario: dict, **body: Any) -> str:
        """Request `scenario` of `contract_name`, with the other fields in `body`. Return the run's id."""
        deployment_name = f"tailsmith-request/{contract_name}"
        response = self.create_flow_run(deployment_name, parameters={"scenario": scenario}, **body)
        return response.raise_for_status().json()["id"]

    def get_run(self, run_id: str) -> dict:
        """Return the flow run `run_id`."""
        return self.api.get(f"/flow_runs/{run_id}").raise_for_status().json()

    def list_runs(self, flow_name: str, parent_run_id: str | None = None) -> list[dict]:
        """Return the runs of `flow_name`: with `parent_run_id`, only those which that run started."""
        filters: dict[str, Any] = {"flows": {"name": {"any_": [flow_name]}}}
        if parent_run_id:
            filters["flow_runs"] = {"parent_flow_run_id": {"any_": [parent_run_id]}}
        return self.api.post("/flow_runs/filter", json=filters).raise_for_status().json()

    def wait_until(
        self, predicate: Callable[[], Any], timeout: float = _TIMEOUT_SECONDS, interval: float = 0.5
    ) -> Any:
        """Call `predicate` every `interval` seconds, and return its first truthy result.

        Raises TimeoutError, with the end of the log, after `timeout` seconds or if the service exits.
        """
        deadline = time.monotonic() + timeout
        while not (result := predicate()):
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise TimeoutError(self.log_path.read_text()[-4000:])
            time.sleep(interval)
        return result

    def wait_for_final_state(self, run_id: str) -> dict:
        """Return the state that the run `run_id` ends in, after any retries."""

        def get_final_state() -> dict | None:
            state = self.get_run(run_id)["state"]
            return state if state["type"] in _FINAL_STATE_TYPES else None

        return self.wait_until(get_final_state)

    def stop(self) -> int:
        """Send SIGINT, as Ctrl-C does, and return the exit code."""
        self.api.close()
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(120)
