"""Formatting values as one line of YAML, so that output can be pasted into a contract or a scenario."""

import json
import re
from typing import Any

# Identifiers and durations need no quotes, except the words that YAML 1.1 parses as booleans or null.
_PLAIN_SCALAR_PATTERN = (
    r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)([^\W\d_][\w./-]*|\d+(w|d|h|min|s|ms|us))"
)
_MAX_FLOAT_SHOWN_AS_INTEGER = 1e15


def format_inline_yaml(value: Any) -> str:
    """Return `value` in YAML flow style. A string is quoted unless it can only be parsed as a string."""
    if isinstance(value, dict):
        entries = (f"{format_inline_yaml(key)}: {format_inline_yaml(item)}" for key, item in value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_inline_yaml, value)) + "]"
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_FLOAT_SHOWN_AS_INTEGER:
        value = int(value)
    if isinstance(value, str) and re.fullmatch(_PLAIN_SCALAR_PATTERN, value):
        return value
    return escape_unprintable(json.dumps(value, ensure_ascii=False))


def escape_unprintable(text: str) -> str:
    """Return `text` with its unprintable characters escaped.

    YAML ends a line, and therefore a comment, at more characters than the newline.
    """
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
