"""Number and text formatting for the report."""

from tailsmith.contracts import Level

MAX_LISTED_VALUES = 12

_MIN_SCIENTIFIC_MAGNITUDE = 1e9
_FLOAT64_DIGITS = 17  # enough to distinguish any two floats
_SCENARIO_VALUE_DIGITS = 10  # enough to show a value as the user wrote it


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` with `digits` significant digits, but never round the integer part below 10⁹."""
    if 10 ** (digits - 1) <= abs(value) < _MIN_SCIENTIFIC_MAGNITUDE:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"  # adding 0.0 turns -0.0 into 0.0


def format_distinct_numbers(*values: float, digits: int = 3) -> list[str]:
    """Format `values` with at least `digits` digits, and more if different values would look equal."""
    distinct_count = len(set(values))
    while (
        len({format_number(value, digits) for value in values}) < distinct_count and digits < _FLOAT64_DIGITS
    ):
        digits += 1
    return [format_number(value, digits) for value in values]


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized with "s"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_value(value: Level) -> str:
    """Format a condition's `value` from a scenario."""
    return format_number(value, _SCENARIO_VALUE_DIGITS) if isinstance(value, float) else str(value)


def format_value_list(values: list[Level]) -> str:
    """Join the first `MAX_LISTED_VALUES` of `values` with commas, and count the others."""
    text = ", ".join(map(format_value, values[:MAX_LISTED_VALUES]))
    omitted_count = len(values) - MAX_LISTED_VALUES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def truncate_label(value: Level, max_length: int) -> str:
    """Return `value` as text of at most `max_length` characters, ending in an ellipsis if it was cut."""
    text = str(value)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
