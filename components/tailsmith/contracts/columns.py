"""A contract's entries for one signal and for one condition."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from tailsmith.contracts.document import FieldError, Interval, Level, LevelList

ConditionKind = Literal["numeric", "category", "ordinal"]
Summary = Literal["mean", "min", "max", "sum", "mode", "any", "all", "last"]

MAX_LEVELS = 500
_NUMERIC_SUMMARIES = ("mean", "min", "max", "sum")
_CATEGORY_SUMMARIES = ("mode", "any", "all", "last")


class Signal(Interval):
    """A numeric column to generate. `min` and `max` are inclusive bounds on each reading."""

    unit: str | None = Field(default=None, description="A label for the report.")
    resolution: PositiveFloat | None = Field(
        default=None, description="The quantization step of generated values. Default: inferred."
    )
    missing: LevelList | None = Field(default=None, description="Values that mean 'no reading' here.")
    circular: bool | None = Field(
        default=None, description="Whether the column is a direction, in degrees or compass points."
    )
    counter: bool | None = Field(default=None, description="Whether the column is a running total.")
    amount: bool | None = Field(
        default=None, description="Whether a reading is an amount per logging interval. Default: inferred."
    )

    @model_validator(mode="after")
    def _validate_counter(self) -> Self:
        if self.circular and self.counter:
            raise ValueError("a column cannot be both circular and a counter; keep one")
        if self.amount and (self.circular or self.counter):
            raise ValueError("an amount per interval is neither circular nor a counter; keep one")
        if self.counter and (self.min or 0) > 0:
            raise ValueError("generated counters start from 0; remove min")
        return self


class Condition(Signal):
    """A summary of one column over each window, which a scenario can constrain."""

    column: str | None = Field(default=None, description="The source column. Default: the condition's name.")
    kind: ConditionKind = "numeric"
    summary: Summary | None = Field(
        default=None,
        description="For a number: mean (the default), min, max or sum. "
        "For a category or an ordinal: mode (the default), any, all or last.",
    )
    order: list[Level] | None = Field(
        default=None, max_length=MAX_LEVELS, description="Every level of an ordinal, from normal to worst."
    )
    default: Level | None = Field(
        default=None, description="The value of an empty cell, and of every row in a file without the column."
    )
    derive: Literal["remaining_life", "age"] | None = Field(
        default=None,
        description="Instead of a source column: the steps until the entity's last row, or since its first.",
    )
    linear: bool | None = Field(
        default=None,
        description="Whether the column changes by the same amount at every step, as elapsed time does.",
    )

    @property
    def is_ramp(self) -> bool:
        """Whether the column is computed exactly from its value at a window's last step, and not modelled."""
        return bool(self.derive or self.linear)

    @model_validator(mode="after")
    def _validate_ramp_keys(self) -> Self:
        if not self.is_ramp:
            return self
        if self.derive:
            allowed_keys = (
                {"derive", "unit", "max"} if self.derive == "remaining_life" else {"derive", "unit"}
            )
        else:
            allowed_keys = {"linear", "column", "unit", "min", "max", "resolution", "missing"}
        if other_keys := sorted(self.model_dump(exclude_defaults=True).keys() - allowed_keys):
            role = f"derive: {self.derive}" if self.derive else "linear"
            raise ValueError(f"{', '.join(other_keys)} cannot be combined with '{role}'; remove it")
        if self.derive and self.max is not None and not (self.max >= 1 and self.max.is_integer()):
            raise FieldError("max", "the cap of a remaining life is a positive number of steps, such as 125")
        return self

    @model_validator(mode="after")
    def _validate_keys_for_kind(self) -> Self:
        allowed = _NUMERIC_SUMMARIES if self.kind == "numeric" else _CATEGORY_SUMMARIES
        if self.summary not in (None, *allowed):
            raise ValueError(f"with kind {self.kind}, summary must be one of {', '.join(allowed)}")
        if (self.kind == "ordinal") != (self.order is not None):
            raise ValueError("'kind: ordinal' and 'order: [...]' go together; give both or neither")
        if self.order is not None and (len(self.order) < 2 or len(set(self.order)) < len(self.order)):
            raise ValueError("order must list two or more different levels, each once")
        if self.kind != "numeric" and (self.min, self.max, self.resolution) != (None, None, None):
            raise ValueError("min, max and resolution apply only to numeric conditions; remove them")
        if self.kind != "numeric" and (self.circular or self.counter or self.amount):
            raise ValueError("circular, counter and amount apply only to numeric conditions; remove them")
        if self.kind == "numeric" and isinstance(self.default, str):
            raise ValueError(f"default {self.default!r} is not a number; correct it, or add 'kind: category'")
        return self
