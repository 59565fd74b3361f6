"""Validates a scenario against a source's windows, and converts it to a `Request`."""

from tailsmith.windows.resolve.independent import resolve_independent_windows
from tailsmith.windows.resolve.scenario import resolve_request

__all__ = ["resolve_independent_windows", "resolve_request"]
