"""The service's state directory: Prefect's database, the generated password and the server's address."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tailsmith.errors import InputError
from tailsmith_flows.server import configure_prefect_client, generate_password
from tailsmith_flows.service.config import ServiceConfig


@dataclass(frozen=True)
class StateDirectory:
    """The directory that the service file's `state` key names."""

    path: Path

    @classmethod
    def from_config(cls, config: ServiceConfig) -> Self:
        """Return the state directory of `config`, without creating it."""
        return cls(Path(config.resolve_path(config.state)))

    @property
    def password_file(self) -> Path:
        """Holds the generated "user:password"."""
        return self.path / "password"

    @property
    def address_file(self) -> Path:
        """Holds the URL of the API while the server runs."""
        return self.path / "address"

    @property
    def lock_file(self) -> Path:
        """Is locked while a server runs from this directory."""
        return self.path / "serving.lock"

    def create(self) -> None:
        """Create the directory, readable only by its owner and ignored by git."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.path / ".gitignore").write_text("*\n")

    def read_generated_password(self) -> str:
        """Return the content of `password_file`, or "" if it does not exist."""
        return self.password_file.read_text().strip() if self.password_file.exists() else ""

    def read_password(self) -> str:
        """Return `$PREFECT_API_AUTH_STRING`, or else the generated password, or else ""."""
        return os.environ.get("PREFECT_API_AUTH_STRING") or self.read_generated_password()

    def ensure_password(self) -> str:
        """Return the password, after generating one if there is none."""
        if not self.read_password():
            self.password_file.touch(0o600)
            self.password_file.chmod(0o600)  # `touch` keeps the mode of an existing file
            self.password_file.write_text(f"{generate_password()}\n")
        return self.read_password()

    def configure_client(self, api_url: str | None = None) -> None:
        """Point Prefect's client at `api_url`, or by default at the server that runs from this directory."""
        if api_url is None and not self.address_file.exists():
            raise InputError(
                f"no server runs from {self.path}; start 'tailsmith serve', or set PREFECT_API_URL"
            )
        api_url = api_url or self.address_file.read_text().strip()
        configure_prefect_client(api_url, self.read_password(), self.path)

    def configure_client_from_environment(self) -> None:
        """Point Prefect's client at `$PREFECT_API_URL`, or without it at this directory's server."""
        api_url = os.environ.get("PREFECT_API_URL")
        if api_url and os.environ.get("PREFECT_API_KEY"):
            # A generated password that an earlier server left here would take precedence over the key.
            configure_prefect_client(api_url, os.environ.get("PREFECT_API_AUTH_STRING", ""), self.path)
        else:
            self.configure_client(api_url)
