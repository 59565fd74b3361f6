"""A real S3 server on loopback: SeaweedFS. `weed` must be on the PATH; `.ci/run` installs it."""

import atexit
import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import pytest
from s3fs import S3FileSystem

from tailsmith.s3 import RetryingS3FileSystem

_PORT_FLAGS = [
    f"-{component}.port{suffix}"
    for component in ("s3", "master", "volume", "filer")
    for suffix in ("", ".grpc")
]
_STARTUP_TIMEOUT_SECONDS = 120


def build_s3_environment(endpoint, access_key, secret_key):
    """Return the variables that point an AWS client at `endpoint` and nowhere else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": access_key,
        "AWS_SECRET_ACCESS_KEY": secret_key,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


def use_s3_environment(monkeypatch, environment):
    """Replace this process's AWS settings with `environment`."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    RetryingS3FileSystem.clear_instance_cache()


class SeaweedServer:
    """A server with random credentials and the bucket `tests`. Its data survives `kill` and `start`."""

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="seaweed"))
        self.log_path = self.directory / "log"
        self.process = None
        self.is_ready = False
        self.port_by_flag = {}
        with contextlib.ExitStack() as listeners:  # all stay open until the end, so that the ports differ
            for flag in _PORT_FLAGS:
                listener = listeners.enter_context(socket.create_server(("127.0.0.1", 0)))
                self.port_by_flag[flag] = listener.getsockname()[1]
        self.access_key = f"KEY{secrets.token_hex(8)}"
        self.secret_key = f"SECRET{secrets.token_hex(16)}"
        self.endpoint = f"http://127.0.0.1:{self.port_by_flag['-s3.port']}"
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": self.access_key, "secretKey": self.secret_key}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.client = S3FileSystem(
            key=self.access_key, secret=self.secret_key, endpoint_url=self.endpoint, use_listings_cache=False
        )

    @property
    def environment(self):
        """The variables that point an AWS client at this server and nowhere else."""
        return build_s3_environment(self.endpoint, self.access_key, self.secret_key)

    def generate_prefix(self):
        """Return an unused s3:// URL in the bucket."""
        return f"s3://tests/{uuid.uuid4().hex}"

    def start(self):
        """Start the server without waiting for it."""
        flags = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"]
        flags += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
        flags += [f"-{name}.localSocket={self.directory}/{name}.sock" for name in ("s3", "filer")]
        flags += ["-volume.max=20", "-dir=."]
        flags += [f"{flag}={port}" for flag, port in self.port_by_flag.items()]
        self.is_ready = False
        with self.log_path.open("a") as log_file:
            self.process = subprocess.Popen(
                ["weed", "server", *flags],
                cwd=self.directory,
                env={"PATH": os.environ["PATH"]},
                stdout=log_file,
                stderr=log_file,
            )

    def wait_until_ready(self):
        """Block until the server accepts writes, which is about 15 s after `start`."""
        deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
        while not (self.is_ready or self._is_writable()):
            assert self.process.poll() is None, self.log_path.read_text()[-2000:]
            assert time.monotonic() < deadline, "SeaweedFS did not start"
            time.sleep(0.2)
        self.is_ready = True

    def _is_writable(self):
        with contextlib.suppress(Exception):
            socket.create_connection(("127.0.0.1", self.port_by_flag["-s3.port"])).close()
            self.client.makedirs("tests", exist_ok=True)
            # A new bucket's second write waits 15 s for volumes. That is also when s3fs resends the request,
            # and the first copy could then complete after a test has deleted the file.
            for _ in range(2):
                self.client.pipe_file("tests/probe", bytes(4096))
            return self.client.cat_file("tests/probe") == bytes(4096)
        return False

    def kill(self):
        """Stop the server with SIGKILL."""
        self.process.kill()
        self.process.wait()


@cache
def start_shared_server():
    """Start this process's server once, and return it without waiting."""
    server = SeaweedServer()
    server.start()
    atexit.register(shutil.rmtree, server.directory, ignore_errors=True)
    atexit.register(server.kill)
    return server


@pytest.fixture
def seaweed(monkeypatch):
    """The server that all tests share, with the environment pointing at it and nowhere else."""
    if not shutil.which("weed"):
        assert not os.environ.get("TAILSMITH_NEEDS_S3"), "weed is not on the PATH"
        pytest.skip("SeaweedFS is absent: weed is not on the PATH")
    server = start_shared_server()
    use_s3_environment(monkeypatch, server.environment)
    server.wait_until_ready()
    return server
