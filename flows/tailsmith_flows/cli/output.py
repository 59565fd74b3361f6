"""What all commands share in their output: exit codes, text or JSON lines, errors and progress."""

import json
import logging
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tailsmith.errors import InputError, format_error

if TYPE_CHECKING:
    from tailsmith_flows.outcome import Outcome

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2
EXIT_REJECTED = 3
EXIT_INTERRUPTED = 130


def print_result(record: Mapping[str, object], text: str, as_json: bool) -> None:
    """Print `record` as one line of JSON if `as_json` is set, and `text` otherwise."""
    print(json.dumps(record) if as_json else text)


def print_outcomes(outcomes: "list[Outcome]", as_json: bool) -> int:
    """Print `outcomes`, as JSON lines if `as_json` is set, and return the command's exit code."""
    for outcome in outcomes:
        print(outcome.model_dump_json() if as_json else outcome.format_text())
    return EXIT_REJECTED if any(outcome.status == "rejected" for outcome in outcomes) else EXIT_SUCCESS


def print_error(error: Exception, argument_names: Mapping[str, str]) -> None:
    """Print `error` on standard error. `argument_names` maps the Python API's arguments to flags."""
    message = error.format_message(argument_names) if isinstance(error, InputError) else format_error(error)
    print(f"tailsmith: {message}", file=sys.stderr)


def enable_progress_logging() -> None:
    """Send Tailsmith's own log messages, from level INFO, to standard error."""
    logger = logging.getLogger("tailsmith")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [logging.StreamHandler(sys.stderr)]
