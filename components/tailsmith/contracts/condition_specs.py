"""What a scenario can request for one condition: values, a range, or a path of those along a series."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from tailsmith.contracts.document import Interval, Level, Section
from tailsmith.durations import parse_duration

DrawMethod = Literal["empirical", "uniform"]

_MAX_STEP_COUNT_DIGITS = 9


class Range(Interval):
    """An inclusive range. Either bound may be omitted, or given as a quantile of the training windows."""

    above_quantile: float | None = Field(
        default=None, gt=0, lt=1, description="Instead of min: values strictly above this quantile."
    )
    below_quantile: float | None = Field(
        default=None, gt=0, lt=1, description="Instead of max: values strictly below this quantile."
    )
    draw: DrawMethod | None = Field(default=None, description="Overrides the scenario's draw for this range.")

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if {self.min, self.max, self.above_quantile, self.below_quantile} == {None}:
            raise ValueError("a range needs min, max or both")
        if self.min is not None and self.above_quantile is not None:
            raise ValueError("min and above_quantile set the same bound; keep one")
        if self.max is not None and self.below_quantile is not None:
            raise ValueError("max and below_quantile set the same bound; keep one")
        if (self.above_quantile or 0) >= (self.below_quantile or 1):
            raise ValueError("the range is empty: above_quantile must be less than below_quantile")
        return self


def _parse_value_list(content: Any) -> Any:
    """Return one scalar, or a non-empty list of scalars, as a list."""
    values = content if isinstance(content, list) else [content]
    if not values or not all(isinstance(value, Level) for value in values):
        raise ValueError("give a value, a list of values, or a range such as {min: 1, max: 2}")
    return values


def _get_spec_tag(content: Any) -> str:
    """Return the tag of the union member that must validate `content`."""
    if isinstance(content, ConditionPath) or (isinstance(content, dict) and "path" in content):
        return "<path>"
    return "<range>" if isinstance(content, dict | Range) else "<values>"


ValueList = Annotated[
    list[Level], BeforeValidator(_parse_value_list, json_schema_input_type=list[Level] | Level)
]
ConditionSpec = Annotated[
    Annotated[Range, Tag("<range>")] | Annotated[ValueList, Tag("<values>")],
    Discriminator(
        _get_spec_tag, custom_error_type="path", custom_error_message="a path belongs directly under 'when'"
    ),
]


def _normalize_steps_or_duration(value: Any) -> str:
    """Return a step count or a duration as text. Converting it to steps needs the source's frequency."""
    if isinstance(value, timedelta):
        value = (
            f"{value / timedelta(minutes=1):.15g}min" if value.seconds else f"{value / timedelta(days=1):g}d"
        )
    text = str(value).strip()
    if text.isascii() and text.isdigit() and len(text) <= _MAX_STEP_COUNT_DIGITS:
        return text
    try:
        parse_duration(text)
    except ValueError:
        raise ValueError(f"write {text!r:.40} as steps, like 168, or as a duration, like 36h or 7d") from None
    return text


StepsOrDuration = Annotated[
    str, BeforeValidator(_normalize_steps_or_duration, json_schema_input_type=int | str)
]


class ConditionPath(Section):
    """A condition that changes along a series."""

    path: Annotated[
        Annotated[list[ConditionSpec | None], Tag("<list>")]
        | Annotated[dict[StepsOrDuration, ConditionSpec | None], Tag("<offsets>")],
        Discriminator(lambda content: "<offsets>" if isinstance(content, dict) else "<list>"),
    ] = Field(
        description="A list of entries that divide the series evenly, or a mapping from the offset at which "
        "each entry begins. A null entry leaves the condition unconstrained."
    )

    @model_validator(mode="after")
    def _validate_has_entry(self) -> Self:
        entries = self.path.values() if isinstance(self.path, dict) else self.path
        if not any(entries):
            raise ValueError("a path needs a value, such as [27, 30, 33] or {0: 27, 2d: 33}")
        return self


ConditionSpecOrPath = Annotated[
    Annotated[Range, Tag("<range>")]
    | Annotated[ValueList, Tag("<values>")]
    | Annotated[ConditionPath, Tag("<path>")],
    Discriminator(_get_spec_tag),
]
