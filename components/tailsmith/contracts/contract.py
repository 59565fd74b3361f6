"""The contract: where a source is, how it is split into windows, and what its columns mean.

The order and defaults of the models' fields are hashed into model keys, through `to_canonical_json`.
"""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tailsmith.contracts.calendars import CalendarEntries
from tailsmith.contracts.columns import Condition, Signal
from tailsmith.contracts.document import Document, FieldError, Level, LevelList, StringList
from tailsmith.contracts.filters import Filter, Where, convert_dates_to_strings, parse_where
from tailsmith.contracts.rules import Rule
from tailsmith.contracts.source_format import CsvDialect, LongFormat, PathPattern, QualityFlag, TimeFormat
from tailsmith.contracts.time_zones import TimeZone
from tailsmith.names import format_suggestion

MAX_CHANNELS = 1_000
MAX_WINDOW_LENGTH = 8_192
MAX_WINDOW_VALUES = 1_000_000
MAX_RULES = 1_000  # also the limit on filters
MAX_TIME_COLUMNS = 6  # year, month, day, hour, minute, second
WEIGHT_COLUMN = "window_weight"  # published with the real rows of a subsampled source
RESERVED_COLUMNS = ("window_id", "window_step", "is_synthetic", WEIGHT_COLUMN)
_UNNAMED_PANDAS_INDEX = "__index_level_0__"  # its column name in Parquet


def _expand_name_list(content: Any) -> Any:
    """Return a name, or a list of names and mappings, as one mapping from names to their settings."""
    if not isinstance(content, str | list):
        return content
    items = content if isinstance(content, list) else [content]
    settings_by_name: dict[Any, Any] = {}
    for item in items:
        settings_by_name |= item if isinstance(item, dict) else {str(item): None}
    return settings_by_name


def _make_name_list_validator(mapping_type: Any) -> BeforeValidator:
    """Return a validator that lets a field of `mapping_type` be written as a name or a list."""
    input_type = mapping_type | list[mapping_type | str] | str
    return BeforeValidator(_expand_name_list, json_schema_input_type=input_type)


def _unwrap_short_list(content: Any) -> Any:
    """Return the item of a one-item list, None for an empty list, and anything else unchanged."""
    if isinstance(content, list) and len(content) <= 1:
        return content[0] if content else None
    return content


_Signals = Annotated[dict[str, Signal], _make_name_list_validator(dict[str, Signal | None])]
_Conditions = Annotated[dict[str, Condition], _make_name_list_validator(dict[str, Condition | None])]


class Contract(Document):
    """Describes a source: its location and format, how it is split into windows, and its columns."""

    source: str = Field(description="A Parquet or CSV file, directory or glob, relative to this file.")
    csv: CsvDialect | None = None
    long: LongFormat | None = None
    time: Annotated[str | list[str] | None, BeforeValidator(_unwrap_short_list)] = Field(
        default=None, description="The column, or columns, that hold the time. Default: the row order."
    )
    time_format: TimeFormat | None = Field(
        default=None, description="A strptime pattern, or a numeric format such as epoch_s or excel_days."
    )
    timezone: TimeZone | None = Field(
        default=None, description="The time zone that windows are aligned to, such as Europe/Rome or +08:00."
    )
    calendar: CalendarEntries | None = Field(
        default=None, description="When rows occur, such as 'Mon-Fri 08:00-17:00'. Default: inferred."
    )
    where: Where = Field(default=[], description="The rows to use: allowed values by column, or comparisons.")
    train_until: Annotated[int | str | None, BeforeValidator(convert_dates_to_strings)] = Field(
        default=None, description="The last time that is used. Later rows affect neither model nor gate."
    )
    entity: StringList = Field(default=[], description="The columns that identify a series, such as a site.")
    frequency: str | None = Field(
        default=None, description="The sampling interval, such as 15min or 1h. Default: inferred."
    )
    window: int = Field(ge=2, le=MAX_WINDOW_LENGTH, description="The number of steps in a window.")
    stride: int | None = Field(
        default=None, ge=1, le=10**9, description="The steps between the starts of windows. Default: window."
    )
    holdout: float = Field(default=0.2, ge=0, le=0.5, description="The fraction held out from training.")
    missing: LevelList = Field(default=[], description="Values that mean 'no reading', such as -200.")
    max_gap: int | None = Field(default=None, ge=0, le=100, description="The longest gap to fill, in steps.")
    tolerance: float = Field(
        default=0.005,
        ge=0,
        lt=1,
        description="The fraction of rows that may violate a bound or a rule, or be unreadable.",
    )
    signals: _Signals = Field(description="The numeric columns to generate.")
    conditions: _Conditions = Field(default={}, description="The summaries that a scenario can constrain.")
    rules: StringList = Field(default=[], description="Comparisons that hold on every row, such as 'a <= b'.")
    on_change: bool | None = Field(
        default=None, description="Whether a row is written only when a value changes. Default: inferred."
    )
    split: Literal["time", "entity"] | None = Field(
        default=None, description="Whether blocks of time or whole entities are held out. Default: inferred."
    )
    quality_flags: dict[str, QualityFlag] | None = Field(
        default=None, description="By flag column, the flags that make a reading a gap."
    )
    counter_jumps: Literal["keep", "drop"] | None = Field(
        default=None,
        description="Whether a counter's increase that may be a real extreme or a swapped meter is kept. "
        "Default: it is refused.",
    )
    change_flags: dict[str, str] | None = Field(
        default=None, description="Boolean columns to publish, each with the category whose changes it marks."
    )
    exclude: StringList | None = Field(
        default=None, description="Glob patterns for the paths, within the source, of files to leave out."
    )
    path_columns: dict[str, PathPattern] | None = Field(
        default=None, description="By column, a regular expression whose group finds it in a file's path."
    )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if not self.signals:
            raise FieldError("signals", "name at least one column to generate")
        self._check_limits()
        self._check_column_roles()
        self._check_exact_columns()
        self._check_entity_columns()
        self._check_flagged_columns()
        for key in ("frequency", "time_format", "timezone", "calendar", "long"):
            if getattr(self, key) and not self.time:
                raise FieldError(key, "needs 'time'; name the time column or remove it")
        for key, parse in (("rules", self.parse_rules), ("where", self.parse_filters)):
            try:
                parse()
            except ValueError as error:
                raise FieldError(key, str(error)) from None
        return self

    def _check_limits(self) -> None:
        column_count = len(self.published_columns)
        for key, count, unit, limit in (
            ("signals", column_count, "columns", MAX_CHANNELS),
            ("conditions", len(self.conditions), "conditions", MAX_CHANNELS),
            ("rules", len(self.rules), "rules", MAX_RULES),
            ("where", len(self.where), "filters", MAX_RULES),
            ("time", len(self.source_time_columns), "columns", MAX_TIME_COLUMNS),
            ("window", self.window * column_count, "values (steps × columns)", MAX_WINDOW_VALUES),
        ):
            if count > limit:
                raise FieldError(key, f"{count:,} {unit}; the limit is {limit:,}")

    def _check_column_roles(self) -> None:
        """Reject reserved names, a column with two incompatible roles, and summaries that angles lack."""
        numeric_columns = self.numeric_columns
        categorical_columns = {*self.entity, *self.category_columns}
        for name in RESERVED_COLUMNS:
            if name in self.published_columns or name in self.conditions:
                raise ValueError(f"{name!r} is a column of every published dataset; rename it in the source")
        for column in (self.time_column, *self.source_time_columns[:1]):
            if column in numeric_columns or column in categorical_columns:
                raise FieldError("time", f"{column!r} cannot also be an entity, a signal or a condition")
        for name in numeric_columns:
            if name in categorical_columns:
                raise ValueError(
                    f"{name!r} is used both as a number and as an entity or category; "
                    "give its conditions 'kind: category' and remove it from signals"
                )
        for name, condition in self.conditions.items():
            spec = numeric_columns.get(self.get_condition_column(name))
            if spec and spec.circular and condition.summary not in (None, "mean"):
                problem = f"a circular column has no {condition.summary}; use the mean"
                raise FieldError(f"conditions.{name}", problem)

    def _check_exact_columns(self) -> None:
        """Reject ramps and change flags whose names have another role, or that cannot be computed."""
        change_flags = self.change_flags or {}
        condition_columns = map(self.get_condition_column, self.conditions)
        role_counts = Counter(
            [self.time_column, *self.entity, *self.signals, *condition_columns, *change_flags]
        )
        for column in (*self.ramp_columns, *change_flags):
            if role_counts[column] > 1:
                problem = f"{column!r} is computed exactly, so it can have no other role; remove the other"
                if column == self.time_column:
                    problem = (
                        f"{column!r} is the time column; choose another name, such as 'age: {{derive: age}}'"
                    )
                raise FieldError("change_flags" if column in change_flags else "conditions", problem)
        for name, column in change_flags.items():
            if column not in self.category_columns:
                fix = format_suggestion(column, self.category_columns)
                raise FieldError(f"change_flags.{name}", f"{column!r} is no category or ordinal; {fix}")
        if self.derives_remaining_life and self.train_until is not None:
            problem = "it would cut runs short, and make their remaining life wrong; select runs with 'where'"
            raise FieldError("train_until", problem)

    def _check_entity_columns(self) -> None:
        for name in self.entity:
            if self.entity.count(name) > 1:
                raise FieldError("entity", f"{name!r} is listed twice; list it once")
            if name in self.conditions and self.get_condition_column(name) != name:
                raise FieldError("conditions", f"{name!r} is the name of an entity column; choose another")

    def _check_flagged_columns(self) -> None:
        value_columns = [*self.numeric_columns, *self.category_columns]
        for flag_column, flag in (self.quality_flags or {}).items():
            for name in flag.columns or []:
                if name not in value_columns:
                    problem = f"{name!r} is no signal or condition; {format_suggestion(name, value_columns)}"
                    raise FieldError(f"quality_flags.{flag_column}", problem)

    @property
    def numeric_columns(self) -> dict[str, Signal]:
        """Each numeric source column, signals first, with its settings from `signals` and `conditions`.

        `missing` is not merged: see `get_sentinel_values`.
        """
        entries = list(self.signals.items())
        for name, condition in self.conditions.items():
            if condition.kind == "numeric" and not condition.derive:
                entries.append((self.get_condition_column(name), condition))
        merged_keys = set(Signal.model_fields) - {"missing"}
        settings_by_column: dict[str, dict[str, Any]] = {}
        for column, entry in entries:
            settings = settings_by_column.setdefault(column, {})
            for key, value in entry.model_dump(include=merged_keys, exclude_none=True).items():
                if settings.setdefault(key, value) != value:
                    raise FieldError("conditions", f"column {column!r} has two values of {key}; keep one")
        return {column: Signal(**settings) for column, settings in settings_by_column.items()}

    @property
    def ramp_columns(self) -> dict[str, Condition]:
        """The column of each derived or `linear` condition, with that condition."""
        return {
            self.get_condition_column(name): condition
            for name, condition in self.conditions.items()
            if condition.is_ramp
        }

    @property
    def derives_remaining_life(self) -> bool:
        """Whether a condition counts the steps to each entity's end, so that entities are runs to failure."""
        return any(condition.derive == "remaining_life" for condition in self.conditions.values())

    @property
    def category_columns(self) -> dict[str, list[Level] | None]:
        """Each column of a category or ordinal condition, with its `order` if it has one."""
        orders: dict[str, list[Level] | None] = {}
        for name, condition in self.conditions.items():
            if condition.kind != "numeric":
                column = self.get_condition_column(name)
                orders[column] = orders.get(column) or condition.order
        return orders

    @property
    def source_time_columns(self) -> list[str]:
        """The source's columns that hold the time: none, one or several."""
        if isinstance(self.time, str):
            return [self.time]
        return self.time or []

    @property
    def time_column(self) -> str | None:
        """The published time column. Several source columns, or an unnamed index, become "timestamp"."""
        if isinstance(self.time, list) or self.time == _UNNAMED_PANDAS_INDEX:
            return "timestamp"
        return self.time

    @property
    def published_columns(self) -> list[str]:
        """The contract's columns in published order: time, entity, numeric, categories, then change flags."""
        time_columns = [self.time_column] if self.time_column else []
        columns = [*time_columns, *self.entity, *self.numeric_columns, *self.ramp_columns]
        return list(dict.fromkeys([*columns, *self.category_columns, *(self.change_flags or {})]))

    @property
    def source_columns(self) -> list[str]:
        """Every column that ingest reads. In long format, some may instead be values of `long.name`."""
        data_columns = [*self.entity, *self.numeric_columns, *self.category_columns]
        long_columns = self.long.columns if self.long else []
        filter_columns = [item.column for item in self.parse_filters() if item.column != self.time_column]
        names = [*self.source_time_columns, *data_columns, *long_columns, *filter_columns]
        return list(dict.fromkeys([*names, *(self.quality_flags or {})]))

    def get_condition_column(self, condition_name: str) -> str:
        """Return the column that the condition `condition_name` summarizes."""
        return self.conditions[condition_name].column or condition_name

    def get_field_path(self, column: str) -> str:
        """Return the dotted key under which the contract names `column`, for error messages."""
        if column in self.source_time_columns:
            return "time"
        if self.long and column in self.long.columns:
            return "long"
        if column in self.signals:
            return f"signals.{column}"
        for name in self.conditions:
            if self.get_condition_column(name) == column:
                return f"conditions.{name}"
        if column in (self.quality_flags or {}):
            return f"quality_flags.{column}"
        return "entity" if column in self.entity else "where"

    def get_default_value(self, column: str) -> Level | None:
        """Return the value of the empty or absent cells of `column`, or None if they are gaps."""
        for name, condition in self.conditions.items():
            if self.get_condition_column(name) == column and condition.default is not None:
                return condition.default
        return None

    def get_sentinel_values(self, column: str) -> list[Level]:
        """Return the values that mean "no reading" in `column`: the contract's, then the column's own."""
        sentinel_values = list(self.missing)
        if column in self.signals:
            sentinel_values += self.signals[column].missing or []
        for name, condition in self.conditions.items():
            if self.get_condition_column(name) == column:
                sentinel_values += condition.missing or []
        return sentinel_values

    def parse_rules(self) -> list[Rule]:
        """Return `rules`, parsed."""
        numeric_columns = self.numeric_columns
        ramp_columns = self.ramp_columns
        rules = [Rule.from_text(text, numeric_columns) for text in self.rules]
        for rule in rules:
            for column in rule.columns:
                if numeric_columns[column].circular or numeric_columns[column].counter:
                    raise ValueError(
                        f"{column!r} is circular or a counter, which rules cannot compare; remove the rule"
                    )
                if column in ramp_columns:
                    raise ValueError(f"{column!r} is linear, so no rule can adjust it; remove the rule")
        return rules

    def parse_filters(self) -> list[Filter]:
        """Return `where`, parsed."""
        return parse_where(self.where)

    def to_canonical_json(self) -> str:
        """Return the JSON of the keys that affect the windows and the model: not `source` or `thresholds`."""
        return self.model_dump_json(exclude={"source", "thresholds"}, exclude_defaults=True)
