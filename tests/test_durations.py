"""The duration parser that contracts, scenarios, service files and flags share."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailsmith.durations import format_duration_ns, parse_duration, parse_duration_ns, parse_frequency_ns


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("90s", timedelta(seconds=90)),
        ("15min", timedelta(minutes=15)),
        ("15m", timedelta(minutes=15)),
        ("1.5 Hours", timedelta(minutes=90)),
        ("30d", timedelta(days=30)),
        ("2w", timedelta(weeks=2)),
        ("250ms", timedelta(milliseconds=250)),
    ],
)
def test_duration_and_frequency_agree(text, expected):
    assert parse_duration(text) == expected
    assert parse_frequency_ns(text) == expected.total_seconds() * 10**9


@pytest.mark.parametrize("text", ["", "30", "1M", "1MS", "-1h", "1 year", "soon"])
@pytest.mark.parametrize("parse", [parse_duration, parse_frequency_ns])
def test_parser_rejects_months_and_invalid_text(parse, text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse(text)


@pytest.mark.parametrize("text", ["h", "hourly"])
def test_only_frequency_may_omit_number(text):
    assert parse_frequency_ns(text) == 3600 * 10**9
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


def test_parse_duration_rejects_overflow():
    with pytest.raises(ValueError, match="longer than the maximum"):
        parse_duration("999999999999w")


@given(st.integers(1, 10**4), st.sampled_from([1, 10**3, 10**9, 60 * 10**9, 86_400 * 10**9]))
def test_format_duration_round_trips(count, unit):
    assert parse_duration_ns(format_duration_ns(count * unit)) == count * unit
