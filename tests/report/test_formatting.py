"""Number formatting."""

import pytest

from tailsmith.report.formatting import format_distinct_numbers, format_number


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0.000912, "0.000912"), (12345.6, "12,346"), (999.9, "1,000"), (-0.0, "0"), (3e12, "3e+12")],
)
def test_number_has_three_digits_or_full_integer_part(value, expected):
    assert format_number(value) == expected


def test_close_numbers_get_enough_digits_to_differ():
    assert format_distinct_numbers(1.0004, 1.0) == ["1.0004", "1"]
