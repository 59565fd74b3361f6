"""Pydantic base classes for YAML documents, with errors that name the file, the field and the fix."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PositiveFloat,
    PrivateAttr,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from tailsmith.contracts.yaml_loader import load_yaml
from tailsmith.errors import InputError, Setting
from tailsmith.names import NAME_PATTERN, format_suggestion

# One value of a category or an ordinal.
Level = bool | int | float | str

_MAX_REPORTED_ERRORS = 10


class FieldError(ValueError):
    """Raised by a model validator to attribute `problem` to the model's key `field`."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


def _validate_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(
            f"{name!r} becomes a directory name: use up to 80 letters, digits, '_', '-' or '.', "
            "starting and ending with a letter or digit"
        )
    return name


Name = Annotated[str, AfterValidator(_validate_name)]


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# Lists that also accept a single item.
StringList = Annotated[list[str], BeforeValidator(_wrap_in_list, json_schema_input_type=list[str] | str)]
LevelList = Annotated[list[Level], BeforeValidator(_wrap_in_list, json_schema_input_type=list[Level] | Level)]


def reject_decimal_comma(key: object, value: object) -> None:
    """Raise ValueError if a mapping's `key` and `value` are the remainder of a number with a comma.

    YAML parses `{min: 1,5}` as `{min: 1, 5: null}`.
    """
    if isinstance(key, int) and value is None:
        raise ValueError("a number contains a comma; write it like 1200.5")


class Section(BaseModel):
    """An immutable YAML mapping with a fixed set of keys. A key whose value is null counts as omitted."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, content: Any) -> Any:
        """Reject unknown keys, and drop those whose value is null."""
        if content is None:
            return {}
        known_keys = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(content, dict):
            raise ValueError(f"expected keys and values ({', '.join(known_keys)}), found {content!r:.60}")
        for key, value in content.items():
            reject_decimal_comma(key, value)
            if key not in known_keys:
                raise ValueError(f"unknown key {key!r}; {format_suggestion(key, known_keys)}")
        return {key: value for key, value in content.items() if value is not None}


class Interval(Section):
    """Inclusive bounds. Either may be omitted."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _validate_not_empty(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"the range is empty: min {self.min:g} is above max {self.max:g}; swap them")
        return self


class Thresholds(Section):
    """Limits that replace the calibrated limits of the gate's checks, by check name."""

    vds: PositiveFloat | None = None
    fdds: PositiveFloat | None = None
    controllability: PositiveFloat | None = None
    novelty: PositiveFloat | None = None
    diversity: PositiveFloat | None = None
    dynamics: PositiveFloat | None = None
    seams: PositiveFloat | None = None
    edge: PositiveFloat | None = None


class Document(Section):
    """The top-level mapping of a YAML file. It remembers its file, for relative paths and error messages."""

    name: Name
    thresholds: Thresholds = Thresholds()
    _file: Path | None = PrivateAttr(default=None)

    @classmethod
    def from_file(cls, file: str | Path) -> Self:
        """Read and validate the YAML `file`. Raises InputError if it is unreadable or invalid."""
        return cls.from_dict(load_yaml(Path(file), cls._get_kind()), Path(file))

    @classmethod
    def from_dict(cls, content: object, file: Path | None = None) -> Self:
        """Validate `content`, which was read from `file` if that is given.

        Raises:
            InputError: Its `field` is the first invalid key. Up to nine more errors follow the first in
                its `problem`, one a line.
        """
        try:
            document = cls.model_validate(content)
        except ValidationError as error:
            label = str(file or cls._get_kind())
            first, *others = (
                convert_validation_error(details, label) for details in error.errors()[:_MAX_REPORTED_ERRORS]
            )
            problem = "\n".join([first.problem, *map(str, others)])
            raise InputError(problem, first.field, label) from None
        document._file = file
        return document

    @classmethod
    def _get_kind(cls) -> str:
        """Return "contract", "scenario" or the like, which labels a document that has no file."""
        return cls.__name__.lower()

    def resolve_path(self, path: str) -> str:
        """Return `path` as an absolute path, or unchanged if it is a URL.

        A relative `path` starts at the document's directory. Backslashes count as separators.
        """
        if "://" in path:
            return path
        directory = (self._file.parent if self._file else Path()).absolute()
        return str(directory / Path(path.replace("\\", "/")).expanduser())

    def make_error(self, field: str, problem: str, settings: Sequence[Setting] = ()) -> InputError:
        """Return an InputError for `problem` at the dotted key `field`, which advises `settings`."""
        return InputError(problem, field, str(self._file or self._get_kind()), settings=settings)


def convert_validation_error(details: ErrorDetails, document: str | None = None) -> InputError:
    """Return an InputError for `details`, one item of `ValidationError.errors()`, in the file `document`."""
    # The members of discriminated unions have tags like "<range>", which are not keys of the document.
    keys = [str(key) for key in details["loc"] if not str(key).startswith("<")]
    if details["type"] == "missing":
        problem = "this key is required; add it"
    elif details["type"] != "value_error":
        problem = f"{details['msg'].replace('Input should', 'should')}, found {details['input']!r:.60}"
    elif isinstance(cause := details["ctx"]["error"], FieldError):
        keys.append(cause.field)
        problem = cause.problem
    else:
        problem = str(cause)
    return InputError(problem, ".".join(keys) or None, document)
