"""Tailsmith's exception classes."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class TailsmithError(Exception):
    """Base class of expected failures, whose message is written for the user."""


class Setting(NamedTuple):
    """A contract key that resolves an error, such as "csv.decimal", and its value if that is known."""

    key: str
    value: str | None = None

    def format_advice(self, argument_names: Mapping[str, str]) -> str:
        """Return advice such as "add --decimal ,", or with the key if `argument_names` has no flag for it."""
        if flag := argument_names.get(self.key.rpartition(".")[2]):
            return f"add {flag}" if self.value is None else f"add {flag} {shlex.quote(self.value)}"
        return f"set '{self.key}'" if self.value is None else f"set {self.key}: {self.value!r}"


class InputError(TailsmithError):
    """A contract, scenario, source or argument is invalid. Nothing was changed.

    Attributes:
        problem: What is wrong, and how to fix it.
        field: The invalid key of `document`. Without `document`, the invalid argument's name in the
            Python API.
        document: The file, or the kind of document, that holds `field`.
        description: `problem` without the advice that `settings` adds.
        settings: Alternative contract keys that resolve the error. `problem` ends with them.
    """

    def __init__(
        self,
        problem: str,
        field: str | None = None,
        document: str | None = None,
        *,
        settings: Sequence[Setting] = (),
    ) -> None:
        super().__init__(problem)
        self.description = problem
        self.settings = tuple(settings)
        self.problem = self._format_problem({})
        self.field = field
        self.document = document

    def __str__(self) -> str:
        return self.format_message({})

    def format_message(self, argument_names: Mapping[str, str]) -> str:
        """Return "document: field: problem", without the parts that are absent.

        `argument_names` maps Python argument names to the caller's, such as `--store` for `store`.
        """
        field = self.field
        if field and not self.document:
            field = argument_names.get(field, field)
        return ": ".join(
            part for part in (self.document, field, self._format_problem(argument_names)) if part
        )

    def _format_problem(self, argument_names: Mapping[str, str]) -> str:
        advice = " or ".join(setting.format_advice(argument_names) for setting in self.settings)
        return f"{self.description}; {advice}" if advice else self.description


class StoreError(TailsmithError):
    """A file in the store is corrupt or cannot be written."""


class CorruptBundleError(StoreError):
    """A bundle (a directory of files that can be recomputed) does not match its checksums.

    Attributes:
        directory: The bundle's path in the store.
    """

    def __init__(self, message: str, directory: str = "") -> None:
        super().__init__(message)
        self.directory = directory


class UnavailableError(TailsmithError):
    """S3 does not respond. This is not a StoreError, because the stored files may be intact."""


def format_error(error: BaseException) -> str:
    """Return the message of `error` for a user.

    Tailsmith's errors and OSErrors are self-explanatory; any other is prefixed with its type.
    """
    if isinstance(error, TailsmithError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"
