"""Tailsmith's Prefect flows and command line."""

import os

_PREFECT_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # For flows called from Python. The command line starts its own server.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}

# Prefect reads its settings on import, so they are set before any module of this package can import it.
for _name, _value in _PREFECT_DEFAULTS.items():
    os.environ.setdefault(_name, _value)
