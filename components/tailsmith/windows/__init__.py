"""The data types that ingest, generators and the gate exchange: windows, their schema, and requests."""

from tailsmith.windows.channel import Channel
from tailsmith.windows.clock import Clock
from tailsmith.windows.request import Request
from tailsmith.windows.schema import Condition, Identifier, Schema
from tailsmith.windows.windows import Windows

__all__ = ["Channel", "Clock", "Condition", "Identifier", "Request", "Schema", "Windows"]
