"""The scenario: how many windows to generate, and under which conditions."""

from collections.abc import Callable
from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, WrapValidator, model_validator

from tailsmith.contracts.condition_specs import (
    ConditionPath,
    ConditionSpec,
    ConditionSpecOrPath,
    DrawMethod,
    StepsOrDuration,
    ValueList,
)
from tailsmith.contracts.document import Document, FieldError, Level, Section, reject_decimal_comma

MAX_WINDOWS = 10_000_000
MAX_GROUPS = 500  # alternatives in `any_of`, or bins in `balance`
WHOLE_RUN = "run"  # the `length` of series that last from a first step to a failure
CONTROL_COLUMN = "is_control"  # published if the scenario has `controls`


def _parse_date(value: Any) -> date:
    try:
        return date.fromisoformat(str(value).removesuffix(" 00:00:00"))
    except ValueError:
        raise ValueError(f"{str(value)!r} is not a date; write it like 2015-07-13") from None


_Date = Annotated[date, BeforeValidator(_parse_date)]


class DateRange(Section):
    """An inclusive range of dates. Either bound may be omitted."""

    min: _Date = date.min
    max: _Date = date.max


def _expand_single_date(content: Any) -> Any:
    """Return a single date as the range of that one day."""
    if isinstance(content, dict):
        return content
    day = _parse_date(content)
    return {"min": day, "max": day}


def _reject_date_conditions(content: Any) -> Any:
    """Point a user who puts a date under `edit.from` to `edit.dates`."""
    if isinstance(content, dict):
        for name, spec in content.items():
            values = spec.values() if isinstance(spec, dict) else [spec]
            if any(isinstance(value, date) for value in values):
                raise FieldError(name, "select days with 'dates', beside 'from'")
    return content


def _validate_scalar_values(content: Any) -> Any:
    if isinstance(content, dict):
        for name, value in content.items():
            reject_decimal_comma(name, value)
            if not isinstance(value, Level):
                raise ValueError(f"give {name} one value, not a list or a range")
    return content


_Levels = Annotated[dict[str, Level], BeforeValidator(_validate_scalar_values)]
_DateOrRange = Annotated[
    DateRange, BeforeValidator(_expand_single_date, json_schema_input_type=DateRange | date)
]
_ConditionsOrFile = Annotated[
    Annotated[dict[str, ConditionSpec], Tag("<conditions>")] | Annotated[str, Tag("<file>")],
    Discriminator(lambda content: "<file>" if isinstance(content, str) else "<conditions>"),
    BeforeValidator(_reject_date_conditions),
]


class EditSpec(Section):
    """Which real windows to edit, and how to change their conditions."""

    model_config = ConfigDict(serialize_by_alias=True)

    origin: _ConditionsOrFile = Field(
        default={},
        alias="from",
        description="Conditions that select windows of the source, or the path of your own series.",
    )
    dates: _DateOrRange | None = Field(default=None, description="The days on which the windows start.")
    set: _Levels = Field(default={}, description="The new value of each condition.")
    shift: Annotated[dict[str, float], BeforeValidator(_validate_scalar_values)] = Field(
        default={}, description="The amount to add to each condition; for an ordinal, a number of levels."
    )

    @model_validator(mode="after")
    def _validate_changes(self) -> Self:
        if not self.set and not self.shift:
            raise ValueError("say what to change, such as 'set: {TEMP: 35}' or 'shift: {TEMP: 5}'")
        for name in self.set:
            if name in self.shift:
                raise ValueError(f"{name} is under both 'set' and 'shift'; keep one")
        return self


class BalanceSpec(Section):
    """Groups the training windows by a condition, and generates windows to equalize the groups."""

    by: str = Field(description="The condition that defines the groups.")
    bins: Annotated[int, Field(ge=2, le=MAX_GROUPS)] | list[float] | None = Field(
        default=None, description="For a numeric condition: the number of equal-width bins, or their edges."
    )
    to: int | None = Field(
        default=None, ge=1, le=MAX_WINDOWS, description="The target size. Default: the largest group's."
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_condition_name(cls, content: Any) -> Any:
        """Accept `balance: name` for `balance: {by: name}`."""
        return {"by": content} if isinstance(content, str) else content

    @model_validator(mode="after")
    def _validate_bin_edges(self) -> Self:
        if not isinstance(self.bins, list):
            return self
        is_increasing = all(lower < upper for lower, upper in pairwise(self.bins))
        if not (is_increasing and 3 <= len(self.bins) <= MAX_GROUPS):
            problem = f"give 3 to {MAX_GROUPS} increasing edges, such as [0, 10, 20], or a number of bins"
            raise FieldError("bins", problem)
        return self


class StepRange(Section):
    """An inclusive range of steps of a series. Either bound may be omitted."""

    min: StepsOrDuration | None = None
    max: StepsOrDuration | None = None


class OnsetSpec(Section):
    """Levels, such as a fault, that begin at one step of a series and hold until its end."""

    model_config = ConfigDict(serialize_by_alias=True)

    origin: _Levels = Field(
        default={},
        alias="from",
        description="Each condition's level before the onset. Default: the normal one.",
    )
    to: _Levels = Field(min_length=1, description="Each condition's level from the onset on.")
    at: Annotated[
        Annotated[StepRange, Tag("<range>")] | Annotated[StepsOrDuration, Tag("<step>")],
        Discriminator(lambda content: "<range>" if isinstance(content, dict | StepRange) else "<step>"),
    ] = Field(default=StepRange(), description="The step of the onset, or a range to draw it from.")

    @model_validator(mode="after")
    def _validate_origin(self) -> Self:
        for name in self.origin:
            if name not in self.to:
                raise FieldError("from", f"{name} is not under 'to'; add it there, or move it to 'when'")
        return self


_SeriesLength = Annotated[
    StepsOrDuration, WrapValidator(lambda value, validate: value if value == WHOLE_RUN else validate(value))
]


def _normalize_start(value: Any) -> Any:
    """Return a step number unchanged, and a time as an ISO 8601 string."""
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    try:
        return str(datetime.fromisoformat(str(value).strip()))
    except ValueError:
        problem = f"{str(value)!r} is not a time; write it like 2030-07-01 or 2030-07-01 06:00"
        raise ValueError(problem) from None


_EntitySelection = Annotated[
    Annotated[dict[str, ValueList], Tag("<columns>")] | Annotated[ValueList, Tag("<levels>")],
    Discriminator(lambda content: "<columns>" if isinstance(content, dict) else "<levels>"),
]


class Scenario(Document):
    """A request for synthetic data: how many windows or series, and under which conditions."""

    windows: int | None = Field(
        default=None, ge=1, le=MAX_WINDOWS, description="The number of windows or series to generate."
    )
    controls: int | None = Field(
        default=None,
        ge=0,
        le=MAX_WINDOWS,
        description="The number of additional windows that do not meet the request, flagged by is_control.",
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="The random seed.")
    when: dict[str, ConditionSpecOrPath] = Field(
        default={}, description="A value, a list, a range or a path for each constrained condition."
    )
    any_of: list[dict[str, ConditionSpec]] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_GROUPS,
        description="Alternative sets of conditions, of which each window meets one.",
    )
    rows: str | None = Field(
        default=None, description="A Parquet file with a column for each condition and a row for each window."
    )
    edit: EditSpec | None = None
    balance: BalanceSpec | None = None
    length: _SeriesLength | None = Field(
        default=None,
        description="The length of continuous series, in steps or as a duration such as 7d; "
        "or 'run' for whole runs to failure.",
    )
    onset: OnsetSpec | None = None
    start: Annotated[int | str, BeforeValidator(_normalize_start)] | None = Field(
        default=None, description="The first time, or step number, of the series."
    )
    continue_from: _EntitySelection | None = Field(
        default=None, description="The entities whose real data the series continue, or 'end' for all."
    )
    draw: DrawMethod = Field(
        default="empirical", description="Whether values in a range or list follow the data, or are uniform."
    )
    gaps: bool | None = Field(
        default=None, description="Whether signals have nulls where real windows lack their readings."
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_any_of(cls, content: Any) -> Any:
        """Accept `any_of` under `when`, and as a mapping with one alternative for each key."""
        if not isinstance(content, dict):
            return content
        when = content.get("when")
        if isinstance(when, dict) and "any_of" in when:
            if content.get("any_of"):
                raise FieldError("any_of", "it appears both under 'when' and beside it; keep one")
            other_specs = {name: spec for name, spec in when.items() if name != "any_of"}
            content = content | {"when": other_specs, "any_of": when["any_of"]}
        alternatives = content.get("any_of")
        if isinstance(alternatives, dict):
            content = content | {"any_of": [{name: spec} for name, spec in alternatives.items()]}
        return content

    @model_validator(mode="after")
    def _validate_key_combination(self) -> Self:
        """Reject keys that exclude each other."""
        if self.edit is not None and (self.when or self.any_of or self.rows is not None):
            raise FieldError("edit", "selects its windows with 'from'; remove 'when', 'any_of' and 'rows'")
        if self.rows is not None and (self.windows is not None or self.when or self.any_of):
            raise FieldError("rows", "requests one window per row; remove 'when', 'any_of' and 'windows'")
        mode_keys = [key for key in ("rows", "edit", "balance") if getattr(self, key) is not None]
        if mode_keys and self.is_series:
            raise FieldError(
                mode_keys[0], "gives separate windows; remove length, start, continue_from and paths"
            )
        if self.balance and (len(mode_keys) > 1 or self.windows or self.any_of):
            raise FieldError(
                "balance", "determines the number of windows; remove 'windows', 'any_of', 'rows' and 'edit'"
            )
        if not (mode_keys or self.is_series or self.windows):
            raise FieldError("windows", "say how many windows you want, or give 'rows'")
        if self.start is not None and self.continue_from is not None:
            raise FieldError("start", "a continued series starts where the real one ends; remove it")
        return self

    @model_validator(mode="after")
    def _validate_runs_and_onset(self) -> Self:
        """Reject keys that need another alignment of a series' windows than whole runs or an onset do."""
        has_start = self.start is not None or self.continue_from is not None
        if self.length == WHOLE_RUN and (has_start or self.onset or self.condition_paths):
            raise FieldError("length", "whole runs take no start, continue_from, onset or path; remove it")
        if self.onset and has_start:
            raise FieldError("onset", "determines when a series starts; remove start and continue_from")
        for name in self.onset.to if self.onset else ():
            if name in self.when or any(name in specs for specs in self.any_of or []):
                raise FieldError("onset", f"{name} is also set under 'when' or 'any_of'; keep one")
        return self

    @model_validator(mode="after")
    def _validate_controls(self) -> Self:
        if self.controls is None:
            return self
        if self.is_series:
            raise FieldError(
                "controls", "are separate windows; remove length, start, continue_from and paths"
            )
        if not (self.when or self.any_of or self.balance):
            problem = (
                "are windows that do not meet 'when', 'any_of' or 'balance'; add one, or remove 'controls'"
            )
            raise FieldError("controls", problem)
        return self

    @model_validator(mode="after")
    def _validate_alternatives(self) -> Self:
        for alternative in self.any_of or []:
            if not alternative:
                raise FieldError("any_of", "each alternative needs a condition")
            for name in alternative:
                if name in self.when:
                    raise FieldError("any_of", f"{name} is also set under 'when'; keep one")
        return self

    @property
    def condition_paths(self) -> dict[str, ConditionPath]:
        """The conditions under `when` that change along a series, by name."""
        return {name: spec for name, spec in self.when.items() if isinstance(spec, ConditionPath)}

    @property
    def is_series(self) -> bool:
        """Whether the scenario requests continuous series instead of separate windows."""
        series_values = (self.length, self.start, self.continue_from, self.onset)
        return any(value is not None for value in series_values) or bool(self.condition_paths)

    @property
    def input_file(self) -> str | None:
        """The file that `edit.from` or `rows` names, if any."""
        if self.edit and isinstance(self.edit.origin, str):
            return self.edit.origin
        return self.rows

    def map_input_file(self, transform: Callable[[str], str]) -> Self:
        """Return a copy whose `input_file`, if it has one, is replaced by `transform(input_file)`."""
        if self.input_file is None:
            return self
        new_file = transform(self.input_file)
        if self.edit:
            return self.model_copy(update={"edit": self.edit.model_copy(update={"origin": new_file})})
        return self.model_copy(update={"rows": new_file})
