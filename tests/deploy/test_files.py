"""Checks the files in deploy/ against the code that they refer to. No container is built or run."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tailsmith_flows.cli.parser import SERVICE_PARTS
from tailsmith_flows.service.config import ServiceConfig

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"


def run_compose_config(*file_names, **variables):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on the PATH")
    file_flags = [f"--file={DEPLOY_DIRECTORY / name}" for name in file_names]
    command = ["docker-compose", "--env-file", os.devnull, *file_flags, "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"]} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def read_compose_services(*file_names):
    return json.loads(run_compose_config(*file_names, POSTGRES_PASSWORD="x").stdout)["services"]


def read_dockerfile_arguments(instruction):
    """Return the words after `instruction`, for each line that starts with it."""
    lines = (DEPLOY_DIRECTORY / "Dockerfile").read_text().splitlines()
    return [line.split()[1:] for line in lines if line.startswith(f"{instruction} ")]


def test_compose_requires_database_password():
    assert "POSTGRES_PASSWORD" in run_compose_config("compose.yaml").stderr


def test_compose_runs_each_service_part_once():
    services = read_compose_services("compose.yaml")
    # Each command is: serve --only PART [--only PART ...]
    parts = [part for name in ("server", "cpu", "gpu") for part in services[name]["command"][2::2]]
    assert parts == list(SERVICE_PARTS)


def test_compose_publishes_only_server_port_on_loopback():
    services = read_compose_services("compose.yaml").values()
    ports = [(port["host_ip"], port["target"]) for service in services for port in service.get("ports", [])]
    server_port = ServiceConfig.from_file(DEPLOY_DIRECTORY / "service/service.yaml").server.port
    assert ports == [("127.0.0.1", server_port)]


def test_compose_passes_session_token_to_workers():
    config = run_compose_config("compose.yaml", POSTGRES_PASSWORD="x", AWS_SESSION_TOKEN="token")
    services = json.loads(config.stdout)["services"]
    assert [services[name]["environment"]["AWS_SESSION_TOKEN"] for name in ("cpu", "gpu")] == ["token"] * 2


def test_compose_reserves_gpus_unless_overridden():
    reservations = read_compose_services("compose.yaml")["gpu"]["deploy"]["resources"]["reservations"]
    assert reservations["devices"][0]["capabilities"] == ["gpu"]
    assert "deploy" not in read_compose_services("compose.yaml", "compose.no-gpu.yaml")["gpu"]


def test_dockerfile_copies_exactly_the_allowed_existing_files():
    copied_paths = set()
    for arguments in read_dockerfile_arguments("COPY"):
        if not arguments[0].startswith("--from"):
            copied_paths.update(arguments[:-1])
    ignore_rules = (DEPLOY_DIRECTORY / "Dockerfile.dockerignore").read_text().splitlines()
    assert copied_paths == {rule.removeprefix("!") for rule in ignore_rules if rule.startswith("!")}
    assert all((DEPLOY_DIRECTORY.parent / path).exists() for path in copied_paths)


def test_image_runs_as_non_root_user_of_kubernetes_job():
    template = YAML(typ="safe").load(DEPLOY_DIRECTORY / "kubernetes/gpu-pool.yaml")
    pod_spec = template["job_configuration"]["job_manifest"]["spec"]["template"]["spec"]
    (user_arguments,) = read_dockerfile_arguments("USER")
    user_id = int(user_arguments[0].partition(":")[0])
    assert user_id == pod_spec["securityContext"]["runAsUser"]
    assert user_id != 0
